// Agents made of the current AI SDK's own models and tools.
import { defaultSettingsMiddleware, jsonSchema, tool, wrapLanguageModel } from "ai";
import { createAnthropic } from "anthropic-v4";
import sharp from "sharp";
import { expect, test } from "vitest";
import { z } from "zod";
import { z as z3 } from "zod/v3";
import { defineAgent, open, write } from "../../src/index.ts";
import { call, calls, endEarly, models, overloaded, streamError, think } from "../support/provider/index.ts";
import { createProgram, gate } from "./program.ts";

const claude = ({ url, key }, id = "claude-sonnet-5-5") =>
  createAnthropic({ baseURL: `${url}/anthropic/v1`, apiKey: key })(id);
const picture = (background) =>
  sharp({ create: { width: 8, height: 8, channels: 3, background } })
    .png()
    .toBuffer();
const city = z.object({ city: z.string() });

test.each([
  ["plain", (model) => model, undefined],
  [
    "in middleware",
    (model) =>
      wrapLanguageModel({ model, middleware: defaultSettingsMiddleware({ settings: { stopSequences: ["END"] } }) }),
    ["END"],
  ],
])("a v4 model, %s, is sent the images of prompts and results, and its own reasoning", async (_, wrap, stops) => {
  const [red, blue] = [await picture("red"), await picture("blue")];
  const look = tool({
    inputSchema: z.object({}),
    execute: () => ({ shots: 1 }),
    toModelOutput: () => ({
      type: "content",
      value: [
        { type: "text", text: "The page:" },
        { type: "file", mediaType: "image/png", data: { type: "data", data: blue } },
      ],
    }),
  });
  await using program = await createProgram({ tools: { look } });
  const { session, provider } = program;
  provider.reply(think("Let me look.", call("look")), "Red, then blue.");
  const content = [
    { type: "text", text: "Compare" },
    { type: "image", data: red },
  ];
  const result = await session.prompt(content, { model: wrap(claude(provider)) });

  expect(result).toMatchObject({ status: "completed", text: "Red, then blue." });
  expect(result.usage.costUsd).toBeGreaterThan(0);
  const { messages, stop_sequences } = provider.requests[1].body;
  const image = (bytes) => ({ type: "image", source: { media_type: "image/png", data: bytes.toString("base64") } });
  expect(messages[0].content.filter(({ type }) => type === "image")).toMatchObject([image(red)]);
  expect(messages[1].content[0]).toMatchObject({ type: "thinking", thinking: "Let me look." });
  expect(messages[2].content[0].content).toMatchObject([{ type: "text", text: "The page:" }, image(blue)]);
  expect(stop_sequences).toEqual(stops);
  expect(provider.refusals).toEqual([]);
});

test("a v4 model's failed and unfinished replies are asked for again", async () => {
  await using program = await createProgram({}, { env: { OFFSHOOT_RETRY_DELAY_MS: "1" } });
  const { session, provider } = program;
  provider.reply(overloaded(), endEarly(), streamError(), "Whole.");
  expect(await session.prompt("Go", { model: claude(provider) })).toMatchObject({
    status: "completed",
    text: "Whole.",
  });
  expect(provider.requests).toHaveLength(4);
});

test("an agent's settings reach the provider, beside Offshoot's own options", async () => {
  const providerOptions = {
    anthropic: { metadata: { userId: "u1" } },
    openai: { user: "u2" },
    openrouter: { provider: { zdr: true } },
  };
  await using program = await createProgram({ temperature: 0, maxOutputTokens: 300, providerOptions });
  const { session, provider } = program;
  provider.respond("Yes.");
  for (const model of [claude(provider, "claude-haiku-4-5"), models.openai, "openrouter/qwen/qwen3"])
    await session.prompt("Go", { model });
  expect(provider.requests.map(({ body }) => body)).toMatchObject([
    { temperature: 0, max_tokens: 300, metadata: { user_id: "u1" }, cache_control: { type: "ephemeral" } },
    { max_output_tokens: 300, user: "u2", store: false },
    { temperature: 0, max_tokens: 300, provider: { zdr: true } },
  ]);
});

test("a ToolSet's tools are described, checked and called as the AI SDK does it", async () => {
  const seen = [];
  const set = {
    weather: tool({
      description: "Tells the weather",
      inputSchema: city,
      async *execute(input, { toolCallId, messages, abortSignal }) {
        seen.push({ input, toolCallId, messages, isAborted: abortSignal.aborted });
        yield { degrees: null };
        yield { degrees: 20 };
      },
    }),
    old: tool({ inputSchema: z3.object({ count: z3.number().default(2) }), execute: ({ count }) => `${count} left` }),
    plain: tool({
      inputSchema: jsonSchema({ type: "object", properties: { id: { type: "string" } } }),
      execute: () => Promise.reject(new Error("Down.")),
    }),
  };
  await using program = await createProgram({ tools: [write, set] }, { files: { a: "" } });
  const { session, provider } = program;
  const weather = call("weather", { city: "Oslo" }, { id: "toolu_1" });
  provider.reply(calls(weather, call("weather"), call("old"), call("plain")), "Mild.");
  await session.prompt("Weather?");

  const { tools } = provider.requests[0].body;
  expect(tools.map(({ name }) => name)).toEqual(["write", "weather", "old", "plain"]);
  expect(tools[1]).toMatchObject({ description: "Tells the weather", input_schema: { required: ["city"] } });
  expect(provider.requests[1].results.map(({ text }) => text)).toEqual([
    '{"degrees":20}',
    expect.stringContaining("- city: "),
    "2 left",
    "Down.",
  ]);
  expect(seen).toMatchObject([{ input: { city: "Oslo" }, toolCallId: "toolu_1", isAborted: false }]);
  expect(seen[0].messages).toMatchObject([{ role: "user" }]);
  expect(JSON.stringify(seen[0].messages)).toContain("Weather?");
  expect((await session.entries()).find(({ kind }) => kind === "tool_result").data).toEqual({ degrees: 20 });
});

test("needsApproval decides for each call, and one that throws lets nothing run", async () => {
  const paid = [];
  const inputSchema = z.object({ cents: z.number() });
  const execute = ({ cents }) => paid.push(cents);
  const isLarge = async ({ cents }) => (cents < 0 ? Promise.reject(new Error("No rate.")) : cents > 100);
  const tools = {
    pay: tool({ inputSchema, execute, needsApproval: isLarge }),
    refund: tool({ inputSchema, execute, needsApproval: true }),
    locate: tool({ inputSchema: z.object({}) }),
  };
  await using program = await createProgram({ tools });
  const { session, provider, openAnother } = program;
  const pay = (cents) => call("pay", { cents });
  provider.reply(calls(pay(5), pay(-1), pay(500), call("refund", { cents: 1 }), call("locate")), "Done.");

  expect((await session.prompt("Pay")).question).toMatchObject({ wants: "approval", text: 'pay {"cents":500}' });
  expect(paid).toEqual([5]);
  const elsewhere = await (await openAnother()).getSession("s");
  expect((await elsewhere.approve()).question).toMatchObject({ wants: "approval", tool: "refund" });
  expect((await elsewhere.deny()).question).toMatchObject({ wants: "answer", tool: "locate" });
  await elsewhere.answer("Oslo");
  expect(paid).toEqual([5, 500]);
  expect(provider.requests[1].results.map(({ text }) => text)).toEqual([
    "1",
    expect.stringContaining("No rate."),
    "2",
    expect.stringContaining("denied"),
    "Oslo",
  ]);
});

test("needsApproval and execute get the run's context, as contextSchema gives it back", async () => {
  const pay = tool({
    inputSchema: z.object({}),
    contextSchema: z.object({ role: z.string().toLowerCase() }),
    needsApproval: (_, { context }) => context.role !== "admin",
    execute: (_, { context }) => `Paid by ${context.role}.`,
  });
  await using program = await createProgram({ tools: { pay } });
  const { session, provider } = program;
  provider.reply(call("pay"), "Done.", call("pay"));
  await session.prompt("Pay", { runContext: { role: "Admin" } });
  expect(provider.requests[1].results[0].text).toBe("Paid by admin.");
  expect((await session.prompt("Pay", { runContext: { role: "guest" } })).status).toBe("waiting");
});

test.each([
  [{ temperature: "1" }, "temperature"],
  [{ maxOutputTokens: 0 }, "maxOutputTokens"],
  [{ providerOptions: { effort: "low" } }, "providerOptions"],
  [{ tools: { search: createAnthropic().tools.webSearch_20250305() } }, "a provider's own"],
  [{ tools: { bare: { execute() {} } } }, "no inputSchema"],
  [{ tools: { pay: tool({ inputSchema: city, needsApproval: "yes" }) } }, "needsApproval"],
  [{ tools: { word: tool({ inputSchema: z.string() }) } }, "not an object"],
  [{ tools: { day: tool({ inputSchema: z.object({ at: z.date() }) }) } }, "no JSON Schema"],
  [{ tools: [write, { write: tool({ inputSchema: city }) }] }, "two tools"],
])("a bad definition is refused: %#", async (definition, words) => {
  const opening = async () => open({ home: "/dev/null/home", agents: [defineAgent({ name: "a", ...definition })] });
  await expect(opening()).rejects.toMatchObject({ code: "bad_input", message: expect.stringContaining(words) });
});

test("a call whose output is not JSON has not failed, and a needsApproval that hangs keeps no run from stopping", async () => {
  const [inputSchema, asked] = [z.object({}), gate()];
  const insert = { inputSchema, execute: () => ({ id: 12n }) };
  const needsApproval = () => new Promise(() => asked.open());
  const stuck = { inputSchema, execute: () => "Ran.", needsApproval };
  const update = { name: "update", description: "", schema: inputSchema, handler: () => ({ count: 3n }) };
  await using program = await createProgram({ tools: [update, { insert, stuck }] });
  const { session, provider } = program;
  provider.reply(call("insert"), call("update"), call("stuck"));
  const running = session.prompt("Go");
  await asked.opened;
  await session.stop();
  expect((await running).status).toBe("stopped");
  expect((await session.entries()).filter(({ kind }) => kind === "tool_result")).toMatchObject([
    { status: "ok", text: "{ id: 12n }" },
    { status: "ok", text: "{ count: 3n }" },
    { status: "not_run" },
  ]);
});
