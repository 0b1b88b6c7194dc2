import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { spawnNode } from "../support/node.ts";
import { call, calls, hang } from "../support/provider/index.ts";
import { bash, main, textAt, until } from "../support/world.ts";
import { createRunWorld, endless, gate } from "./support.ts";

describe.each([
  ["the process", 1],
  ["its process group", -1],
])("Ctrl-C to %s", (_whom, sign) => {
  async function interrupt(world, isReady) {
    const options = { cwd: world.repo, env: world.env, detached: true, stdio: "ignore" };
    const child = spawnNode([main, "run", "go", "--name", "s"], options);
    const exited = once(child, "exit");
    try {
      await until(isReady);
      process.kill(sign * child.pid, "SIGINT");
      expect(await exited).toEqual([130, null]);
    } finally {
      child.kill("SIGKILL");
    }
  }

  test("ends the commands, keeps what they did, and is not resumed", async () => {
    await using world = await createRunWorld();
    const [server, work] = [endless(), endless()];
    world.provider.reply(
      calls(bash(server.command, { background: true }), bash(`echo 1 > a; ${work.command}`), bash("touch never")),
    );
    await interrupt(world, work.isAlive);
    expect([server.isAlive(), work.isAlive()]).toEqual([false, false]);
    expect(await world.outline()).toEqual(["user", "assistant", "ok", "interrupted", "not_run", "stopped"]);

    expect((await world.runtime.runs.resume(await world.session()).result).status).toBe("stopped");
    expect(world.provider.requests).toHaveLength(1);
    world.provider.reply("Next.");
    expect((await world.next("again")).status).toBe("completed");
    expect(world.provider.requests[1].results[1].text).toContain("It changed these files: a.");
    expect(textAt(await world.folder(), "never")).toBeUndefined();
  });

  test("drops a reply that is streaming", async () => {
    await using world = await createRunWorld();
    world.provider.reply(hang("Half a thought"), "Next.");
    await interrupt(world, () => world.provider.requests.length === 1);
    expect((await world.next("again")).status).toBe("completed");
    expect(await world.outline()).toEqual(["user", "stopped", "user", "assistant"]);
    expect(world.provider.requests[1].text).not.toContain("Half a thought");
  });
});

describe("Ctrl-C on a queued prompt", () => {
  test("withdraws it, and leaves the run ahead alone", async () => {
    await using world = await createRunWorld();
    const { open, opened } = gate();
    world.provider.reply(hang("First.", opened));
    const first = world.first("one");
    await world.provider.received(1);
    const sender = world.start("--json", "run", "two", "--session", "s");
    await until(() => sender.stderr.includes("session/s"));
    const { code, stdout } = await sender.kill("SIGINT");
    expect([code, JSON.parse(stdout).cancelled]).toEqual([130, ["two"]]);
    open();
    expect((await first).status).toBe("completed");
    await world.expectNothingLeft();
  });

  test.each([
    ["waits for an answer", (world) => world.first("one"), "waiting"],
    ["has not begun", ({ runtime }) => createSession(runtime, { name: "s", prompt: { text: "one" } }), "interrupted"],
  ])("leaves alone a run ahead that %s", async (_state, begin, status) => {
    await using world = await createRunWorld();
    world.provider.reply(call("ask", { question: "Which?" }));
    await begin(world);
    const session = await world.session();
    const row = await world.runtime.runs.accept(session, { kind: "prompt", text: "two" });
    const result = await world.runtime.runs.attach(session, row, { signal: AbortSignal.abort() }).result;
    expect(result).toMatchObject({ status: "stopped", cancelled: ["two"], session: { status } });
  });

  test("stops the run ahead, once its sender has taken that over", async () => {
    await using world = await createRunWorld();
    world.provider.respond(hang());
    const holder = world.start("run", "one", "--name", "s");
    await world.provider.received(1);
    const sender = world.start("--json", "run", "two", "--session", "s");
    await world.untilQueued(1);
    await holder.kill();
    await world.provider.received(2);
    const { code, stdout } = await sender.kill("SIGINT");
    expect([code, JSON.parse(stdout).cancelled]).toEqual([130, ["two"]]);
    expect(await world.outline()).toEqual(["user", "stopped"]);
  });
});

describe("stop", () => {
  test("ends another process's run and its command, and hands the queued prompt back", async () => {
    await using world = await createRunWorld();
    const { command, isAlive } = endless();
    world.provider.reply(bash(command));
    const holder = world.start("run", "one", "--name", "s");
    await until(isAlive);
    const queued = world.next("two");
    await world.untilQueued(1);
    expect(await world.json("stop", "s")).toMatchObject({ status: "idle", cancelled: ["two"] });
    expect(isAlive()).toBe(false);
    expect((await holder.done).code).toBe(130);
    expect(await queued).toMatchObject({ status: "stopped", cancelled: ["two"] });
    expect(world.provider.requests).toHaveLength(1);
    await world.expectNothingLeft();
  });

  test("closes an interrupted run", async () => {
    await using world = await createRunWorld();
    world.provider.reply(bash("echo 1 > a"));
    await world.offshoot("run", "go", "--name", "s", { env: { OFFSHOOT_CRASH_AT: "tool_ran" } });
    expect(await world.runtime.runs.stop(await world.session())).toEqual({ stopped: true, cancelled: [] });
    expect(await world.outline()).toEqual(["user", "assistant", "interrupted", "stopped"]);
    expect(await world.runtime.runs.stop(await world.session())).toEqual({ stopped: false, cancelled: [] });
  });

  test("closes a waiting run, and hands back what was queued behind the question", async () => {
    await using world = await createRunWorld();
    world.provider.reply(call("ask", { question: "Which?" }));
    await world.first("one");
    expect((await world.next("two")).status).toBe("waiting");
    expect((await world.offshoot("stop", "s")).stdout).toBe("Stopped s.\nThis queued prompt was cancelled:\n  two\n");
    expect(await world.outline()).toEqual(["user", "assistant", "question", "not_run", "stopped"]);
  });
});

describe("resume", () => {
  test("with nothing to do says so, and gives the last result", async () => {
    await using world = await createRunWorld();
    world.provider.reply("Finished.");
    await world.first("go");
    const { code, stdout, stderr } = await world.offshoot("--json", "resume");
    expect([code, stderr]).toEqual([0, "Note: Nothing to resume: s is idle.\n"]);
    expect(JSON.parse(stdout)).toMatchObject({ status: "completed", text: "Finished." });
  });

  test("names a live holder", async () => {
    await using world = await createRunWorld();
    const { open, opened } = gate();
    world.provider.reply(hang("Finished.", opened));
    const first = world.first("go");
    await world.provider.received(1);
    const { error } = await world.json("resume", "s", { exit: 1 });
    expect(error).toMatchObject({ code: "busy", message: expect.stringContaining(`process ${process.pid}`) });
    open();
    expect((await first).status).toBe("completed");
  });
});

test("one session at a time runs in the user's folder, and a waiting one there can still be stopped", async () => {
  await using world = await createRunWorld({ git: false });
  const { open, opened } = gate();
  world.provider.reply(call("ask", { question: "Which?" }), hang(bash("echo 1 > a"), opened), "Done.");
  await world.first("one", { here: true });
  const other = world.first("two", { here: true, name: "other" });
  await world.provider.received(2);

  expect((await world.json("run", "three", "--here", { exit: 1 })).error.code).toBe("busy");
  await expect(world.next("four")).rejects.toMatchObject({ code: "busy" });
  expect((await world.runtime.runs.stop(await world.session())).stopped).toBe(true);
  open();
  expect((await other).status).toBe("completed");
  expect(textAt(world.repo, "a")).toBe("1\n");
});
