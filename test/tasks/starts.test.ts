// A card in a step with an agent gets one, or says why not.
import { afterAll, beforeAll, expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { startChat } from "../chat/in-process.ts";
import { hang } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { createBoard, gate, refused } from "./board.ts";

let board: Awaited<ReturnType<typeof createBoard>>;
beforeAll(async () => {
  board = await createBoard();
  board.provider.respond(({ prompt }) => `Done: ${prompt}`);
});
afterAll(() => board[Symbol.asyncDispose]());

const saying = (words) => ({ message: expect.stringContaining(words) });

test("a card that is added to such a step, or that comes back to it, says why no agent starts", async () => {
  const { tasks, client } = board;
  const added = await tasks.create({ title: "Added", workflow_step_id: "in-progress" });
  expect(added).toMatchObject({ state: "idle", skipped_start: saying("added without a start") });
  expect(added.warnings).toEqual([expect.stringContaining(`POST /v1/tasks/${added.number}/sessions`)]);
  await tasks.startSession(added.id);
  expect(await board.atRest(added.id)).toMatchObject({ workflow_step_id: "review", skipped_start: null });
  expect(await tasks.update(added.id, { workflow_step_id: "in-progress" })).toMatchObject({
    ...{ state: "idle", problem: null, skipped_start: saying("has been acted on") },
    warnings: [expect.stringContaining("No agent was started")],
  });
  expect(await tasks.update(added.id, { workflow_step_id: "backlog" })).toMatchObject({ skipped_start: null });

  // Where the workflow itself sends it back, nobody is there to be told.
  const steps = [
    { name: "Build", on_enter: {}, on_complete: "Check" },
    { name: "Check", on_enter: { prompt: "Check it" }, on_complete: "Build" },
  ];
  const { id: workflow_id } = await client.workflows.create({ name: "Back", steps });
  const stalled = await tasks.create({ title: "Stalls", workflow_id, start_agent: true });
  expect(await board.atRest(stalled.id)).toMatchObject({ state: "failed", problem: saying("has been acted on") });

  const shelved = await tasks.create({ title: "Shelved", workflow_id });
  await tasks.update(shelved.id, { archived: true, workflow_step_id: "check" });
  await client.workflows.update(workflow_id, { steps: [{ name: "Build", on_enter: {} }] });
  expect(await tasks.update(shelved.id, { archived: false })).toMatchObject({
    ...{ workflow_step_id: "build", start_pending: false, session_count: 0 },
    skipped_start: saying("its step is gone"),
  });
});

test.each(dialects)(
  "on %s, a waiting start outlasts archiving, and its blocker's removal names it",
  async (dialect) => {
    await using database = await createDatabase(dialect);
    await using board = await createBoard({ env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
    board.provider.respond(() => "Done.");
    const { tasks } = board;
    const [one, two] = [await tasks.create({ title: "One" }), await tasks.create({ title: "Two" })];
    const waiter = (title, ...blockers) =>
      tasks.create({ title, blocked_by: blockers.map(({ id }) => id), start_agent: true });
    const [shelved, single, double] = [
      await waiter("Shelved", one),
      await waiter("Single", one),
      await waiter("Double", one, two),
    ];
    await tasks.update(shelved.id, { archived: true });
    expect((await tasks.get(one.id)).holds_back).toEqual([{ number: single.number, title: "Single" }]);

    await refused(
      tasks.update(one.id, { archived: true, expected_starts: [] }),
      409,
      `start an agent on #${single.number}`,
    );
    expect(await tasks.get(one.id)).toMatchObject({ archived: false });
    const starts = ({ number, title }) => [`An agent will start on #${number} “${title}”, which nothing blocks now.`];
    const archived = await tasks.update(one.id, { archived: true, expected_starts: [single.number] });
    expect(archived.warnings).toEqual(starts(single));
    await refused(tasks.remove(two.id, { expectedStarts: [] }), 409, `start an agent on #${double.number}`);
    expect((await tasks.remove(two.id)).warnings).toEqual(starts(double));
    for (const { id } of [single, double]) expect(await board.atRest(id)).toMatchObject({ session_count: 1 });

    expect(await tasks.get(shelved.id)).toMatchObject({ start_pending: true, session_count: 0 });
    await tasks.update(shelved.id, { archived: false });
    expect(await board.atRest(shelved.id)).toMatchObject({ workflow_step_id: "review", session_count: 1 });
  },
);

test("a message starts a run in a blocked task only if its sender says so", async () => {
  const { tasks, client, provider, world } = board;
  const blocker = await tasks.create({ title: "First" });
  const { opened, open: finish } = gate();
  provider.reply(hang("At work", opened));
  const { id, session_id } = await tasks.create({ title: "Second", start_agent: true });
  await tasks.update(id, { blocked_by: [blocker.id] });
  const steer = () => client.sessions.prompt(session_id, "Joins the run", { idempotencyKey: "once" });
  const accepted = await steer();
  finish();
  await board.server.settled(session_id);
  expect(await steer()).toEqual(accepted);

  await expect(client.sessions.prompt(session_id, "Refused")).rejects.toMatchObject({
    ...{ status: 409, reason: "blocked", ...saying(`blocked by task ${blocker.number}`) },
    hint: expect.stringContaining('"ignore_blockers": true'),
  });
  await using offshoot = await open({ env: world.env });
  const session = await offshoot.getSession(session_id);
  await expect(session.prompt("Refused")).rejects.toMatchObject({ code: "blocked" });
  expect(await session.prompt("Anyway", { ignoreBlockers: true })).toMatchObject({ text: "Done: Anyway" });
  const run = ["run", "--session", session_id];
  expect((await world.offshoot(...run, "Refused")).stderr).toContain("--ignore-blockers");
  expect(await world.json(...run, "--ignore-blockers", "By hand")).toMatchObject({ text: "Done: By hand" });
  await using chat = await startChat(world, { name: undefined, session: session_id });
  chat.type("In the chat\r");
  await chat.sees(`blocked by task ${blocker.number}. Send anyway?`);
  await chat.send("n");
  expect(chat.input).toBe("In the chat");
  chat.type("\r");
  await chat.sees("Send anyway?");
  await chat.send("y", "Done: In the chat");
  expect(provider.requests.at(-1).text).not.toContain("Refused");
});
