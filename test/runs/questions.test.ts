import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { describe, expect, test } from "vitest";
import { has } from "../support/needs.ts";
import { nodeFlags } from "../support/node.ts";
import { call, calls } from "../support/provider/index.ts";
import { bash, main, textAt, until, write } from "../support/world.ts";
import { createRunWorld } from "./support.ts";

async function carefulWorld(...replies) {
  const world = await createRunWorld();
  world.agent("careful", "approve: [bash]");
  world.provider.reply(...replies);
  return world;
}
const careful = { agent: "careful" };

test("each call that needs approval waits, with no process, until it is approved or denied", async () => {
  await using world = await carefulWorld(
    calls(write("free", "x"), bash("echo 1 >> log"), bash("echo 2 >> log")),
    "Done.",
  );
  const waiting = await world.json("run", "go", "--name", "s", "--agent", "careful", { exit: 3 });
  expect(waiting).toMatchObject({ session: { status: "waiting" }, question: { wants: "approval", callIndex: 1 } });
  const folder = await world.folder();
  expect([textAt(folder, "free"), textAt(folder, "log")]).toEqual(["x", undefined]);
  await world.expectNothingLeft();

  expect((await world.json("approve", "s", { exit: 3 })).question.text).toContain("echo 2");
  expect(await world.json("deny", "s", "once is enough")).toMatchObject({ status: "completed", runId: waiting.runId });
  expect(textAt(folder, "log")).toBe("1\n");
  expect(world.provider.requests[1].results[2].text).toMatch(/denied.*once is enough/);
});

test("an answer is the result of ask, and the prompt queued behind it is then answered too", async () => {
  await using world = await carefulWorld(call("ask", { question: "Which colour?" }), "Teal it is.", "Second.");
  expect((await world.first("one")).question).toMatchObject({ wants: "answer", text: "Which colour?" });
  await world.json("run", "two", "--session", "s", { exit: 3 });
  expect((await world.json("answer", "s", "teal")).text).toBe("Teal it is.");
  expect(world.provider.requests[1]).toMatchObject({ prompt: "one", results: [{ text: "teal" }] });
  expect(world.provider.requests[2].prompt).toBe("two");
});

test("an answer of the wrong kind, an empty one and one to no question are refused", async () => {
  await using world = await carefulWorld(call("ask", { question: "Which?" }), bash("true"), "Done.");
  await world.first("go", careful);
  const send = async (answer) => world.runtime.runs.accept(await world.session(), answer);
  const settle = async (answer) => world.runtime.runs.attach(await world.session(), await send(answer)).result;
  await expect(send({ kind: "approve" })).rejects.toThrow("waits for an answer");
  await expect(send({ kind: "answer", text: " " })).rejects.toThrow("empty");
  await settle({ kind: "deny" });
  await expect(send({ kind: "answer", text: "yes" })).rejects.toThrow("waits for an approval");
  await settle({ kind: "approve" });
  await expect(send({ kind: "approve" })).rejects.toThrow("not waiting");
  expect(world.provider.requests[1].results[0].text).toBe("The user declined to answer.");
});

test("an approval whose sender died stands, and a denial after it is refused", async () => {
  await using world = await carefulWorld(bash("echo 1 >> log"), "Done.");
  await world.first("go", careful);
  const session = await world.session();
  const sender = await world.open();
  await sender.runs.accept(session, { kind: "approve" });
  await sender[Symbol.asyncDispose]();
  expect(await world.status()).toBe("interrupted");
  await expect(world.runtime.runs.accept(session, { kind: "deny" })).rejects.toThrow("settled already");
  expect((await world.json("approve", "s")).status).toBe("completed");
  expect(textAt(await world.folder(), "log")).toBe("1\n");
});

test("an approved call that a crash cut off is neither asked about nor run again", async () => {
  await using world = await carefulWorld(bash("echo 1 >> log"), "Done.");
  await world.first("go", careful);
  await world.offshoot("approve", "s", { env: { OFFSHOOT_CRASH_AT: "tool_ran" } });
  await world.json("resume");
  expect(await world.outline()).toEqual(["user", "assistant", "question", "approval", "interrupted", "assistant"]);
  expect(textAt(await world.folder(), "log")).toBe("1\n");
});

const hasScript = spawnSync("script", ["--version"], { encoding: "utf8" }).stdout?.includes("util-linux") === true;

describe.skipIf(!has("script, from util-linux", hasScript))("on a terminal", () => {
  function onTerminal(world) {
    const command = `echo "pid $$"; exec "$NODE" ${nodeFlags.join(" ")} "$MAIN" run go --name s --agent careful`;
    const env = { ...world.env, NODE: process.execPath, MAIN: main, TERM: "xterm", SHELL: "/bin/sh" };
    const child = spawn("script", ["--quiet", "--return", "--command", command, "/dev/null"], { cwd: world.repo, env });
    let screen = "";
    child.stdout.setEncoding("utf8").on("data", (text) => {
      screen += text;
    });
    return {
      exited: once(child, "exit").then(([code]) => code),
      kill: () => process.kill(Number(/pid (\d+)/.exec(screen)[1]), "SIGKILL"),
      async type(after, keys) {
        await until(() => after.test(screen), String(after));
        child.stdin.write(keys);
      },
      [Symbol.dispose]: () => child.kill("SIGKILL"),
    };
  }

  test("questions are asked in place", async () => {
    await using world = await carefulWorld(
      bash("echo 1 >> log"),
      bash("echo 2 >> log"),
      call("ask", { question: "Which?" }),
      "Done.",
    );
    using terminal = onTerminal(world);
    await terminal.type(/echo 1.*Allow it/s, "y\r");
    await terminal.type(/echo 2.*Allow it/s, "too risky\r");
    await terminal.type(/Your answer/, "teal\r");
    expect(await terminal.exited).toBe(0);
    expect(textAt(await world.folder(), "log")).toBe("1\n");
    const results = world.provider.requests[3].results.map(({ text }) => text);
    expect(results.slice(1)).toEqual([expect.stringContaining("too risky"), "teal"]);
  });

  test.each([
    ["Ctrl-C stops the run", "\x03", 130, "idle"],
    ["Ctrl-D leaves the question for later", "\x04", 3, "waiting"],
  ])("%s", async (_name, key, code, status) => {
    await using world = await carefulWorld(bash("touch ran"));
    using terminal = onTerminal(world);
    await terminal.type(/Allow it/, key);
    expect([await terminal.exited, await world.status()]).toEqual([code, status]);
    expect(textAt(await world.folder(), "ran")).toBeUndefined();
  });

  test("a question outlives a kill", async () => {
    await using world = await carefulWorld(bash("echo 1 >> log"), "Done.");
    using terminal = onTerminal(world);
    await terminal.type(/Allow it/, "");
    terminal.kill();
    await terminal.exited;
    expect((await world.json("resume", "s", { exit: 3 })).question.wants).toBe("approval");
    await world.json("approve", "s");
    expect(textAt(await world.folder(), "log")).toBe("1\n");
  });
});
