import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { stopBackgroundCommands } from "../../src/exec/commands/background.ts";
import { ExitReader } from "../../src/exec/commands/exit-reader.ts";
import { maxLogBytes, shownHeadChars, shownTailChars } from "../../src/exec/commands/output.ts";
import { recoverCommand } from "../../src/exec/commands/recover.ts";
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
  const files = ["--rootDir", "src", "--outDir", compiled, "src/exec/commands/commands.ts"];
  execFileSync(process.execPath, ["node_modules/typescript/bin/tsc", ...flags.split(" "), ...files]);
  fs.writeFileSync(join(compiled, "package.json"), '{"type":"module"}');
});
afterAll(() => fs.rmSync(compiled, { recursive: true, force: true }));

/** Another process that runs a command, and never disposes of it. */
function holder(place, text, options, afterwards = "") {
  const script = `const { Commands } = await import(${JSON.stringify(join(compiled, "sandbox/commands/run.js"))});
    await new Commands().run(...${JSON.stringify([place, text, options])}); ${afterwards}`;
  const child = spawn(process.execPath, ["--input-type=module", "-e", script], { stdio: ["ignore", 2, 2] });
  onTestFinished(() => void child.kill("SIGKILL"));
  return child;
}

describe.each([
  ["unconfined", false],
  ["confined", true],
])("%s", (_name, confined) => {
  describe.skipIf(confined && !has("bubblewrap", hasBubblewrap))("a command", () => {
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
      const { run, commands, folder, outputFolder, place } = commandBench({ confined });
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

      await commands.endBackground(place.sandboxId);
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
      const { place, folder, outputFolder, commands } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const server = `${hold} trap ': >closed; exit' TERM; ${escapee} echo up; while :; do sleep 0.02; done`;
      holder(place, server, { id: "a", background: true }, "setInterval(() => {}, 1000);");
      holder(place, "echo up; until [ -e go ]; do sleep 0.02; done; echo finished", { id: "b" });
      for (const log of ["a.log", "b.log"]) await untilFileHas(join(outputFolder, log), "up");
      await eventually(() => expect(fs.existsSync(join(outputFolder, "a.stop"))).toBe(true));

      await stopBackgroundCommands({ host: { commands }, record: { id: place.sandboxId }, outputFolder });
      expect([isAlive(), fs.existsSync(join(folder, "closed"))]).toEqual([false, true]);
      fs.writeFileSync(join(folder, "go"), "");
      await untilFileHas(join(outputFolder, "b.log"), "finished");
    });

    test("dies with its holder, even after signalling its group, and its output is recovered", async () => {
      const { place, folder, outputFolder } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const text = `${hold} trap '' TERM; kill 0; ${escapee} echo begun; sleep 600; echo late >f`;
      const child = holder(place, text, { id: "a" });
      await untilFileHas(join(outputFolder, "a.log"), "begun");
      expect(isAlive()).toBe(true);
      child.kill("SIGKILL");
      await eventually(() => expect(isAlive()).toBe(false));
      expect(await recoverCommand(outputFolder, "a")).toEqual({ output: "begun\n", cut: false });
      expect(fs.existsSync(join(folder, "f"))).toBe(false);
    });

    test("is ended by recovery when nothing else ends it", async () => {
      const { place, folder, outputFolder } = commandBench({ confined });
      const { hold, isAlive } = lifeSign(folder);
      const child = holder(place, `${hold} ${escapee} echo begun; env -i sleep 600`, { id: "a" });
      await untilFileHas(join(outputFolder, "a.log"), "begun");
      child.kill("SIGSTOP"); // A frozen holder keeps its watcher waiting.
      expect(await recoverCommand(outputFolder, "a")).toEqual({ output: "begun\n", cut: false });
      expect(isAlive()).toBe(false);
    });
  });
});

test("a background command does not keep its holder alive, and ends with it", async () => {
  const { place, folder, outputFolder } = commandBench();
  const { hold, isAlive } = lifeSign(folder);
  const child = holder(place, `${hold} ${escapee} sleep 600`, { id: "a", background: true });
  expect(await once(child, "exit")).toEqual([0, null]);
  await eventually(() => expect([isAlive(), fs.existsSync(join(outputFolder, "a.stop"))]).toEqual([false, false]));
});

test("a command that ignores SIGTERM is killed", async () => {
  const { run } = commandBench();
  const stop = new AbortController();
  const result = await run("trap '' TERM; echo ready; sleep 600", {
    signal: stop.signal,
    onOutput: () => stop.abort(),
  });
  expect(result.ending).toBe("stopped");
  expect(await run("echo ran", { signal: stop.signal })).toMatchObject({ ending: "stopped", output: "" });
});

test("recovery spares a process that has a dead command's id, and knows when there is no log", async () => {
  const { run, outputFolder } = commandBench();
  await run("seq 200000", { id: "a" });
  const stranger = spawn("sleep", ["600"], { detached: true, stdio: "ignore" });
  fs.writeFileSync(join(outputFolder, "a.pid"), `${stranger.pid} a-0123456789\n`);
  const recovered = await recoverCommand(outputFolder, "a");
  stranger.kill("SIGTERM");
  expect(await once(stranger, "exit")).toEqual([null, "SIGTERM"]);
  expect(recovered).toEqual({ cut: true, output: expect.stringMatching(/^1\n2\n.*\/a\.log.*\n200000\n$/s) });
  expect(await recoverCommand(outputFolder, "b")).toBeUndefined();
});

test("commands get the port and no secrets, git locations or editor", async () => {
  const { run, env, folder } = commandBench();
  const given = { ...env, OPENAI_API_KEY: "secret", GIT_DIR: "/elsewhere", GIT_EDITOR: "vi", MINE: "kept" };
  const { output } = await run('echo "$PORT|$OPENAI_API_KEY|$GIT_DIR|$GIT_EDITOR|$MINE|$PWD|$#"', {}, { env: given });
  expect(output).toBe(`4321|||true|kept|${folder}|0\n`);
});

test("a very long command runs, and a broken one says why", async () => {
  const { run, root } = commandBench();
  expect((await run(`wc -c <<'END'\n${"é".repeat(300_000)}\nEND`)).output.trim()).toBe("600001");
  expect(await run("echo (")).toMatchObject({ exitCode: 2, output: expect.stringMatching(/syntax error/i) });
  await expect(run("echo \0")).rejects.toMatchObject({ code: "bad_input" });
  await expect(run("true", {}, { folder: join(root, "gone") })).rejects.toThrow("could not be started");
});

test("output is well formed, with no escapes and only the end of a progress bar", async () => {
  const { run } = commandBench();
  const { output } = await run(
    String.raw`printf 'a\0b\377\n\033[31mred\033(B\033[m\r\n10%%\r50%%\r\033[K100%%\n\036x'`,
  );
  expect(output).toBe("a␀b\ufffd\nred\n100%\nx");
  const bar = await run(String.raw`printf '\r%s' $(seq 20000)`);
  expect(bar).toMatchObject({ output: "20000", cut: false });
});

test.each(["", "x"])("long output is cut between characters, and says where the rest is (%s)", async (shift) => {
  const { run, outputFolder } = commandBench();
  const result = await run(`printf '${shift}'; yes 😀 | head -n 200000 | tr -d '\\n'; printf '${shift}'`, { id: "a" });
  expect(result.cut).toBe(true);
  expect(result.output).toMatch(/^x?😀+\n\[.* All of it is in \$OFFSHOOT_OUTPUT\/a\.log.*\]\n😀+x?$/u);
  expect(result.output.length).toBeLessThan(shownHeadChars + shownTailChars + 200);
  expect(fs.statSync(join(outputFolder, "a.log")).size).toBe(800_000 + 2 * shift.length);
});

test("past the log's limit the model still gets the true end", async () => {
  const { run, outputFolder } = commandBench();
  const { output } = await run(`yes | head -c ${maxLogBytes + 1_000_000}; echo the end`, { id: "a" });
  expect(output).toMatch(/Only the first 16 MiB is kept.*\nthe end\n$/s);
  expect(fs.statSync(join(outputFolder, "a.log")).size).toBe(maxLogBytes);
  expect((await recoverCommand(outputFolder, "a")).output).toMatch(/after the first 16 MiB was not kept\.\]$/);
});

test("the exit code is found wherever the output is split", () => {
  const stream = Buffer.from("a\x1e\x1ema\n\x1e\x1emark:137\nlate\x1e");
  fc.assert(
    fc.property(fc.array(fc.nat(stream.length)), (cuts) => {
      const reader = new ExitReader("\x1emark:");
      const edges = [0, ...cuts.sort((a, b) => a - b)];
      const parts = edges.map((start, index) => reader.take(stream.subarray(start, edges[index + 1])));
      expect([Buffer.concat(parts).toString(), reader.code]).toEqual(["a\x1e\x1ema\n\x1elate\x1e", 137]);
    }),
  );
});
