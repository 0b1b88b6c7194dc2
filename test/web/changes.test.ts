import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { say } from "../support/provider/index.ts";
import { bash, textAt, write, writeFiles } from "../support/world.ts";
import { becomes, hasChromium, hides, isDraft, shows, startBoard } from "./browser.ts";

const numbered = Array.from({ length: 20 }, (_, at) => `line ${at + 1}\n`).join("");

const fileWithFocus = () => document.activeElement.closest("[aria-label=Diff] section")?.getAttribute("aria-label");

describe.skipIf(!has("Chromium", hasChromium))("a task's changes", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  beforeAll(async () => {
    board = await startBoard({ files: { "a.txt": numbered, "old.txt": "kept as it is\n" } });
  });
  afterAll(() => board?.close());

  /** A task whose agent has run `command`, open at its changes. */
  async function review(command, folders = [board.world.repo]) {
    const { client, world } = board;
    const added = await Promise.all(folders.map((folder) => client.repositories.add(folder)));
    world.provider.reply(bash(command), say("Done."));
    const repositories = added.map(({ id }) => ({ repository_id: id }));
    const { id } = await client.tasks.create({ title: "Work", repositories, start_agent: true });
    await becomes(async () => (await client.tasks.get(id)).state, "idle");
    return board.open(`/t/${id}/changes`);
  }
  const button = (within, name) => within.getByRole("button", { name, exact: typeof name === "string" });
  const file = (page, name) => page.getByRole("region", { name, exact: true });

  test("comments are stored, sent to the agent as one message, and the result is merged", async () => {
    const { provider, repo } = board.world;
    await using page = await review("sed -i 's/^line 10$/line ten/' a.txt; printf 'x = 1\\ny = 2\\n' > b.py");
    await button(file(page, "a.txt"), "Add a comment on old line 10").click();
    await page.getByLabel("Comment on old line 10", { exact: true }).fill("Why <b>not</b> digits?");
    await button(page, "Add comment").click();
    await shows(page.getByRole("article"));

    await page.getByRole("tab", { name: "Split" }).click();
    await button(file(page, "b.py"), "Add a comment on line 1").press("ArrowDown");
    await page.keyboard.press("Enter");
    await button(file(page, "b.py"), "Add a comment on line 1").click({ modifiers: ["Shift"] });
    await page.getByLabel("Comment on lines 1–2").fill("Name these.");
    await page.keyboard.press("Control+Enter");
    await shows(button(page, "Send 2 comments"));

    await page.reload();
    await becomes(
      () => page.getByRole("article").locator("p").allTextContents(),
      ["Why <b>not</b> digits?", "Name these."],
    );
    const seen = provider.requests.length;
    provider.reply(write("b.py", "width = 1\nheight = 2\n"), say("Named."));
    await button(page, "Send 2 comments").click();
    await button(page.getByRole("dialog"), "Send").click();
    const sent = JSON.stringify((await provider.received(seen + 1)).body.messages.at(-1));
    expect(sent).toMatch(/a\.txt.*line 10.*Why <b>not<\/b> digits\?.*b\.py.*x = 1\\ny = 2.*Name these\./);

    await becomes(() => file(page, "b.py").locator("ins").allTextContents(), ["width = 1", "height = 2"]);
    await shows(file(page, "b.py").getByText("Outdated"));
    expect(await file(page, "a.txt").getByText("Outdated").count()).toBe(0);

    let answer: (text: string) => void;
    provider.respondTo(isDraft, () => new Promise((resolve) => (answer = resolve)));
    const message = page.getByLabel("Commit message");
    const asked = provider.requests.length;
    await button(page, "Merge").click();
    await becomes(() => message.inputValue(), "Work\n\nAdded:\n- b.py\n\nChanged:\n- a.txt");
    await message.fill("Mine");
    expect(JSON.stringify((await provider.received(asked + 1)).body)).toContain("+width = 1");
    answer("Too late");
    await shows(button(page, "Use the model's draft"));
    expect(await message.inputValue()).toBe("Mine");
    await button(page.getByRole("dialog"), "Cancel").click();

    provider.respondTo(isDraft, "Name the sizes\n\nx and y said nothing.");
    await button(page, "Merge").click();
    await shows(button(page, "Use the model's draft"));
    expect(await message.inputValue()).toBe("Mine");
    await button(page, "Use the model's draft").click();
    await becomes(() => message.inputValue(), "Name the sizes\n\nx and y said nothing.");
    await button(page.getByRole("dialog"), "Merge").click();
    await shows(page.getByRole("heading", { name: "No changes" }));
    expect(board.world.git("log", "-1", "--format=%B")).toBe("Name the sizes\n\nx and y said nothing.");
    expect(textAt(repo, "b.py")).toBe("width = 1\nheight = 2\n");
  });

  test("conflicts and ignored files are listed, and a merge takes only what was shown", async () => {
    const { world, client } = board;
    world.commit({ picture: "\0", ".gitignore": "build/\n" });
    await using page = await review("printf '\\0session' > picture; mkdir build; echo 1 > build/plan.ts");
    await shows(page.getByText("ignored by 'build/' in .gitignore:1"));
    const taskId = new URL(page.url()).pathname.split("/")[2];
    world.commit({ picture: "\0main" });
    await client.tasks.sync(taskId);
    await shows(page.getByText("Conflicts are not settled in 1 file."));
    await button(page, "Settle picture").click();
    await shows(page.getByText("A binary file of 8 bytes"));
    await page.getByRole("radio", { name: "Session's" }).check();
    await button(page.getByRole("dialog"), "Settle").click();
    await hides(page.getByText("Conflicts are not settled"));

    await button(page, "Merge").click();
    const dialog = page.getByRole("dialog");
    writeFiles((await client.tasks.environment(taskId)).repos[0].worktree_path, { unseen: "<<<<<<< x\n" });
    await button(dialog, "Merge").click();
    await shows(dialog.getByText("has changed since it was reviewed or checked, in unseen"));
    await page.reload();
    await shows(file(page, "unseen"));
    await button(page, "Merge").click();
    await button(dialog, "Merge").click();
    await dialog.getByLabel("Accept lines that look like conflict markers").check();
    await button(dialog, "Merge").click();
    await shows(page.getByRole("heading", { name: "No changes" }));
    expect(textAt(world.repo, "picture")).toBe("\0session");
  });

  test("among many files in two repositories, few are drawn and any can be reached", async () => {
    const { world } = board;
    const cwd = join(world.root, "second");
    writeFiles(cwd, { "z.txt": numbered });
    for (const args of [["init"], ["add", "."], ["commit", "--message", "First"]]) world.git(...args, { cwd });
    const many = "mkdir repo/many; for n in $(seq 60); do echo $n > repo/many/$n.txt; done";
    const odd = "mv repo/old.txt repo/new.txt; printf '\\0' > repo/x.bin; seq 2000 > second/big.txt";
    await using page = await review(`${many}; ${odd}; echo last >> second/z.txt`, [world.repo, cwd]);
    await shows(file(page, "repo/many/1.txt"));
    expect(await file(page, "Diff").getByRole("region").count()).toBeLessThan(20);

    const tree = page.getByRole("navigation", { name: "Changed files" });
    await button(tree, "many").click();
    await tree.getByTitle("second/z.txt").click();
    await shows(file(page, "repo/new.txt").getByText("Renamed"));
    await shows(file(page, "repo/x.bin").getByText("binary"));
    await button(file(page, "second/z.txt"), /^17 unchanged lines/).click();
    await shows(file(page, "second/z.txt").getByText("line 1", { exact: true }));

    await page.getByLabel("Filter files").fill("BIG");
    await hides(file(page, "second/z.txt"));
    await button(page, "Show it").click();
    await shows(page.locator("ins").first());
    expect(await page.locator("ins").count()).toBeLessThan(200);

    // Tab gets past a file that is far longer than what is drawn, and so does Shift-Tab.
    async function filesReached(key, from) {
      await file(page, from).getByRole("button").first().focus();
      const reached = new Set();
      for (let path = from; path; path = await page.evaluate(fileWithFocus)) {
        reached.add(path);
        await page.keyboard.press(key);
      }
      return reached.size;
    }
    await page.getByLabel("Filter files").fill("second/");
    expect(await filesReached("Tab", "second/big.txt")).toBe(2);
    expect(await filesReached("Shift+Tab", "second/z.txt")).toBe(2);
  });
});
