import { describe, expect, test } from "vitest";
import { callModel } from "../../src/models/call.ts";
import { resolveModel } from "../../src/models/setup/resolve.ts";
import { call, calls, models, say, startProvider, think } from "../support/provider/index.ts";
import { append, compaction, converse, reply, requestFor, result, thread, toolCall, user } from "./support.ts";

async function bodyFor(id, more = {}, env = {}) {
  await using chat = await converse(id, { env });
  chat.add(user("Go"));
  await chat.turn("Fine.", more);
  expect(chat.refusals).toEqual([]);
  return chat.requests[0].body;
}

const dropping = { type: "adaptive", block_binding: { prefix_mismatch_behavior: "drop_block" } };
const gemini = (thinkingConfig) => ({ generationConfig: { thinkingConfig } });

test.each([
  ["anthropic/claude-opus-5-5", undefined, { thinking: dropping }],
  ["anthropic/claude-opus-5-5", "off", { thinking: dropping, output_config: { effort: "low" } }],
  ["anthropic/claude-fable-5-2", "high", { thinking: dropping, output_config: { effort: "high" } }],
  ["anthropic/claude-sonnet-4-6", "off", { thinking: { type: "disabled" } }],
  ["anthropic/claude-sonnet-4-6", "medium", { thinking: { type: "adaptive" }, output_config: { effort: "medium" } }],
  ["anthropic/claude-sonnet-4-20250514", "low", { thinking: { budget_tokens: 2_048 }, max_tokens: 64_000 }],
  ["openai/gpt-6.1-sol", "high", { reasoning: { effort: "high", summary: "auto" } }],
  ["openai/gpt-6.1-sol", "off", { reasoning: { effort: "low" } }],
  ["openai/gpt-6-luna", "off", { reasoning: { effort: "none" } }],
  ["google/gemini-4-argon", "medium", gemini({ thinkingLevel: "medium", includeThoughts: true })],
  ["google/gemini-2.5-flash", "off", gemini({ thinkingBudget: 0 })],
  ["google/gemini-2.5-pro", "off", gemini({ thinkingBudget: 128 })],
  ["chat/qwen3", "off", { reasoning_effort: "none" }],
  ["chat/gpt-5", "low", { reasoning_effort: "low", max_completion_tokens: 128_000 }],
  ["openrouter/some/model", "low", { reasoning: { effort: "low" } }],
])("%s, thinking %s", async (id, thinking, expected) => {
  const body = await bodyFor(id, { thinking });
  expect(body).toMatchObject(expected);
  expect(body).not.toHaveProperty("temperature");
});

test.each(["anthropic/claude-haiku-4-5", "anthropic/other", "openai/gpt-4o", "google/gemini-2.0-flash", "chat/qwen3"])(
  "%s is sent nothing about thinking unasked",
  async (id) => expect(JSON.stringify(await bodyFor(id))).not.toMatch(/thinking|reasoning/),
);

test("the output limit stays within the room that is left", async () => {
  const { max_tokens } = await bodyFor(models.chat, { contextWindow: 8_000, system: "word ".repeat(4_000) });
  expect(max_tokens).toBeGreaterThan(2_000);
  expect(max_tokens).toBeLessThan(3_000);
});

describe("Claude's thinking", () => {
  test("goes back whole, in order and still bound, redacted and empty blocks included", async () => {
    await using chat = await converse(models.anthropic);
    chat.add(user("Go"));
    await chat.turn(think("", call("bash", {}, { redacted: true })));
    chat.add(result(0, "ok"));
    await chat.turn(think("Next.", "Done."));
    await chat.turn(think("Asked to go on.", "Nothing more."));
    chat.add(user("More"));
    await chat.turn("Fine.");
    const { body, droppedThinking } = chat.requests[3];
    expect(body.messages[1].content.map(({ type }) => type)).toEqual(["redacted_thinking", "thinking", "tool_use"]);
    expect(droppedThinking).toBe(0);
    expect(chat.refusals).toEqual([]);
  });

  test.each([
    ["a fork with another system prompt", [], { system: "You are elsewhere." }],
    ["a compaction that keeps it", [compaction("The gist", 2)], {}],
  ])("is dropped by the server, not refused, after %s", async (_name, added, more) => {
    await using chat = await converse(models.anthropic);
    chat.add(user("Go"));
    await chat.turn(think("Hmm.", call("bash")));
    chat.add(result(0, "ok"), ...added);
    await chat.turn("Fine.", more);
    expect(chat.requests[1].droppedThinking).toBe(1);
    expect(chat.refusals).toEqual([]);
  });
});

describe("caching", () => {
  const ephemeral = { type: "ephemeral" };

  test("Anthropic is asked for it, at the system prompt and at the end, but not for a summary", async () => {
    expect(await bodyFor(models.anthropic)).toMatchObject({
      cache_control: ephemeral,
      system: [{ cache_control: ephemeral }],
    });
    expect(JSON.stringify(await bodyFor(models.anthropic, { purpose: "summary" }))).not.toContain("cache_control");
  });

  test("so is Claude through OpenRouter", async () => {
    const marked = { content: [{ cache_control: ephemeral }] };
    expect((await bodyFor("openrouter/anthropic/claude-sonnet-5.5")).messages).toMatchObject([marked, marked]);
    expect(JSON.stringify(await bodyFor("openrouter/some/model"))).not.toContain("cache_control");
  });

  test("OpenAI gets a key, stores nothing, and is not left to turn strict", async () => {
    expect(await bodyFor(models.openai, { cacheKey: "k".repeat(80) })).toMatchObject({
      prompt_cache_key: "k".repeat(64),
      store: false,
      include: ["reasoning.encrypted_content"],
      tools: [{ strict: false }],
    });
  });
});

describe("cost", () => {
  const usage = { input: 100_000, cacheRead: 60_000, cacheWrite: 10_000, output: 1_000 };

  test.each([
    // 30,000 at $2, 60,000 at $0.10, 10,000 at $2.50 and 1,000 at $10 a million.
    [models.anthropic, usage, 0.101],
    ["openrouter/some/model", { ...usage, cost: 0.5 }, 0.5],
  ])("%s", async (id, reported, costUsd) => {
    await using chat = await converse(id);
    chat.add(user("Go"));
    expect((await chat.turn(say("Hi", { usage: reported }))).usage).toEqual({
      inputTokens: 100_000,
      outputTokens: 1_000,
      cacheReadTokens: 60_000,
      cacheWriteTokens: 10_000,
      costUsd: expect.closeTo(costUsd, 6),
    });
  });
});

describe("reasoning through a chat server", () => {
  async function replayed(id, env = {}) {
    await using chat = await converse(id, { env });
    chat.add(user("Go"), reply([toolCall("foreign")]), result(0, "ok"));
    await chat.turn(think("Let me see.", calls(call("bash"), call("bash"))));
    chat.add(result(0, "ok"), result(1, "ok"));
    await chat.turn("Done.");
    expect(chat.refusals).toEqual([]);
    return chat.requests[1].body.messages.filter(({ role }) => role === "assistant");
  }

  test.each([
    ["chat/qwen3", undefined, [undefined, "Let me see."]],
    ["chat/qwen3", "never", [undefined, undefined]],
    ["chat/qwen3", "always", ["", "Let me see."]],
    ["chat/deepseek-reasoner", undefined, ["", "Let me see."]],
  ])("%s with CHAT_SEND_REASONING=%s", async (id, CHAT_SEND_REASONING, expected) => {
    expect((await replayed(id, { CHAT_SEND_REASONING })).map((each) => each.reasoning_content)).toEqual(expected);
  });

  test("OpenRouter gets its reasoning details back, joined", async () => {
    expect((await replayed("openrouter/google/gemini-3.8-flash"))[1].reasoning_details).toMatchObject([
      { type: "reasoning.text", text: "Let me see." },
      { type: "reasoning.encrypted" },
    ]);
  });

  test("Gemini gets its own signatures back, and leave to skip the others", async () => {
    const messages = await replayed("chat/gemini-3.8-flash");
    expect(messages.map((each) => each.tool_calls[0].extra_content.google.thought_signature)).toEqual([
      "skip_thought_signature_validator",
      expect.stringMatching(/^[0-9a-f]+$/),
    ]);
  });
});

test.each([
  ["ollama/qwen3", "ollama"],
  ["chat/qwen3", "ollama"],
  ["chat/qwen3", "chat"],
])("%s, served by %s, gets its reasoning back in the field that the server reads", async (id, server) => {
  await using provider = await startProvider();
  const model = await resolveModel(id, { ...provider.env, CHAT_BASE_URL: `${provider.url}/${server}/v1` });
  const entries = thread(user("Go"));
  provider.reply(think("Hmm.", "Hi"), "Done.");
  append(entries, await callModel(model, requestFor(entries)));
  await callModel(model, requestFor(entries));
  const field = server === "ollama" ? "reasoning" : "reasoning_content";
  expect(provider.requests[1].body.messages[2]).toEqual({ role: "assistant", content: "Hi", [field]: "Hmm." });
});

test.each([
  ["anthropic/claude-fable-5-2", 1_000_000, 128_000],
  ["anthropic/claude-opus-7", 1_000_000, 128_000],
  ["anthropic/claude-haiku-4-5", 200_000, 64_000],
  ["anthropic/claude-opus-4-1", 200_000, 32_000],
  ["openai/gpt-6.2-sol", 272_000, 128_000],
  ["openai/o5", 200_000, 100_000],
  ["openai/gpt-4o", 128_000, 16_384],
  ["google/gemini-2.5-pro", 1_048_576, 65_536],
  ["google/gemini-5-neon", 1_048_576, 65_536],
  ["openrouter/anthropic/claude-fable-6.1", 1_000_000, 128_000],
  ["ollama/gpt-oss:20b", undefined, 16_384],
])("%s has a window of %s, and may write %s tokens", async (id, window, limit) => {
  await using chat = await converse(id);
  chat.add(user("Go"));
  await chat.turn("Fine.");
  expect([chat.model.contextWindow, chat.requests[0].maxOutputTokens]).toEqual([window, limit]);
});
