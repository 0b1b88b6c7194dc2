import { expect, test } from "vitest";
import { nextStep } from "../../src/core/next-step.ts";
import { end, question, reply, result, stateOf, user } from "./threads.ts";

const row = (runId, input) => ({ entryId: `${input.kind} for ${runId}`, runId, input });
const prompt = (runId) => row(runId, { kind: "prompt", message: user(runId) });
const answer = (questionId) => row("r1", { kind: "answer", questionId, accepted: true });
const [steer, queued, later] = ["r1", "r2", "r3"].map(prompt);
const stop = row("r1", { kind: "stop" });
const takeOver = row("r1", { kind: "stop", keepQueued: true });

const idle = [user(), reply()];
const calling = [user(), reply(2)];
const waiting = [...calling, question()];
const turnTaken = (limits) => [user("r1", limits), reply(1), result()];

test.each([
  ["an empty thread rests", [], [], { kind: "rest" }],
  ["a prompt goes to the model", [user()], [], { kind: "model" }],
  ["a finished run rests", idle, [], { kind: "rest" }],
  ["a stopped run is not resumed", [user(), end("stopped")], [], { kind: "rest" }],
  ["prompts are delivered in order", idle, [queued, later], { kind: "deliver", row: queued }],
  ["a queued prompt waits for the run", turnTaken(), [queued], { kind: "model" }],
  ["a steering prompt passes queued ones", turnTaken(), [queued, steer], { kind: "deliver", row: steer }],
  ["a late steering prompt still does", idle, [queued, steer], { kind: "deliver", row: steer }],
  ["no prompt parts a call from its result", [...calling, result()], [steer], { kind: "tools", calls: [{ index: 1 }] }],
  ["a question holds back calls and prompts", waiting, [steer, queued], { kind: "rest" }],
  ["an answer settles its question", waiting, [queued, answer("q")], { kind: "answer", open: { index: 0 } }],
  ["an answer settles no other question", waiting, [answer("earlier")], { kind: "discard" }],
  ["a stop outranks an approval", waiting, [answer("q"), stop], { kind: "stop" }],
  ["a stop cancels only earlier prompts", calling, [queued, stop, later], { kind: "stop", cancelled: [queued] }],
  ["a stop cancels a run that has not begun", idle, [queued, stop], { kind: "stop", cancelled: [queued] }],
  ["a late stop spares the next prompt", idle, [stop, queued], { kind: "discard", row: stop }],
  ["taking over cancels nothing", calling, [queued, takeOver, later], { kind: "stop", cancelled: [] }],
  ["taking over ends no other run", [...idle, user("r2")], [takeOver], { kind: "discard" }],
  ["the last turn's calls are run", [user("r1", { maxTurns: 1 }), reply(1)], [], { kind: "tools" }],
  ["turns run out", turnTaken({ maxTurns: 1 }), [], { kind: "limit", status: "max_turns" }],
  ["money runs out", turnTaken({ maxCostUsd: 0.25 }), [], { kind: "limit", status: "max_cost" }],
  ["a run within its limits goes on", turnTaken({ maxTurns: 2, maxCostUsd: 0.26 }), [], { kind: "model" }],
])("%s", (_name, bodies, inbox, step) => {
  expect(nextStep(stateOf(...bodies), inbox)).toMatchObject(step);
});
