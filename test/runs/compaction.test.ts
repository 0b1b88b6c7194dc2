import { expect, test } from "vitest";
import { call, models, tooLong } from "../support/provider/index.ts";
import { bash } from "../support/world.ts";
import { createRunWorld, isSummaryRequest, userTexts } from "./support.ts";

const words = (tokens) => "word".repeat(tokens);
const prompt = "Keep  *this*\n\tword for word.";
const summaries = (world) => world.provider.requests.filter(isSummaryRequest);

/** The model makes `count` calls, each with about `tokens` of marked output, and writes any summary asked of it. */
function work({ provider }, count, tokens = 1_000) {
  let done = 0;
  provider.respond((request) => {
    if (isSummaryRequest(request)) return "The gist.";
    return done < count ? bash(`printf '<%s>' ${done++}; yes word | head -${tokens} | tr -d '\\n'`) : "Done.";
  });
}

test("a history far over the window is summarized in pieces that fit, and a fork from before still has it", async () => {
  await using world = await createRunWorld();
  work(world, 10, 3_000);
  await world.first("begin");
  const { requests } = world.provider;
  const [before, { seq }] = [requests.length, (await world.entries()).at(-1)];
  expect(requests.at(-1).tokens).toBeGreaterThan(30_000);

  await world.json("run", prompt, "--session", "s", "--context-window", 8_000);
  expect(Math.max(...requests.slice(before).map(({ tokens }) => tokens))).toBeLessThan(8_000);
  const marks = (text) => new Set(text.match(/<\d>/g)).size;
  expect(
    marks(
      summaries(world)
        .map(({ text }) => text)
        .join(),
    ),
  ).toBe(10);
  expect(requests.at(-1)).toMatchObject({ prompt, text: expect.stringContaining("The gist.") });

  await world.json("fork", "s", "--at", seq, "--context-window", 100_000, "recall");
  expect(marks(requests.at(-1).text)).toBe(10);
});

test.each(Object.values(models))("a long run over %s is compacted as it goes, and keeps its prompt", async (model) => {
  await using world = await createRunWorld({ provider: { window: 8_000 } });
  work(world, 12);
  expect((await world.first(prompt, { model, contextWindow: 8_000 })).status).toBe("completed");
  expect(summaries(world).length).toBeGreaterThan(1);
  for (const request of world.provider.requests.filter((each) => !isSummaryRequest(each))) {
    expect(userTexts(request).join()).toContain(prompt);
  }
});

test("a result that fills the window is shown cut, so the call is made once, and it is stored whole", async () => {
  await using world = await createRunWorld({ provider: { window: 8_000 } });
  world.provider.respond((request) => {
    if (isSummaryRequest(request)) return "The gist.";
    return request.results.length > 0 || world.provider.requests.length > 8 ? "Done." : bash("seq 1 50000");
  });
  expect((await world.first("count", { contextWindow: 8_000 })).status).toBe("completed");
  const stored = (await world.entries()).filter(({ kind }) => kind === "tool_result");
  expect(stored).toHaveLength(1);
  expect(stored[0].text).not.toContain("to fit the context window");
  expect(world.provider.requests.at(-1).results[0].text).toMatch(/to fit the context window.*50000/s);
});

test("a window that nobody named is learned from the refusal", async () => {
  await using world = await createRunWorld({ provider: { window: 8_000 } });
  work(world, 12);
  expect((await world.json("run", prompt, "--model", models.chat)).status).toBe("completed");
  const refusals = world.provider.refusals.splice(0);
  expect(refusals.length).toBeGreaterThan(0);
  for (const { message } of refusals) expect(message).toContain("context length");
  expect(world.provider.requests.at(-1).text).toContain("The gist.");
});

test("a server that truncates in silence is noticed, and its reply is not kept", async () => {
  await using world = await createRunWorld({ provider: { window: 8_000, truncate: true } });
  work(world, 12);
  const { requests } = world.provider;
  expect((await world.json("run", prompt, "--name", "s", "--model", "ollama/qwen3")).status).toBe("completed");
  expect(requests.filter(({ truncated }) => truncated)).toHaveLength(1);
  const whole = requests.filter((request) => !request.truncated && !isSummaryRequest(request));
  expect((await world.outline()).filter((kind) => kind === "assistant")).toHaveLength(whole.length);
});

test("a provider that calls everything too long ends the run with an error, and no loop", async () => {
  await using world = await createRunWorld();
  work(world, 3);
  await world.first("begin");
  world.provider.respond((request) => (isSummaryRequest(request) ? "The gist." : tooLong()));
  expect((await world.next("more")).error.code).toBe("context_too_long");
  expect(summaries(world).length).toBeLessThanOrEqual(2);
});

test("a system prompt that is too long by itself gets one clear error, and no request", async () => {
  await using world = await createRunWorld({ files: { "AGENTS.md": words(9_000) } });
  const { error } = await world.json("run", "go", "--context-window", 8_000, { exit: 1 });
  expect(error).toMatchObject({ code: "context_too_long", message: expect.stringContaining("8,000 tokens") });
  expect(world.provider.requests).toEqual([]);
});

test("a system prompt that nearly fills the window does not bring a compaction at every turn", async () => {
  await using world = await createRunWorld();
  world.agent("wordy", `tools: [bash]\nprompt: ${words(16_000)}`);
  work(world, 20, 200);
  expect((await world.first("go", { agent: "wordy", contextWindow: 20_000 })).status).toBe("completed");
  const sizes = world.provider.requests.map(({ tokens }) => tokens);
  expect(sizes[0]).toBeGreaterThan(16_000);
  expect(Math.max(...sizes)).toBeLessThan(20_000);
  expect(summaries(world).length).toBeLessThanOrEqual(3);
});

test("compact replaces what the model is sent and keeps the entries, but not in the middle of a run", async () => {
  await using world = await createRunWorld();
  work(world, 3);
  await world.first("begin");
  const before = await world.entries();
  expect((await world.json("compact", "s")).entry).toMatchObject({ kind: "compaction", text: "The gist." });
  expect((await world.entries()).slice(0, -1)).toEqual(before);

  world.provider.reply(call("ask", { question: "Which?" }));
  await world.next("more");
  expect(world.provider.requests.at(-1)).toMatchObject({ results: [], text: expect.stringContaining("The gist.") });
  expect((await world.json("compact", "s", { exit: 1 })).error.code).toBe("refused");
});
