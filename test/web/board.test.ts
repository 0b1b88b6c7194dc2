import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { hang, say } from "../support/provider/index.ts";
import { textAt, write, writeFiles } from "../support/world.ts";
import { becomes, hasChromium, hides, shows, startBoard } from "./browser.ts";

const button = (within, name) => within.getByRole("button", { name, exact: true });
const column = (page, name) => page.getByRole("region", { name, exact: true });
const card = (within, title) => within.getByRole("article").filter({ hasText: title });
const link = (within, name) => within.getByRole("link", { name, exact: true });
const titlesIn = (page, name) => column(page, name).getByRole("link").allTextContents();

describe.skipIf(!has("Chromium", hasChromium))("the board", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
  /** Shared, since a new one costs a browser process. */
  let page: Awaited<ReturnType<typeof board.open>>;
  beforeAll(async () => {
    board = await startBoard();
    page = await board.open("/settings");
  });
  afterAll(async () => {
    try {
      await page?.[Symbol.asyncDispose]();
    } finally {
      await board?.close();
    }
  });

  /** A board of one test's own, with these cards in its first column. */
  async function boardOf(name, titles, steps = [{ name: "Left" }, { name: "Right" }]) {
    const workflow = await board.client.workflows.create({ name, steps });
    const tasks = [];
    for (const title of titles) tasks.push(await board.client.tasks.create({ title, workflow_id: workflow.id }));
    const stored = async () =>
      (await board.client.tasks.list({ workflow_id: workflow.id })).data
        .map((task) => `${task.workflow_step_id} ${task.position} ${task.title}`)
        .sort();
    return { path: `/?workflow=${workflow.id}`, workflow, tasks, stored };
  }

  /** A task whose agent has written `file`, and is done. */
  async function taskThatWrote(file, content) {
    const { client, world } = board;
    const { id } = await client.repositories.add(world.repo);
    world.provider.reply(write(file, content), say("Written."));
    const task = await client.tasks.create({
      title: `Write ${file}`,
      repositories: [{ repository_id: id }],
      start_agent: true,
    });
    await becomes(async () => (await client.tasks.get(task.id)).workflow_step_id, "review");
    return task;
  }

  test("a first visit leads from signing in, through a run and a reload, to a merge", async () => {
    const { world } = board;
    await page.evaluate(() => localStorage.clear());
    await page.goto("/?token=stale");
    await shows(page.getByText("That is not this server's token."));
    expect(page.url()).toBe(`${board.url}/`);
    await page.reload();
    await page.getByLabel("Link or token").fill("wrong");
    expect(await page.getByRole("alert").count()).toBe(0);
    await button(page, "Sign in").click();
    await shows(page.getByText("That is not this server's token."));
    await page.getByLabel("Link or token").fill(board.link);
    await button(page, "Sign in").click();

    await page.getByLabel("Path of a git repository").fill(world.env.HOME);
    await button(page, "Add").click();
    await shows(page.getByRole("alert").filter({ hasText: "git repository" }));
    await page.getByLabel("Path of a git repository").fill(world.repo);
    await button(page, "Add").click();
    await shows(page.getByText("Tasks can work in repo."));

    let finish = () => {};
    const finishing = new Promise((resolve) => {
      finish = resolve;
    });
    world.provider.reply(write("hello.txt", "one\ntwo\n"), hang("I wrote the greeting", finishing));
    const title = "Greet <b>everyone</b>";
    await page.getByRole("button", { name: "Create a task" }).click();
    await page.getByLabel("Title").fill(title);
    await page.getByLabel("Description").fill("Write hello.txt");
    await page.keyboard.press("Escape");
    await page.keyboard.press("c");
    expect(await page.getByLabel("Title").inputValue()).toBe(title);
    await button(page, "Create and start").click();
    await shows(card(column(page, "In Progress"), title).getByText("Running"));
    expect((await world.provider.received(2)).text).toContain("Write hello.txt");

    await link(page, title).click();
    await page.waitForURL(/\/t\/[^/]+$/);
    await page.reload();
    await shows(page.getByText("I wrote the greeting"));
    expect(await button(page, "Merge").isDisabled()).toBe(true);
    await page.goBack();
    await shows(card(column(page, "In Progress"), title));
    finish();
    await shows(card(column(page, "Review"), title).getByText("+2"));
    expect(await card(page, title).textContent()).toMatch(/\$\d+\.\d\d/);

    await link(page, title).click();
    await button(page, "Merge").click();
    expect(textAt(world.repo, "hello.txt")).toBeUndefined();
    await button(page.getByRole("dialog"), "Merge").click();
    await shows(page.getByText("Merged into main"));
    expect(textAt(world.repo, "hello.txt")).toBe("one\ntwo\n");
    expect(world.git("log", "--format=%s")).toBe(`${title}\nFirst`);
    await shows(button(page, "Done"));
  });

  test("the pointer reorders cards, and a drop on a step with an agent starts it", async () => {
    const steps = [{ name: "Left" }, { name: "Right", on_enter: { prompt: "Do the step's work" } }];
    const { path, stored } = await boardOf("Pointer", ["A1", "A2", "A3"], steps);
    await page.goto(path);
    async function drag(title, onto, y, [step, preview]) {
      await link(page, title).hover();
      await page.mouse.down();
      const box = await onto.boundingBox();
      await page.mouse.move(box.x + box.width / 2, box.y + y, { steps: 4 });
      await becomes(() => column(page, step).locator("h3").allTextContents(), preview);
      await page.mouse.up();
    }

    await drag("A3", card(page, "A1"), 5, ["Left", ["A3", "A1", "A2"]]);
    await becomes(stored, ["left 0 A3", "left 1 A1", "left 2 A2"]);
    board.world.provider.reply(say("Done."));
    const before = board.world.provider.requests.length;
    await drag("A1", column(page, "Right"), 300, ["Right", ["A1"]]);
    expect((await board.world.provider.received(before + 1)).text).toContain("Do the step's work");
    expect(await stored()).toEqual(["left 0 A3", "left 1 A2", "right 0 A1"]);
    expect(page.url()).toBe(board.url + path);
    await becomes(() => titlesIn(page, "Left"), ["A3", "A2"]);
  });

  test("the keyboard moves a card, also among those that a search hides, and Escape puts it back", async () => {
    const { path, tasks, stored } = await boardOf("Keys", ["hidden", "red one", "also hidden", "red two"]);
    await page.goto(`${path}&q=RED`);
    async function press(...keys) {
      for (const key of keys) await page.keyboard.press(key);
    }

    await link(page, "red one").focus();
    await press("ArrowDown", "Space", "ArrowRight");
    await shows(page.getByText("Right, place 1."));
    await press("Escape");
    expect(await titlesIn(page, "Left")).toEqual(["red one", "red two"]);
    await press("Space", "ArrowUp", "Space");
    await becomes(stored, ["left 0 hidden", "left 1 red two", "left 2 red one", "left 3 also hidden"]);
    await press("Space", "ArrowRight", "Space");
    await becomes(stored, ["left 0 hidden", "left 1 red one", "left 2 also hidden", "right 0 red two"]);

    // What is being typed about a card outlasts its being moved by somebody else.
    await card(column(page, "Right"), "red two").getByRole("button").press("Enter");
    await page.getByRole("menuitem", { name: "Edit" }).press("Enter");
    await page.getByLabel("Title").fill("red three");
    await board.client.tasks.update(tasks[3].id, { workflow_step_id: "left" });
    await shows(page.locator("[data-step=left]").getByText("red two"));
    await press("Enter");
    await becomes(() => titlesIn(page, "Left"), ["red one", "red three"]);
  });

  test("unmerged work is kept by a conflict and by archiving, and is deleted only after a warning", async () => {
    const { world, client } = board;
    const task = await taskThatWrote("a", "the agent's\n");
    world.commit({ a: "the user's\n" });
    await page.goto(`/t/${task.id}`);
    const dialog = page.getByRole("dialog");
    async function choose(name) {
      await button(page, `Actions for #${task.number}`).click();
      await page.getByRole("menuitem", { name }).click();
    }

    await button(page, "Merge").click();
    await button(dialog, "Merge").click();
    await shows(dialog.getByRole("alert").filter({ hasText: "conflicts with main" }));
    expect(textAt(world.repo, "a")).toBe("the user's\n");
    await button(dialog, "Sync with main").click();
    world.provider.reply(write("a", "both\n"), say("Settled."));
    await button(page, "Ask the agent to settle them").click();
    await hides(page.getByText("Conflicts are not settled"));
    await page.getByRole("tab", { name: "Session 1" }).click();
    await shows(page.getByText("Settled.", { exact: true }));
    expect(world.provider.requests.at(-1).text).toContain("Settle the merge conflicts in these files");
    await becomes(async () => (await client.tasks.get(task.id)).state, "idle");

    await choose("Archive");
    await button(dialog, "Archive").click();
    await hides(dialog);
    await button(page, "Restore").first().click();
    await hides(page.getByText("This task is archived"));
    await choose("Delete");
    await button(dialog, "Delete").click();
    await shows(dialog.getByRole("region", { name: "Changed files" }).getByText("a", { exact: true }));
    expect((await client.tasks.diff(task.id)).patch).toContain("+both");
    const [session] = (await client.tasks.sessions(task.id)).data;
    writeFiles(await world.path(session.name), { later: "1\n" });
    await button(dialog, "Delete with that work").click();
    await shows(dialog.getByText("More work has appeared since"));
    await shows(dialog.getByText("later", { exact: true }));
    await button(dialog, "Delete with that work").click();
    await page.waitForURL(/\/\?workflow=/);
    await expect(client.tasks.get(task.id)).rejects.toMatchObject({ status: 404 });
    await button(page, "Undo").click();
    await shows(button(page, `Actions for #${task.number}`));
    expect((await client.tasks.diff(task.id)).patch).toContain("+both");
    await client.tasks.remove(task.id, { force: true });
    await page.goto(`/t/${task.id}`);
    await shows(page.getByText("It may have been deleted."));
  });

  test("a task gets a plan, a second session that is handed it, a subtask and a blocker", async () => {
    const { world, client } = board;
    const task = await taskThatWrote("b", "b\n");
    await page.goto(`/t/${task.id}/plan`);
    await button(page, "Write a plan").click();
    await page.getByRole("textbox", { name: "Plan" }).fill("Plan of the person");
    await client.tasks.setPlan(task.id, "Plan of the agent");
    await shows(page.getByText("Plan of the agent"));
    const saves = [];
    await page.route("**/plan", (route) => (route.request().method() === "GET" ? route.continue() : saves.push(route)));
    await button(page, "Replace it with mine").click();
    await becomes(() => page.getByRole("textbox", { name: "Plan" }).isEditable(), false);
    await becomes(() => saves.length, 1);
    await saves[0].continue();
    await shows(button(page, "Edit"));

    world.provider.reply(say("I have checked it."));
    await page.getByRole("tab", { name: "New session" }).click();
    await page.getByLabel("Prompt").fill("Check the work");
    await button(page, "Start session").click();
    await shows(page.getByText("I have checked it."));
    expect(world.provider.requests.at(-1).text).toMatch(/Plan of the person.*Written\..*Check the work/s);
    await shows(page.getByRole("tab", { name: "Session 2", selected: true }));

    await button(page, "Add a subtask").click();
    await page.getByLabel("Title").fill("The small part");
    await button(page, "Create").click();
    await shows(column(page, "Subtasks").getByText("The small part"));
    await column(page, "Subtasks").getByRole("link").click();
    await shows(column(page, "Parent"));
    await button(page, "Choose blockers").click();
    await page.getByRole("checkbox", { name: "Write b" }).check();
    await button(page, "Save").click();
    await shows(page.getByText("Blocked", { exact: true }));
    expect((await client.tasks.list({ parent_id: task.id })).data).toMatchObject([{ blocked_by: [task.id] }]);
  });

  test("a workflow is edited as steps and as YAML, and a refused edit is not lost", async () => {
    const { workflow, stored } = await boardOf("Editing", ["Stays"]);
    await page.goto(`/settings/workflows/${workflow.id}`);
    const step = (number) => page.getByRole("group", { name: `Step ${number}` });
    await step(1).getByLabel("Step name").fill("Inbox");
    await button(page, "Add a step").click();
    await step(3).getByLabel("Step name").fill("Last look");
    await step(2).getByLabel("When a run completes").selectOption("Move to Last look");
    await button(page, "Save").click();
    await shows(page.getByText("Saved Editing"));
    expect(await stored()).toEqual(["left 0 Stays"]);

    await page.getByRole("tab", { name: "YAML" }).click();
    const yaml = page.getByRole("textbox", { name: "YAML" });
    const saved = await yaml.inputValue();
    expect(saved).toContain("on_complete: last-look");
    await yaml.fill(saved.replace("on_complete: last-look", "on_complete: nowhere"));
    await button(page, "Save").click();
    await shows(page.getByRole("alert").filter({ hasText: "there is no step 'nowhere'" }));
    await page.reload();
    await yaml.fill((await yaml.inputValue()).replace("nowhere", "Inbox"));
    await button(page, "Save").click();
    await shows(page.getByText("Saved Editing"));
    expect((await board.client.workflows.get(workflow.id)).steps[1].on_complete).toBe("left");
  });

  test("on a phone, the list says when the server is gone, and then shows what the command line did meanwhile", async () => {
    await page.setViewportSize({ width: 360, height: 740 });
    await page.goto("/s");
    await shows(page.getByRole("heading", { name: "Sessions", exact: true }));
    await board.killServer();
    await shows(page.getByText("Reconnecting…"));
    await board.world.begin("from-the-shell", "Tidy the greenhouse");
    await board.restartServer();
    await shows(page.getByText("from-the-shell"));
    await hides(page.getByText("Reconnecting…"));
    expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBe(360);

    await page.getByLabel("Search conversations").fill("greenhouse");
    await becomes(() => page.getByRole("list", { name: "Sessions" }).getByRole("link").count(), 1);
    await page.getByText("from-the-shell").click();
    await shows(page.getByText("Done: Tidy the greenhouse"));
  });
});
