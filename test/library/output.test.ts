import { expect, test } from "vitest";
import { z } from "zod";
import { call, hang } from "../support/provider/index.ts";
import { createProgram, gate, tool } from "./program.ts";

const output = z.object({
  total: z.number().refine((total) => total % 2 === 0, "It must be even"),
  unit: z.string().default("cm"),
});

test.each([
  ["bare", '{"total":2}'],
  ["in a fence", 'Here [1]:\n```json\n{"total":2}\n```\nAnything else?'],
  ["after a sentence", 'It is {"total":2}.'],
])("an answer that is %s comes back as the schema gives it", async (_, reply) => {
  await using program = await createProgram();
  program.provider.reply(reply);
  expect((await program.session.prompt("Measure", { output })).output).toEqual({ total: 2, unit: "cm" });
  expect(program.provider.requests[0].text).toContain('"required":["total"]');
});

test("a model is told what is wrong with its answer, and tries again", async () => {
  await using program = await createProgram();
  const { session, provider } = program;
  provider.reply("Two.", '{"total":3}', '{"total":4}', "Just talk.");
  expect(await session.prompt("Measure", { output })).toMatchObject({ status: "completed", output: { total: 4 } });
  expect(provider.requests[1].prompt).toContain("It is not JSON");
  expect(provider.requests[2].prompt).toContain("- total: It must be even");
  expect(await session.prompt("Chat")).toMatchObject({ status: "completed", text: "Just talk.", output: undefined });
});

test("three answers that do not fit fail the run", async () => {
  await using program = await createProgram();
  program.provider.respond('{"total":3}');
  const result = await program.session.prompt("Measure", { output });
  expect(result).toMatchObject({ status: "failed", error: { message: expect.stringContaining("It must be even") } });
  expect(result.output).toBeUndefined();
  expect(program.provider.requests).toHaveLength(3);
});

test("the shape still holds after a steering message, and after an approval by a program without the schema", async () => {
  await using program = await createProgram({ tools: [tool("cut", () => "Cut.")], approve: ["cut"] });
  const { session, provider } = program;
  const reply = gate();
  provider.reply(hang('{"total":2}', reply.opened), call("cut"), '{"total":"four"}', '{"total":4}');
  const running = session.prompt("Measure", { output });
  await provider.received(1);
  await session.steer("Cut it first");
  reply.open();
  expect((await running).status).toBe("waiting");
  await program.offshoot.close();
  const later = await (await program.openAnother()).getSession("s");
  expect(await later.approve()).toMatchObject({ status: "completed", output: { total: 4 } });
  expect((await later.resume({ output })).output).toEqual({ total: 4, unit: "cm" });
  await expect(later.resume({ output: z.array(z.string()) })).rejects.toMatchObject({ code: "bad_input" });
});

test("prompts that queue keep their own shapes, objects or not", async () => {
  await using program = await createProgram();
  const { session, provider } = program;
  provider.reply("[1, 2]", '"yes"', "null");
  const schemas = [z.array(z.number()), z.enum(["yes", "no"]), z.number().nullable()];
  const results = await Promise.all(schemas.map((output) => session.prompt("Say", { output })));
  expect(results.map(({ output }) => output)).toEqual([[1, 2], "yes", null]);
});
