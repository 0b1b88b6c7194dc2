// `claude`, `codex` and `new`, where no real agent is needed.
import { chmodSync, mkdirSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { hookedAgents } from "../../src/drivers/hooks/agents.ts";
import { hooksFor } from "../../src/drivers/hooks/config.ts";
import { findProgram, searchPath } from "../../src/exec/search-path.ts";
import { createWorld, textAt, until, writeFiles } from "../support/world.ts";

/** Puts a shell script first on the world's PATH, as `claude`. */
function installScript(world, script) {
  writeFiles(world.root, { "bin/claude": `#!/bin/sh\n${script}\n` });
  chmodSync(join(world.root, "bin/claude"), 0o755);
  world.env.PATH = `${join(world.root, "bin")}:${world.env.PATH}`;
}

test.each([
  ["claude", "@anthropic-ai/claude-code"],
  ["codex", "@openai/codex"],
])("without the program, '%s' says how to install it, and makes no session", async (agent, npmPackage) => {
  await using world = await createWorld();
  const PATH = join(world.root, "bin");
  mkdirSync(PATH);
  symlinkSync(findProgram("git", searchPath(world.env)), join(PATH, "git"));
  const { code, stderr } = await world.offshoot(agent, { env: { PATH } });
  expect(code).not.toBe(0);
  expect(stderr).toMatch(new RegExp(`no program '${agent}' on your PATH[^]*npm install -g ${npmPackage}`));
  expect(await world.json("list")).toEqual([]);
});

test("the program has the session's folder, stdin, stdout and the user's keys, and gives the exit code", async () => {
  await using world = await createWorld();
  installScript(world, 'pwd; cat; echo "$ANTHROPIC_API_KEY"; exit 42');
  const { code, stdout } = await world.start("claude", "--name", "s", { input: "piped\n" }).done;
  expect([code, stdout]).toEqual([42, `${await world.path("s")}\npiped\n${world.env.ANTHROPIC_API_KEY}\n`]);
});

test.each([
  ["SIGINT", 130],
  ["SIGHUP", 129],
])("%s is passed on, and a second launch is refused until then", async (signal, code) => {
  await using world = await createWorld();
  installScript(world, `echo up > ${world.root}/started; exec sleep 600`);
  const running = world.start("claude", "--name", "s");
  await until(() => textAt(world.root, "started"));
  const second = await world.offshoot("claude", "--session", "s");
  expect(await running.kill(signal)).toMatchObject({ code, signal: null });
  expect(second).toMatchObject({ code: 1, stderr: expect.stringContaining("Close it there first") });
});

test("a session takes the program as its agent, unless it has one of the user's own, whose guards then stay", async () => {
  await using world = await createWorld();
  installScript(world, "true");
  writeFiles(world.home, { "agents/careful.yaml": "name: careful\napprove: [bash]\n" });
  const open = async (name, ...flags) => {
    await world.json("new", "--name", name, ...flags);
    const { stderr } = await world.offshoot("claude", "--session", name);
    return [(await world.json("show", name)).session.agent, stderr.includes("do not apply")];
  };
  expect(await open("plain")).toEqual(["claude", false]);
  expect(await open("other", "--agent", "codex")).toEqual(["claude", false]);
  expect(await open("guarded", "--agent", "careful")).toEqual(["careful", true]);
});

test("new makes a session with a folder and no entries, and asks no model", async () => {
  await using world = await createWorld();
  expect(await world.json("new", "--name", "s")).toMatchObject({ name: "s", status: "idle" });
  expect([await world.entries("s"), world.provider.requests]).toEqual([[], []]);
  expect(textAt(await world.path("s"), "a")).toBe("0\n");
  expect(await world.prompt("s", "Go")).toMatchObject({ status: "completed", text: "Done: Go" });
});

/** A line of a script that runs the hook for an event, as an agent would, and prints its answer. */
function hookLine(world, event) {
  const { command } = hooksFor(hookedAgents.claude, world.env.OFFSHOOT_HOME).Stop[0].hooks[0];
  return `echo '{"hook_event_name":"${event}"}' | (${command})`;
}

test.each([
  ["is emptied", "tmp", 'rm -r "$TMPDIR"/offshoot-*'],
  ["is missing", "none", ""],
  ["has a long path", "x".repeat(120), ""],
])("hooks are answered when the temporary folder %s", async (_, name, script) => {
  await using world = await createWorld();
  const TMPDIR = join(world.root, name);
  if (name !== "none") mkdirSync(TMPDIR);
  installScript(world, [script, hookLine(world, "Teleport"), hookLine(world, "Stop")].join("\n"));
  const { code, stdout } = await world.offshoot("claude", { env: { TMPDIR } });
  expect([code, stdout]).toEqual([0, expect.stringContaining("'Teleport' is unknown")]);
  expect(readdirSync(world.root, { withFileTypes: true }).filter((each) => each.isSocket())).toEqual([]);
});
