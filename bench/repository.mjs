// What a run, a checkpoint and a fork cost on a real repository, beside the usual git commands in the same run.
// Usage: npm run build && node bench/repository.mjs PATH   (it works on a clone of PATH, which it then deletes)
import { execFileSync } from "node:child_process";
import { appendFileSync, mkdtempSync, realpathSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { lockSandbox } from "../dist/sandbox/acquire.js";
import { save } from "../dist/sandbox/checkpoints/capture.js";
import { findSession } from "../dist/sessions/find.js";
import { folderOf } from "../dist/sessions/folder.js";
import { forkSession } from "../dist/sessions/fork.js";
import { openRuntime } from "../dist/sessions/runtime.js";

const root = realpathSync(mkdtempSync(join(tmpdir(), "offshoot-bench-")));
const [cwd, script] = [join(root, "repository"), join(root, "replies.yaml")];
const env = { ...process.env, OFFSHOOT_HOME: join(root, "home"), OFFSHOOT_MODEL: `script/${script}` };
const run = (program, args, where = cwd) =>
  execFileSync(program, args, { cwd: where, env, encoding: "utf8", maxBuffer: 1 << 28 });
const git = (...args) => run("git", args);
const offshoot = (...args) =>
  run(process.execPath, [fileURLToPath(new URL("../dist/cli/main.js", import.meta.url)), ...args]);

async function measure(label, times, work) {
  const samples = [];
  for (let round = 0; round < times; round++) {
    await sleep(50);
    const start = performance.now();
    await work(round);
    samples.push(performance.now() - start);
  }
  const median = samples.sort((a, b) => a - b)[Math.floor(times / 2)];
  console.log(`${label.padEnd(66)} ${median.toFixed(median < 10 ? 1 : 0).padStart(6)} ms  (median of ${times})`);
}

try {
  run("git", ["clone", "--quiet", resolve(process.argv[2] ?? "."), cwd], root);
  console.log(`${git("ls-files", "-z").split("\0").length - 1} files at ${git("rev-parse", "--short", "HEAD").trim()}`);
  const calls = [
    { tool: "write", args: { path: "bench.txt", content: "1" } },
    { tool: "bash", args: { command: "echo 2 >> bench.txt" } },
  ];
  writeFileSync(script, JSON.stringify([{ when: "go", replies: [{ calls }, "Done."] }]));

  await measure("offshoot run: a new session, one write and one command", 5, (round) =>
    offshoot("run", "go", "--name", `run${round}`),
  );
  await measure("offshoot run --session: the same again", 5, () => offshoot("run", "go", "--session", "run0"));
  await measure("offshoot fork --at 3", 5, () => offshoot("fork", "run0", "--at", "3"));

  const runtime = await openRuntime({ env, cwd });
  const session = await findSession(runtime, "run0");
  const lock = await lockSandbox(runtime, session.sandboxId);
  const file = join(lock.sandbox.folder, "bench.txt");
  const change = (path) => appendFileSync(path, "more\n");
  await measure("checkpoint after write, committed and synced", 21, () => {
    change(file);
    return save(lock, { paths: [file], when: "after" });
  });
  await measure("checkpoint after a command, committed and synced", 21, () => {
    change(file);
    return save(lock);
  });
  await lock[Symbol.asyncDispose]();
  await measure("  git add -A, git write-tree", 21, () => {
    change(join(cwd, "bench.txt"));
    git("add", "-A");
    git("write-tree");
  });

  const fork = async () => (await forkSession(runtime, session, { cut: { at: 3 } })).session;
  await measure("fork, with its branch", 11, fork);
  await measure("fork, with its folder ready", 5, async () => folderOf(runtime, await fork()));
  await measure("  git worktree add", 5, (round) =>
    git("worktree", "add", "--quiet", "--detach", join(root, `tree${round}`)),
  );
  await runtime[Symbol.asyncDispose]();
  console.log(
    `The store is ${Math.round(statSync(join(env.OFFSHOOT_HOME, "offshoot.db")).size / 1024)} KiB after all of that.`,
  );
} finally {
  rmSync(root, { recursive: true, force: true });
}
