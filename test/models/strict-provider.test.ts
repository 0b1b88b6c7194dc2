import { describe, expect, test } from "vitest";
import { call, startProvider, think } from "../support/provider/index.ts";
import { converse, result, user } from "./support.ts";

/** A request that the provider accepted: a prompt, a signed reply with a call, and its result. */
async function accepted(id) {
  await using chat = await converse(id);
  chat.add(user("Go"));
  await chat.turn(think("Hmm.", call("bash", { command: "ls" })));
  chat.add(result(0, "ok"));
  await chat.turn("Done.");
  return chat.requests[1];
}

/** Sends it again with one thing changed, and gives the refusal. */
async function refusalOf({ path, headers, body }, spoil, options = {}) {
  await using provider = await startProvider(options);
  provider.respond("Fine.");
  const { host: _host, "content-length": _length, connection: _connection, ...sent } = headers;
  spoil(body, sent);
  const response = await fetch(provider.url + path, { method: "POST", headers: sent, body: JSON.stringify(body) });
  await response.text();
  expect(response.ok).toBe(provider.refusals.length === 0);
  return provider.refusals[0]?.message;
}

const set = (path, value) => (body) => {
  const keys = path.split(".");
  keys.slice(0, -1).reduce((at, key) => at[key], body)[keys.at(-1)] = value;
};
const push =
  (path, ...values) =>
  (body) =>
    path
      .split(".")
      .reduce((at, key) => at[key], body)
      .push(...values);

function png(side = 1, bytes = 24) {
  const data = Buffer.alloc(bytes);
  data.write("\x89PNG", "latin1");
  data.writeUInt32BE(side, 16);
  return data.toString("base64");
}
const image = (data = png(), media_type = "image/png") => ({
  type: "image",
  source: { type: "base64", media_type, data },
});
const bareArray = { type: "array" };

const cases = {
  "anthropic/claude-sonnet-5-5": [
    [/lone surrogate/, set("messages.2.content.0.content", "\ud83d")],
    [/must match/, set("messages.1.content.1.id", "f.x:0")],
    [/must be unique/, (body) => body.messages.push(...body.messages.slice(1))],
    [/without a `tool_result`/, set("messages.2.content", "Hi")],
    [/unexpected `tool_use_id`/, set("messages.1.content", "Hi")],
    [/must come first/, (body) => body.messages[2].content.unshift({ type: "text", text: "Hi" })],
    [/prefill/, push("messages", { role: "assistant", content: "Hi" })],
    [/non-whitespace/, push("messages.2.content", { type: "text", text: " " })],
    [/valid dictionary/, set("messages.1.content.1.input", "{")],
    [/cannot be empty/, (body) => Object.assign(body.messages[2].content[0], { is_error: true, content: "" })],
    [/all text/, (body) => Object.assign(body.messages[2].content[0], { is_error: true, content: [image()] })],
    [/Invalid `signature`/, set("model", "claude-opus-5-5")],
    [/Invalid `signature`/, set("messages.1.content.0.thinking", "Altered")],
    [/different conversation/, (body) => Object.assign(body, { system: "Changed", thinking: { type: "adaptive" } })],
    [/not supported/, set("temperature", 0)],
    [/tools must be defined/, set("tools", undefined)],
    [/top level/, set("tools.0.input_schema.anyOf", [])],
    [/Property keys/, set("tools.0.input_schema.properties.$filter", {})],
    [/image exceeds/, push("messages.2.content", image(png(1, 4_000_000)))],
    [/is not image\/jpeg/, push("messages.2.content", image(png(), "image/jpeg"))],
    [/8000 pixels/, push("messages.2.content", image(png(8_001)))],
    [/2000 pixels/, push("messages.2.content", ...Array(21).fill(image(png(2_001))))],
    [/Too many images/, push("messages.2.content", ...Array(601).fill(image()))],
    [/x-api-key/, (_body, headers) => delete headers["x-api-key"]],
  ],
  "openai/gpt-6.1-sol": [
    [/No tool output found/, (body) => body.input.pop()],
    [/No tool call found/, (body) => body.input.splice(2, 2)],
    [/must match/, set("input.3.call_id", "x".repeat(65))],
    [/could not be verified/, set("model", "gpt-6-luna")],
    [/required following item/, (body) => body.input.splice(3, 2, { role: "user", content: "Hi" })],
    [/>= 16/, set("max_output_tokens", 15)],
    [/must match/, set("tools.0.name", "a.b")],
    [/missing items/, set("tools.0.parameters.properties.list", bareArray)],
  ],
  "google/gemini-4-argon": [
    [/number of function response parts/, set("contents.2.parts", [{ text: "Hi" }])],
    [/can hold nothing else/, push("contents.2.parts", { text: "Hi" })],
    [/its call's id/, set("contents.2.parts.0.functionResponse.id", undefined)],
    [/ending with a model turn/, push("contents", { role: "model", parts: [{ text: "Hi" }] })],
    [/must not be empty/, push("contents", { role: "user", parts: [] })],
    [/after a user or response turn/, (body) => body.contents.splice(1, 0, { role: "model", parts: [{ text: "Hi" }] })],
    [/missing a thought_signature/, set("contents.1.parts.1.thoughtSignature", undefined)],
    [/Invalid thought signature/, set("contents.1.parts.1.functionCall.args", {})],
    [/must match/, set("tools.0.functionDeclarations.0.name", "1a")],
  ],
  "chat/mistral-large": [
    [/must match/, set("messages.2.tool_calls.0.id", "call_1")],
    [/'user' after role 'tool'/, push("messages", { role: "user", content: "Hi" })],
    [/System message/, push("messages", { role: "system", content: "Hi" })],
    [/valid dictionary/, set("messages.2.tool_calls.0.function.arguments", "{")],
    [/too short/, set("tools", [])],
  ],
  "chat/gemma3": [[/must alternate/, (body) => body.messages.splice(1, 0, body.messages[1])]],
  "chat/deepseek-reasoner": [[/must be passed back/, set("messages.2.reasoning_content", undefined)]],
  "openrouter/google/gemini-3.8-flash": [[/reasoning details/, set("messages.2.reasoning_details", undefined)]],
};

describe.each(Object.entries(cases))("as %s", async (id, spoilers) => {
  const request = await accepted(id);

  test("the unspoiled request is accepted, unless it is over the window", async () => {
    expect(await refusalOf(request, () => {})).toBeUndefined();
    expect(await refusalOf(request, () => {}, { window: 10 })).toMatch(/too long|exceeds|maximum context length/);
  });

  test.each(spoilers)("it refuses: %s", async (message, spoil) => {
    expect(await refusalOf(structuredClone(request), spoil)).toMatch(message);
  });
});
