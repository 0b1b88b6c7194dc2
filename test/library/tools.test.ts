import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { expect, test } from "vitest";
import { z } from "zod";
import { call, calls, models } from "../support/provider/index.ts";
import { textAt } from "../support/world.ts";
import { createProgram, gate, tool } from "./program.ts";

const resultsOf = async (session) => (await session.entries()).filter(({ kind }) => kind === "tool_result");

test("a handler gets what its schema gives back, and is not called with what it refuses", async () => {
  const given = [];
  const schema = z.object({
    url: z
      .string()
      .describe("Where it is")
      .transform((text) => new URL(text)),
    tries: z.number().default(3),
  });
  await using program = await createProgram({ tools: [tool("visit", (args) => `${given.push(args)}`, { schema })] });
  const { session, provider } = program;
  provider.reply(calls(...[5, "not an address", "http://localhost/"].map((url) => call("visit", { url }))), "Done.");
  expect((await session.prompt("Go")).status).toBe("completed");
  expect(given).toEqual([{ url: new URL("http://localhost/"), tries: 3 }]);
  expect(provider.requests[0].tools).toMatchObject([
    {
      name: "visit",
      schema: { required: ["url"], properties: { url: { type: "string", description: "Where it is" } } },
    },
  ]);
  expect(provider.requests[1].results).toMatchObject([
    { isError: true, text: expect.stringContaining("- url: ") },
    { isError: true, text: expect.stringContaining("Invalid URL") },
    { text: "1" },
  ]);
});

test("every form of result reaches the model, and data reaches only the program", async () => {
  const create = { width: 2, height: 2, channels: 3, background: "red" };
  const png = await sharp({ create }).png().toBuffer();
  const forms = {
    text: () => "plain",
    parts: async () => [
      { type: "text", text: "a picture" },
      { type: "image", data: png },
      { type: "image", data: png.toString("base64") },
    ],
    whole: () => ({ toolResponse: "for the model", data: { secret: "for the program" } }),
    refusal: () => ({ toolResponse: "no stock", isError: true }),
    throws: () => Promise.reject(new Error("it broke")),
    unstorable: () => ({ toolResponse: "kept", data: 1n }),
    // JavaScript callers return what they like.
    rows: () => [{ type: "order", id: 1 }],
    none: () => [],
    nothing: () => {},
  };
  await using program = await createProgram({ tools: Object.entries(forms).map((form) => tool(...form)) });
  const { session, provider, notices } = program;
  provider.reply(calls(...Object.keys(forms).map((name) => call(name))), "Done.");
  await session.prompt("Go");

  const { results, images, text } = provider.requests[1];
  expect(results.map(({ text, isError }) => [text, Boolean(isError)])).toEqual([
    ["plain", false],
    [expect.stringContaining("a picture"), false],
    ["for the model", false],
    ["no stock", true],
    ["it broke", true],
    ["kept", false],
    ['[{"type":"order","id":1}]', false],
    ["[]", false],
    [expect.any(String), false],
  ]);
  expect(images).toMatchObject([{ mediaType: "image/png" }, { mediaType: "image/png" }]);
  expect(text).not.toContain("for the program");
  expect((await resultsOf(session)).find(({ tool }) => tool === "whole").data).toEqual({ secret: "for the program" });
  expect(notices).toEqual([expect.stringContaining("unstorable")]);
});

test.each(Object.values(models))("%s takes a union of objects, and a name that it would refuse", async (model) => {
  const schema = z.union([z.object({ id: z.string() }), z.object({ email: z.string() })]);
  await using program = await createProgram({ model, tools: [tool("crm.find user", ({ id }) => id, { schema })] });
  program.provider.reply(({ tools }) => call(tools[0].name, { id: "7" }), "Done.");
  expect((await program.session.prompt("Go")).status).toBe("completed");
  expect(await resultsOf(program.session)).toMatchObject([{ status: "ok", text: "7" }]);
});

test("the context names the session and the call, and each call has a key of its own", async () => {
  const contexts = [];
  const tools = [tool("look", (_, context) => `${contexts.push(context)}`)];
  await using program = await createProgram({ tools }, { metadata: { tenant: 7 } });
  const { session, provider } = program;
  provider.reply(call("look", {}, { id: "same" }), call("look", {}, { id: "same" }), "Done.");
  await session.prompt("Go");
  const expected = { sessionId: session.id, toolCallId: "same", metadata: { tenant: 7 }, sandbox: undefined };
  expect(contexts).toMatchObject([expected, expected]);
  expect(contexts[0].idempotencyKey).not.toBe(contexts[1].idempotencyKey);
});

test("calls that change no files run side by side", async () => {
  const [first, second] = [gate(), gate()];
  const meets = (mine, theirs) => async () => {
    mine.open();
    await theirs.opened;
    return "met";
  };
  const tools = [
    tool("a", meets(first, second), { files: "none" }),
    tool("b", meets(second, first), { files: "reads" }),
  ];
  await using program = await createProgram({ tools }, { files: { a: "0\n" } });
  program.provider.reply(calls(call("a"), call("b")), "Done.");
  await program.session.prompt("Go");
  expect(program.provider.requests[1].results).toMatchObject([{ text: "met" }, { text: "met" }]);
});

test("what a tool changes is checkpointed with its result, even if it then throws", async () => {
  const direct = tool("direct", (_, { sandbox }) => {
    writeFileSync(join(sandbox.path, "a"), "1\n");
    throw new Error("Half done");
  });
  const command = tool("command", async (_, { sandbox }) => {
    await sandbox.run("cp a b");
    return JSON.stringify(await sandbox.run("cat b; exit 3"));
  });
  await using program = await createProgram({ tools: [direct, command] }, { files: { a: "0\n" } });
  const { session, provider } = program;
  provider.reply(calls(call("direct"), call("command")), "Done.");
  await session.prompt("Go");
  const results = await resultsOf(session);
  expect(results).toMatchObject([{ changed: ["a"], status: "error" }, { changed: ["b"] }]);
  expect(JSON.parse(results[1].text)).toEqual({ exitCode: 3, output: "1\n" });
  const folder = await (await session.fork({ at: results[0].seq })).path();
  expect([textAt(folder, "a"), textAt(folder, "b")]).toEqual(["1\n", undefined]);
});

test.each([
  ["heeds", (signal) => once(signal, "abort").then(() => signal.throwIfAborted()), "aborted"],
  ["ignores", () => new Promise(() => {}), "may still be at work"],
])("a run is stopped while its tool %s the signal", async (_, work, words) => {
  const stop = new AbortController();
  const slow = tool("slow", (_, { signal }) => {
    stop.abort();
    return work(signal);
  });
  await using program = await createProgram({ tools: [slow] });
  const { session, provider } = program;
  provider.reply(call("slow"), "Still here.");
  expect((await session.prompt("Go", { signal: stop.signal })).status).toBe("stopped");
  expect(await resultsOf(session)).toMatchObject([{ status: "interrupted", text: expect.stringContaining(words) }]);
  expect((await session.prompt("Again")).text).toBe("Still here.");
});
