import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { ExitReader } from "../../src/exec/commands/exit-reader.ts";
import { maxLogBytes, shownHeadChars, shownTailChars } from "../../src/exec/commands/output.ts";
import { recoverCommand } from "../../src/exec/commands/recover.ts";
import { commandBench } from "../support/commands.ts";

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
