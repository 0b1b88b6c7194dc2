import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compactSession } from "../../src/sessions/history/compact.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { getSession } from "../../src/store/conversation/sessions.ts";
import { createAcpWorld } from "../acp/support.ts";
import { agent, createBench, delegate } from "../library/files-bench.ts";
import { hang, httpError, models, say, think } from "../support/provider/index.ts";
import { bash } from "../support/world.ts";
import { createRunWorld, isSummaryRequest } from "./support.ts";

const counted = { usage: { input: 100, output: 10 } };

describe.each(Object.entries(models))("over %s", (protocol, model) => {
  test("an empty or cut-off reply is continued, three in a row fail the run, and so does a refusal", async () => {
    await using world = await createRunWorld({ env: { OFFSHOOT_MODEL: model } });
    const { provider } = world;
    const thoughtOnly = think("Hmm.", { finish: "length", ...counted });
    provider.reply({}, thoughtOnly, bash("true"), say("The first ha", { finish: "length" }), say(" "), "Anew.");
    expect(await world.first("go")).toMatchObject({ status: "completed" });
    expect(provider.requests[1].prompt).toContain("Your last reply was empty");
    expect(provider.requests[2].prompt).toContain("before it said anything");
    expect(provider.requests[4].text).toMatch(/The first ha\n.*Continue from exactly where it stopped/);

    provider.reply(say("The first ha", { finish: "length" }), "lf.");
    expect(await world.next("long")).toMatchObject({ status: "completed", text: "The first half." });

    provider.reply(thoughtOnly, thoughtOnly, think("Hmm.", counted));
    expect(await world.next("again")).toMatchObject({
      status: "failed",
      error: { code: "model_failed", message: `${model} gave no answer: its reply was empty, in 3 tries.` },
      usage: { inputTokens: 300, outputTokens: 30 },
    });

    const explains = protocol === "anthropic" || protocol === "google";
    const refusal = explains ? { finish: "refusal", explanation: "It is not allowed." } : { refuses: true };
    provider.reply({
      ...bash("touch refused"),
      text: explains ? "Sure." : "It is not allowed.",
      ...refusal,
      ...counted,
    });
    expect(await world.next("harm")).toMatchObject({
      status: "failed",
      error: { message: expect.stringContaining("refused to answer: It is not allowed") },
      usage: { inputTokens: 100 },
    });

    provider.reply(bash("ls"), "Fine.");
    expect((await world.next("list")).status).toBe("completed");
    expect(provider.requests.at(-1).text).not.toContain("refused");
  });
});

test("the command line exits with 1, and the attempts that failed are paid for", async () => {
  await using world = await createRunWorld({ env: { OFFSHOOT_MODEL: models.google } });
  const malformed = { finish: "MALFORMED_RESPONSE", ...counted };
  world.provider.reply(malformed, say("Fine.", counted));
  expect(await world.first("go")).toMatchObject({ status: "completed", usage: { inputTokens: 200 } });
  world.provider.respond(malformed);
  expect(await world.json("run", "more", "--session", "s", { exit: 1 })).toMatchObject({
    error: { message: expect.stringContaining("after 6 attempts: the reply ended with MALFORMED_RESPONSE") },
    usage: { inputTokens: 600 },
    session: { usage: { inputTokens: 800 } },
  });
});

test("a subagent that gives no answer is an error to its parent", async () => {
  await using bench = await createBench([agent("lead", { subagents: [{ agent: agent("worker") }] })]);
  bench.script({ lead: [delegate("worker"), "Done"], worker: [{}, {}, {}] });
  await (await bench.create()).prompt("Go");
  expect(bench.sentTo("lead")[1].results).toMatchObject([
    { isError: true, text: expect.stringContaining("no answer") },
  ]);
});

test("an outside agent that refuses, is cut off or stays silent fails its run", async () => {
  await using world = await createAcpWorld();
  world.turns([{ say: "No." }, { end: { stopReason: "refusal" } }], [{ end: { stopReason: "max_tokens" } }], []);
  const failed = (words) => ({ status: "failed", error: { message: expect.stringContaining(words) } });
  expect(await world.ask("go")).toMatchObject(failed("refused"));
  expect(await world.next("again")).toMatchObject(failed("output limit"));
  expect(await world.next("again")).toMatchObject(failed("empty"));

  // Gemini CLI ends its turn like this when its model writes a malformed call.
  const silent = [{ say: "Let me look." }, { run: "true" }, { end: {} }];
  world.turns(silent, [{ say: "It works." }], silent, silent);
  expect(await world.next("look")).toMatchObject({ status: "completed", text: "It works." });
  expect(world.prompts().at(-1)).toContain("Your last reply was empty");
  expect(await world.next("look again")).toMatchObject(failed("empty"));
});

test.each([models.anthropic, models.google])("a stopped reply of %s is counted, and can be read", async (model) => {
  await using world = await createRunWorld({ env: { OFFSHOOT_MODEL: model } });
  const { provider, runtime } = world;
  provider.reply(hang(say(["Half a thought"], { usage: { input: 100_000, cacheRead: 40_000 } })), "Next.");
  const { session, row } = await createSession(runtime, { name: "s", prompt: { text: "go" } });
  const onEvent = ({ type }) => type === "text" && void run.stop();
  const run = runtime.runs.attach(session, row, { onEvent });
  const usage = { inputTokens: 100_000, cacheReadTokens: 40_000, outputTokens: 4, costUsd: expect.any(Number) };
  expect(await run.result).toMatchObject({ status: "stopped", usage, session: { usage } });
  expect((await world.offshoot("show", "s")).stdout).toMatch(/Half a thought\n.*The run was stopped/);
  await world.next("again");
  expect(provider.requests[1].text).not.toContain("Half a thought");
  expect((await world.entries()).flatMap(({ partialReply }) => partialReply ?? [])).toEqual(["Half a thought"]);
});

test("a compaction that fails is counted", async () => {
  await using world = await createRunWorld();
  world.provider.reply(say("One.", counted), say("Half a sum", { finish: "refusal", ...counted }));
  const { session } = await world.first("go");
  const record = await getSession(world.runtime.store.db, { id: session.id });
  await expect(compactSession(world.runtime, record)).rejects.toMatchObject({ code: "model_failed" });
  expect(isSummaryRequest(world.provider.requests[1])).toBe(true);
  expect((await getSession(world.runtime.store.db, { id: session.id })).summary.usage.inputTokens).toBe(200);
});

test("a server's own words for too long start a compaction", async () => {
  await using world = await createRunWorld({ env: { OFFSHOOT_MODEL: models.chat } });
  const tooLong = httpError(400, { error: { message: "invalid params, context window exceeds limit" } });
  world.provider.reply("One.", tooLong, "The summary.", "Two.");
  await world.first("go");
  expect((await world.next("more")).text).toBe("Two.");
  expect(world.provider.requests.map(isSummaryRequest)).toEqual([false, false, true, false]);
  expect(world.provider.requests[3].text).toContain("The summary.");
});

test("the config gives a model its price, its window and its output limit", async () => {
  await using world = await createRunWorld({ env: { OFFSHOOT_MODEL: "openai/gpt-6.2-sol" } });
  const config = join(world.home, "config.yaml");
  appendFileSync(
    config,
    "\nmodels:\n  openai/gpt-6.2-sol: {max_output_tokens: 5000, price: {input: 2, output: 10, cache_read: 0.5}}",
  );
  appendFileSync(config, "\n  chat/qwen3: {context_window: 12000}\n");
  world.provider.respond(say("Fine.", { usage: { input: 3_000, cacheRead: 2_000, output: 100 } }));
  expect((await world.first("go", { maxCostUsd: 1 })).usage.costUsd).toBeCloseTo(0.004, 9);
  await world.next("more", { model: models.chat });
  const [first, second] = world.provider.requests.map(({ maxOutputTokens }) => maxOutputTokens);
  expect(first).toBe(5_000);
  expect(second).toBeLessThan(9_000);

  appendFileSync(config, "  qwen3: {}\n");
  expect((await world.offshoot("run", "go")).stderr).toContain("the model 'qwen3' names no provider");
});
