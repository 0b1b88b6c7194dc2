import { createAnthropic } from "@ai-sdk/anthropic";
import { afterEach, describe, expect, test, vi } from "vitest";
import { callModel } from "../../src/models/call.ts";
import {
  canonicalModelId,
  defaultModelId,
  describeProviders,
  resolveModel,
  wrapModel,
} from "../../src/models/setup/resolve.ts";
import { models, startProvider } from "../support/provider/index.ts";
import { requestFor, thread, user } from "./support.ts";

afterEach(() => vi.unstubAllEnvs());

test("the default model is the chosen one, or that of the first provider with a key", async () => {
  expect(defaultModelId({ OFFSHOOT_MODEL: "chat/x", ANTHROPIC_API_KEY: "k" })).toBe("chat/x");
  expect(defaultModelId({ ANTHROPIC_API_KEY: " ", OPENAI_API_KEY: "k", GEMINI_API_KEY: "k" })).toMatch(/^openai\//);
  expect(() => defaultModelId({})).toThrow(
    expect.objectContaining({ code: "model_unavailable", hint: expect.stringContaining("OFFSHOOT_MODEL") }),
  );
  for (const variable of ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY", "OPENROUTER_API_KEY"]) {
    const env = { [variable]: "k" };
    expect(await resolveModel(defaultModelId(env), env)).toMatchObject({
      priced: true,
      contextWindow: expect.any(Number),
    });
  }
});

test("the config's model comes after the variable, unless that is blank, and before any key's", () => {
  expect(defaultModelId({ OFFSHOOT_MODEL: "chat/a" }, "chat/b")).toBe("chat/a");
  expect(defaultModelId({ OFFSHOOT_MODEL: " ", ANTHROPIC_API_KEY: "k" }, "chat/b")).toBe("chat/b");
});

test("only a script's id depends on the folder", () => {
  expect(canonicalModelId("script/a/../b.yaml", "/repo")).toBe("script//repo/b.yaml");
  expect(canonicalModelId("script//repo/b.yaml", "/elsewhere")).toBe("script//repo/b.yaml");
  expect(canonicalModelId("chat/a/../b", "/repo")).toBe("chat/a/../b");
});

test.each([
  ["gpt-6", {}, /does not name both/],
  ["openai/", {}, /does not name both/],
  ["constructor/x", {}, /unknown provider, 'constructor'/],
  ["anthropic/x", {}, /ANTHROPIC_API_KEY is not set/],
  ["chat/x", {}, /CHAT_BASE_URL is not set/],
  ["openai/x", { OPENAI_API_KEY: "secret\nkey" }, /OPENAI_API_KEY holds/],
  ["openai/x", { OPENAI_API_KEY: '"secret"' }, /OPENAI_API_KEY holds/],
  ["chat/x", { CHAT_BASE_URL: "example.test:8000/v1" }, /CHAT_BASE_URL is not an http/],
  ["chat/x", { CHAT_BASE_URL: "http://me:secret@example.test/v1" }, /CHAT_BASE_URL holds/],
  ["ollama/x", { OFFSHOOT_RETRY_ATTEMPTS: "0" }, /OFFSHOOT_RETRY_ATTEMPTS is '0'/],
  ["ollama/x", { CHAT_SEND_REASONING: "maybe" }, /CHAT_SEND_REASONING/],
])("%s with %j is unavailable", async (id, env, message) => {
  const error = await resolveModel(id, env).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: "model_unavailable", message: expect.stringMatching(message) });
  expect(error.message + error.hint).not.toContain("secret");
});

test.each([
  ["anthropic", "ANTHROPIC_BASE_URL", "https://example.test/", "https://example.test/v1"],
  ["anthropic", "ANTHROPIC_BASE_URL", "https://example.test/a/v1/", "https://example.test/a/v1"],
  ["openai", "OPENAI_BASE_URL", "https://example.test", "https://example.test/v1"],
  ["google", "GEMINI_BASE_URL", "https://example.test", "https://example.test/v1beta"],
  ["ollama", "OLLAMA_HOST", "example.test", "http://example.test:11434/v1"],
  ["ollama", "OLLAMA_HOST", "[2001:db8::1]:8080", "http://[2001:db8::1]:8080/v1"],
])("%s completes %s=%s", async (provider, variable, value, baseUrl) => {
  const env = { ANTHROPIC_API_KEY: "k", OPENAI_API_KEY: "k", GEMINI_API_KEY: "k", [variable]: value };
  expect((await resolveModel(`${provider}/x`, env)).endpoint.baseUrl).toBe(baseUrl);
});

test("any id is accepted, and a famous name on an unknown server has no price", async () => {
  const env = { OPENAI_API_KEY: "k", CHAT_BASE_URL: "http://example.test/v1" };
  const unknown = { priced: false, contextWindow: undefined, scripted: false };
  expect(await resolveModel("openai/my/own:model", env)).toMatchObject({ id: "openai/my/own:model", ...unknown });
  expect(await resolveModel("chat/gpt-4o", env)).toMatchObject(unknown);
  expect(await resolveModel(models.openai, env)).toMatchObject({ priced: true, contextWindow: 272_000 });
});

test("providers are described without being asked", () => {
  const described = describeProviders({
    OPENAI_API_KEY: "k",
    GEMINI_API_KEY: "a b",
    CHAT_BASE_URL: "http://example.test",
  });
  expect(described.filter(({ ready }) => ready).map(({ provider }) => provider)).toEqual(["openai", "chat"]);
  expect(described[0]).toEqual({ provider: "anthropic", variable: "ANTHROPIC_API_KEY", ready: false });
});

test("the process's own environment is never used", async () => {
  await using provider = await startProvider();
  await using decoy = await startProvider();
  for (const [name, value] of Object.entries(decoy.env)) vi.stubEnv(name, name.endsWith("KEY") ? "decoy" : value);
  provider.respond("Fine.");
  for (const id of Object.values(models)) {
    await expect(resolveModel(id, {})).rejects.toMatchObject({ code: "model_unavailable" });
    await callModel(await resolveModel(id, provider.env), requestFor(thread(user("Go"))));
  }
  expect(provider.requests).toHaveLength(4);
  expect([...decoy.requests, ...decoy.refusals]).toEqual([]);
});

describe("a caller's own model", () => {
  const custom = (doStream) => ({ specificationVersion: "v3", provider: "mine.chat", modelId: "m", doStream });

  test("of a known protocol is treated as ours would be", async () => {
    await using provider = await startProvider();
    provider.reply("Fine.");
    const adapter = createAnthropic({ baseURL: `${provider.url}/anthropic/v1`, apiKey: provider.key });
    const model = await wrapModel(adapter("claude-sonnet-5-5"));
    await callModel(model, requestFor(thread(user("Go"))));
    expect(model).toMatchObject({ id: models.anthropic, priced: true });
    expect(provider.requests[0].body).toMatchObject({ thinking: { type: "adaptive" }, cache_control: {} });
  });

  test("needs no more than deltas and a finish", async () => {
    const parts = [
      { type: "text-delta", id: "0", delta: "Hi" },
      { type: "finish", finishReason: { unified: "stop" }, usage: {} },
    ];
    const model = await wrapModel(custom(async () => ({ stream: ReadableStream.from(parts) })));
    expect(await callModel(model, requestFor(thread(user("Go"))))).toMatchObject({
      model: "mine/m",
      parts: [{ type: "text", text: "Hi" }],
      usage: { inputTokens: 0, costUsd: null },
    });
  });

  test("that throws is not asked again", async () => {
    const doStream = vi.fn().mockRejectedValue(new Error("Out of order"));
    await expect(callModel(await wrapModel(custom(doStream)), requestFor(thread(user("Go"))))).rejects.toMatchObject({
      code: "model_failed",
      message: expect.stringContaining("Out of order"),
    });
    expect(doStream).toHaveBeenCalledOnce();
  });

  test("that ignores its signal is stopped all the same", async () => {
    const stop = new AbortController();
    const model = await wrapModel(custom(() => new Promise(() => stop.abort("the reason"))));
    await expect(callModel(model, requestFor(thread(user("Go")), { signal: stop.signal }))).rejects.toBe("the reason");
  });
});
