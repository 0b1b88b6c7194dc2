// The first process is a real one, and is killed. The test is the program that comes after it.
import { expect, test } from "vitest";
import { z } from "zod";
import { call, hang } from "../support/provider/index.ts";
import { textAt, until } from "../support/world.ts";
import { createProgram, kindsOf, startScript, tool } from "./program.ts";

/** Its tool leaves its key in a file, in the session's folder if there is one, and never returns. */
const doomed = (world, { replay, options = "{}", env } = {}) =>
  startScript(
    world,
    `import { writeFileSync } from "node:fs";
     import { defineAgent, defineTool, open } from "offshoot";
     import { z } from "zod";
     const charge = defineTool({
       name: "charge", description: "", schema: z.object({}), replay: ${JSON.stringify(replay)},
       handler(_, { idempotencyKey, sandbox }) {
         writeFileSync((sandbox?.path ?? "..") + "/key", idempotencyKey);
         return new Promise(() => {});
       },
     });
     const offshoot = await open({ agents: [defineAgent({ name: "helper", tools: [charge] })] });
     await (await offshoot.getSession("s")).prompt("Charge", ${options});`,
    env,
  );

function charging(replay) {
  const keys = [];
  return {
    keys,
    tools: [tool("charge", (_, { idempotencyKey }) => `Charge ${keys.push(idempotencyKey)}`, { replay })],
  };
}

test("a tool that is safe to replay runs again, with the same key", async () => {
  const { keys, tools } = charging("safe");
  await using program = await createProgram({ tools });
  const { world, provider, session } = program;
  provider.reply(call("charge"), "Charged.");
  await using first = doomed(world, { replay: "safe" });
  const key = await until(() => textAt(world.root, "key"));
  await first.kill();

  expect((await session.info()).status).toBe("interrupted");
  expect(await session.resume()).toMatchObject({ status: "completed", text: "Charged." });
  expect(keys).toEqual([key]);
  expect(provider.requests[1].results).toMatchObject([{ text: "Charge 1" }]);
});

test("any other tool does not, and the model is told what it had changed", async () => {
  const { keys, tools } = charging();
  await using program = await createProgram({ tools }, { files: { a: "0\n" } });
  const { world, provider, session } = program;
  const folder = await session.path();
  provider.reply(call("charge"), "I will check.");
  await using first = doomed(world);
  await until(() => textAt(folder, "key"));
  await first.kill();

  const without = await (await program.openAnother([])).getSession("s");
  await expect(without.resume()).rejects.toMatchObject({ code: "agent_unavailable" });
  expect((await session.resume()).status).toBe("completed");
  expect(keys).toEqual([]);
  expect(provider.requests[1].results[0].text).toMatch(/has not been run again.*changed these files: key/s);
});

test.each(["prompt_delivered", "intent_recorded", "run_ended"])(
  "a prompt sent again with its key after a crash at %s is one run, which ends once",
  async (point) => {
    const ends = [];
    await using program = await createProgram({ ...charging(), hooks: { onSessionEnd: (event) => ends.push(event) } });
    const { world, provider, session } = program;
    provider.reply(call(point === "run_ended" ? "unknown" : "charge"), "Done.");
    await using first = doomed(world, { options: '{ idempotencyKey: "k" }', env: { OFFSHOOT_CRASH_AT: point } });
    expect((await first.done).signal).toBe("SIGKILL");

    expect(await session.prompt("Charge", { idempotencyKey: "k" })).toMatchObject({
      status: "completed",
      text: "Done.",
    });
    expect(kindsOf(await session.entries())).toEqual(["user", "assistant", "tool_result", "assistant"]);
    expect(ends).toMatchObject([{ exitReason: "completed" }]);
  },
);

test("one who waits on another process's run takes it over when that dies, and holds it to its shape", async () => {
  await using program = await createProgram(charging());
  const { world, provider, session } = program;
  provider.reply(hang(), '{"cents":"many"}', '{"cents":5}');
  await using first = doomed(world, { options: '{ idempotencyKey: "k", output: z.object({ cents: z.number() }) }' });
  await provider.received(1);
  const waiting = session.prompt("Charge", { idempotencyKey: "k" });
  await first.kill();
  expect(await waiting).toMatchObject({ status: "completed", output: { cents: 5 } });
  const output = z.object({ cents: z.number().transform((cents) => cents / 100) });
  expect((await session.resume({ output })).output).toEqual({ cents: 0.05 });
});
