import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { call, hang, say } from "../support/provider/index.ts";
import { becomes, hasChromium, hides, shows, startBoard } from "./browser.ts";

const button = (within, name) => within.getByRole("button", { name, exact: true });
const box = (page) => page.getByRole("textbox", { name: "Message" });
const notes = { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("Use lower case.") };
const clickTwice = (locator) => locator.evaluate((element) => [element.click(), element.click()]);

describe.skipIf(!has("Chromium", hasChromium))("what is typed on the board", () => {
  let board: Awaited<ReturnType<typeof startBoard>>;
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

  const dialog = () => page.getByRole("dialog");
  const attached = (on = page) => on.getByRole("list", { name: "Files to attach" }).getByText("notes.txt");
  const promptsOf = async (id) =>
    (await board.client.sessions.entries(id)).entries.filter(({ kind }) => kind === "user").map(({ text }) => text);
  async function send(text, key = "Enter") {
    await box(page).fill(text);
    await box(page).press(key);
  }
  async function choose(menu, item) {
    await button(page, menu).click();
    await page.getByRole("menuitem", { name: item }).click();
  }

  /** The server gets each POST to `url`, and the page gets no answer, until the result is called. */
  async function cutAnswers(url) {
    let isCut = true;
    await page.route(url, async (route) => {
      if (!isCut || route.request().method() !== "POST") return route.fallback();
      await route.fetch();
      await route.abort("connectionreset").catch(() => {}); // The page may have been reloaded.
    });
    return () => (isCut = false);
  }

  /** Requests for `url` wait until the result is called. */
  async function hold(url) {
    let release: (value?: unknown) => void;
    const released = new Promise((resolve) => (release = resolve));
    // The page may have been reloaded meanwhile.
    await page.route(url, (route) => released.then(() => route.fallback()).catch(() => {}));
    return () => release();
  }

  test("it survives Escape, another tab of the page, a reload, a second window and a closed one", async () => {
    const { client, world } = board;
    const { id } = await client.sessions.create({ workspace: world.repo });
    world.provider.reply(say("Ready."));
    await client.sessions.prompt(id, "First");
    const task = await client.tasks.create({ title: "Drafted" });
    const onReply = (name) => () => button(page.getByRole("article").filter({ hasText: "Ready." }), name).click();
    const forms = [
      ["/settings", async () => {}, "Path of a git repository on the server's machine"],
      ["/s", () => page.getByRole("button", { name: "New session" }).first().click(), "Prompt"],
      ["/", () => page.getByRole("button", { name: "New task" }).first().click(), "Description"],
      [`/t/${task.id}/new`, async () => {}, "Prompt"],
      [`/t/${task.id}/new`, () => choose(`Actions for #${task.number}`, "Edit"), "Description"],
      [`/s/${id}`, onReply("Fork from here"), "Prompt"],
      [`/s/${id}`, onReply("Race from here"), "Prompt"],
      [`/s/${id}`, () => choose("Session actions", "Change title"), "Title"],
      [`/s/${id}`, () => choose("Session actions", "Sync with a branch"), "Branch"],
      [`/s/${id}`, () => page.getByTitle("Change agent or model").click(), "Model"],
    ];
    async function visit(act) {
      for (const [index, [path, open, label]] of forms.entries()) {
        await page.evaluate((to) => history.pushState(null, "", to), path);
        await open();
        const named = (role) => page.getByRole(role, { name: label, exact: true });
        await act(named("textbox").or(named("combobox")), `Draft-${index}`);
        await page.keyboard.press("Escape");
      }
    }
    await visit((field, text) => field.fill(text));
    await box(page).fill("Half a thought");
    await page.locator("input[type=file]").setInputFiles(notes);
    await shows(attached());
    await page.getByRole("tab", { name: "Changes" }).click();
    await page.reload();
    await visit(async (field, text) => expect(await field.inputValue()).toBe(text));

    // Another window has a draft of its own, which passes to the next one when it is closed.
    const openWindow = async () => {
      const other = await page.context().newPage();
      await other.goto(`/s/${id}`);
      return other;
    };
    const [second, third] = [await openWindow(), await openWindow()];
    await box(second).fill("From the second window");
    await box(third).fill("From the third");
    for (const closed of [second, third]) {
      await closed.goto("about:blank");
      await closed.close();
    }
    const next = await openWindow();
    expect(await box(next).inputValue()).toBe("From the third");
    await box(next).fill("");
    await next.reload();
    expect(await box(next).inputValue()).toBe("From the second window");
    await box(next).fill("");
    await next.close();

    expect(await box(page).inputValue()).toBe("Half a thought");
    world.provider.reply(say("Noted."));
    await box(page).press("Enter");
    await shows(page.getByText("Noted."));
    expect(world.provider.requests.at(-1).text).toContain("Use lower case.");
    await hides(attached());
  });

  test("a queued message comes back once, with its file, after Stop, `offshoot stop` or a rewind", async () => {
    const { client, world } = board;
    const { id } = await client.sessions.create({ name: "queues" });
    await page.goto(`/s/${id}`);
    async function queueBehind(prompt, text) {
      world.provider.reply(hang(`On ${prompt}`));
      await client.sessions.prompt(id, prompt);
      await shows(page.getByText(`On ${prompt}`));
      await send(text, "Alt+Enter");
      await shows(page.getByRole("article", { name: "Queued prompt" }));
    }
    async function whileAway(act) {
      await page.goto("about:blank");
      await act();
      await page.goto(`/s/${id}`);
    }

    await page.locator("input[type=file]").setInputFiles(notes);
    await queueBehind("one", "Later");
    await client.sessions.prompt(id, "From a program", { steer: false });
    await shows(page.getByText("From a program"));
    await button(page, "Stop").press("Enter");
    await becomes(() => box(page).inputValue(), "Later\n\nFrom a program");
    await shows(attached());
    await shows(box(page).and(page.locator(":focus")));

    await queueBehind("two", "After the command");
    await whileAway(() => world.offshoot("stop", "queues"));
    await becomes(() => box(page).inputValue(), "After the command");

    await queueBehind("three", "After the rewind");
    await whileAway(async () => {
      await client.sessions.stop(id);
      await client.sessions.rewind(id, { to: 1 });
    });
    await becomes(() => box(page).inputValue(), "After the rewind");
    await page.reload();
    world.provider.reply(say("Got the notes."));
    await box(page).press("Enter");
    await shows(page.getByText("Got the notes."));
    expect(world.provider.requests.at(-1).text).toContain("Use lower case.");
    expect(await promptsOf(id)).toEqual(["one", "After the rewind"]);
    expect(await box(page).inputValue()).toBe("");

    await button(page.getByRole("article").filter({ hasText: "After the rewind" }), "Rewind to here").click();
    await button(dialog(), "Rewind").click();
    await shows(attached());
    expect(await box(page).inputValue()).toBe("After the rewind");

    // A review's comments become unsent again, so only the words before them belong in the box.
    world.provider.reply(hang("At work"));
    const task = await client.tasks.create({ title: "Reviewed", start_agent: true });
    await page.goto(`/t/${task.id}`);
    await shows(page.getByText("At work"));
    await client.tasks.addComment(task.id, { path: "a", line: 1, quote: "a", body: "Why?" });
    await client.tasks.sendComments(task.id, { message: "Nearly there" });
    await shows(page.getByRole("article", { name: "Queued prompt" }));
    await button(page, "Stop").click();
    await becomes(() => box(page).inputValue(), "Nearly there");
  });

  test("a cut connection, a restart or a double click makes nothing twice", async () => {
    const { client, world } = board;
    const count = async (list) => (await list({ limit: 1000 })).data.length;
    const sessions = await count(client.sessions.list);
    await page.goto("/s");
    await page.getByRole("button", { name: "New session" }).first().click();
    await dialog().getByLabel("Prompt").fill("Begin");
    world.provider.reply(say("Begun."), say("Paid."));
    await clickTwice(button(dialog(), "Start"));
    await shows(page.getByText("Begun."));
    expect(await count(client.sessions.list)).toBe(sessions + 1);
    const id = page.url().split("/").at(-1);

    let mend = await cutAnswers("**/events");
    await send("Pay once");
    const waiting = page.getByRole("status").filter({ hasText: /cannot be reached.*Pay once/s });
    await shows(waiting);
    await shows(page.getByText("Paid."));
    await button(waiting, "Take it back").click();
    await box(page).press("Enter");
    await page.reload();
    await shows(waiting);
    mend();
    await hides(waiting);
    expect(await promptsOf(id)).toEqual(["Begin", "Pay once"]);
    expect(await box(page).inputValue()).toBe("");

    // A message that never arrived is sent by the next page, though that does not show its session.
    await page.route("**/events", (route) => (page.url().includes(id) ? route.abort() : route.continue()));
    await send("Pay later");
    await shows(page.getByRole("status").filter({ hasText: "Pay later" }));
    world.provider.reply(say("Paid again."));
    await page.goto("/");
    await becomes(async () => (await client.sessions.entries(id)).entries.at(-1).text, "Paid again.");
    expect(await promptsOf(id)).toEqual(["Begin", "Pay once", "Pay later"]);

    await client.repositories.add(world.repo);
    const modelsArrive = await hold("**/v1/models");
    await page.reload();
    const tasks = await count(client.tasks.list);
    const openForm = () => page.getByRole("button", { name: "New task" }).first().click();
    await openForm();
    await dialog().getByLabel("Title").fill("Only once");
    await dialog().getByLabel("Start an agent now").uncheck();
    modelsArrive();
    mend = await cutAnswers("**/v1/tasks");
    await clickTwice(button(dialog(), "Create"));
    await shows(dialog().getByRole("alert").filter({ hasText: "cannot be reached" }));
    mend();
    await board.killServer();
    await board.restartServer();
    const repositoriesArrive = await hold("**/v1/repositories*");
    await page.reload();
    await openForm();
    await button(dialog(), "Create").click();
    repositoriesArrive();
    await hides(dialog());
    expect(await count(client.tasks.list)).toBe(tasks + 1);
    expect(await count(client.sessions.list)).toBe(sessions + 1);
    await page.unrouteAll();
  });

  test("a form keeps what changed elsewhere, and words its errors as its fields", async () => {
    const { client } = board;
    const task = await client.tasks.create({ title: "Old", description: "Old words" });
    await page.goto(`/t/${task.id}`);
    await choose(`Actions for #${task.number}`, "Edit");
    await dialog().getByLabel("Title").fill("Mine");
    await client.tasks.update(task.id, { title: "Theirs", description: "Their words" });
    await shows(dialog().getByRole("status").getByText("Theirs"));
    expect(await button(dialog(), "Save").isDisabled()).toBe(true);
    await button(dialog(), "Keep mine").click();
    const [request] = await Promise.all([
      page.waitForRequest((each) => each.method() === "PATCH"),
      button(dialog(), "Save").click(),
    ]);
    expect(request.postDataJSON()).toEqual({ title: "Mine", replaces: { title: "Theirs" } });
    await hides(dialog());
    expect(await client.tasks.get(task.id)).toMatchObject({ title: "Mine", description: "Their words" });

    const workflow = await client.workflows.create({ name: "Flow", steps: [{ name: "Review" }] });
    await page.goto(`/settings/workflows/${workflow.id}`);
    const step = (number) => page.getByRole("group", { name: `Step ${number}` });
    await step(1).getByLabel("Step name").fill("Check");
    await button(page, "Add a step").click();
    for (const [name, message] of [
      [" ", "Step 2: “Name” cannot be empty."],
      ["check", "Step 2: Another step has the name 'check'."],
    ]) {
      await step(2).getByLabel("Step name").fill(name);
      await button(page, "Save").click();
      await shows(page.getByRole("alert").getByText(message, { exact: true }));
    }
    await step(2).getByLabel("Step name").fill("review");
    await step(1).getByLabel("When a run completes").selectOption("Move to review");
    await client.workflows.update(workflow.id, { name: "Renamed" });
    await shows(page.getByRole("heading", { name: "Renamed" }));
    await button(page, "Save").press("Enter");
    await shows(page.getByText("Saved Renamed"));
    expect((await client.workflows.get(workflow.id)).steps).toMatchObject([
      { id: "review", name: "Check", on_complete: "review-2" },
      { id: "review-2", name: "review" },
    ]);
    // Save is disabled now, and the focus stays beside it.
    await shows(page.locator("main :focus").filter({ has: button(page, "Save") }));

    // Ticks are a draft too, and a blocker that is added elsewhere meanwhile stays.
    const blockers = [await client.tasks.create({ title: "Ticked" }), await client.tasks.create({ title: "Added" })];
    await page.goto(`/t/${task.id}`);
    await button(page, "Choose blockers").click();
    await dialog().getByLabel("Ticked").check();
    await client.tasks.update(task.id, { blocked_by: [blockers[1].id] });
    await page.reload();
    await button(page, "Choose blockers").click();
    await button(dialog(), "Save").click();
    await hides(dialog());
    expect((await client.tasks.get(task.id)).blocked_by.sort()).toEqual(blockers.map(({ id }) => id).sort());

    // A page that has not heard of a change is refused by the server.
    const session = await client.sessions.create({ title: "New" });
    const stale = [
      client.tasks.update(task.id, { description: "Late", replaces: { description: "Old words" } }),
      client.workflows.update(workflow.id, { steps: [{ name: "Late" }], replaces: workflow.yaml }),
      client.sessions.update(session.id, { title: "Late", replaces: { title: "Old" } }),
    ];
    expect(await Promise.all(stale.map((each) => each.catch(({ status }) => status)))).toEqual([409, 409, 409]);
    const steps = [{ id: "a", name: "B" }, { name: "A" }];
    expect((await client.workflows.create({ name: "Reused", steps })).steps[1].id).toBe("a-2");
  });

  test("a question leaves the keys with the message box, and its answer leaves the focus beside that", async () => {
    const { client, world } = board;
    const { id } = await client.sessions.create();
    await page.goto(`/s/${id}`);
    world.provider.reply(call("ask", { question: "Tea?" }), say("Poured."));
    await send("Go");
    const question = page.getByRole("region", { name: "Question" });
    await shows(question);
    await page.keyboard.type("Next");
    expect(await box(page).inputValue()).toBe("Next");
    await question.getByLabel("Your answer").fill("Yes");
    await page.keyboard.press("Enter");
    await shows(page.getByText("Poured."));
    await page.keyboard.press("Tab");
    await shows(box(page).and(page.locator(":focus")));
    expect(await box(page).inputValue()).toBe("Next");

    world.provider.reply(call("ask", { question: "Milk?" }));
    await page.keyboard.press("Enter");
    await question.getByLabel("Your answer").fill("Only a little");
    await client.sessions.stop(id);
    await becomes(() => box(page).inputValue(), "Only a little");
  });
});
