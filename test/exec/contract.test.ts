// What src/exec/executor.ts promises, on every executor.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { recoverCommand, stopBackgroundCommands } from "../../src/exec/commands/recover.ts";
import { executorFor } from "../../src/exec/confinement.ts";
import { Program } from "../../src/exec/program.ts";
import { commandBench, eventually, untilFileHas } from "../support/commands.ts";
import { has, hasBubblewrap } from "../support/needs.ts";

/**
 * Shows whether a command's processes live, in any PID namespace and with no waiting on clocks: they hold a FIFO open
 * for writing, and reading it gives end-of-file only once the last has died.
 */
function lifeSign(folder) {
  execFileSync("mkfifo", [join(folder, "alive")]);
  const fd = fs.openSync(join(folder, "alive"), fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
  onTestFinished(() => fs.closeSync(fd));
  const isAlive = () => {
    try {
      return fs.readSync(fd, Buffer.alloc(1)) > 0;
    } catch (error) {
      if (error.code === "EAGAIN") return true;
      throw error;
    }
  };
  return { hold: "exec 7>alive;", isAlive };
}

/** Starts a process in a session of its own, and returns when it is there. */
const escapee =
  process.platform === "linux"
    ? "setsid sh -c ': >escaped; exec sleep 600' >/dev/null 2>&1 & until [ -e escaped ]; do sleep 0.01; done;"
    : "";

let compiled = "";
beforeAll(() => {
  compiled = fs.mkdtempSync(join(tmpdir(), "offshoot-test-"));
  const flags = "--ignoreConfig --noCheck --target es2023 --module nodenext --rewriteRelativeImportExtensions";
  const files = ["--rootDir", "src", "--outDir", compiled, "src/exec/commands/commands.ts", "src/exec/program.ts"];
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...flags.split(" "), ...files]);
  fs.writeFileSync(join(compiled, "package.json"), '{"type":"module"}');
});
afterAll(() => fs.rmSync(compiled, { recursive: true, force: true }));

/** Runs `script` in another process, which can `load` the modules of src/exec/. */
function inAnotherProcess(script) {
  const load = `const load = (name) => import(${JSON.stringify(join(compiled, "exec"))} + "/" + name + ".js");`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", load + script], { stdio: ["ignore", 2, 2] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

/** Another process that runs a command, and never disposes of it. */
const holder = (shell, text, options, afterwards = "") =>
  inAnotherProcess(`const { Commands } = await load("commands/commands");
    await new Commands().run(...${JSON.stringify([shell, text, options])}); ${afterwards}`);

/** Starts a shell script as a program, as an outside agent or an MCP server is started. */
async function startProgram({ confinement, env, folder }, script, changes = {}) {
  const seen = { output: "", ends: 0 };
  const program = new Program({
    executor: executorFor(confinement, env),
    command: "/bin/sh",
    args: ["-c", script],
    cwd: folder,
    env,
    exitGraceMs: 60_000,
    onOutput: (chunk) => (seen.output += chunk),
    onEnd: () => seen.ends++,
    ...changes,
  });
  onTestFinished(() => program.end({ atOnce: true }));
  await program.start();
  return { program, seen };
}

describe.each([
  ["plain", false],
  ["bubblewrap", true],
])("the %s executor", (_name, confined) => {
  const isMissing = confined && !has("bubblewrap", hasBubblewrap);

  describe.skipIf(isMissing)("a program", () => {
    test("gets its arguments, folder, variables and pipes, and its exit ends what it started", async () => {
      const { shell, folder, env } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const script = `${hold} ${escapee} read line; echo "$line|$1|$(pwd -P)|$LD_MINE|$HOME"; echo why >&2; exit 3`;
      const given = { args: ["-c", script, "sh", "--a 'b'"], env: { PATH: env.PATH, LD_MINE: "mine" } };
      const { program, seen } = await startProgram(shell, script, given);
      program.write("hello\n");
      await eventually(() => expect(seen.ends).toBe(1));
      expect(seen.output).toBe(`hello|--a 'b'|${folder}|mine|\n`);
      expect([program.death, program.stderrTail, isAlive()]).toEqual(["it exited with code 3", "why", false]);
    });

    test("is given time to tidy up after SIGTERM", async () => {
      const { shell } = commandBench({ confined });
      const script = "trap 'sleep 0.1; echo tidied; exit' TERM; echo ready; while :; do sleep 0.02 & wait $!; done";
      const { program, seen } = await startProgram(shell, script);
      await eventually(() => expect(seen.output).toBe("ready\n"));
      await program.end({ atOnce: true });
      expect([seen, program.death]).toEqual([{ output: "ready\ntidied\n", ends: 1 }, undefined]);
    });

    test("is killed if it ignores the end of its input and SIGTERM", async () => {
      const { shell, folder } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const script = `${hold} trap '' TERM; ${escapee} echo ready; sleep 600`;
      const { program, seen } = await startProgram(shell, script, { exitGraceMs: 20 });
      await eventually(() => expect(seen.output).toBe("ready\n"));
      expect(isAlive()).toBe(true);
      await program.end();
      expect(isAlive()).toBe(false);
    });

    test("dies with its holder", async () => {
      const { shell, folder, env } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const launch = {
        command: "/bin/sh",
        args: ["-c", `${hold} ${escapee} echo up >up; sleep 600`],
        cwd: folder,
        env,
      };
      const child =
        inAnotherProcess(`const [{ executorFor }, { Program }] = [await load("confinement"), await load("program")];
        const { confinement, env } = ${JSON.stringify(shell)};
        await new Program({ ...${JSON.stringify(launch)}, executor: executorFor(confinement, env), onOutput() {} }).start();`);
      await untilFileHas(join(folder, "up"), "up");
      expect(isAlive()).toBe(true);
      child.kill("SIGKILL");
      await eventually(() => expect(isAlive()).toBe(false));
    });
  });

  describe.skipIf(isMissing)("a command", () => {
    test("gives both streams in order, with its exit code, and reads an empty stdin", async () => {
      const { run, outputFolder } = commandBench({ confined });
      const seen = [];
      const text = "echo a; echo b >&2; echo c >/dev/stderr; cat; echo d >/dev/stdout; printf e; exit 3";
      const result = await run(text, { id: "one", onOutput: (more) => seen.push(more) });
      expect(result).toEqual({ ending: "exited", exitCode: 3, output: "a\nb\nc\nd\ne", cut: false });
      expect(seen.join("")).toBe(result.output);
      expect(fs.readdirSync(outputFolder)).toEqual(["one.log"]);
      expect((await run('cat "$OFFSHOOT_OUTPUT/one.log"')).output).toBe(result.output);
    });

    test("returns when its shell exits, and what it left running is ended", async () => {
      const { run, folder } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const result = await run(`${hold} sleep 600 & env -i sleep 600 & ${escapee} echo done`);
      expect(result).toMatchObject({ ending: "exited", exitCode: 0, output: "done\n" });
      expect(isAlive()).toBe(false);
    });

    test("keeps its output when it signals its own group", async () => {
      const { run } = commandBench({ confined });
      expect(await run("sleep 600 & echo last; kill 0")).toMatchObject({ exitCode: 143, output: "last\n" });
      expect(await run("kill -9 0")).toMatchObject({ ending: "exited", exitCode: 137 });
    });

    test("is given time to tidy up on a stop", async () => {
      const { run, folder } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const stop = new AbortController();
      const text = `${hold} trap 'echo tidied; exit' TERM; ${escapee} echo ready; while :; do sleep 0.05 & wait $!; done`;
      const result = await run(text, { signal: stop.signal, onOutput: () => stop.abort() });
      expect(result).toMatchObject({ ending: "stopped", exitCode: null, output: "ready\ntidied\n" });
      expect(isAlive()).toBe(false);
    });

    test("times out, even while it is starting", async () => {
      const { run } = commandBench({ confined });
      for (const timeoutMs of [1, 100]) {
        expect(await run("sleep 600", { timeoutMs })).toMatchObject({ ending: "timed_out", exitCode: null });
      }
    });

    test("in the background outlives its shell, until it is ended in any of three ways", async () => {
      const { run, commands, folder, outputFolder, shell } = commandBench({ confined });
      const other = commandBench({ confined });
      const [first, second] = [lifeSign(folder), lifeSign(other.folder)];
      const background = true;
      const results = await Promise.all([
        run(`${first.hold} nohup sleep 600 >/dev/null 2>&1 & echo up`, { id: "a", background }),
        run(
          "echo up; until [ -e go ]; do sleep 0.02; done; echo later; sleep 600",
          { id: "b", background },
          { sandboxId: "t" },
        ),
        other.run(`${second.hold} echo up; sleep 600`, { id: "c", background }),
      ]);
      expect(results.map(({ ending }) => ending)).toEqual(["running", "running", "running"]);
      await run(": >go");
      await untilFileHas(join(outputFolder, "b.log"), "later");
      await untilFileHas(join(outputFolder, "a.log"), "up");
      await untilFileHas(join(other.outputFolder, "c.log"), "up");
      expect([first.isAlive(), second.isAlive()]).toEqual([true, true]);

      await commands.endBackground(shell.sandboxId);
      expect([first.isAlive(), commands.hasBackground("s"), commands.hasBackground("t")]).toEqual([false, false, true]);

      expect(await run("echo > $OFFSHOOT_OUTPUT/b.stop")).toMatchObject({ exitCode: 0 });
      await eventually(() => expect(commands.hasBackground("t")).toBe(false));

      await other.commands[Symbol.asyncDispose]();
      expect(second.isAlive()).toBe(false);
    });

    test("in the background is no longer counted once it has failed", async () => {
      const { run, commands } = commandBench({ confined });
      await run("exit 7", { background: true });
      await eventually(() => expect(commands.hasBackground("s")).toBe(false));
    });

    test("in the background is ended gently from another process, which leaves a foreground one running", async () => {
      const { shell, folder, outputFolder, commands } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const server = `${hold} trap ': >closed; exit' TERM; ${escapee} echo up; while :; do sleep 0.02; done`;
      holder(shell, server, { id: "a", background: true }, "setInterval(() => {}, 1000);");
      holder(shell, "echo up; until [ -e go ]; do sleep 0.02; done; echo finished", { id: "b" });
      for (const log of ["a.log", "b.log"]) await untilFileHas(join(outputFolder, log), "up");
      await eventually(() => expect(fs.existsSync(join(outputFolder, "a.stop"))).toBe(true));

      await stopBackgroundCommands({ runtime: { commands }, record: { id: shell.sandboxId }, outputFolder });
      expect([isAlive(), fs.existsSync(join(folder, "closed"))]).toEqual([false, true]);
      fs.writeFileSync(join(folder, "go"), "");
      await untilFileHas(join(outputFolder, "b.log"), "finished");
    });

    test("in the background does not keep its holder alive, and ends with it", async () => {
      const { shell, folder, outputFolder } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const child = holder(shell, `${hold} ${escapee} sleep 600`, { id: "a", background: true });
      expect(await once(child, "exit")).toEqual([0, null]);
      await eventually(() => expect([isAlive(), fs.existsSync(join(outputFolder, "a.stop"))]).toEqual([false, false]));
    });

    test("dies with its holder, even after signalling its group, and its output is recovered", async () => {
      const { shell, folder, outputFolder } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const text = `${hold} trap '' TERM; kill 0; ${escapee} echo begun; sleep 600; echo late >f`;
      const child = holder(shell, text, { id: "a" });
      await untilFileHas(join(outputFolder, "a.log"), "begun");
      expect(isAlive()).toBe(true);
      child.kill("SIGKILL");
      await eventually(() => expect(isAlive()).toBe(false));
      expect(await recoverCommand(outputFolder, "a")).toEqual({ output: "begun\n", cut: false });
      expect(fs.existsSync(join(folder, "f"))).toBe(false);
    });

    test("is ended by recovery when nothing else ends it", async () => {
      const { shell, folder, outputFolder } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const child = holder(shell, `${hold} ${escapee} echo begun; env -i sleep 600`, { id: "a" });
      await untilFileHas(join(outputFolder, "a.log"), "begun");
      child.kill("SIGSTOP"); // A frozen holder keeps its watcher waiting.
      expect(await recoverCommand(outputFolder, "a")).toEqual({ output: "begun\n", cut: false });
      expect(isAlive()).toBe(false);
    });
  });
});
