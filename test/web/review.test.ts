// Reviewing on the page: comments, conflicts, and that what it shows is what then happens.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { has } from "../support/needs.ts";
import { say } from "../support/provider/index.ts";
import { bash, textAt, writeFiles } from "../support/world.ts";
import { becomes, hasChromium, hides, shows, startBoard } from "./browser.ts";

const numbered = (from, to) => Array.from({ length: to - from + 1 }, (_, at) => `line ${from + at}\n`).join("");
const button = (within, name) => within.getByRole("button", { name, exact: typeof name === "string" });
const region = (page, name) => page.getByRole("region", { name, exact: true });

describe.skipIf(!has("Chromium", hasChromium))("reviewing", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  beforeAll(async () => {
    board = await startBoard({ files: { "a.txt": numbered(1, 30), "old.txt": "kept\n", doomed: "old\n" } });
  });
  afterAll(() => board?.close());

  const idle = ({ id }) => becomes(async () => (await board.client.tasks.get(id)).state, "idle");
  async function taskThatRan(command) {
    const { client, world } = board;
    const repositories = [{ repository_id: (await client.repositories.add(world.repo)).id }];
    world.provider.reply(bash(command), say("Done."));
    const task = await client.tasks.create({ title: "Work", repositories, start_agent: true });
    await idle(task);
    return { ...task, folder: (await client.tasks.environment(task.id)).repos[0].worktree_path };
  }

  test("ranges by touch and keyboard follow a sync, what is typed is kept, and Send takes open edits", async () => {
    const { client, world } = board;
    const task = await taskThatRan("sed -i 's/^line 10$/ten/; s/^line 20$/twenty/' a.txt");
    await using page = await board.open(`/t/${task.id}/changes`, { hasTouch: true });
    const line = (number) => button(page, `Add a comment on line ${number}`);
    await line(10).tap();
    await page.keyboard.type("Both hunks.");
    await button(page, "Range").tap();
    await line(20).tap();
    await page.reload();
    expect(await page.getByLabel("Comment on lines 10–20", { exact: true }).inputValue()).toBe("Both hunks.");
    await button(page, "Add comment").tap();
    await shows(button(page, "Send 1 comment"));

    await line(21).press("Enter");
    for (const key of ["Tab", "Enter", "ArrowDown", "Enter"]) await page.keyboard.press(key);
    await shows(page.getByLabel("Comment on lines 21–22", { exact: true }).and(page.locator(":focus")));
    await page.keyboard.type("Half written");
    await page.keyboard.press("Escape");
    await shows(line(22).and(page.locator(":focus")));
    await page.keyboard.press("Enter");
    await button(page, "Edit comment").click();
    await page.getByLabel("Comment on lines 10–20", { exact: true }).fill("Reworded.");

    // The sync leaves the diff's size as it was, and comes from outside the page.
    world.commit({ "a.txt": `from main\n${numbered(1, 30)}` });
    await client.tasks.sync(task.id);
    await shows(page.getByLabel("Comment on lines 11–21", { exact: true }));
    expect(await page.getByLabel("Comment on line 23", { exact: true }).inputValue()).toBe("Half written");

    await button(page, "Send 1 comment").click();
    await page.getByLabel("Anything to say first?").fill("Nearly.");
    await page.keyboard.press("Escape");
    await page.reload();
    const seen = world.provider.requests.length;
    world.provider.reply("Noted.");
    await button(page, "Send 1 comment").click();
    await button(page.getByRole("dialog"), "Send").click();
    const { prompt } = await world.provider.received(seen + 1);
    expect(prompt).toContain("Nearly.");
    expect(prompt).toContain(`lines 11 to 21\n\n\`\`\`\nten\n${numbered(11, 19)}twenty\n\`\`\`\n\nReworded.`);
    expect(prompt).toContain("line 23\n\n```\nline 22\n```\n\nHalf written");
    await becomes(() => page.getByText("Sent", { exact: true }).count(), 2);
    expect(await page.locator("textarea").count()).toBe(0);
    await idle(task);
  });

  test("conflicts stay listed until each is settled on the page, as it was shown", async () => {
    const { world } = board;
    const text = (who) => [`${who} 1\n`, `${who} 2\n`, `${who} 3\n`].join(numbered(1, 8));
    world.commit({ "b.txt": text("old") });
    const task = await taskThatRan("sed -i s/old/mine/ b.txt; rm doomed");
    world.commit({ "b.txt": text("theirs"), doomed: "edited\n" });
    await using page = await board.open(`/t/${task.id}/plan`);
    await button(page, `Actions for #${task.number}`).click();
    await page.getByRole("menuitem", { name: "Sync with main" }).click();
    await button(page, "Settle b.txt").click();
    const dialog = page.getByRole("dialog");
    const choose = (title, name) => region(dialog, title).getByRole("radio", { name }).check();
    await choose("Conflict 1 of 3", "Base's");
    await choose("Conflict 2 of 3", "Both");
    expect(await button(dialog, "Settle").isDisabled()).toBe(true);
    await choose("Conflict 3 of 3", "Edit");
    await dialog.getByLabel("Text for conflict 3 of 3").fill("<b>ours</b>");

    await page.reload();
    await shows(page.getByText("Conflicts are not settled in 2 files."));
    await button(page, "Settle b.txt").click();
    await shows(dialog.getByText("3 of 3 chosen"));
    writeFiles(task.folder, { "b.txt": textAt(task.folder, "b.txt").replace("line 1\n", "by hand\n") });
    await button(dialog, "Settle").click();
    await shows(dialog.getByText("has changed since its conflicts were shown"));
    await shows(dialog.getByText("by hand").first());
    await button(dialog, "Settle").click();
    await shows(page.getByText("Conflicts are not settled in 1 file."));
    const settled = `theirs 1\nby hand\n${numbered(2, 8)}mine 2\ntheirs 2\n${numbered(1, 8)}<b>ours</b>\n`;
    expect(textAt(task.folder, "b.txt")).toBe(settled);

    await button(page, "Settle doomed").click();
    await shows(dialog.getByText("No file. Taking this side deletes it."));
    await choose("The whole file", "Session's");
    await button(dialog, "Settle").click();
    await hides(page.getByText("Conflicts are not settled"));
    expect(existsSync(join(task.folder, "doomed"))).toBe(false);
  });

  test("a rename counts once, a skipped file is listed, and a commit has the message that was shown", async () => {
    const { world } = board;
    const task = await taskThatRan("git mv old.txt new.txt; git commit -qm 'Its own words'; mkfifo pipe");
    await using page = await board.open(`/t/${task.id}`);
    await becomes(() => button(page, /^1 file.* changed$/).count(), 2); // Beside the call, and under the run.
    await page.goto(`/t/${task.id}/changes`);
    await shows(page.getByRole("list", { name: "Left out" }).getByText("pipe", { exact: true }));
    await shows(page.getByText("1 file", { exact: true }));
    await shows(page.getByRole("tab", { name: /^Changes ?1$/ }));
    const dialog = page.getByRole("dialog");
    const message = dialog.getByLabel("Commit message");
    async function keepCommits() {
      await button(page, "Merge").click();
      await dialog.getByLabel("Method").selectOption("merge");
    }
    await keepCommits();
    await shows(dialog.getByText("1 file changed"));
    await shows(dialog.getByText("the commits keep their messages"));
    await hides(message);
    await button(dialog, "Merge").click();
    await shows(page.getByText(/^Merged into main/));
    expect(world.git("log", "-1", "--format=%B")).toBe("Its own words");

    writeFiles(task.folder, { more: "more\n" });
    await page.reload();
    await shows(region(page, "more"));
    await keepCommits();
    await message.fill("Mine\n\n# Not a comment");
    await page.keyboard.press("Escape");
    await keepCommits();
    expect(await message.inputValue()).toBe("Mine\n\n# Not a comment");
    await button(dialog, "Merge").click();
    await hides(dialog);
    expect(world.git("log", "-1", "--format=%B")).toBe("Mine\n\n# Not a comment");
  });

  test.each([false, true])("a rewind's preview shows what a running command has changed, here: %s", async (here) => {
    const { world, client } = board;
    await using offshoot = await open({ env: world.env });
    const { id } = await offshoot.createSession({ repo: world.repo, here });
    const go = join(world.root, `go-${here}`);
    const wait = `until [ -e ${go} ]; do sleep 0.1; done`;
    world.provider.reply(bash(`echo early > early.txt; rm doomed; ${wait}; echo late > late.txt; sleep 600`));
    await client.sessions.prompt(id, "Start");
    await using page = await board.open(`/s/${id}`);
    await page.getByText("Start", { exact: true }).last().hover();
    await button(page, /^Rewind/)
      .first()
      .click();
    const dialog = page.getByRole("dialog");
    await shows(region(dialog, "early.txt").getByText("early", { exact: true }));
    await shows(region(dialog, "doomed").locator("del"));
    writeFiles(world.root, { [`go-${here}`]: "" });
    await shows(region(dialog, "late.txt").getByText("late", { exact: true }));
    await button(dialog, "Stop and rewind").click();
    await hides(dialog);
    expect((await client.sessions.diff(id)).files).toEqual([]);
  });
});
