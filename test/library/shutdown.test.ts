import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { endless, gate } from "../runs/support.ts";
import { call, hang, outOfQuota, say } from "../support/provider/index.ts";
import { bash, textAt, until, write, writeFiles } from "../support/world.ts";
import { agent, changedIn, createBench, lastResult } from "./files-bench.ts";

const modes = ["destroy", "pause", "pause-until-parent-close", "keep"];

const hooks = {
  onPreToolUse({ toolCall }) {
    if (toolCall.name === "glob") throw new Error("No.");
  },
  onSessionEnd({ metadata }) {
    if (metadata.throwsAtEnd) throw new Error("No.");
  },
};

/** Each goes on from a run that has written a file, has started a background command, and waits for an answer. */
const waysOut = {
  completion: { replies: [say("Done")], status: "completed" },
  "a model error": { replies: [outOfQuota()], status: "failed" },
  "a hook that throws": { replies: [call("glob", { pattern: "*" })], status: "failed" },
  "a last hook that throws": { replies: [say("Done")], status: "completed", metadata: { throwsAtEnd: true } },
  "max turns": { replies: [], status: "max_turns", maxTurns: 3 },
  "a stop": { replies: [hang()], status: "stopped" },
};

// Side by side, since most of their time is the pause in which a background command may print its first lines.
describe.concurrent.each(modes)("%s", (mode) => {
  test.each(Object.keys(waysOut))("applies after %s, and not while waiting", async (way) => {
    const { replies, status, maxTurns, metadata } = waysOut[way];
    await using bench = await createBench([agent("coder", { hooks })]);
    const session = await bench.create({ sandboxShutdown: mode, metadata });
    const folder = await session.path();
    const { command, isAlive } = endless();
    bench.provider.reply(write("b", "1\n"), bash(command, { background: true }), call("ask", { question: "Go on?" }));
    expect((await session.prompt("Work", { maxTurns })).status).toBe("waiting");
    await until(isAlive);
    expect(textAt(folder, "b")).toBe("1\n");

    bench.provider.reply(...replies);
    const running = session.answer("Yes");
    if (way === "a stop") await bench.provider.received(4).then(() => session.stop());
    expect((await running).status).toBe(status);
    expect(existsSync(folder)).toBe(mode !== "destroy");
    expect(isAlive()).toBe(mode === "keep" && way !== "a stop");
    expect(await changedIn(session)).toEqual(["b"]);
  });

  test("applies after a bad prompt", async () => {
    await using bench = await createBench();
    const session = await bench.create({ sandboxShutdown: mode });
    const folder = await session.path();
    writeFiles(folder, { b: "by hand\n" });
    await expect(session.prompt(" ")).rejects.toMatchObject({ code: "bad_input" });
    expect(existsSync(folder)).toBe(mode !== "destroy");
    expect(await changedIn(session)).toEqual(["b"]);
  });

  test("applies at the next open() after a kill, and the run can be resumed", async () => {
    await using bench = await createBench([]);
    const session = await bench.create({ name: "s", sandboxShutdown: mode });
    const folder = await session.path();
    const { command, isAlive } = endless();
    bench.provider.reply(bash(`echo began; echo 1 >> b; ${command}`), say("Done"));
    const holder = bench.start("run", "Work", "--session", "s");
    await until(isAlive);
    await (await bench.reopen()).close();
    expect([isAlive(), existsSync(folder)]).toEqual([true, true]);

    await holder.kill();
    await (await bench.reopen()).close();
    expect(existsSync(folder)).toBe(mode !== "destroy");
    await until(() => !isAlive());
    expect((await session.resume()).status).toBe("completed");
    expect(lastResult(bench.provider.requests.at(-1)).text).toMatch(/interrupted.*began.*changed these files: b/s);
    expect(textAt(await session.path(), "b")).toBe("1\n");
  });
});

test("a kill between a run's end and its shutdown only puts that off", async () => {
  await using bench = await createBench([]);
  const session = await bench.create({ name: "s", sandboxShutdown: "destroy" });
  const folder = await session.path();
  bench.provider.reply(write("b", "1\n"), say("Done"));
  await bench.offshoot("run", "Work", "--session", "s", { env: { OFFSHOOT_CRASH_AT: "run_ended" } });
  expect(existsSync(folder)).toBe(true);
  await (await bench.reopen()).close();
  expect(existsSync(folder)).toBe(false);
  expect(await changedIn(session)).toEqual(["b"]);
});

test("after destroy, the next prompt, a fork and a merge all have the work", async () => {
  await using bench = await createBench();
  const session = await bench.create({ sandboxShutdown: "destroy" });
  await bench.run(session, "One", write("b", "1\n"));
  await bench.run(session, "Two", bash("echo 2 >> b"));
  expect(textAt(await (await session.fork()).path(), "b")).toBe("1\n2\n");
  await session.merge();
  expect(textAt(bench.repo, "b")).toBe("1\n2\n");
});

test("an inherited sandbox is never shut down, and one that is continued is", async () => {
  await using bench = await createBench();
  const owner = await bench.create();
  const { command, isAlive } = endless();
  await bench.run(owner, "Serve", bash(command, { background: true }));
  await until(isAlive);
  const folder = await owner.path();
  for (const [mode, survives] of Object.entries({ inherit: true, continue: false })) {
    const session = await bench.compose({ sandbox: { mode, sandboxId: owner.sandboxId }, sandboxShutdown: "destroy" });
    await bench.run(session, "Look");
    expect([existsSync(folder), isAlive()]).toEqual([survives, survives]);
  }
});

test("of two owners that end together, one frees the folder", async () => {
  const [ended, both] = [[], gate()];
  const onSessionEnd = ({ sessionId }) => (ended.push(sessionId) === 2 ? both.open() : both.opened);
  await using bench = await createBench([agent("coder", { hooks: { onSessionEnd } })]);
  const one = await bench.create({ sandboxShutdown: "destroy" });
  const sandbox = { mode: "continue", sandboxId: one.sandboxId };
  const other = await bench.compose({ sandbox, sandboxShutdown: "destroy" });
  const folder = await one.path();
  await Promise.all([bench.run(one, "One"), bench.run(other, "Two")]);
  expect(existsSync(folder)).toBe(false);
});

test("destroy spares the user's own folder, and one in which a person's command is running", async () => {
  await using bench = await createBench();
  await bench.run(await bench.create({ here: true, sandboxShutdown: "destroy" }), "One", write("b", "1\n"));
  expect(textAt(bench.repo, "b")).toBe("1\n");

  const session = await bench.create({ sandboxShutdown: "destroy" });
  const folder = await session.path();
  const command = session.exec("touch began; until [ -e go ]; do sleep 0.02; done");
  await until(() => textAt(folder, "began") === "");
  await bench.run(session, "Two");
  expect(bench.notices).toContainEqual(expect.stringContaining("a command of yours is running in it"));
  writeFiles(folder, { go: "" });
  expect((await command).exitCode).toBe(0);
});
