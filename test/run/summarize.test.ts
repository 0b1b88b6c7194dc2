import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { chooseCut } from "../../src/drivers/model/compaction/cut.ts";
import { isNearWindow, summarize } from "../../src/drivers/model/compaction/summarize.ts";
import { history } from "../models/histories.ts";
import {
  append,
  attachment,
  compaction,
  converse,
  reply,
  requestFor,
  result,
  thread,
  toolCall,
  tools,
  user,
} from "../models/support.ts";
import { models, say, think } from "../support/provider/index.ts";

const tokens = (count) => "word".repeat(count);

/** Turns of about 1,000 tokens, each with a mark of its own. */
const turns = (count, from = 0) =>
  Array.from({ length: count }, (_, n) => [reply([toolCall("a")]), result(0, `<${from + n}> ${tokens(980)}`)]).flat();

async function compact(chat, more = {}) {
  chat.respond((request) => `Summary ${chat.requests.indexOf(request) + 1}.`);
  const body = await summarize(
    chat.model,
    requestFor(chat.entries, { onEvent: (event) => chat.events.push(event), ...more }),
  );
  if (body) chat.add({ ...body, ...(more.reason === "command" && { runId: null }) });
  return body;
}

const allText = (chat) => chat.requests.map((request) => request.text).join();

describe("isNearWindow", () => {
  const counted = (inputTokens) => reply("Hi", { usage: { inputTokens, outputTokens: 0 } });
  const isNear = (...bodies) => isNearWindow(thread(...bodies), "", [], 10_000);

  test("goes by the provider's count, plus what came after", () => {
    expect(isNear(user("Go"), counted(7_000))).toBe(false);
    expect(isNear(user("Go"), counted(7_000), user(tokens(1_500)))).toBe(true);
    expect(isNear(user(tokens(9_000)), counted(7_000))).toBe(false);
  });

  test("does not believe a count far below the estimate", () => {
    expect(isNear(user(tokens(9_000)), counted(10))).toBe(true);
  });

  test("forgets a count from before a compaction", () => {
    expect(isNear(user(tokens(9_000)), user("Go"), counted(9_500), compaction("The gist", 2))).toBe(false);
  });

  test("counts the system prompt and the tools, and needs a window", () => {
    expect(isNearWindow([], tokens(7_990), [], 10_000)).toBe(false);
    expect(isNearWindow([], tokens(7_990), tools, 10_000)).toBe(true);
    expect(isNearWindow([], tokens(9_000), tools, undefined)).toBe(false);
  });

  test("says the same of an array that grew as of a new one", () => {
    fc.assert(
      fc.property(history, fc.integer({ min: 1, max: 5_000 }), (entries, window) => {
        const grown = [];
        for (const entry of entries) {
          grown.push(entry);
          expect(isNearWindow(grown, "", [], window)).toBe(isNearWindow([...grown], "", [], window));
        }
      }),
      { seed: 7 },
    );
  });
});

describe.each(Object.values(models))("%s, with a window of 8,000 tokens and a history of 30,000", (id) => {
  const prompt = "Fix the bug, and keep `this` word for word.";

  test("is compacted in pieces that fit, and goes on", async () => {
    await using chat = await converse(id, { window: 8_000 });
    chat.add(user("An older prompt"), ...turns(10), reply("Done."), user(prompt), ...turns(20, 10));
    const body = await compact(chat, { contextWindow: 8_000 });

    const pieces = [...chat.requests];
    expect(pieces.length).toBeGreaterThan(4);
    for (const [index, piece] of pieces.entries()) {
      expect(piece).toMatchObject({ tools: [], messages: [{ role: "user" }] });
      if (index > 0) expect(piece.text).toContain(`Summary ${index}.`);
    }
    expect(body).toMatchObject({ kind: "compaction", model: id, text: `Summary ${pieces.length}.` });
    expect(body.usage.inputTokens).toBe(pieces.reduce((sum, piece) => sum + piece.tokens, 0));
    expect(chat.events).toEqual([]);
    expect(isNearWindow(chat.entries, "", tools, 8_000)).toBe(false);

    await chat.turn("Fixed.", { contextWindow: 8_000 });
    const after = chat.requests.at(-1);
    const opening = id === models.chat ? after.messages[0].texts[0].split(/\n\n(?=Fix)/) : after.messages[0].texts;
    expect(opening).toEqual([expect.stringContaining(body.text), prompt]);
    expect(after.results.map((each) => each.text.slice(0, 4))).toEqual(["<29>"]);
    for (let mark = 0; mark < 30; mark++) expect(allText(chat)).toContain(`<${mark}>`);
    expect(chat.refusals).toEqual([]);
  });

  test.each([
    ["unknown or listed too large", undefined, 4],
    ["right, but the tokenizer is dense", 8_000, 1.5],
  ])("recovers from one refusal when the window is %s", async (_name, contextWindow, bytesPerToken) => {
    await using chat = await converse(id, { window: 8_000, bytesPerToken });
    chat.add(user(prompt), ...turns(30));
    await expect(chat.turn([], { contextWindow })).rejects.toMatchObject({ code: "context_too_long" });
    await compact(chat, { contextWindow, reason: "too_long" });
    await chat.turn("Fixed.", { contextWindow });
    expect(chat.requests.at(-1).text).toContain(prompt);
    for (let mark = 0; mark < 30; mark++) expect(allText(chat)).toContain(`<${mark}>`);
  });
});

test("a server that truncates silently is summarized within the window that it shows", async () => {
  await using chat = await converse("ollama/qwen3", { window: 4_096, truncate: true });
  chat.add(user("Go"), ...turns(12));
  await expect(chat.turn("Half read.")).rejects.toMatchObject({ code: "context_too_long" });
  await compact(chat, { reason: "too_long" });
  await chat.turn("Whole.");
  expect(chat.requests.slice(1).filter((request) => request.truncated)).toEqual([]);
});

test("one huge entry is read whole, in whole characters, and nothing is kept", async () => {
  await using chat = await converse(models.anthropic, { window: 8_000 });
  chat.add(user("Go"), reply([toolCall("a")]), result(0, "😀".repeat(20_000)), reply(tokens(3_000)));
  expect((await compact(chat, { contextWindow: 8_000 })).keptFrom).toBe(5);
  expect(allText(chat).match(/😀/g)).toHaveLength(20_000);
  expect(chat.refusals).toEqual([]);
});

describe("results that the model has not answered", () => {
  const asked = [user("Go"), reply([toolCall("a"), toolCall("b")])];
  const results = [result(0, `start ${"😀".repeat(20_000)} end`), result(1, "short")];

  test.each([
    ["alone", []],
    ["after other turns", [user("Before"), ...turns(3), reply("Done.")]],
  ])("stay at the end of the request, cut to fit: %s", async (_name, earlier) => {
    await using chat = await converse(models.anthropic, { window: 8_000 });
    chat.add(...earlier, ...asked, ...results);
    await compact(chat, { contextWindow: 8_000 });
    expect(chat.requests.length > 0).toBe(earlier.length > 0);
    expect(isNearWindow(chat.entries, "", tools, 8_000)).toBe(false);
    await chat.turn("Seen.", { contextWindow: 8_000 });
    const { messages, text } = chat.requests.at(-1);
    expect(messages.at(-1).results.map((each) => each.text)).toEqual([
      expect.stringMatching(/^start 😀+\n.*left out.*\n😀+ end$/u),
      "short",
    ]);
    expect(text.includes("<summary>")).toBe(earlier.length > 0);
  });

  test("are cut further when the request is still refused", async () => {
    await using chat = await converse(models.anthropic, { window: 8_000, bytesPerToken: 1.5 });
    chat.add(...asked, ...results);
    await compact(chat, { contextWindow: 8_000 });
    await expect(chat.turn([], { contextWindow: 8_000 })).rejects.toMatchObject({ code: "context_too_long" });
    await compact(chat, { contextWindow: 8_000, reason: "too_long" });
    await chat.turn("Seen.", { contextWindow: 8_000 });
    expect(chat.requests.at(-1).results).toHaveLength(2);
  });

  test("are summarized with a call that is too large by itself", async () => {
    await using chat = await converse(models.anthropic, { window: 8_000 });
    chat.add(user("Go"), reply([toolCall("a", JSON.stringify({ command: tokens(9_000) }))]), result(0, "ok"));
    expect((await compact(chat, { contextWindow: 8_000 })).keptFrom).toBe(4);
  });
});

test("a summary that runs on is cut to its share of the window", async () => {
  await using chat = await converse(models.anthropic, { window: 8_000 });
  chat.add(user("Go"), ...turns(12));
  chat.respond(tokens(7_000));
  const body = await summarize(chat.model, requestFor(chat.entries, { contextWindow: 8_000 }));
  expect(body.text.length).toBeLessThanOrEqual(tokens(1_600).length);
  expect(chat.refusals).toEqual([]);
});

test("a later compaction builds on the earlier summary, and reads text files but no reasoning", async () => {
  await using chat = await converse(models.openai);
  chat.add(
    user("Forgotten"),
    compaction("The earlier gist", 2),
    user("Read", { attachments: [attachment("notes.txt", "text/plain"), attachment("a.png")] }),
    reply([{ type: "reasoning", text: "A thought" }, toolCall("a")]),
    result(0, "ok"),
  );
  await compact(chat, { reason: "command" });
  expect(allText(chat)).toMatch(/The earlier gist.*The text of notes\.txt.*a\.png/s);
  expect(allText(chat)).not.toMatch(/Forgotten|A thought/);
});

describe("on command", () => {
  test("a short history is compacted, once", async () => {
    await using chat = await converse(models.anthropic);
    expect(await compact(chat, { reason: "command" })).toBeUndefined();
    chat.add(user("Hello"), reply("Hi"));
    expect(await compact(chat, { reason: "command" })).toMatchObject({ keptFrom: 3 });
    expect(await compact(chat, { reason: "command" })).toBeUndefined();
    expect(chat.requests).toHaveLength(1);
  });

  test("a reply that still waits for a result is kept", async () => {
    await using chat = await converse(models.anthropic);
    chat.add(user("Go"), reply([toolCall("a"), toolCall("b")]), result(0, tokens(50_000)));
    expect(await compact(chat, { reason: "command" })).toMatchObject({ keptFrom: 2 });
  });
});

describe("when no compaction can help", () => {
  test.each([
    ["a known window", { contextWindow: 8_000 }, turns(2)],
    ["a refusal", { reason: "too_long" }, []],
  ])("%s gives one clear error, and no request", async (_name, more, earlier) => {
    await using chat = await converse(models.chat);
    chat.add(user("Go"), ...earlier);
    await expect(compact(chat, { system: tokens(9_000), ...more })).rejects.toMatchObject({
      code: "context_too_long",
      message: expect.stringMatching(/system prompt, the tools and the prompt alone/),
    });
    expect(chat.requests).toEqual([]);
  });

  test("a prompt that only nearly fills the window is left as it is", async () => {
    await using chat = await converse(models.chat);
    chat.add(user(tokens(7_000)));
    expect(await compact(chat, { contextWindow: 8_000 })).toBeUndefined();
  });

  test("a server that refuses every piece is given up on", async () => {
    await using chat = await converse(models.openai, { window: 10 });
    chat.add(user("Go"), ...turns(30));
    await expect(compact(chat, { reason: "too_long" })).rejects.toMatchObject({ code: "context_too_long" });
    expect(chat.refusals.length).toBeLessThan(10);
  });

  const counted = { usage: { input: 100 } };

  test("an empty or cut-off summary is asked for again", async () => {
    await using chat = await converse(models.anthropic);
    append(chat.entries, user("Go"), ...turns(2));
    chat.reply(think("Only a thought.", counted), say("The user ask", { finish: "length", ...counted }));
    chat.reply(say("Whole.", counted));
    expect(await compact(chat)).toMatchObject({ text: "Whole.", usage: { inputTokens: 300 } });
    expect(chat.requests[2].body).toEqual(chat.requests[0].body);
  });

  test.each([
    [think("Only a thought.", counted), 3],
    [say("I will not.", { finish: "refusal", ...counted }), 1],
  ])("%j is no summary, in %i tries, which are counted", async (answer, tries) => {
    await using chat = await converse(models.anthropic);
    append(chat.entries, user("Go"), ...turns(2));
    chat.reply(...Array(tries).fill(answer));
    const spent = [];
    const onDiscarded = ({ inputTokens }) => spent.push(inputTokens);
    await expect(compact(chat, { onDiscarded })).rejects.toMatchObject({ code: "model_failed" });
    expect([chat.requests.length, spent]).toEqual([tries, [tries * 100]]);
  });
});

test("no cut falls between a call and its result", () => {
  fc.assert(
    fc.property(history, fc.nat(4_000), fc.boolean(), (entries, keptTokens, onCommand) => {
      const kept = entries.slice(chooseCut(entries, keptTokens, { onCommand }));
      expect(kept.find(({ kind }) => kind === "assistant" || kind === "tool_result")?.kind).not.toBe("tool_result");
    }),
    { seed: 7, numRuns: 300 },
  );
});
