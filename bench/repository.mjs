// What a run, a checkpoint and a fork cost on a large repository, beside the usual git commands in the same run.
// Usage: node bench/repository.mjs [PATH | FILES]   (a clone of PATH, or a made-up repository of so many files)
import { execFileSync } from "node:child_process";
import { appendFileSync, lstatSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { lockSandbox } from "../dist/sandbox/acquire.js";
import { save } from "../dist/sandbox/checkpoints/capture.js";
import { findSession } from "../dist/sessions/find.js";
import { folderOf } from "../dist/sessions/folder.js";
import { forkSession } from "../dist/sessions/fork.js";
import { openRuntime } from "../dist/sessions/runtime.js";
import { messageText } from "./contenders/work.mjs";
import { bytes, ms, printTable, scratchFolder, timed, verdict } from "./report.mjs";

const [source = "12600"] = process.argv.slice(2);
const { path: root, remove } = scratchFolder();
const [cwd, script] = [join(root, "repository"), join(root, "replies.yaml")];
const env = { ...process.env, OFFSHOOT_HOME: join(root, "home"), OFFSHOOT_MODEL: `script/${script}` };
const run = (program, args, where = cwd) =>
  execFileSync(program, args, { cwd: where, env, encoding: "utf8", maxBuffer: 1 << 28, stdio: "pipe" });
const git = (...args) => run("git", args);
const offshoot = (...args) =>
  run(process.execPath, [fileURLToPath(new URL("../dist/cli/main.js", import.meta.url)), ...args]);

/** Files of 1 KB, ten to a folder. */
function makeRepository(files) {
  for (let index = 0; index < files; index++) {
    const folder = join(cwd, `${Math.floor(index / 1000)}`, `${Math.floor(index / 10)}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `${index}.txt`), messageText(index));
  }
  git("init", "--quiet");
  git("add", "--all");
  git(
    "-c",
    "user.name=Bench",
    "-c",
    "user.email=bench@localhost",
    "-c",
    "gc.auto=0",
    "commit",
    "--quiet",
    "-m",
    "Files",
  );
  git("gc", "--quiet");
}

async function byCommandLine() {
  const calls = [
    { tool: "write", args: { path: "bench.txt", content: "1" } },
    { tool: "bash", args: { command: "echo 2 >> bench.txt" } },
  ];
  writeFileSync(script, JSON.stringify([{ when: "go", replies: [{ calls }, "Done."] }]));
  const row = async (title, work) => [title, ms(await timed(3, work)), "", ""];
  return [
    await row("`run`: a new session, a `write` and a command", (round) =>
      offshoot("run", "go", "--name", `run${round}`),
    ),
    await row("`run --session`: the same again", () => offshoot("run", "go", "--session", "run0")),
    await row("`fork --at 3`", () => offshoot("fork", "run0", "--at", "3")),
  ];
}

/** The least that a scan in Node can do. */
function statAll(folder) {
  for (const name of readdirSync(folder))
    if (lstatSync(`${folder}/${name}`).isDirectory()) statAll(`${folder}/${name}`);
}

async function inProcess(runtime) {
  const session = await findSession(runtime, "run0");
  const lock = await lockSandbox(runtime, session.sandboxId);
  const file = join(lock.sandbox.folder, "bench.txt");
  const changing = (path) => () => appendFileSync(path, "more\n");
  const afterWrite = await timed(21, () => save(lock, { paths: [file], when: "after" }), changing(file));
  const afterCommand = await timed(21, () => save(lock), changing(file));
  const floor = await timed(21, () => statAll(lock.sandbox.folder));
  await lock[Symbol.asyncDispose]();
  const gitAdd = await timed(21, () => [git("add", "-A"), git("write-tree")], changing(join(cwd, "bench.txt")));

  const fork = async () => (await forkSession(runtime, session, { cut: { at: 3 } })).session;
  const [forked, withFolder] = [await timed(11, fork), await timed(3, async () => folderOf(runtime, await fork()))];
  const worktree = await timed(3, (round) => git("worktree", "add", "--quiet", "--detach", join(root, `tree${round}`)));
  return [
    ["A checkpoint after `write`", ms(afterWrite), ms(gitAdd), verdict(afterWrite, gitAdd / 10, "a tenth of git")],
    ["A checkpoint after a command", ms(afterCommand), ms(gitAdd), verdict(afterCommand, 1.3 * gitAdd, "1.3× git")],
    ["Of that, the floor: a stat of every path", ms(floor), "", ""],
    ["A fork, with its branch", ms(forked), "", ""],
    ["A fork, with its folder", ms(withFolder), ms(worktree), verdict(withFolder, 1.5 * worktree, "1.5× git")],
    ["Peak memory for those", bytes(process.resourceUsage().maxRSS * 1024), "", ""],
  ];
}

try {
  if (/^\d+$/.test(source)) makeRepository(Number(source));
  else run("git", ["clone", "--quiet", resolve(source), cwd], root);
  const rows = await byCommandLine();
  const runtime = await openRuntime({ env, cwd });
  rows.push(...(await inProcess(runtime)));
  await runtime[Symbol.asyncDispose]();
  const files = git("ls-files", "-z").split("\0").length - 2;
  printTable([`On ${files.toLocaleString("en")} files`, "Offshoot", "Git", "Target"], rows);
} finally {
  remove();
}
