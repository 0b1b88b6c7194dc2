import { expect, test } from "vitest";
import { call, calls, hang, models, overloaded, say } from "../support/provider/index.ts";
import { createProgram, gate, tool } from "./program.ts";

/** Reads up to the first event that fits, and leaves the reader open. */
async function readUntil(events, isLast) {
  const seen = [];
  while (seen.length === 0 || !isLast(seen.at(-1))) seen.push((await events.next()).value);
  return seen;
}
const isResult = ({ type }) => type === "result";
const says = (text) => (event) => event.entry?.text === text;
const entriesIn = (events) => events.flatMap(({ entry }) => entry ?? []);

test("each reader gets a run's events in order, however late it reads", async () => {
  const work = tool("work", (_, { onOutput }) => onOutput("half way") ?? "done");
  await using program = await createProgram({ tools: [work] });
  const { session, provider } = program;
  provider.reply(overloaded(), call("work"), say(["All ", "done."]));
  const [early, late] = [readUntil(session.events(), isResult), session.events()];
  const result = await session.prompt("Go");
  expect(await early).toMatchObject([
    { type: "entry", entry: { kind: "user" } },
    { type: "retry", attempt: 1 },
    { type: "tool_input", tool: "work", delta: "{" },
    { type: "tool_input", tool: "work", delta: "}" },
    { type: "entry", entry: { kind: "assistant" } },
    { type: "tool_start", tool: "work" },
    { type: "tool_output", delta: "half way" },
    { type: "entry", entry: { kind: "tool_result" } },
    { type: "text", delta: "All " },
    { type: "text", delta: "done." },
    { type: "entry", entry: { kind: "assistant" } },
    { type: "result", result },
  ]);
  expect(await readUntil(late, isResult)).toEqual(await early);
});

test.each(Object.values(models))("%s: calls' arguments stream, and events name their run and call", async (model) => {
  const work = tool("do.work", (_, { onOutput }) => onOutput("half way") ?? "done");
  await using program = await createProgram({ model, tools: [work], approve: ["do.work"] });
  const { session, provider } = program;
  provider.reply(
    ({ tools: [{ name }] }) => calls(call(name, { text: "é😀".repeat(9) }), call(name, { n: 2 })),
    "Done.",
  );
  const events = session.events();
  const { runId } = await session.prompt("Go");
  const seen = await readUntil(events, isResult);
  const { toolCalls } = entriesIn(seen)[1];
  for (const [callIndex, { id, input }] of toolCalls.entries()) {
    const own = seen.filter((event) => event.type === "tool_input" && event.callIndex === callIndex);
    expect(own.map(({ delta }) => delta).join("")).toBe(input);
    expect(own).toMatchObject(own.map(() => ({ toolCallId: id, tool: "do.work" })));
  }

  const late = session.events();
  await session.approve();
  const later = await readUntil(late, isResult);
  const [first, second] = toolCalls.map(({ id }) => id);
  expect(later.map(({ type, entry, toolCallId }) => [entry?.kind ?? type, toolCallId])).toEqual([
    ...["approval", "tool_start", "tool_output", "tool_result"].map((kind) => [kind, first]),
    ["question", second],
    ["result", undefined],
  ]);
  expect(new Set([...seen, ...later].map((event) => event.runId))).toEqual(new Set([runId]));
});

test.each([
  ["rewound", (session) => session.rewind({ before: 1 })],
  ["removed", (session) => session.remove()],
])("a late reader still gets a run's events after the session is %s", async (_, change) => {
  await using program = await createProgram();
  const { session, provider } = program;
  provider.reply(say(["Done."]));
  const events = session.events();
  await session.prompt("Go");
  await change(session);
  for (const type of ["entry", "text", "entry", "result"]) expect((await events.next()).value?.type).toBe(type);
});

test("entries come once each, though several callers watch", async () => {
  await using program = await createProgram();
  const { session, provider } = program;
  provider.reply("1", "2", "3");
  const reading = readUntil(session.events(), says("3"));
  await Promise.all(["a", "b", "c"].map((text) => session.prompt(text)));
  expect(entriesIn(await reading)).toEqual(await session.entries());
});

test("another process's entries come too, in their place among this one's", async () => {
  await using program = await createProgram();
  const { offshoot, provider, world } = program;
  const session = await offshoot.createSession({ name: "shared", agent: "helper" });
  const elsewhere = await (await program.openAnother()).getSession("shared");
  provider.reply("1", "2", "3");
  const reading = readUntil(session.events(), says("3"));
  await elsewhere.prompt("a");
  await session.prompt("b");
  await elsewhere.prompt("c");
  expect(entriesIn(await reading)).toEqual(await world.entries("shared"));
});

test("`after` begins with what is stored, ahead of a run in progress", async () => {
  await using program = await createProgram();
  const { session, provider } = program;
  const reply = gate();
  provider.reply("1", () => reply.opened);
  await session.prompt("a");
  const running = session.prompt("b");
  await provider.received(2);
  const events = session.events({ after: 1 });
  reply.open("2");
  await running;
  const seen = await readUntil(events, isResult);
  expect(seen.map(({ type, entry }) => entry?.seq ?? type)).toEqual([2, 3, "text", 4, "result"]);
});

test("after a rewind, and after its undoing, entries go on from the last one in common", async () => {
  await using program = await createProgram();
  const { session, provider } = program;
  provider.reply("1", "2", "3");
  const events = session.events();
  const textsUntil = async (text) => entriesIn(await readUntil(events, says(text))).map((entry) => entry.text);
  for (const text of ["a", "b"]) await session.prompt(text);
  expect(await textsUntil("2")).toEqual(["a", "1", "b", "2"]);
  await session.rewind({ to: 2 });
  await session.prompt("c");
  expect(await textsUntil("3")).toEqual(["c", "3"]);
  await session.rewind({ undo: true });
  expect(await textsUntil("2")).toEqual(["b", "2"]);
});

test("a reader ends on break, abort, removal and close, and none of them but close stops the run", async () => {
  await using program = await createProgram();
  const { offshoot, session, provider } = program;
  const done = { done: true, value: undefined };
  provider.reply(hang());
  const left = session.events();
  const running = session.prompt("Go");
  for await (const { type } of left) if (type === "text") break;
  expect(await left.next()).toEqual(done);

  const abort = new AbortController();
  const aborted = session.events({ signal: abort.signal }).next();
  abort.abort();
  expect(await aborted).toEqual(done);

  const other = await offshoot.createSession({ agent: "helper" });
  const removed = other.events().next();
  await other.remove();
  expect(await removed).toEqual(done);

  const closed = session.events().next();
  expect((await session.info()).status).toBe("running");
  await offshoot.close();
  expect(await closed).toEqual(done);
  expect((await running).status).toBe("stopped");
});
