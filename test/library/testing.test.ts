import { expect, test } from "vitest";
import { scriptedModel } from "../../src/testing.ts";
import { createProgram, tool } from "./program.ts";

test("a script plays through each session from its start, and keeps what it was sent", async () => {
  const model = scriptedModel([{ calls: [{ tool: "look" }] }, "First.", "Second."]);
  await using program = await createProgram({ model, tools: [tool("look", () => "a teapot")] });
  const { offshoot, session } = program;
  expect((await session.prompt("One")).text).toBe("First.");
  expect(model.requests).toMatchObject([{ tools: [{ name: "look" }] }, {}]);
  expect(JSON.stringify(model.requests[1].prompt)).toContain("a teapot");

  const [fork, fresh] = [await session.fork(), await offshoot.createSession({ agent: "helper" })];
  expect((await session.prompt("Two")).text).toBe("Second.");
  expect((await fork.prompt("Two")).text).toBe("Second.");
  expect((await fresh.prompt("One")).text).toBe("First.");
  expect((await session.prompt("Three")).status).toBe("failed");
  expect(program.provider.requests).toEqual([]);
});

test("rules answer by the words of the prompt", async () => {
  const rule = (when, reply) => ({ when, replies: [reply] });
  await using program = await createProgram({ model: scriptedModel([rule("cat", "Miaow."), rule("dog", "Woof.")]) });
  expect((await program.session.prompt("And the dog?")).text).toBe("Woof.");
  expect((await program.session.prompt("And the cat?")).text).toBe("Miaow.");
});

test("a fork can be given a script of its own", async () => {
  await using program = await createProgram({ model: scriptedModel(["One.", "Two."]) });
  await program.session.prompt("Go");
  const fork = await program.session.fork({ model: scriptedModel(["Other."]) });
  expect((await fork.prompt("Go")).text).toBe("Other.");
  expect((await program.session.prompt("Go")).text).toBe("Two.");
});

test("what is not a script is refused", async () => {
  await using program = await createProgram();
  const refusal = { code: "bad_input", message: expect.stringContaining("not a script") };
  for (const model of [scriptedModel("Hello."), scriptedModel([{ calls: [{ name: "look" }] }])])
    await expect(program.offshoot.createSession({ model })).rejects.toMatchObject(refusal);
});
