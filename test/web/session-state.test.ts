import { expect, test } from "vitest";
import { branchesOf } from "../../web/src/session/branches.ts";
import { applyFrame, nothingLive } from "../../web/src/session/conversation.ts";
import { messagesOf } from "../../web/src/session/messages.ts";

const numbered = (...bodies) =>
  bodies.map((body, index) => ({
    id: `e${index + 1}`,
    seq: index + 1,
    run_id: "r",
    text: "",
    changed: [],
    changed_local: [],
    ...body,
  }));
const reply = (...names) => ({ kind: "assistant", tool_calls: names.map((name) => ({ name, input: "{}" })) });
const result = (call_index, more = {}) => ({ kind: "tool_result", call_index, ...more });

const start = { session: { status: "running" }, entries: [], queued: [], live: nothingLive };
const after = (...frames) => frames.reduce(applyFrame, start);
const text = (delta) => ({ type: "text", delta });
const stored = (entry) => ({ type: "entry", entry });

test("text that a reconnect or a retry sends again is not shown twice", () => {
  expect(after(text("Hel"), { type: "open" }, text("Hell"), text("o")).live.text).toBe("Hello");
  const retry = { type: "retry", attempt: 1, max_attempts: 5, delay_ms: 1500, reason: "Overloaded." };
  expect(after(text("Hel"), retry).live).toMatchObject({
    text: "",
    notice: expect.stringMatching(/in 2 s \(2 of 5\)/),
  });
  expect(after(text("Hel"), retry, text("Hi")).live).toMatchObject({ text: "Hi", notice: undefined });
});

test("an entry takes the place of its deltas, and of its place in the queue", () => {
  const [prompt, answer] = numbered({ kind: "user" }, reply());
  const queued = { type: "session", session: start.session, queued: [{ id: prompt.id }] };
  const state = after(queued, stored(prompt), text("Hi"), stored(answer), stored(answer));
  expect(state).toMatchObject({ entries: [prompt, answer], queued: [], live: nothingLive });
  expect(applyFrame(state, { type: "rewound", seq: 1 }).entries).toEqual([prompt]);
});

test("results join their calls, in whatever order they come, and a run's end sums up its files", () => {
  const entries = numbered(
    { kind: "user" },
    reply("write", "bash"),
    result(1, { changed: ["a", "b"], changed_local: [".env"] }),
    result(0, { changed: ["a"], changed_local: [".env"] }),
    { kind: "user" }, // It steers, so the run is still the first prompt's.
    reply(),
  );
  const [, step, , end] = messagesOf(entries);
  expect(step.calls.map((call) => call.result.seq)).toEqual([4, 3]);
  expect(step.last.seq).toBe(4);
  expect(end.run).toMatchObject({ prompt: { seq: 1 }, changed: ["a", "b"], changed_local: [".env"] });
  // A page of a long session can begin in the middle of a step.
  expect(messagesOf(entries.slice(2)).map(({ entry }) => entry.seq)).toEqual([5, 6]);
});

test("in the tree, later branches are nearer their source, and those from one entry share a column", () => {
  const fork = (name, seq, ...forks) => ({ session: { name, forked_from: { seq } }, attempts: [], forks });
  const root = { ...fork("root", 0, fork("early", 2, fork("inner", 1)), fork("late", 8)), attempts: [{ from_seq: 9 }] };
  const rows = branchesOf(root).map(({ session, attempt, column, from }) => [
    attempt ? "left" : session.name,
    column,
    from?.row,
  ]);
  expect(rows).toEqual([
    ["root", 0, undefined],
    ["left", 2, 0],
    ["late", 2, 0],
    ["early", 1, 0],
    ["inner", 2, 3],
  ]);
});
