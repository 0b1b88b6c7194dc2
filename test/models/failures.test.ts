import { inspect } from "node:util";
import { describe, expect, test } from "vitest";
import { textOf } from "../../src/core/entries.ts";
import { callModel } from "../../src/models/call.ts";
import { toProviderError } from "../../src/models/failures/provider-error.ts";
import { retryAfter, retryPolicyFrom } from "../../src/models/failures/retry-policy.ts";
import { resolveModel, wrapModel } from "../../src/models/setup/resolve.ts";
import { windowOf } from "../../src/models/window.ts";
import {
  call,
  cutSocket,
  endEarly,
  hang,
  httpError,
  models,
  outOfQuota,
  overloaded,
  rateLimited,
  say,
  startProvider,
  streamError,
  tooLong,
  unknownModel,
} from "../support/provider/index.ts";
import { attachment, converse, reply, requestFor, thread, user } from "./support.ts";

async function asked(id, options?) {
  const chat = await converse(id, options);
  chat.add(user("Go"));
  return chat;
}

const failureOf = (promise) =>
  promise.then(
    () => expect.unreachable("The call did not fail"),
    (error) => error,
  );

/** The wait that a failure leads to, without the waiting. */
async function delayAfter(id, answer) {
  await using chat = await asked(id);
  const stop = new AbortController();
  const onEvent = (event) => event.type === "retry" && stop.abort(event);
  return (await failureOf(chat.turn(answer, { signal: stop.signal, onEvent }))).delayMs;
}

describe.each(Object.values(models))("%s", (id) => {
  test.each([
    ["a stream that ends early", endEarly()],
    ["a stream that ends after a whole call", endEarly(call("bash", { command: "rm x" }))],
    ["an empty stream", endEarly({})],
    ["a cut socket", cutSocket()],
    ["a rate limit", rateLimited(0)],
    ["an overload", overloaded()],
    ["an overload inside the stream", streamError("overloaded")],
    ["a server error as the first event", streamError("server", {})],
    ["a gateway's page", httpError(502, "<html>Bad gateway</html>")],
  ])("%s is retried, and leaves no trace in the reply", async (_name, failure) => {
    await using chat = await asked(id);
    expect((await chat.turn([failure, "Whole."])).parts).toMatchObject([{ type: "text", text: "Whole." }]);
    expect(chat.shown("retry")).toMatchObject([{ attempt: 1, maxAttempts: 6, reason: expect.stringMatching(/\w/) }]);
    expect(chat.requests[1].body).toEqual(chat.requests[0].body);
  });

  test("the wait that the server asks for is kept, and a stop ends it", async () => {
    expect(await delayAfter(id, rateLimited(200))).toBe(200_000);
  });

  test.each([
    ["a spent quota", outOfQuota(), /quota or credit/, /billing/],
    ["a spent quota inside the stream", streamError("quota"), /quota or credit/, /billing/],
    ["an unknown model", unknownModel(), /does not know the model/, /model's id/],
    ["a wait of an hour", rateLimited(3_600), /rate limited/, /in 60 minutes/],
    ["a refusal", httpError(400, { detail: "No such field" }), /No such field/, /another model/],
  ])("%s is not retried, and the error says what to do", async (_name, failure, message, hint) => {
    await using chat = await asked(id);
    expect(await failureOf(chat.turn(failure))).toMatchObject({
      code: "model_failed",
      message: expect.stringMatching(message),
      hint: expect.stringMatching(hint),
    });
    expect(chat.requests).toHaveLength(1);
    expect(chat.refusals).toEqual([]);
  });

  test("a bad key is not retried, and appears nowhere", async () => {
    const variable = `${id.split("/")[0].replace("google", "gemini").toUpperCase()}_API_KEY`;
    await using chat = await asked(id, { env: { [variable]: "a-wrong-secret" } });
    const error = await failureOf(chat.turn([]));
    expect(error).toMatchObject({ code: "model_failed", hint: expect.stringContaining(variable) });
    expect(error.message).toMatch(/key .* not accepted/);
    expect(inspect([error, chat.model], { depth: null })).not.toContain("a-wrong-secret");
    expect(chat.refusals).toHaveLength(1);
  });

  test.each([
    ["as a status", tooLong()],
    ["inside the stream", streamError("too_long")],
    ["as a 413", httpError(413)],
  ])("too long, %s, is context_too_long", async (_name, failure) => {
    await using chat = await asked(id);
    expect((await failureOf(chat.turn(failure))).code).toBe("context_too_long");
    expect(chat.requests).toHaveLength(1);
  });

  test("a stop in the middle of a reply rejects with its reason", async () => {
    await using chat = await asked(id);
    const stop = new AbortController();
    const onEvent = () => stop.abort("the reason");
    expect(await failureOf(chat.turn(hang(), { signal: stop.signal, onEvent }))).toBe("the reason");
    expect(chat.requests).toHaveLength(1);
  });

  test("a silent stream is given up after three attempts", async () => {
    await using chat = await asked(id, { env: { OFFSHOOT_STALL_TIMEOUT_MS: "40" } });
    chat.respond(hang());
    const error = await failureOf(chat.turn([]));
    expect(error.message).toMatch(/stopped answering, after 3 attempts/);
    expect(error.hint).toContain("OFFSHOOT_STALL_TIMEOUT_MS");
  });
});

test("the waits double, and the attempts end", async () => {
  await using chat = await asked(models.anthropic, {
    env: { OFFSHOOT_RETRY_DELAY_MS: "8", OFFSHOOT_RETRY_ATTEMPTS: "4" },
  });
  chat.respond(overloaded());
  expect((await failureOf(chat.turn([]))).message).toBe(
    "anthropic/claude-sonnet-5-5 failed, after 4 attempts: Overloaded (HTTP 529).",
  );
  expect(chat.shown("retry").map(({ delayMs }) => Math.floor(Math.log2(delayMs)))).toEqual([3, 4, 5]);
});

test("other ways to ask for a wait, or for none, are kept", async () => {
  const after = (headers, status = 429) => delayAfter(models.openai, httpError(status, "", headers));
  expect(await after({ "retry-after-ms": "1500", "retry-after": "9" })).toBe(1_500);
  expect(await after({ "retry-after": new Date(Date.now() + 290_000).toUTCString() })).toBeGreaterThan(100_000);
  expect(await after({ "x-should-retry": "true" }, 400)).toBeGreaterThan(0);
  expect(await after({ "x-should-retry": "false" }, 500)).toBeUndefined();
});

test("a server that is gone is named, with the setting that points at it", async () => {
  const provider = await startProvider();
  await provider[Symbol.asyncDispose]();
  const model = await resolveModel(models.chat, provider.env);
  const error = await failureOf(callModel(model, requestFor(thread(user("Go")))));
  expect(error.message).toMatch(`Could not reach ${provider.url}/chat/v1 for chat/qwen3, after 6 attempts`);
  expect(error.hint).toContain("CHAT_BASE_URL");
});

test("a redirect is not followed with the key", async () => {
  await using elsewhere = await startProvider();
  await using chat = await asked(models.anthropic);
  const location = `${elsewhere.url}/anthropic/v1/messages`;
  expect((await failureOf(chat.turn(httpError(307, "", { location })))).message).toContain("HTTP 307");
  expect([...elsewhere.requests, ...elsewhere.refusals]).toEqual([]);
});

test.each(["MALFORMED_RESPONSE", "UNEXPECTED_TOOL_CALL", "TOO_MANY_TOOL_CALLS", "OTHER"])(
  "Gemini's %s is asked for again, whatever it had said",
  async (finish) => {
    await using chat = await asked(models.google);
    expect(textOf(await chat.turn([say("Let me look.", { finish }), "Better."]))).toBe("Better.");
    expect(chat.requests[1].body).toEqual(chat.requests[0].body);
  },
);

describe.each([
  ["as the first event", {}, false],
  ["after some text", { text: "So" }, false],
  ["with no sequence number", {}, true],
])("response.failed %s", (_name, before, unnumbered) => {
  const failed = (code, message) => ({ ...before, failed: { code, message, unnumbered } });

  test.each(["cyber_policy", "bio_policy", "image_content_policy_violation", "invalid_prompt"])(
    "for %s is not retried",
    async (code) => {
      await using chat = await asked(models.openai);
      chat.add(user("See", { attachments: [attachment("a.png")] }));
      expect((await failureOf(chat.turn(failed(code, "This is not allowed.")))).message).toMatch(
        /: This is not allowed/,
      );
      expect([chat.requests.length, chat.refusals]).toEqual([1, []]);
    },
  );

  test.each(["rate_limit_exceeded", "too_many_requests"])("for %s is waited for as long as it says", async (code) => {
    const limited = failed(code, "Limit 30000, Used 29000. Please try again in 20.4s. Visit");
    expect(await delayAfter(models.openai, limited)).toBe(20_400);
  });
});

test.each(Object.values(models))("%s: a web page is not retried, but a stream of that type is read", async (id) => {
  await using chat = await asked(id);
  const headers = { "content-type": "text/html; charset=utf-8" };
  expect((await failureOf(chat.turn(httpError(200, "<html></html>", headers)))).message).toContain("a web page");
  expect(textOf(await chat.turn(say("Fine.", { headers })))).toBe("Fine.");
  expect(chat.requests).toHaveLength(2);
});

const classified = (statusCode, message) =>
  toProviderError({ statusCode, responseBody: JSON.stringify({ error: { message } }) });

test.each([
  ["try again in 250ms.", 250],
  ["try again in 1m20.5s.", 80_500],
  ["Please retry after 6 seconds.", 6_000],
  ["Try again in 2 minutes", 120_000],
  ["retry in 300 milliseconds", 300],
  ["try again in a while", undefined],
])("a rate limit that says '%s' asks for a wait of %s ms", (message, waitMs) => {
  expect(classified(429, message).details.waitMs).toBe(waitMs);
});

test("by default, the retries of a rate limit last over a minute", () => {
  const policy = retryPolicyFrom({}, { local: false });
  const waits = [1, 2, 3, 4, 5, 6].map((attempt) => retryAfter(classified(429, "No"), attempt, policy)?.delayMs ?? 0);
  expect(waits.reduce((a, b) => a + b)).toBeGreaterThan(60_000);
});

test.each([
  "invalid_request_error",
  "model_not_found",
  "authentication_error",
  "insufficient_quota",
  "Too many tokens",
  "rate_limit: try again in 9h",
])("a 503 that says '%s' is retried", async (message) => {
  await using chat = await asked(models.chat);
  await chat.turn([httpError(503, { error: { message } }), "Fine."]);
  expect(chat.requests[1].body).toEqual(chat.requests[0].body);
});

test.each([
  ["The number of tokens to keep from the initial prompt is greater than the context length", undefined],
  ["This model's maximum prompt length is 131072 but the request contains 537812 tokens", 131_072],
  ["Input length 140,000 exceeds the maximum allowed input length of 131,040 tokens.", 131_040],
  ["invalid params, context window exceeds limit (2013)", undefined],
  ["Range of input length should be [1, 30720]", 30_720],
  ["The input (9000 tokens) is longer than the model's context length (8192 tokens).", 8_192],
  ["prompt token count of 130000 exceeds the limit of 128000", 128_000],
  ["Your request exceeded model token limit: 262144 (requested: 291351)", 262_144],
  ["Prompt has 9,000 tokens, but the configured context size is 8,192 tokens", 8_192],
  ["Prompt contains 40000 tokens, too large for model with 32768 maximum context length", 32_768],
  ["The decoder prompt (length 9000) is longer than the maximum model length of 8192.", 8_192],
  ["Prompt exceeds max length", undefined],
  ["decoded body exceeds 4194304 bytes", undefined],
  ["litellm.ContextWindowExceededError: Max Input Tokens=8192, Got=9000", undefined],
  ["model_context_window_exceeded", undefined],
])("'%s' is too long, with a window of %s", (message, window) => {
  expect(classified(400, message)).toMatchObject({ kind: "too_long", details: { window } });
});

test("Gemini's malformed call is asked for again", async () => {
  await using chat = await asked(models.google);
  expect(textOf(await chat.turn([call("bash", "{oops"), "Better."]))).toBe("Better.");
  expect(chat.shown("retry")[0].reason).toContain("MALFORMED_FUNCTION_CALL");
});

test("the cause that OpenRouter wraps is the one reported, without terminal escapes", async () => {
  await using chat = await asked("openrouter/some/model");
  const raw = JSON.stringify({ error: { message: "The real \x1b[31mcause" } });
  const body = { error: { message: "Provider returned error", metadata: { raw } } };
  expect((await failureOf(chat.turn(httpError(400, body)))).message).toContain("The real cause (HTTP 400)");
});

test.each([
  [models.anthropic, say("So f", { finish: "window" })],
  [models.openai, httpError(429, { error: { message: "Request too large for gpt on tokens per min (TPM)" } })],
  [models.chat, httpError(400, { error: { message: "the request exceeds the available context size" } })],
  ["ollama/qwen3", httpError(500, { error: "prompt too long; exceeded max context length" })],
])("%s has a way of its own to say too long", async (id, failure) => {
  await using chat = await asked(id);
  expect((await failureOf(chat.turn(failure))).code).toBe("context_too_long");
});

describe("a server that truncates silently", () => {
  const long = "word ".repeat(8_000);
  const counted = (id, inputTokens) => reply("Hi", { model: id, usage: { inputTokens, outputTokens: 1 } });

  test.each([
    ["ollama/qwen3", true, []],
    ["ollama/qwen3", false, []],
    [models.chat, true, []],
    [models.chat, false, [counted(models.chat, 3_900)]],
  ])("is noticed: %s, showing its window: %s", async (id, showsWindow, earlier) => {
    await using chat = await asked(id, { window: 4_096, truncate: true, showsWindow });
    chat.add(...earlier, user(long));
    const error = await failureOf(chat.turn("An answer to half of it."));
    expect(error).toMatchObject({ code: "context_too_long", message: expect.stringContaining("read only 2048") });
  });

  test.each([
    ["no usage", "ollama/qwen3", null, []],
    ["a tiny count", "ollama/qwen3", { input: 10 }, []],
    ["a constant count", "ollama/qwen3", { input: 1_500 }, [counted("ollama/qwen3", 1_500)]],
    ["a low count from a hosted model", "openrouter/some/model", { input: 1_500 }, []],
  ])("is not suspected on %s", async (_name, id, usage, earlier) => {
    await using chat = await asked(id);
    chat.add(...earlier, user(long));
    expect(textOf(await chat.turn(say("Whole.", { usage })))).toBe("Whole.");
  });

  test.each([
    ["its window", (tokens) => Math.min(tokens, 4_096), []],
    ["its window, as it always has", (tokens) => Math.min(tokens, 4_096), [counted(models.chat, 4_096)]],
    ["half its window", (tokens) => (tokens > 4_096 ? 2_048 : tokens), [counted(models.chat, 900)]],
  ])("is noticed on an unknown server that counts up to %s", async (_name, count, earlier) => {
    await using chat = await asked(models.chat);
    chat.add(...earlier, user(long.repeat(3)));
    chat.respond(({ tokens }) => say("Part.", { usage: { input: count(tokens) } }));
    expect((await failureOf(chat.turn([]))).code).toBe("context_too_long");
    expect(windowOf(chat.model, {})).toBe(4_096);
  });

  test.each([
    ["a large constant count", () => 1_500],
    ["a thrifty tokenizer", (tokens) => Math.ceil(tokens / 3)],
  ])("is not suspected on %s from an unknown server, which is asked about it once", async (_name, count) => {
    await using chat = await asked(models.chat);
    chat.respond(({ tokens }) => say("Whole.", { usage: { input: count(tokens) } }));
    for (let turn = 0; turn < 3; turn++) {
      chat.add(user(long));
      expect(textOf(await chat.turn([]))).toBe("Whole.");
    }
    expect(chat.requests).toHaveLength(4);
    expect(chat.shown("text").join("")).toBe("Whole.".repeat(3));
  });

  test("is not suspected on a low count when its window is large enough", async () => {
    await using chat = await asked("ollama/qwen3", { window: 32_768, truncate: true });
    chat.add(user(long));
    expect(textOf(await chat.turn(say("Whole.", { usage: { input: 1_500 } })))).toBe("Whole.");
  });
});

const throwing = (error) =>
  wrapModel({ specificationVersion: "v3", provider: "mine", modelId: "m", doStream: () => Promise.reject(error) });

test.each([
  "Context length exceeded",
  "The request is too long",
  "Too many tokens",
  "Input is too long for requested model",
  "Your prompt exceeds the model's token limit",
  "Please reduce the length of the messages",
])("'%s' is too long, from a server or from a model object", async (message) => {
  await using chat = await asked(models.chat);
  expect((await failureOf(chat.turn(httpError(400, { error: { message } })))).code).toBe("context_too_long");
  const thrown = await failureOf(callModel(await throwing(new Error(message)), requestFor(chat.entries)));
  expect(thrown.code).toBe("context_too_long");
});

test.each([
  [429, "Too many tokens"],
  [400, "Too many tokens, please wait before trying again"],
  [400, "You have exceeded your token limit per minute"],
  [400, "max_tokens exceeds the output token limit"],
])("%i '%s' is not too long", async (status, message) => {
  await using chat = await asked(models.chat);
  chat.respond(httpError(status, { error: { message } }));
  expect((await failureOf(chat.turn([]))).code).toBe("model_failed");
});

test("the hint for an unexplained 400 names the ways out of a refused history", async () => {
  await using chat = await asked(models.chat);
  expect((await failureOf(chat.turn(httpError(400, "No")))).hint).toMatch(/offshoot compact.*offshoot rewind/);
});

test.each([undefined, 400, 402, 404])("a model object's hint names no address and no flag: %s", async (statusCode) => {
  const model = await throwing(Object.assign(new Error("No"), { statusCode }));
  expect((await failureOf(callModel(model, requestFor(thread(user("Go")))))).hint).not.toMatch(/URL|--model|undefined/);
});

describe("a server that follows its protocol loosely", () => {
  const stream = (...events) =>
    httpError(
      200,
      events.map((each) => `data: ${typeof each === "string" ? each : JSON.stringify(each)}\n\n`).join(""),
    );
  const chunk = (delta) => ({ choices: [{ index: 0, delta, finish_reason: null }] });
  const bashCall = { index: 0, id: "a", function: { name: "bash", arguments: "{}" } };

  test.each([
    ["text", [chunk({ content: "Hi" })], { text: "Hi" }],
    ["a call", [chunk({ tool_calls: [bashCall] })], { name: "bash" }],
    ["nothing", [chunk({ content: "" })], { text: "Again" }],
  ])("[DONE] with no finish reason is a whole reply only after content: %s", async (_name, chunks, part) => {
    await using chat = await asked(models.chat);
    expect((await chat.turn([stream(...chunks, "[DONE]"), "Again"])).parts).toMatchObject([part]);
  });

  test("Anthropic's events need no usage", async () => {
    await using chat = await asked(models.anthropic);
    const answer = stream(
      { type: "message_start", message: { id: "m" } },
      { type: "content_block_start", index: 0, content_block: { type: "text", text: "" } },
      { type: "content_block_delta", index: 0, delta: { type: "text_delta", text: "Hi" } },
      { type: "content_block_stop", index: 0 },
      { type: "message_delta", delta: { stop_reason: "end_turn" } },
      { type: "message_stop" },
    );
    expect(textOf(await chat.turn(answer))).toBe("Hi");
  });

  test.each([
    ["first", []],
    ["later", [{ type: "message_start", message: {} }]],
  ])("an event that cannot be read gives a short error, and no retry: %s", async (_name, before) => {
    await using chat = await asked(models.anthropic);
    expect((await failureOf(chat.turn(stream(...before, { type: "content_block_start" })))).message).toBe(
      `The request to ${models.anthropic} failed: the server sent a content_block_start event that does not follow the protocol.`,
    );
  });
});
