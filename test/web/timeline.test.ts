import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { say } from "../support/provider/index.ts";
import { bash, textAt, write, writeFiles } from "../support/world.ts";
import { becomes, downloadBy, hasChromium, hides, shows, startBoard } from "./browser.ts";

const png = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

function partsOf(page) {
  const button = (name) => page.getByRole("button", { name, exact: true });
  return {
    button,
    slider: page.getByRole("slider", { name: "Step" }),
    step: (seq) => page.getByRole("option", { name: new RegExp(`^#${seq} `) }),
    isAt: (seq) => shows(page.getByRole("heading", { name: new RegExp(`^#${seq} `) })),
    hasAdded: (...lines) => becomes(() => page.getByRole("tabpanel").locator("ins").allTextContents(), lines),
    hasParam: (name, value) => becomes(() => new URL(page.url()).searchParams.get(name), value),
    pick: (name) => page.getByRole("navigation", { name: "Folder" }).getByTitle(name, { exact: true }).click(),
    submit: (name) => page.getByRole("dialog").getByRole("button", { name, exact: true }).click(),
  };
}

describe.skipIf(!has("Chromium", hasChromium))("the timeline", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  beforeAll(async () => {
    board = await startBoard({ files: { ".gitignore": "deps\n", "src/a.txt": "good\n", gone: "was here\n" } });
    board.world.limitFiles(4_000_000);
  });
  afterAll(() => board?.close());

  test("shows each step's diff and folder, keeps its place, follows a run, and says what it cannot show", async () => {
    const { world, client } = board;
    const odd = `echo ${png} | base64 -d > logo.png; printf 'a\\0' > data; seq 400000 > long; seq 700000 > over; rm gone`;
    const steps = [
      write("src/a.txt", "good\n<b>two</b>\n"),
      bash("mkdir deps; echo v1 > deps/x; echo three >> src/a.txt"),
    ];
    await world.begin("walk", "Work", ...steps, bash(odd));

    await using page = await board.open("/s/walk/timeline");
    const { button, slider, step, isAt, hasAdded, hasParam, pick } = partsOf(page);
    await isAt(9);
    await step(3).click();
    await hasAdded("<b>two</b>");
    await page.keyboard.press("Shift+ArrowDown");
    await hasAdded("three");
    await slider.click({ position: { x: 2, y: 20 } });
    await isAt(1);
    await shows(button("Stop comparing #1 with #3"));
    await page.getByTitle("Stop comparing").click();
    await step(5).click({ modifiers: ["Shift"] });
    await hasParam("step", "5");
    await page.reload();
    await hasAdded("<b>two</b>", "three");
    await page.getByTitle("Stop comparing").click();

    await button("deps").click();
    await pick("deps/x");
    await shows(page.getByRole("region", { name: "Lines of deps/x" }).getByText("v1"));
    await page.keyboard.press("ArrowLeft");
    await shows(page.getByText("There is no such file at #3"));
    await pick("src");
    await pick("src/a.txt");
    await hasAdded("<b>two</b>");
    await page.keyboard.press("]");
    await hasAdded("three");
    await page.keyboard.press("]");
    await page.getByRole("tab", { name: /^Changes \d/ }).click();
    await shows(page.getByText("added; larger than 1 MiB"));
    await button("logo.png").click();
    await becomes(() => page.getByAltText("logo.png at #7").evaluate((image) => image.naturalWidth), 1);
    const kinds = { data: "is a binary file", long: "too large to show", over: "was not kept", gone: "was deleted" };
    for (const [path, words] of Object.entries(kinds)) {
      await pick(path);
      await shows(page.getByRole("heading", { name: words }));
    }
    await button("Show it at #5").click();
    await shows(page.getByText("was here"));
    expect(await downloadBy(page, button("Download"))).toEqual(["gone", expect.stringContaining("was here")]);

    await pick("src/a.txt");
    await slider.press("End");
    await world.prompt("walk", "More", write("src/a.txt", "live\n"));
    await isAt(13);
    await shows(page.getByRole("region", { name: "Lines of src/a.txt" }).getByText("live"));

    // A link outlives a rewind that gives its step's number to another.
    await step(12).click();
    await hasParam("step", "12");
    await client.sessions.rewind("walk", { to: 9 });
    await world.prompt("walk", "Otherwise", write("src/a.txt", "other\n"));
    await hasAdded("other");
    await button("Show that attempt").click();
    await hasAdded("live");

    const rows = [
      { type: "session", version: 3, id: "s", timestamp: "2026-01-01T00:00:00Z", cwd: world.repo },
      { type: "message", id: "m", parentId: null, message: { role: "user", content: "Long ago" } },
    ];
    writeFiles(world.root, { "old.jsonl": rows.map((row) => `${JSON.stringify(row)}\n`).join("") });
    await world.json("import", join(world.root, "old.jsonl"), "--name", "old");
    await page.goto("/s/old/timeline?step=1&view=files");
    await shows(page.getByRole("heading", { name: "No files were kept for entry 1." }));
  });

  test("bisects, restores, rewinds, races and forks from a step, and tells of a server that died", async () => {
    const { world } = board;
    await world.begin("break", "Work", ...["good 1", "good 2", "bad", "bad 2"].map((text) => write("src/a.txt", text)));
    const folder = await world.path("break");
    const isOnDisk = (text) => becomes(() => textAt(folder, "src/a.txt"), text);

    await using page = await board.open("/s/break/timeline");
    const { button, step, isAt, hasAdded, hasParam, submit } = partsOf(page);
    const search = page.getByRole("region", { name: "Bisect" });
    const check = page.getByLabel("Check", { exact: true });
    async function bisect(command) {
      await button("Bisect").click();
      await check.fill(command);
      await submit("Start");
    }
    await bisect("sleep 600");
    await search.getByRole("button", { name: "Stop" }).click();
    await shows(search.getByText("The search was stopped."));
    // The check ends by itself, since a killed server cannot end it.
    await bisect(`while test -d ${world.root}; do sleep 1; done`);
    await shows(search.getByText("Up to 4 checks to go."));
    await becomes(() => page.url().includes("bisect="), true);
    await board.killServer();
    await step(3).click();
    await shows(page.getByRole("heading", { name: "The server cannot be reached." }));
    await board.restartServer();
    await shows(page.getByText("The bisection ended when the server stopped."));
    await hasAdded("good 1");

    await button("Bisect").click();
    expect(await check.inputValue()).toContain("while test");
    await check.fill("echo saw $(cat src/a.txt); grep -q good src/a.txt");
    await submit("Start");
    await button("Show #7").click();
    await hasAdded("bad");
    await search.getByText("The check's output at #7").click();
    await shows(search.getByText("saw bad", { exact: true }));
    await hasParam("step", "7");
    await page.reload();
    await button("Go to just before it").click();
    await isAt(5);
    await shows(step(5).getByText("Passes"));

    await button("Restore these files").click();
    await shows(page.getByRole("dialog").getByText("src/a.txt"));
    await submit("Restore");
    await isOnDisk("good 2");
    await isAt(11);
    await button("Undo").click();
    await submit("Restore");
    await isOnDisk("bad 2");

    await step(5).click();
    await button("Race from here").click();
    await shows(page.getByRole("dialog").getByText("as they were just after #5"));
    await page.keyboard.press("Escape");
    await button("Rewind to here").click();
    await shows(page.getByText("These changes are taken back"));
    await submit("Rewind");
    await isOnDisk("good 2");
    await hides(step(7));
    await hides(search);

    world.provider.reply(write("src/a.txt", "forked"), say("Done."));
    await step(3).click();
    await button("Fork from here").click();
    await page.getByLabel("Prompt").fill("Try again");
    await submit("Fork and run");
    await shows(page.getByRole("link", { name: "Forked at #3" }));
    await page.getByRole("tab", { name: "Timeline" }).click();
    await step(7).click();
    await hasAdded("forked");
    await hides(page.getByRole("link", { name: "Inherited" }));
    await step(3).click();
    await hasAdded("good 1");
    await page.getByRole("link", { name: "Inherited" }).click();
    await hides(page.getByRole("link", { name: "Forked at #3" }));

    await step(1).click();
    await button("Rewind to here").click();
    await submit("Rewind");
    await shows(page.getByText("There are no steps yet"));
    await page.getByRole("tab", { name: "Chat" }).click();
    await becomes(() => page.getByRole("textbox").inputValue(), "Work");
  });
});
