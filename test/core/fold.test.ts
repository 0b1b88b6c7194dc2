import { expect, test } from "vitest";
import { foldEntry, foldThread, summaryOf } from "../../src/core/fold.ts";
import { noUsage } from "../../src/core/usage.ts";
import { end, entriesOf, question, reply, result, spent, stateOf, user } from "./threads.ts";

test.each([
  ["nothing", [], "idle"],
  ["a prompt", [user()], "open"],
  ["a last reply", [user(), reply()], "idle"],
  ["a result", [user(), reply(1), result()], "open"],
  ["a question", [user(), reply(1), question()], "waiting"],
  ["an approval", [user(), reply(1), question(), { kind: "approval", callIndex: 0 }], "open"],
  ["a stop", [user(), end("stopped")], "idle"],
  ["a failure", [user(), end("failed")], "failed"],
  ["a prompt after a failure", [user(), end("failed"), user("r2")], "open"],
])("the phase of a session after %s", (_last, bodies, phase) => {
  expect(summaryOf(stateOf(...bodies), noUsage).phase).toBe(phase);
});

test("results close calls by their place, in any order", () => {
  expect(stateOf(user(), reply(3), result(2), result(0)).openCalls).toMatchObject([{ index: 1 }]);
});

test("calls have keys of their own, whatever ids the provider gave them", () => {
  const calls = [stateOf(user(), reply(2)), stateOf(user(), reply(1), result(), reply(2))].flatMap((s) => s.openCalls);
  expect(new Set(calls.map(({ key }) => key)).size).toBe(4);
});

test("only the last call of a reply can have been cut off", () => {
  expect(stateOf(user(), reply(2, { finish: "length" })).openCalls.map(({ cutOff }) => cutOff)).toEqual([false, true]);
});

test("a steering prompt keeps the run's limits and its count, and a new prompt starts afresh", () => {
  const before = [user("r1", { maxTurns: 3 }), reply()];
  expect(stateOf(...before, user("r1")).run).toMatchObject({ phase: "open", turns: 1, limits: { maxTurns: 3 } });
  expect(stateOf(...before, user("r2")).run).toEqual({ id: "r2", phase: "open", turns: 0, limits: {}, usage: noUsage });
});

test("a run pays for its own compactions, and not for one on command", () => {
  const cost = (runId) => stateOf(user(), reply(), { kind: "compaction", runId, usage: spent(1) }).run.usage.costUsd;
  expect([cost("r1"), cost(null)]).toEqual([1.25, 0.25]);
});

test("a fork takes up nothing that was open at the cut, step by step or read anew", () => {
  const entries = entriesOf(user(), reply(2), question(), { ...user("r2"), threadId: "fork" });
  const forked = foldThread("fork", entries.slice(0, -1));
  expect(forked).toMatchObject({ seq: 3, openCalls: [], run: { phase: "inherited" } });
  expect(foldEntry(forked, entries[3])).toEqual(foldThread("fork", entries));
});
