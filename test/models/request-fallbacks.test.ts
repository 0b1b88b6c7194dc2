import { expect, test } from "vitest";
import { call, httpError, models, think } from "../support/provider/index.ts";
import { attachment, converse, note, reply, result, text, toolCall, user } from "./support.ts";

const refusal = (message, status = 400) => httpError(status, { error: { message } });

test.each([
  [models.anthropic, { anthropic: { signature: "stale" } }],
  [models.openai, { openai: { itemId: "rs_0", reasoningEncryptedContent: "stale" } }],
  [models.google, { google: { thoughtSignature: "stale" } }],
])("%s: reasoning that it refuses is left out, and later reasoning is not", async (id, metadata) => {
  await using chat = await converse(id);
  chat.add(user("Go"), reply([{ type: "reasoning", text: "Old.", metadata }, text("Hi")], { model: id }), user("On"));
  await chat.turn(think("New.", call("bash")));
  chat.add(result(0, "ok"));
  await chat.turn("Done.");
  expect(chat.refusals).toHaveLength(1);
  expect(chat.requests[1].reasoning).toEqual(["New."]);
  expect(chat.shown("notice")).toEqual([expect.stringContaining("earlier reasoning")]);
});

test("a server that refuses reasoning_content is sent no more of it", async () => {
  await using chat = await converse(models.chat, { refuseReasoningContent: true });
  chat.add(user("Go"));
  for (const thought of ["One.", "Two.", "Three."]) await chat.turn(think(thought, "Hi"));
  expect(chat.refusals).toHaveLength(1);
  expect(chat.requests[2].reasoning).toEqual([]);
});

test("a text-only model is told the names of images, and so is the user", async () => {
  await using chat = await converse("openrouter/some/model", { textOnly: true });
  chat.add(user("Look", { attachments: [attachment("a.png")] }));
  await chat.turn("I cannot.");
  await chat.turn("Still not.");
  expect(chat.refusals).toHaveLength(1);
  expect(chat.requests[1].text).toContain("a.png (image/png) is not shown");
  expect(chat.shown("notice")).toEqual([expect.stringContaining("refused an image")]);
});

test.each([models.chat, "openrouter/anthropic/claude-sonnet-5.5"])("%s is sent all-text content as one", async (id) => {
  await using chat = await converse(id);
  chat.add(note("Moved."), user("Go"));
  await chat.turn("Fine.");
  const joined = "[Offshoot] Moved.\n\nGo";
  expect(chat.requests[0].body.messages.at(-1).content).toEqual(
    id === models.chat ? joined : [{ type: "text", text: joined, cache_control: { type: "ephemeral" } }],
  );
});

test.each([
  "messages[1].content must be a string",
  "invalid type: sequence, expected a string",
  "json: cannot unmarshal array into Go struct field Message.messages.content of type string",
])("a server that takes only strings is told the names of images: %s", async (message) => {
  await using chat = await converse(models.chat);
  chat.add(user("Look", { attachments: [attachment("a.png")] }));
  await chat.turn([refusal(message), "I cannot."]);
  expect(chat.requests[1].body.messages.at(-1).content).toMatch(/a\.png.*not shown.*Look/s);
});

test("a Mistral under another name gets Mistral's rules once it has refused", async () => {
  await using chat = await converse("chat/my-model");
  chat.add(user("Go"), reply([toolCall("call_1")]), result(0, "ok"), user("On"));
  await chat.turn([refusal("Unexpected role 'user' after role 'tool'"), "Fine."]);
  expect(chat.requests[1].body.messages.map(({ role }) => role).slice(-3)).toEqual(["tool", "assistant", "user"]);
  expect(chat.requests[1].calls[0].id).toMatch(/^[a-z0-9]{9}$/);
});

test("a model that cannot think is asked again without a level", async () => {
  await using chat = await converse("ollama/llama3");
  chat.add(user("Go"));
  await chat.turn([refusal('"llama3" does not support thinking'), "Fine."], { thinking: "high" });
  expect(chat.requests.map(({ body }) => body.reasoning_effort)).toEqual(["high", undefined]);
});

test.each([
  [402, "This request requires more credits, or fewer max_tokens. You can only afford 3000.", 3_000],
  [400, "max_tokens is too large: 16384. This model supports at most 4096 completion tokens.", 4_096],
  [400, "Invalid max_tokens value", 8_192],
])("an output limit that is refused is lowered: %i %s", async (status, message, limit) => {
  await using chat = await converse("openrouter/some/model");
  chat.add(user("Go"));
  await chat.turn([refusal(message, status), "Fine."]);
  expect(chat.requests.map((request) => request.maxOutputTokens)).toEqual([16_384, limit]);
});

test("a server that counts the output limit against a window we did not know is asked for less", async () => {
  await using chat = await converse(models.chat, { window: 8_000 });
  chat.add(user("Go"));
  await chat.turn("One.");
  await chat.turn("Two.");
  expect(chat.refusals).toHaveLength(1);
  expect(chat.requests[0].maxOutputTokens).toBeGreaterThan(7_000);
});

test.each([
  ["halved where the server names only its window", "", [16_384, 8_192]],
  ["not lowered where the input alone is too long", "Your messages resulted in 40000 tokens.", [16_384]],
])("after too long, the output limit is %s", async (_name, detail, limits) => {
  await using chat = await converse(models.chat);
  chat.add(user("Go"));
  const outcome = await chat
    .turn([refusal(`This model's maximum context length is 32000 tokens. ${detail}`), "Fine."])
    .catch((error) => error);
  expect(outcome.code).toBe(detail ? "context_too_long" : undefined);
  expect(chat.requests.map((request) => request.maxOutputTokens)).toEqual(limits);
});

test("fallbacks come to an end", async () => {
  await using chat = await converse(models.chat);
  chat.add(user("Look", { attachments: [attachment("a.png")] }));
  chat.respond(refusal("Invalid signature; image; max_tokens; roles must alternate; reasoning_effort"));
  await expect(chat.turn([], { thinking: "low" })).rejects.toMatchObject({ code: "model_failed" });
  expect(chat.requests.length).toBeLessThanOrEqual(10);
});

test("an attachment that cannot be read is left out with a notice, and the others are read once", async () => {
  await using chat = await converse(models.anthropic);
  const [lost, kept] = [attachment("lost.txt", "text/plain"), attachment("kept.txt", "text/plain")];
  const reads = [];
  const readBlob = async (hash) => {
    if (hash === lost.blob) throw new Error("No such blob");
    reads.push(hash);
    return Buffer.from("Still here");
  };
  chat.add(user("Look", { attachments: [lost, kept] }));
  await chat.turn("One.", { readBlob });
  await chat.turn("Two.", { readBlob });
  expect(chat.requests[1].text).toMatch(/lost\.txt.*could not be read.*Still here/s);
  expect(chat.shown("notice")[0]).toContain("No such blob");
  expect(reads).toEqual([kept.blob]);
});

test.each([
  [models.anthropic, ["thinking.block_binding"], { thinking: { type: "adaptive" }, output_config: { effort: "high" } }],
  [
    models.anthropic,
    ["thinking.block_binding", "thinking.display", "output_config"],
    { thinking: { type: "adaptive" } },
  ],
  [models.anthropic, ["cache_control"], { messages: [{ content: [{ cache_control: { type: "ephemeral" } }] }] }],
  [models.openai, ["prompt_cache_key"], { store: false }],
])("%s behind a gateway that refuses %j is sent the rest, from then on", async (id, unknownFields, kept) => {
  await using chat = await converse(id, { unknownFields });
  chat.add(user("Go"));
  await chat.turn("One.", { thinking: "high" });
  await chat.turn("Two.", { thinking: "high" });
  expect(chat.refusals).toHaveLength(unknownFields.length);
  expect(chat.requests[0].body).toMatchObject(kept);
});

test("with no block binding, thinking that has gone stale is left out", async () => {
  await using chat = await converse(models.anthropic, { unknownFields: ["thinking.block_binding"] });
  chat.add(user("Go"));
  await chat.turn(think("Old.", "Hi"));
  await chat.turn("Done.", { system: "Another folder." });
  expect(chat.requests[1].reasoning).toEqual([]);
  expect(chat.requests[1].headers["anthropic-beta"] ?? "").not.toContain("binding");
});

test("a model that must think is sent the lowest level in place of off", async () => {
  await using chat = await converse("openrouter/google/gemini-4-argon", { mandatoryReasoning: true });
  chat.add(user("Go"));
  await chat.turn("Fine.", { thinking: "off" });
  expect(chat.requests[0].body.reasoning).toEqual({ effort: "low" });
  expect(chat.shown("notice")).toEqual([expect.stringContaining("cannot stop thinking")]);
});
