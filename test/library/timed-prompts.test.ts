import { expect, test } from "vitest";
import { scopeOf } from "../../src/app/scope.ts";
import { call, hang } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { until } from "../support/world.ts";
import { createProgram, startScript, tool } from "./program.ts";

const after = (ms) => new Date(Date.now() + ms);
const textsOf = async (session) => (await session.entries()).map(({ text }) => text);
const untilSaid = (session, text) => until(async () => (await textsOf(session)).includes(text));
const day = 86_400_000;
const makeDue = (offshoot) =>
  scopeOf(offshoot).runtime.store.db.updateTable("timed_prompts").set({ due_at: 0 }).execute();

test("send returns before the run, and a timed prompt runs in its sender at its time, in order", async () => {
  await using program = await createProgram();
  const { session, provider } = program;
  provider.reply(hang());
  const sent = await session.send("Now");
  await provider.received(1);
  expect(await session.entries()).toMatchObject([{ ...sent, text: "Now" }]);
  await session.stop();

  provider.respond(({ prompt }) => `Did ${prompt.split("\n").at(-1)}`);
  const at = after(400);
  await session.send("tomorrow", { at: after(day) });
  await session.send("first", { at });
  const { id } = await session.send("second", { at });
  await untilSaid(session, "Did second");
  const entries = (await session.entries()).slice(-4);
  expect(entries).toMatchObject([{ text: "first" }, { text: "Did first" }, { id }, {}]);
  expect(Date.parse(entries[0].createdAt)).toBeGreaterThanOrEqual(at.getTime());
  expect(await session.timedPrompts()).toMatchObject([{ text: "tomorrow" }]);
});

test.each(dialects)("on %s, timed prompts outlive their sender, and two processes run each once", async (dialect) => {
  const seen = [];
  await using database = await createDatabase(dialect);
  const env = { OFFSHOOT_DATABASE_URL: database.where.databaseUrl };
  const tools = [tool("remind", (_, { runContext }) => `${seen.push(runContext)}`)];
  await using program = await createProgram({ tools }, { env });
  const { offshoot, provider } = program;
  provider.respond(({ results }) => (results.length > 0 ? "Reminded." : call("remind")));
  const names = ["a", "b", "c", "d"];
  for (const name of names) {
    const session = await offshoot.createSession({ agent: "helper", name });
    const send = (at) => session.send("Remind me", { at, idempotencyKey: "once", runContext: name });
    expect(await send(after(day))).toEqual(await send(after(2 * day)));
  }
  await offshoot.close();
  await makeDue(await program.openAnother([]));

  await program.openAnother([], { resume: true }); // It lacks the agent, so it leaves them alone.
  const [one] = await Promise.all([1, 2].map(() => program.openAnother(undefined, { resume: true })));
  for (const name of names) {
    const session = await one.getSession(name);
    await untilSaid(session, "Reminded.");
    await session.send("Remind me", { at: after(0), idempotencyKey: "once" });
    expect(await session.timedPrompts()).toEqual([]);
  }
  expect(seen.toSorted()).toEqual(names);
  expect(provider.requests).toHaveLength(8);
  expect(program.notices).toEqual([]);
});

test("one whose process is killed as it comes due is run by the next; a sender need not stay", async () => {
  await using program = await createProgram();
  const { world, session, provider } = program;
  const script = (at, rest = "") => `import { open } from "offshoot";
    const offshoot = await open({ agents: [{ name: "helper" }] });
    await (await offshoot.getSession("s")).send("Due", { at: new Date(${at}) }); ${rest}`;
  expect(await startScript(world, script(after(day).getTime())).done).toMatchObject({ code: 0 });
  const killed = startScript(world, script(0, "setInterval(() => {}, 1000);"), {
    OFFSHOOT_CRASH_AT: "timed_prompt_queued",
  });
  expect(await killed.done).toMatchObject({ signal: "SIGKILL" });
  provider.reply("Done.");
  await program.openAnother(undefined, { resume: true });
  await untilSaid(session, "Done.");
  expect(await textsOf(session)).toEqual(["Due", "Done."]);
});

test("what waits outlasts a stop, a rewind, an archive, an undone removal and gc, and is not forked", async () => {
  await using program = await createProgram({}, { files: { a: "0\n" } });
  const { offshoot, session, provider } = program;
  const at = after(day);
  const file = { type: "file", name: "notes.txt", data: Buffer.from("The notes of the meeting") };
  const waiting = { ...(await session.send([{ type: "text", text: "Later" }, file], { at })), text: "Later" };
  const other = await session.send("Never", { at });
  expect((await session.info()).status).toBe("idle");
  expect(await session.cancelTimedPrompt(other.id)).toMatchObject({ text: "Never" });
  await expect(session.cancelTimedPrompt(other.id)).rejects.toMatchObject({ code: "not_found" });

  provider.reply(hang());
  await session.send("Now");
  await provider.received(1);
  expect((await session.stop()).cancelled).toEqual([]);
  const fork = await session.fork();
  expect(await fork.timedPrompts()).toEqual([]);
  await expect(fork.cancelTimedPrompt(waiting.id)).rejects.toMatchObject({ code: "not_found" });
  await session.rewind({ before: 1 });
  await session.archive();
  await session.remove();
  await offshoot.undoRemove("s");
  await offshoot.gc();
  expect(await session.timedPrompts()).toEqual([{ ...waiting, at: at.toISOString() }]);

  provider.reply("Read.");
  await makeDue(offshoot);
  await untilSaid(session, "Read.");
  expect(JSON.stringify(provider.requests[1])).toContain("The notes of the meeting");
});

test("a bad date, or a key that another prompt has, is refused and nothing is stored", async () => {
  await using program = await createProgram();
  const { session } = program;
  for (const at of [new Date("soon"), "2030-01-01", Date.now(), null])
    await expect(session.send("Go", { at })).rejects.toMatchObject({ code: "bad_input", hint: expect.any(String) });
  await expect(session.send("Go", { at: after(day), runContext: 1n })).rejects.toMatchObject({ code: "bad_input" });
  await expect(session.prompt("Go", { at: after(day) })).rejects.toMatchObject({ code: "bad_input" });
  await session.send("Go", { at: new Date(8.64e15), idempotencyKey: "k" });
  await expect(session.send("Stop", { at: after(day), idempotencyKey: "k" })).rejects.toMatchObject({
    code: "conflict",
  });
  await expect(session.prompt("Go", { idempotencyKey: "k" })).rejects.toMatchObject({ code: "conflict" });
  expect(await session.timedPrompts()).toHaveLength(1);
  expect(await session.entries()).toEqual([]);
});
