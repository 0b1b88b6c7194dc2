// Entries and inbox rows in a few words each, for tests of what is decided from them.
import { foldThread } from "../../src/core/fold.ts";
import { noUsage } from "../../src/core/usage.ts";

export const spent = (costUsd) => ({ ...noUsage, inputTokens: 10, costUsd });
export const user = (runId = "r1", limits = {}) => ({ kind: "user", text: "Go", runId, limits });
export const reply = (callCount = 0, more = {}) => ({
  kind: "assistant",
  parts: Array.from({ length: callCount }, () => ({ type: "tool_call", id: "same", name: "bash", input: "{}" })),
  finish: "stop",
  usage: spent(0.25),
  ...more,
});
export const result = (callIndex = 0) => ({ kind: "tool_result", callIndex, status: "ok", text: "" });
export const question = (callIndex = 0) => ({ kind: "question", id: "q", callIndex, wants: "approval" });
export const end = (status) => ({ kind: "end", status });

export const entriesOf = (...bodies) =>
  bodies.map((body, index) => ({
    id: `e${index}x`,
    seq: index + 1,
    threadId: "t",
    runId: "r1",
    checkpointId: null,
    ...body,
  }));

export const stateOf = (...bodies) => foldThread("t", entriesOf(...bodies));
