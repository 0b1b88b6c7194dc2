import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { hang, say } from "../support/provider/index.ts";
import { textAt, until, write } from "../support/world.ts";
import { hasChromium, hides, shows, startBoard } from "./browser.ts";

describe.skipIf(!has("Chromium", hasChromium))("the race page", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  beforeAll(async () => {
    board = await startBoard();
  });
  afterAll(() => board?.close());

  test("a race starts from a message, shows its entrants side by side, and merges the one that is picked", async () => {
    const { world, client } = board;
    const source = await client.sessions.create({ workspace: world.repo });
    world.provider.reply(write("late", "from the first try"), say("First try."));
    await client.sessions.prompt(source.id, "Mend a");
    await until(async () => (await client.sessions.get(source.id)).status === "idle");
    const replies = {
      long: [write("a", "good\nand careful\n"), say("Careful <img src=x onerror=alert(1)>")],
      short: [write("a", "good\n"), say("Short.")],
      hangs: [hang()],
    };
    world.provider.respond(({ model }) => replies[model].shift());

    await using page = await board.open(`/s/${source.id}`);
    await page.getByRole("button", { name: "Race from here" }).first().click();
    const dialog = page.getByRole("dialog");
    expect(await dialog.getByLabel("Prompt").inputValue()).toBe("Mend a");
    await dialog.getByRole("button", { name: "Add an entrant" }).click();
    for (const [index, name] of Object.keys(replies).entries())
      await dialog.getByLabel("Model").nth(index).fill(`chat/${name}`);
    await dialog.getByRole("button", { name: "Start race" }).click();
    await shows(dialog.getByText("There is no command to check the work with."));
    await dialog.getByLabel("Check", { exact: true }).fill("echo '<b>saw</b>' $(ls); grep -q good a");
    await dialog.getByRole("button", { name: "Start race" }).click();

    const [long, short, hangs] = [1, 2, 3].map((number) =>
      page.getByRole("region", { name: new RegExp(`-${number}$`) }),
    );
    for (const column of [long, short]) await shows(column.getByText("Passed"));
    await shows(long.getByText("and careful"));
    await hangs.getByRole("button", { name: "Stop" }).click();
    await shows(short.getByText("Winner"));
    await shows(hangs.getByText("Stopped"));

    await page.getByRole("tab", { name: "Check output" }).click();
    await page.reload();
    await shows(short.getByText("<b>saw</b> a", { exact: true }));
    await page.getByRole("tab", { name: "Last reply" }).click();
    await shows(long.getByText("Careful"));
    expect(await long.locator("img").count()).toBe(0);

    await long.getByRole("button", { name: "Merge" }).click();
    await dialog.getByRole("button", { name: "Merge", exact: true }).click();
    await shows(page.getByText(/Merged \S+-1 into main/));
    await hides(short.getByRole("button", { name: "Merge" }));
    expect([textAt(world.repo, "a"), world.git("ls-files")]).toEqual(["good\nand careful\n", "a"]);

    await page.getByRole("link", { name: "Forked at the start" }).click();
    await page.getByRole("link", { name: /^Race / }).click();
    await shows(long.getByText("Merged", { exact: true }));
  });
});
