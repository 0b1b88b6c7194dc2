import { spawnSync } from "node:child_process";
import { existsSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { sandboxOps } from "../../src/session.ts";
import { nodeFlags } from "../support/node.ts";
import { createWorld, textAt } from "../support/world.ts";
import { calls, createCaller, tool } from "./adapter-kit.ts";

const program = fileURLToPath(new URL("adapter-program.mjs", import.meta.url));

function cashier(world) {
  const file = join(world.root, "log");
  const lines = () =>
    textAt(file)
      .trimEnd()
      .split("\n")
      .map((line) => JSON.parse(line));
  return {
    start: (flags = [], env = {}) =>
      spawnSync(process.execPath, [...nodeFlags, program, file, ...flags], {
        env: { ...world.env, ...env },
        encoding: "utf8",
      }),
    kinds: () =>
      lines()
        .map(([kind]) => kind)
        .join(" "),
    all: (kind) => lines().filter(([each]) => each === kind),
  };
}

describe("after a SIGKILL", () => {
  test("the run goes on in the same sandbox, and the tool that was cut off is not run again", async () => {
    await using world = await createWorld();
    const { start, kinds, all } = cashier(world);
    const killed = start(["die"]);
    expect(killed.signal).toBe("SIGKILL");
    expect(JSON.parse(start().stdout)).toMatchObject({
      ...{ exitReason: "completed", finalMessage: { text: "Paid." }, sandboxId: `box-${killed.pid}` },
      usage: { turns: 2, totalInputTokens: 2 },
    });
    expect(kinds()).toBe("create system human agent pay result agent destroy");
    expect(all("result")[0][2]).toMatch(/interrupted/i);
    expect(all("destroy")).toEqual([["destroy", `box-${killed.pid}`]]);
    expect((await world.offshoot("list", "--all")).stdout).toContain("Pay for order 7.");
  });

  test("a tool that is safe to replay runs again, with the same key, sandbox and stateUpdate", async () => {
    await using world = await createWorld();
    const { start, kinds, all } = cashier(world);
    expect(start(["safe", "die"]).signal).toBe("SIGKILL");
    expect(start(["safe"]).status).toBe(0);
    expect(kinds()).toBe("create system human agent pay pay result agent destroy");
    expect(all("pay")[1]).toEqual(all("pay")[0]);
    expect(all("pay")[1][3]).toBe(3);
  });

  test("a message that is told again has the same id and content", async () => {
    await using world = await createWorld();
    const { start, kinds, all } = cashier(world);
    expect(start([], { OFFSHOOT_CRASH_AT: "entry_told" }).signal).toBe("SIGKILL");
    expect(start().status).toBe(0);
    expect(kinds()).toBe("create system human human agent pay result agent destroy");
    expect(all("human")[1]).toEqual(all("human")[0]);
  });

  test("a run that had ended gives its result, and the shutdown that it owed", async () => {
    await using world = await createWorld();
    const { start, kinds } = cashier(world);
    expect(start([], { OFFSHOOT_CRASH_AT: "run_ended" }).signal).toBe("SIGKILL");
    expect(JSON.parse(start().stdout).finalMessage).toEqual({ text: "Paid." });
    expect(kinds()).toBe("create system human agent pay result agent destroy");
  });
});

describe("with an open Offshoot", () => {
  test("a thread is one session, which can be continued and forked, but not begun twice or run twice at once", async () => {
    await using world = await createWorld();
    await using offshoot = await open({ env: world.env });
    const on = (mode, caller = createCaller(), more = {}) =>
      caller.run({ offshoot, thread: { mode, threadId: "t" }, ...more });
    let second = "";
    const onSessionStart = async () => {
      second = await on("continue").catch((error) => error.code);
    };
    await on("new", createCaller(), { hooks: { onSessionStart } });
    expect(second).toBe("busy");
    await expect(on("new")).rejects.toThrow("already a thread 't'");

    const caller = createCaller();
    expect((await on("continue", caller)).usage.turns).toBe(1);
    expect(caller.told.map(([kind]) => kind)).toEqual(["human", "agent"]);
    const { threadId } = await on("fork");
    const sessions = await offshoot.listSessions();
    expect(sessions.map((each) => [each.threadId, each.status]).sort()).toEqual([
      [threadId, "idle"],
      ["t", "idle"],
    ]);
    const { name } = sessions.find((each) => each.threadId === threadId);
    expect((await world.entries(name)).map(({ text }) => text).join(" ")).toBe("Go. done Go. done Go. done");
  });

  test("our sandboxes start with their files, outlive a destroy, and fork", async () => {
    await using world = await createWorld();
    await using offshoot = await open({ env: world.env });
    const ops = sandboxOps(offshoot, { repo: world.repo });
    let folder = "";
    const writing = (text) => ({
      write: tool("write", async (_, { sandboxId }) => {
        folder = await ops.path(sandboxId);
        writeFileSync(join(folder, "a"), textAt(folder, "a") + text);
        return "Written.";
      }),
    });
    const skills = [{ name: "s", description: "S", instructions: "", location: "/s", resourceContents: { b: "B" } }];
    const { sandboxId } = await createCaller(calls(["write"])).run({ sandboxOps: ops, skills, tools: writing("1") });
    expect([folder.startsWith(world.home), existsSync(folder)]).toEqual([true, false]);

    const options = { sandboxOps: ops, sandbox: { mode: "fork", sandboxId }, sandboxShutdown: "pause" };
    await createCaller(calls(["write"])).run({ ...options, tools: writing("2") });
    expect([textAt(folder, "a"), textAt(folder, "s/b")]).toEqual(["0\n12", "B"]);
    expect([textAt(await ops.path(sandboxId), "a"), textAt(world.repo, "a")]).toEqual(["0\n1", "0\n"]);

    const before = await ops.snapshotSandbox(sandboxId);
    const session = await ops.getSession(sandboxId);
    await session.exec("echo 3 > c");
    expect((await ops.snapshotSandbox(sandboxId)).checkpointId).not.toBe(before.checkpointId);
    await session.merge();
    expect([textAt(world.repo, "a"), textAt(world.repo, "c")]).toEqual(["0\n1", "3\n"]);
  });

  test("initial files stay inside the sandbox, and an unknown sandbox is named", async () => {
    await using world = await createWorld();
    symlinkSync(world.root, join(world.repo, "out"));
    world.commit({});
    await using offshoot = await open({ env: world.env });
    const ops = sandboxOps(offshoot, { repo: world.repo });
    await expect(ops.createSandbox({ initialFiles: { "../x": "" } })).rejects.toMatchObject({ code: "bad_input" });
    expect(await offshoot.listSessions()).toEqual([]);
    await expect(ops.createSandbox({ initialFiles: { "out/x": "" } })).rejects.toThrow("outside the sandbox");
    expect(existsSync(join(world.root, "x"))).toBe(false);
    await expect(ops.forkSandbox("nope")).rejects.toMatchObject({ code: "not_found" });
  });

  test("closing cancels a run, and waits for its shutdown", async () => {
    await using world = await createWorld();
    const offshoot = await open({ env: world.env });
    const ops = sandboxOps(offshoot, { repo: world.repo });
    let folder = "";
    let closing = Promise.resolve();
    const hang = tool("hang", async (_, { sandboxId, signal }) => {
      folder = await ops.path(sandboxId);
      closing = offshoot.close();
      return new Promise((resolve) => signal.addEventListener("abort", () => resolve("Cut off.")));
    });
    const result = await createCaller(calls(["hang"])).run({ offshoot, sandboxOps: ops, tools: { hang } });
    await closing;
    expect(result.exitReason).toBe("cancelled");
    expect([folder.startsWith(world.home), existsSync(folder)]).toEqual([true, false]);
    await expect(createCaller().run({ offshoot })).rejects.toMatchObject({ code: "closed" });
  });
});
