import { expect, test } from "vitest";
import { availableModels } from "../../src/models/setup/available.ts";
import { startProvider } from "../support/provider/index.ts";

const only = (env, pattern) => Object.fromEntries(Object.entries(env).filter(([name]) => pattern.test(name)));
const dated = (...ids) => ({ data: ids.map((id, created) => ({ id, created })) });
const gemini = (name, method = "generateContent") => ({ name: `models/${name}`, supportedGenerationMethods: [method] });

const lists = {
  anthropic: {
    data: [
      { id: "claude-haiku-4-5", created_at: "2025-10-15T00:00:00Z" },
      { id: "claude-opus-5-5", created_at: "2026-09-01T00:00:00Z" },
    ],
  },
  openai: dated("gpt-5", "whisper-1", "gpt-4o-mini-tts", "text-embedding-3-large", "gpt-image-2", "gpt-6.1-sol"),
  google: {
    models: [
      gemini("gemini-2.5-pro"),
      gemini("gemini-flash-latest"),
      gemini("veo-3", "predictLongRunning"),
      gemini("gemini-4-argon"),
    ],
  },
  openrouter: {
    data: [
      { id: "qwen/qwen3-instruct", created: 1, supported_parameters: ["tools"] },
      { id: "some/storyteller", created: 2, supported_parameters: ["temperature"] },
    ],
  },
  ollama: dated("qwen3:latest", "nomic-embed-text:latest", "evil\x1b[2J"),
  chat: [{ id: "local" }],
};

test("the configured models come first, then each provider's chat models, newest first", async () => {
  await using provider = await startProvider({ lists });
  const config = { model: "openai/gpt-5", models: { "chat/mine": {} } };
  expect(await availableModels(provider.env, config)).toEqual({
    models: [
      "openai/gpt-5",
      "chat/mine",
      "anthropic/claude-opus-5-5",
      "anthropic/claude-haiku-4-5",
      "openai/gpt-6.1-sol",
      "google/gemini-4-argon",
      "google/gemini-2.5-pro",
      "google/gemini-flash-latest",
      "openrouter/qwen/qwen3-instruct",
      "ollama/qwen3:latest",
      "chat/local",
    ],
    notes: [],
  });
});

test("only a provider that is set up is asked", async () => {
  await using provider = await startProvider({ lists });
  const env = only(provider.env, /_BASE_URL$|^OPENAI/);
  const { models } = await availableModels({ ...env, CHAT_BASE_URL: "" }, {});
  expect(models).toEqual(["openai/gpt-6.1-sol", "openai/gpt-5"]);
  expect(provider.listings.map(({ url }) => url)).toEqual(["/openai/v1/models"]);
});

test("a provider that cannot be asked costs a note, which holds no key", async () => {
  await using provider = await startProvider({ lists: { ollama: { data: null }, openrouter: "<html>" } });
  const env = { ...provider.env, OPENAI_API_KEY: "a-wrong-key-123", GEMINI_API_KEY: "a b", CHAT_BASE_URL: "" };
  expect(await availableModels(env, {})).toEqual({
    models: ["anthropic/claude-sonnet-5-5", "openrouter/anthropic/claude-sonnet-5.5"],
    notes: [
      "The models of anthropic could not be listed: Not found (HTTP 404).",
      "The models of openai could not be listed: Incorrect API key provided: [key] (HTTP 401).",
      expect.stringContaining("google could not be listed: GEMINI_API_KEY holds a space"),
      "The models of openrouter could not be listed: its answer is not a list of models.",
    ],
  });
});

test("a silent provider is given up on, and the caller can stop the wait", async () => {
  await using provider = await startProvider({ lists: { chat: new Promise(() => {}) } });
  const env = only(provider.env, /^CHAT/);
  const { notes } = await availableModels(env, {}, { timeoutMs: 20 });
  expect(notes).toEqual(["The models of chat could not be listed: it did not answer in time."]);
  await expect(availableModels(env, {}, { signal: AbortSignal.abort(new Error("Esc")) })).rejects.toThrow("Esc");
});
