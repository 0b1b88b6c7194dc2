// What steps, checkpoints, forks and rewinds cost on a large project, beside git and `cp -a` in the same run.
// Usage: node bench/repository.mjs [TIMES | PATH]   (12,600 files and a node_modules, so many times; or a clone of PATH)
import assert from "node:assert";
import { appendFileSync, existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { scopeOf } from "../dist/app/scope.js";
import { bash, defineAgent, open } from "../dist/index.js";
import { lockSandbox } from "../dist/sandbox/acquire.js";
import { save } from "../dist/sandbox/checkpoints/capture/capture.js";
import { findSession } from "../dist/sessions/find.js";
import { createProject, sizeOf } from "./project.mjs";
import { bytes, median, ms, printTable, timed, verdict } from "./report.mjs";

const [source = "1"] = process.argv.slice(2);
const times = Number(source) || 1;
const rounds = times > 1 ? 1 : 3;
const modelMs = 2000;

/** Runs the prompt's lines as commands, one a turn, and notes when each request came. */
function slowModel() {
  const usage = { inputTokens: { total: 0 }, outputTokens: { total: 0 } };
  const model = {
    ...{ specificationVersion: "v3", provider: "bench", modelId: "slow", supportedUrls: {} },
    ...{ askedAt: [], commands: [], takesMs: 0 },
    async doStream() {
      model.askedAt.push(performance.now());
      await sleep(model.takesMs);
      const command = model.commands.shift();
      const call = { type: "tool-call", toolCallId: `c${model.askedAt.length}`, toolName: "bash" };
      const part = command
        ? { ...call, input: JSON.stringify({ command }) }
        : { type: "text-delta", id: "t", delta: "Done." };
      const finishReason = { unified: command ? "tool-calls" : "stop" };
      return { stream: ReadableStream.from([part, { type: "finish", finishReason, usage }]) };
    },
  };
  return model;
}

async function openOn({ home, cwd, env }) {
  const model = slowModel();
  const agent = defineAgent({ name: "bench", model, tools: [bash] });
  const offshoot = await open({ home, cwd, env, agents: [agent] });
  async function run(session, commands, takesMs = 0) {
    Object.assign(model, { commands: [...commands], takesMs, askedAt: [] });
    assert.equal((await session.prompt("Go.")).status, "completed");
    return model.askedAt;
  }
  return {
    offshoot,
    run,
    async start() {
      const session = await offshoot.createSession({ agent, repo: cwd });
      await session.path();
      return session;
    },
    /** What a step takes beyond the model's own time. */
    async stepMs(session) {
      const askedAt = await run(session, Array(10).fill("echo more >> bench.txt"), modelMs);
      return median(askedAt.slice(2).map((time, index) => time - askedAt[index + 1] - modelMs));
    },
  };
}

/** A step where there is next to nothing to checkpoint: starting the command, and the commits. */
async function bareStepMs() {
  const project = createProject();
  project.commitFiles(1);
  const { offshoot, start, stepMs } = await openOn(project);
  const result = await stepMs(await start());
  await offshoot.close();
  project.remove();
  return result;
}

/** Each round starts with nothing waiting to be written, so that none pays for the one before. */
const settled = (project, count, work) => timed(count, work, () => project.run("sync", []));

async function measure(project) {
  const { root, cwd, run, git } = project;
  const worktree = await settled(project, rounds, (round) =>
    git("worktree", "add", "--quiet", "--detach", join(root, `tree${round}`)),
  );
  const copy = await settled(project, rounds, (round) => run("cp", ["-a", "node_modules", join(root, `tree${round}`)]));
  const copyAll = await settled(project, rounds, (round) => run("cp", ["-a", "tree0", `copy${round}`], root));
  const changing = (path) => () => appendFileSync(path, "more\n");
  const gitAdd = await timed(21, () => [git("add", "-A"), git("write-tree")], changing(join(cwd, "bench.txt")));

  const { offshoot, start, stepMs, run: prompt } = await openOn(project);
  let session;
  const first = await settled(project, 1, async () => {
    session = await start();
  });
  const later = await settled(project, rounds, start);
  const folder = await session.path();
  run("sync", []);
  const step = (await stepMs(session)) - (await bareStepMs());

  const { runtime } = scopeOf(offshoot);
  const lock = await lockSandbox(runtime, (await findSession(runtime, session.name)).sandboxId);
  const file = join(folder, "bench.txt");
  const afterWrite = await timed(21, () => save(lock, { paths: [file] }), changing(file));
  const afterCommand = await timed(11, () => save(lock), changing(file));
  await lock[Symbol.asyncDispose]();

  const { seq } = (await session.entries({ last: 1 }))[0];
  const upgrade =
    "cd node_modules; cp -r zod new; find new -name '*.js' -exec sed -i '$a // 2' {} +; rm -r zod; mv new zod";
  const rewind = await timed(
    rounds,
    async () => assert.deepEqual((await session.rewind({ to: seq })).changedLocal, ["node_modules"]),
    () => prompt(session, [upgrade]),
  );
  const branch = await timed(11, () => session.fork({ at: seq }));
  const fork = await settled(project, rounds, async () => {
    assert(existsSync(join(await (await session.fork({ at: seq })).path(), "node_modules/zod/package.json")));
  });
  await offshoot.close();

  const peak = process.resourceUsage().maxRSS * 1024;
  const peakLimit = times > 1 ? 1e9 : 400e6;
  const usual = worktree + copy;
  const row = (title, ours, theirs, limit, what) => [
    title,
    ms(ours),
    theirs ? ms(theirs) : "",
    what ? verdict(ours, limit, what) : "",
  ];
  return [
    row("What a checkpoint adds to a command's step", Math.max(step, 0), gitAdd, gitAdd, "git"),
    row("That checkpoint, with nothing to overlap", afterCommand, gitAdd),
    row("A checkpoint after `write`", afterWrite, gitAdd, gitAdd / 10, "a tenth of git"),
    row("The first session in a repository", first, usual, 2.5 * usual, "2.5× those"),
    row("A later session", later, usual),
    row("A fork, with its branch", branch),
    row("A fork, with its folder", fork, usual, usual, "those"),
    row("A rewind across one package's upgrade", rewind, copyAll, copyAll / 5, "a fifth of `cp -a`"),
    ["Peak memory for those", bytes(peak), "", verdict(peak, peakLimit, bytes(peakLimit))],
  ];
}

async function byCommandLine({ root, offshoot }) {
  const calls = [
    { tool: "write", args: { path: "bench.txt", content: "1" } },
    { tool: "bash", args: { command: "echo 2 >> bench.txt" } },
  ];
  writeFileSync(join(root, "replies.yaml"), JSON.stringify([{ when: "go", replies: [{ calls }, "Done."] }]));
  const row = async (title, work) => [title, ms(await timed(rounds, work)), "", ""];
  return [
    await row("`run`: a new session, a `write` and a command", (round) =>
      offshoot("run", "go", "--name", `run${round}`),
    ),
    await row("`run --session`: the same again", () => offshoot("run", "go", "--session", "run0")),
    await row("`fork --at 3`", () => offshoot("fork", "run0", "--at", "3")),
  ];
}

const project = createProject();
try {
  if (Number(source)) project.commitFiles(12_600 * times);
  else project.clone(source);
  project.install(times);
  const rows = [...(await measure(project)), ...(await byCommandLine(project))];
  const tracked = (project.git("ls-files", "-z").split("\0").length - 2).toLocaleString("en");
  const packages = sizeOf(join(project.cwd, "node_modules"));
  const title = `${tracked} files, and ${packages.files.toLocaleString("en")} of ${bytes(packages.bytes)} ignored`;
  printTable([title, "Offshoot", "The usual way", "Target"], rows);
} finally {
  project.remove();
}
