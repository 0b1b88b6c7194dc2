// The spans that a program's own SDK gets.
import { SpanKind, SpanStatusCode } from "@opentelemetry/api";
import { expect, test } from "vitest";
import { createAcpWorld } from "../acp/support.ts";
import { createProgram, gate, tool } from "../library/program.ts";
import { call, calls, hang, httpError, say, think } from "../support/provider/index.ts";
import { until } from "../support/world.ts";
import { chat, inSpan, outline, registerSdk, traceIdsOf } from "./support.ts";

test("a run is a span in its sender's trace, with its model calls, tool calls and subagents below it", async () => {
  using sdk = registerSdk();
  const look = tool("look", () => inSpan("query", () => "Seen."));
  await using program = await createProgram({
    tools: [look],
    subagents: [{ name: "child", tools: [look] }],
    temperature: 0.5,
  });
  const { provider, session } = program;
  const usage = { input: 100, output: 7, cacheRead: 60, cacheWrite: 10 };
  provider.reply(
    call("look", {}, { id: "toolu_1", usage }),
    call("subagent", { agent: "child", prompt: "Go" }),
    ...[call("look"), "Looked.", "Done."],
  );
  const result = await inSpan("request", () => session.prompt("Go"));

  const spans = sdk.spans();
  expect(outline(spans)).toEqual([
    "request",
    "  invoke_agent helper: completed",
    `    ${chat}`,
    "    execute_tool look",
    "      query",
    `    ${chat}`,
    "    execute_tool subagent",
    "      invoke_agent child: completed",
    `        ${chat}`,
    "        execute_tool look",
    "          query",
    `        ${chat}`,
    `    ${chat}`,
  ]);
  expect(traceIdsOf(spans)).toHaveLength(1);
  const named = (name) => spans.find((span) => span.name === name);
  const model = { "gen_ai.provider.name": "anthropic", "gen_ai.request.model": "claude-sonnet-5-5" };
  expect([named(chat).kind, named("invoke_agent helper").kind]).toEqual([SpanKind.CLIENT, SpanKind.INTERNAL]);
  expect(named(chat).attributes).toEqual({
    ...model,
    "gen_ai.operation.name": "chat",
    "gen_ai.conversation.id": session.id,
    "gen_ai.request.stream": true,
    "gen_ai.request.temperature": 0.5,
    "gen_ai.response.finish_reasons": ["tool_call"],
    "gen_ai.usage.input_tokens": 100,
    "gen_ai.usage.output_tokens": 7,
    "gen_ai.usage.cache_read.input_tokens": 60,
    "gen_ai.usage.cache_write.input_tokens": 10,
    "offshoot.usage.cost_usd": (await session.entries()).find(({ usage }) => usage).usage.costUsd ?? undefined,
    "server.address": "127.0.0.1",
    "server.port": Number(new URL(provider.env.ANTHROPIC_BASE_URL).port),
  });
  expect(named("execute_tool look").attributes).toEqual({
    "gen_ai.operation.name": "execute_tool",
    "gen_ai.conversation.id": session.id,
    "gen_ai.tool.name": "look",
    "gen_ai.tool.type": "function",
    "gen_ai.tool.call.id": "toolu_1",
  });
  expect(named("invoke_agent helper").attributes).toMatchObject({
    ...model,
    "gen_ai.operation.name": "invoke_agent",
    "gen_ai.agent.name": "helper",
    "gen_ai.conversation.id": session.id,
    "gen_ai.usage.input_tokens": result.usage.inputTokens,
    "offshoot.run.id": result.runId,
  });
});

test("a queued prompt joins its own sender's trace, and a run stays in its trace when another process approves", async () => {
  using sdk = registerSdk();
  const held = gate();
  const tools = [tool("wait", () => held.opened.then(() => "Waited.")), tool("pay", () => "Paid.")];
  await using program = await createProgram({ tools, approve: ["pay"] });
  const { provider, session } = program;
  provider.reply(call("wait"), "One.", "Two.", call("pay"), "Three.");
  const admin = inSpan("admin", () => session.prompt("First"));
  await until(() => provider.requests.length === 1);
  const guest = inSpan("guest", () => session.prompt("Second"));
  const nobody = session.prompt("Third");
  held.open();
  await Promise.all([admin, guest, nobody]);
  await program.offshoot.close();
  const again = await (await program.openAnother()).getSession("s");
  await inSpan("approver", () => again.approve());

  const spans = sdk.spans();
  const traces = traceIdsOf(spans).map((id) => outline(spans.filter(({ traceId }) => traceId === id)));
  expect(traces).toEqual([
    ["admin", "  invoke_agent helper: completed", `    ${chat}`, "    execute_tool wait", `    ${chat}`],
    ["guest", "  invoke_agent helper: completed", `    ${chat}`],
    [
      "invoke_agent helper: waiting",
      `  ${chat}`,
      "  invoke_agent helper: completed",
      "    execute_tool pay",
      `    ${chat}`,
    ],
    ["approver"],
  ]);
});

/** Each piece of content has the word "quokka" in it. */
async function failingRun(env) {
  using sdk = registerSdk();
  const fail = tool("fail", () => Promise.reject(new Error("The quokka error")));
  const tools = [tool("look", () => "The quokka result"), fail];
  await using program = await createProgram({ prompt: "The quokka system", tools, oneCallAtATime: true }, { env });
  const refusal = { type: "error", error: { type: "invalid_request_error", message: "No quokka here" } };
  program.provider.reply(
    think("A quokka thought", { text: "A quokka reply", ...call("look", { for: "quokka" }, { id: "toolu_1" }) }),
    calls(call("fail")),
    call("find the quokka"),
    httpError(400, refusal),
  );
  const { error } = await program.session.prompt("The quokka prompt", { runContext: { user: "quokka" } });
  expect(error.message).toContain("quokka");
  return sdk.spans();
}

test("failures are marked, and no content is in any span", async () => {
  const spans = await failingRun();
  expect(outline(spans)).toEqual([
    "invoke_agent helper: model_failed",
    ...[`  ${chat}`, "  execute_tool look"],
    ...[`  ${chat}`, "  execute_tool fail: tool_error"],
    ...[`  ${chat}`, "  execute_tool unknown: tool_error"],
    `  ${chat}: model_failed`,
  ]);
  for (const { status, attributes } of spans)
    expect(status.code).toBe(attributes["error.type"] ? SpanStatusCode.ERROR : SpanStatusCode.UNSET);
  expect(JSON.stringify(spans)).not.toContain("quokka");
});

test("content is there when it is asked for", async () => {
  const spans = await failingRun({ OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT: "true" });
  const [first, look, second] = spans;
  const parsed = (span, name) => JSON.parse(span.attributes[`gen_ai.${name}`]);
  const prompt = [{ role: "user", parts: [{ type: "text", content: "The quokka prompt" }] }];
  expect(parsed(first, "system_instructions")[0].content).toContain("The quokka system");
  expect([parsed(first, "input.messages"), parsed(spans.at(-1), "input.messages")]).toEqual([prompt, prompt]);
  expect(parsed(first, "output.messages")[0].parts).toEqual([
    { type: "reasoning", content: "A quokka thought" },
    { type: "text", content: "A quokka reply" },
    { type: "tool_call", id: "toolu_1", name: "look", arguments: '{"for":"quokka"}' },
  ]);
  expect(parsed(look, "tool.call.arguments")).toEqual({ for: "quokka" });
  expect(look.attributes["gen_ai.tool.call.result"]).toContain("The quokka result");
  expect(parsed(second, "input.messages")).toMatchObject([
    { role: "tool", parts: [{ type: "tool_call_response", id: "toolu_1" }] },
  ]);
  expect(spans.at(-1).status.message).toContain("No quokka here");
});

test("a stop is no error, and a model that a function chose is named", async () => {
  using sdk = registerSdk();
  await using program = await createProgram({ model: () => "google/gemini-4-argon" });
  const { provider, session } = program;
  provider.reply(say("One."), hang());
  await session.prompt("First");
  const running = session.prompt("Second");
  await until(() => provider.requests.length === 2);
  await session.stop();
  await running;
  const spans = sdk.spans();
  const gemini = "  chat gemini-4-argon";
  expect(outline(spans)).toEqual(["invoke_agent helper: completed", gemini, "invoke_agent helper: stopped", gemini]);
  expect(spans[1].attributes).toMatchObject({
    "gen_ai.provider.name": "gcp.gemini",
    "gen_ai.request.model": "gemini-4-argon",
  });
  expect(spans[2].attributes["offshoot.cancelled"]).toBe(true);
  expect(spans.map(({ status }) => status.code)).not.toContain(SpanStatusCode.ERROR);
});

test("an outside agent's run has its tool calls, without their titles", async () => {
  using sdk = registerSdk();
  await using world = await createAcpWorld();
  world.turns([{ run: "echo quokka" }, { say: "Done." }]);
  await inSpan("request", () => world.ask("Go"));
  expect(outline(sdk.spans())).toEqual(["request", "  invoke_agent guest: completed", "    execute_tool shell"]);
  expect(JSON.stringify(sdk.spans())).not.toContain("quokka");
});

test("a suspended run, a prompt queued behind it and a timed one each stay in their sender's trace", async () => {
  using sdk = registerSdk();
  const held = gate();
  await using program = await createProgram({ tools: [tool("look", () => "Seen.")] });
  const { provider, session, offshoot } = program;
  provider.reply(hang(call("look"), held.opened), "One.", "Two.", "Three.");
  await inSpan("first", () => session.send("First"));
  await provider.received(1);
  const closing = offshoot.close({ suspend: true });
  await inSpan("queued", () => session.send("Second"));
  await inSpan("timed", () => session.send("Third", { at: new Date() }));
  held.open();
  await closing;
  const later = await inSpan("start", () => program.openAnother(undefined, { resume: true }));
  const again = await later.getSession("s");
  await until(async () => (await again.entries()).at(-1).text === "Three.");
  await later.close();

  const spans = sdk.spans();
  const done = ["  invoke_agent helper: completed", `    ${chat}`];
  expect(traceIdsOf(spans).map((id) => outline(spans.filter(({ traceId }) => traceId === id)))).toEqual([
    ["first", "  invoke_agent helper: unfinished", `    ${chat}`, done[0], "    execute_tool look", done[1]],
    ["queued", ...done],
    ["timed", ...done],
    ["start"],
  ]);
});
