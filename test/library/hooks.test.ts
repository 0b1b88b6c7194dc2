import { expect, test } from "vitest";
import { z } from "zod";
import { call, hang, httpError } from "../support/provider/index.ts";
import { createProgram, tool } from "./program.ts";

const names = [
  "onSessionStart",
  "onPreToolUse",
  "onPostToolUse",
  "onPostToolUseFailure",
  "onTurnComplete",
  "onSessionEnd",
];

/** An agent that logs its hooks and its calls. `answers` are what some of the hooks then do. */
function logged(answers = {}) {
  const log = [];
  const hook = (name) => async (event) => {
    log.push({ name, ...event });
    return answers[name]?.(event);
  };
  function half({ n }) {
    log.push({ name: "handler", n });
    if (n % 2) throw new Error("It is odd.");
    return { toolResponse: `${n / 2}`, data: { n } };
  }
  const hooks = Object.fromEntries(names.map((name) => [name, hook(name)]));
  const agent = { hooks, tools: [tool("half", half, { schema: z.object({ n: z.number() }) })] };
  return { log, agent, called: (name) => log.filter((each) => each.name === name) };
}

test("hooks are called in order, with what happened", async () => {
  const { log, agent } = logged();
  await using program = await createProgram(agent, { metadata: { tenant: 7 } });
  const { session, provider } = program;
  provider.reply(call("half", { n: 4 }, { id: "c1" }), call("half", { n: 3 }), call("half", { n: "x" }), "Done.");
  const { usage } = await session.prompt("Go");
  expect(log).toMatchObject([
    { name: "onSessionStart", sessionId: session.id, agentName: "helper", metadata: { tenant: 7 } },
    { name: "onPreToolUse", turn: 1, toolCall: { id: "c1", name: "half", args: { n: 4 } } },
    { name: "handler" },
    { name: "onPostToolUse", result: { toolResponse: "2", data: { n: 4 }, isError: false } },
    { name: "onTurnComplete", turn: 1, toolCallCount: 1 },
    { name: "onPreToolUse", turn: 2 },
    { name: "handler" },
    { name: "onPostToolUseFailure", error: new Error("It is odd.") },
    { name: "onTurnComplete", turn: 2 },
    { name: "onTurnComplete", turn: 3 },
    { name: "onTurnComplete", turn: 4, toolCallCount: 0 },
    { name: "onSessionEnd", exitReason: "completed", turns: 4, usage },
  ]);
});

test.each([
  ["skip", { onPreToolUse: () => ({ skip: true }) }, [], /Skipped/, true],
  ["modifiedArgs", { onPreToolUse: () => ({ modifiedArgs: { n: 8 } }) }, [8], /^4$/, false],
  ["invalid modifiedArgs", { onPreToolUse: () => ({ modifiedArgs: { n: "8" } }) }, [], /hook changed.*- n: /s, true],
  ["fallbackContent", { onPostToolUseFailure: () => ({ fallbackContent: "about 1" }) }, [3], /^about 1$/, false],
])("%s decides what runs and what the model is told", async (_, answers, ran, text, isError) => {
  const { agent, called } = logged(answers);
  await using program = await createProgram(agent);
  program.provider.reply(call("half", { n: 3 }), "Done.");
  expect((await program.session.prompt("Go")).status).toBe("completed");
  expect(called("handler").map(({ n }) => n)).toEqual(ran);
  const [result] = program.provider.requests[1].results;
  expect([result.text, Boolean(result.isError)]).toEqual([expect.stringMatching(text), isError]);
});

test.each([
  ["onSessionStart", 4, []],
  ["onPreToolUse", 4, ["not_run"]],
  ["onPostToolUse", 4, ["ok"]],
  ["onPostToolUseFailure", 3, ["error"]],
  ["onTurnComplete", 4, ["ok"]],
])("%s that throws fails the run, and loses no result", async (name, n, statuses) => {
  let isBroken = true;
  const { agent, called } = logged({ [name]: () => (isBroken ? Promise.reject(new Error("Oops")) : undefined) });
  await using program = await createProgram(agent);
  const { session, provider } = program;
  provider.respond(() => (isBroken ? call("half", { n }) : "Done."));
  const error = { code: "hook_failed", message: `The hook ${name} threw: Oops` };
  expect(await session.prompt("Go")).toMatchObject({ status: "failed", error });
  const results = (await session.entries()).filter(({ kind }) => kind === "tool_result");
  expect(results.map(({ status }) => status)).toEqual(statuses);
  expect(called("onSessionEnd")).toMatchObject([{ exitReason: "failed" }]);
  isBroken = false;
  expect((await session.prompt("Again")).status).toBe("completed");
});

test("onSessionEnd that throws is reported, and leaves the run as it ended", async () => {
  await using program = await createProgram(logged({ onSessionEnd: () => Promise.reject(new Error("Oops")) }).agent);
  program.provider.reply("Done.");
  expect((await program.session.prompt("Go")).status).toBe("completed");
  expect(program.notices).toEqual(["The hook onSessionEnd threw: Oops"]);
});

test("each run starts once and ends once, and a wait is neither", async () => {
  const { agent, called } = logged();
  await using program = await createProgram({ ...agent, approve: ["half"] });
  const { session, provider } = program;
  provider.reply(call("half", { n: 2 }), httpError(400), hang());
  await session.prompt("Waits", { maxTurns: 1 });
  expect([called("onPreToolUse"), called("onSessionEnd")]).toEqual([[], []]);
  await session.approve();
  await session.prompt("Fails");
  const running = session.prompt("Is stopped");
  await provider.received(3);
  await session.stop();
  await running;
  expect(called("onSessionStart")).toHaveLength(3);
  expect(called("onSessionEnd").map(({ exitReason }) => exitReason)).toEqual(["max_turns", "failed", "cancelled"]);
});

test("a hook can read and fork the session that it is called for", async () => {
  const forks = [];
  const hooks = { onTurnComplete: async () => forks.push(await program.session.fork()) };
  await using program = await createProgram({ hooks });
  program.provider.reply("Done.");
  await program.session.prompt("Go");
  expect(await forks[0].entries()).toEqual(await program.session.entries());
});
