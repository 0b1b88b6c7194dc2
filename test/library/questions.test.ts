import { expect, test } from "vitest";
import { ask } from "../../src/index.ts";
import { call } from "../support/provider/index.ts";
import { bash, createWorld, until, writeFiles } from "../support/world.ts";
import { createProgram, tool } from "./program.ts";

const refused = { code: "refused" };

/** The model asks for `publish`, and then for `drop_database`. */
async function twoApprovals() {
  const ran = [];
  const names = ["publish", "drop_database"];
  const tools = [ask, ...names.map((name) => tool(name, () => `${ran.push(name)}`))];
  const program = await createProgram({ tools, approve: names });
  program.provider.reply(...names.map((name) => call(name)));
  const { question } = await program.session.prompt("Go");
  return { ...program, ran, questionId: question.id };
}

test("an approval that is sent twice does not approve the next call", async () => {
  await using program = await twoApprovals();
  const { session, questionId, ran, provider } = program;
  const next = await session.approve({ questionId });
  expect(next.question.tool).toBe("drop_database");
  await expect(session.approve({ questionId })).rejects.toMatchObject(refused);
  await expect(session.deny("No", { questionId })).rejects.toMatchObject(refused);
  for (const questionId of ["", null, 7])
    await expect(session.approve({ questionId })).rejects.toMatchObject({ code: "bad_input" });

  provider.reply(call("ask", { question: "Why not?" }), "Understood.");
  const { question } = await session.deny("No", { questionId: next.question.id });
  await expect(session.answer("Backups", { questionId })).rejects.toMatchObject(refused);
  expect((await session.answer("Backups", { questionId: question.id })).text).toBe("Understood.");
  expect(ran).toEqual(["publish"]);
});

test("with no id, a handle answers only the question that it had seen when it was called", async () => {
  await using program = await twoApprovals();
  const { session, offshoot, ran, provider } = program;
  const [reader, listener] = [await offshoot.getSession("s"), await offshoot.getSession("s")];
  await reader.entries();
  for await (const { entry } of listener.events({ after: 0 })) if (entry?.kind === "question") break;

  await Promise.allSettled([session.approve(), session.approve()]);
  for (const stale of [reader, listener]) await expect(stale.approve()).rejects.toMatchObject(refused);
  expect(ran).toEqual(["publish"]);

  provider.reply("Dropped.", call("publish"), "Published.");
  await reader.entries({ last: 1 });
  expect((await reader.approve()).text).toBe("Dropped.");
  await reader.steer("Again");
  await until(async () => (await reader.info()).status === "waiting");
  expect((await reader.approve()).text).toBe("Published.");
});

test("the command line prints commands that name their question", async () => {
  await using world = await createWorld();
  writeFiles(world.home, { "agents/careful.yaml": "name: careful\napprove: [bash]\n" });
  world.provider.reply(bash("echo one"), bash("echo two"), "Done.");
  const { stdout } = await world.offshoot("run", "--agent", "careful", "--name", "s", "Go");
  const printed = /offshoot (approve s --question \w+)/.exec(stdout)[1].split(" ");
  expect((await world.offshoot(...printed)).code).toBe(3);
  for (const command of [printed, ["deny", ...printed.slice(1)], ["answer", "s", "Yes", ...printed.slice(2)]])
    expect(await world.offshoot(...command)).toMatchObject({ code: 1, stderr: expect.stringContaining("not waiting") });
  expect((await world.offshoot("approve", "s", "--question", "")).code).toBe(2);
  expect(world.provider.requests).toHaveLength(2);
});
