// What moves cards and starts agents. Tasks have no repository here unless files matter, which keeps these quick.
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { maxUnattendedStarts } from "../../src/tasks/board/moves.ts";
import { call, calls, hang, httpError, say } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { createWorld, write, writeFiles } from "../support/world.ts";
import { atRest, cardWhen, createBoard, gate, isIn, refused } from "./board.ts";

const reviewed = `
name: Reviewed
steps:
  - name: Build
    on_enter: {}
    on_complete: Check
    on_failure: Stuck
  - name: Check
    on_enter: {prompt: Review the work.}
    on_complete: Ready
    on_message: Build
  - name: Ready
  - name: Stuck
`;

describe("in one server", () => {
  let board: Awaited<ReturnType<typeof createBoard>>;
  beforeAll(async () => {
    board = await createBoard();
    await board.client.workflows.create({ yaml: reviewed });
  });
  afterAll(() => board[Symbol.asyncDispose]());

  test("a move starts the agent, its end sends the card to Review, and a message sends it back", async () => {
    const { tasks, client, provider } = board;
    const task = await tasks.create({ title: "Say hello" });
    provider.reply("Hello");
    const { session_id } = await tasks.update(task.id, { workflow_step_id: "in-progress" });
    expect(await board.atRest(task.id)).toMatchObject({ workflow_step_id: "review" });
    expect(provider.requests.at(-1).prompt).toBe("Say hello");

    const { opened, open } = gate();
    provider.reply(hang("Again", opened));
    await client.sessions.prompt(session_id, "Once more");
    expect(await cardWhen(client, task.id, isIn("in-progress"))).toMatchObject({ state: "running" });
    open();
    expect(await board.atRest(task.id)).toMatchObject({ workflow_step_id: "review", session_count: 1 });
    // Its description has been acted on, so moving it back does not have that done over.
    expect(await tasks.update(task.id, { workflow_step_id: "in-progress" })).toMatchObject({
      session_count: 1,
      start_pending: false,
    });
  });

  test("a step's own prompt is not taken for a person's message, and a failure has a way of its own", async () => {
    const { tasks, provider } = board;
    provider.reply("Built it.", "Looks right.");
    const task = await tasks.create({ title: "Build a thing", workflow_id: "Reviewed", start_agent: true });
    expect(await board.atRest(task.id)).toMatchObject({ workflow_step_id: "ready", session_count: 2 });
    expect(provider.requests.at(-1)).toMatchObject({
      prompt: "Review the work.",
      text: expect.stringContaining("> Built it."),
    });

    provider.reply(httpError(400, { error: { message: "No." } }));
    const failing = await tasks.create({ title: "Fail", workflow_id: "Reviewed", start_agent: true });
    expect(await board.atRest(failing.id)).toMatchObject({ workflow_step_id: "stuck", state: "failed" });
  });

  test("a card that is moved on in mid-run still gets its new step's agent, after that run", async () => {
    const { tasks, provider } = board;
    const { opened, open } = gate();
    provider.reply(hang("Built.", opened), "Checked.");
    const task = await tasks.create({ title: "Early", workflow_id: "Reviewed", start_agent: true });
    expect(await tasks.update(task.id, { workflow_step_id: "check" })).toMatchObject({
      start_pending: true,
      session_count: 1,
    });
    open();
    expect(await board.atRest(task.id)).toMatchObject({ workflow_step_id: "ready", session_count: 2 });
  });

  test("a question shows on the card, and neither it nor a stop moves it", async () => {
    const { tasks, provider, client } = board;
    provider.reply(call("ask", { question: "Which?" }));
    writeFiles(board.world.home, { "agents/asker.yaml": "name: asker\nprompt: Ask.\ntools: [ask]\n" });
    const task = await tasks.create({ title: "Ask", agent_id: "asker", start_agent: true });
    expect(await board.atRest(task.id)).toMatchObject({ workflow_step_id: "in-progress", state: "waiting" });
    await refused(tasks.update(task.id, { archived: true }), 409, "is waiting");
    await client.sessions.stop(task.session_id);
    expect(await board.atRest(task.id)).toMatchObject({ workflow_step_id: "in-progress", state: "idle" });
  });

  test("steps that lead to each other stop at the limit, until a person has a word", async () => {
    const { tasks, provider, client } = board;
    const step = (name, next) => ({ name, on_enter: { prompt: name, session: "latest" }, on_complete: next });
    const { id } = await client.workflows.create({
      name: "Loop",
      steps: [step("Ping", "Pong"), step("Pong", "Ping"), { name: "Off" }],
    });
    const before = provider.requests.length;
    provider.reply(...Array.from({ length: 1 + maxUnattendedStarts }, () => "Over to you."));
    const task = await tasks.create({ title: "Loop", workflow_id: id, start_agent: true });
    expect(await board.atRest(task.id)).toMatchObject({
      ...{ state: "failed", session_count: 1 },
      problem: { message: expect.stringContaining("no word from a person") },
    });
    expect(provider.requests.length - before).toBe(1 + maxUnattendedStarts);
    expect(await tasks.update(task.id, { workflow_step_id: "off" })).toMatchObject({ state: "idle", problem: null });
  });

  test("a start that cannot be made refuses a new task, and is a moved one's problem", async () => {
    const { tasks } = board;
    const count = (await tasks.list()).data.length;
    await refused(tasks.create({ title: "No", model: "nobody/x", start_agent: true }), 400, "nobody");
    expect((await tasks.list()).data).toHaveLength(count);
    const task = await tasks.create({ title: "Later", model: "nobody/x" });
    await tasks.update(task.id, { workflow_step_id: "in-progress" });
    expect(await board.atRest(task.id)).toMatchObject({
      state: "failed",
      session_count: 0,
      problem: { message: expect.stringContaining("nobody") },
    });
  });

  test("a blocked task starts when its blocker is merged, with that work in its checkout", async () => {
    const { tasks, provider } = board;
    const first = await board.add("Lay the base");
    const second = await board.add("Build on it", { blocked_by: [first.id], start_agent: true });
    expect(second).toMatchObject({ blocked: true, start_pending: true, session_count: 0 });
    await refused(tasks.startSession(second.id), 409, `blocked by task ${first.number}`);
    await board.work(first, "Lay it", write("base", "laid\n"));
    expect(await tasks.get(second.id)).toMatchObject({ session_count: 0 });

    provider.reply(call("read", { path: "base" }), "Built.");
    await tasks.merge(first.id);
    expect(await board.atRest(second.id)).toMatchObject({ workflow_step_id: "review", blocked: false });
    expect(provider.requests.at(-1).results[0].text).toContain("laid");
  });

  test("a task's agent plans, splits and hands over its own task, and can change no other", async () => {
    const { tasks, provider } = board;
    const other = await tasks.create({ title: "Not yours" });
    const answers = {
      Split: calls(
        call("task_plan", { plan: "Two halves." }),
        call("create_task", { title: "Half", description: "Do half", start: true }),
        call("start_session", { prompt: "Fresh eyes" }),
        call("move_task", { task: other.number, step: "Done" }),
      ),
      "Do half": call("create_task", { title: "Quarter" }),
    };
    provider.respond(({ prompt, results }) => (results.length === 0 && answers[prompt]) || say(`Done: ${prompt}`));
    const task = await tasks.create({ title: "Split", start_agent: true });
    expect(await board.atRest(task.id)).toMatchObject({
      workflow_step_id: "review",
      session_count: 2,
      subtasks: { total: 1, done: 0 },
    });
    const [half] = (await tasks.list({ parent_id: task.id })).data;
    expect(await board.atRest(half.id)).toMatchObject({ workflow_step_id: "review", subtasks: { total: 0 } });

    const lastFor = (prompt) => provider.requests.findLast((request) => request.prompt === prompt);
    expect(lastFor("Split").results[3]).toMatchObject({
      isError: true,
      text: expect.stringContaining("neither your task"),
    });
    expect(lastFor("Fresh eyes").text).toMatch(/Two halves\.[\s\S]*> Done: Split/);
    expect(lastFor("Do half").text).toContain(`It is part of task ${task.number}`);
    expect(lastFor("Do half").results[0].text).toContain("cannot add tasks");
    expect(await tasks.get(other.id)).toMatchObject({ workflow_step_id: "backlog" });
  });
});

const prompts = ({ provider }) => provider.requests.map(({ prompt }) => prompt);

test("a run that a command ends is followed by the next step's agent once, wherever that is killed", async () => {
  await using world = await createWorld();
  world.provider.respond(({ prompt }) => `Done: ${prompt}`);
  writeFiles(world.root, { "flow.yaml": reviewed });
  await world.json("task", "workflow", "--set", "../flow.yaml");
  const killAt = async (point, ...args) =>
    expect((await world.offshoot(...args, { env: { OFFSHOOT_CRASH_AT: point } })).signal).toBe("SIGKILL");

  // The reply is stored; then the move is not committed, and then it is; then likewise the start.
  await killAt("run_ended", "task", "add", "Build it", "--workflow", "Reviewed", "--start");
  await killAt("task_events_taken", "task", "list");
  await killAt("task_events_applied", "task", "list");
  await killAt("task_start_recorded", "task", "start", 1);
  expect(prompts(world)).toEqual(["Build it"]);
  await killAt("task_started", "serve", "--port", 0);
  expect(prompts(world)).toEqual(["Build it"]);

  await using server = await serveInProcess(world);
  await cardWhen(server.client, "1", isIn("ready"));
  expect(await atRest(server.client, "1")).toMatchObject({ session_count: 2 });
  expect(prompts(world)).toEqual(["Build it", "Review the work."]);
});

test.each(dialects)("two servers on one %s database make each start once", async (dialect) => {
  await using database = await createDatabase(dialect);
  await using world = await createWorld({ git: false, env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
  world.provider.respond(({ prompt }) => `Done: ${prompt}`);
  await using one = await serveInProcess(world);
  await using two = await serveInProcess(world);
  await one.client.workflows.create({ yaml: reviewed });
  const blocker = await one.client.tasks.create({ title: "Gate" });
  const fields = { workflow_id: "Reviewed", blocked_by: [blocker.id], start_agent: true };
  const titles = ["A", "B", "C", "D"];
  const made = await Promise.all(
    titles.map((title, index) => [one, two][index % 2].client.tasks.create({ title, ...fields })),
  );
  expect(made.map(({ position }) => position).sort()).toEqual([0, 1, 2, 3]);

  await two.client.tasks.update(blocker.id, { workflow_step_id: "done" });
  for (const { id } of made) await cardWhen(one.client, id, isIn("ready"));
  const { data } = await two.client.tasks.list({ workflow_step_id: "ready" });
  expect(data.map(({ session_count }) => session_count)).toEqual([2, 2, 2, 2]);
  expect(prompts(world).sort()).toEqual([...titles, ...titles.map(() => "Review the work.")]);
});
