// Takes the real command line, in processes of its own, through a crash, a fork and a merge. Only the model is scripted.
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, realpathSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { stringify } from "yaml";
import { withoutGitLocations } from "../../core/environment.ts";
import { refused } from "../../core/errors.ts";
import { randomName } from "../../core/names.ts";
import { findProgram, searchPath } from "../../exec/search-path.ts";
import { packagePath } from "../../package.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { Git } from "../../sandbox/git/git.ts";
import { checkGit } from "../../sandbox/git/repository.ts";
import { readIfThere } from "../../sandbox/system/disk.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { sandboxIdOf } from "../../sessions/find.ts";
import { showSession } from "../../sessions/history/read.ts";
import { getSession } from "../../store/conversation/sessions.ts";
import type { WithStore } from "../../store/store.ts";
import type { Cli } from "../cli.ts";
import { printNext } from "../print/layout.ts";
import type { Screen } from "../print/screen.ts";
import { dependencyManifest, files, prompts, script } from "./project.ts";

const main = packagePath("dist/cli/main.js");

export async function demo(cli: Cli): Promise<void> {
  const runtime = await cli.open();
  await checkGit(runtime.caller.env);
  const screen = cli.json ? cli.err : cli.out;
  const repository = await makeProject(runtime, screen.isTerminal ? 45 : 0);
  const { say, start, run } = narratorFor(screen, runtime.home, repository);
  const first = await freeName(runtime);

  screen.line(`The model in this demo is scripted, so it needs no key and no network. All else is real.`);
  screen.line(`It uses a new repository with one failing test: ${repository}`);

  await say("An agent sets to work, in a checkout and on a branch of its own.");
  const running = start("offshoot", "run", prompts.first, "--name", first, "--model", "script/../replies.yaml");
  await untilSoaking(runtime, first, running);
  running.kill("SIGKILL");
  await once(running, "exit");
  screen.line(`${screen.isTerminal ? "\r\x1b[K" : ""}\n${screen.paint(["red", "bold"], `$ kill -9 ${running.pid}`)}`);

  await say(
    "It was killed in the middle of a command. Resuming does not run that again: the model is told what happened.",
  );
  await run("offshoot", "resume");

  const { entries } = await showSession(...(await cli.find(first)));
  const wrongTurn = entries.find(({ toolCalls }) => toolCalls?.some(({ name }) => name === "edit"))?.seq ?? 0;
  const second = await freeName(runtime);
  await say(
    `Entry ${wrongTurn} was a wrong turn, which changed node_modules too. A fork from just before it has the conversation and the files of that moment.`,
  );
  await run("offshoot", "fork", first, "--at", String(wrongTurn - 1), "--name", second, prompts.second);

  await say("Git ignores node_modules, yet the fork has the old dependency, and its test passed with no install.");
  for (const name of [first, second]) await run("offshoot", "exec", name, "--", "grep", "version", dependencyManifest);

  await say("The fork's work is the fix alone, with no soak.txt. So far your own checkout has not been touched.");
  await run("offshoot", "diff", second);
  await say("Land it, and run the test in your own checkout.");
  await run("offshoot", "merge", second);
  await run("node", "test.js");

  await say("Both sessions are still there. Try these:");
  const onPath = findProgram("offshoot", searchPath(runtime.caller.env));
  if (!onPath || realpathSync(onPath) !== main)
    screen.line(`  ${screen.paint("cyan", `alias offshoot=${quote(`node ${quote(main)}`)}`)}`);
  screen.line(`  ${screen.paint("cyan", `cd ${quote(repository)}`)}`);
  printNext(screen, [
    ["offshoot tree", "see the fork"],
    [`offshoot show ${first}`, "read the first attempt"],
    [`offshoot diff ${first} ${second}`, "compare the two"],
    [`offshoot rewind ${first} --to ${wrongTurn - 1}`, "take it back, node_modules and all"],
    ["offshoot doctor", "get ready for a real model"],
  ]);
  cli.result({ repository, sessions: [first, second], scripted: true }, () => {});
  if (!cli.json && screen.isTerminal && process.stdin.isTTY)
    await (await import("./board.ts")).offerBoard(cli, repository);
}

async function makeProject({ caller }: Pick<SandboxRuntime, "caller">, pace: number): Promise<string> {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "offshoot-demo-")));
  const repository = join(folder, "durations");
  writeFileSync(join(folder, "replies.yaml"), stringify(script(pace), { aliasDuplicateObjects: false }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(repository, name)), { recursive: true });
    writeFileSync(join(repository, name), text);
  }
  const git = Git.in(repository, caller.env);
  await git.run(["init", "--quiet", "--initial-branch=main"]);
  const settings = { "user.name": "Offshoot demo", "user.email": "demo@localhost", "commit.gpgSign": "false" };
  for (const setting of Object.entries(settings)) await git.run(["config", ...setting]);
  await git.run(["add", "--force", "--", ".", ":!node_modules"]);
  await git.run(["commit", "--quiet", "--message", "Parse durations"]);
  return repository;
}

async function freeName({ store }: WithStore): Promise<string> {
  for (let attempt = 1; ; attempt++) {
    const name = randomName(attempt);
    if (!(await getSession(store.db, { name }))) return name;
  }
}

/** Waits until the agent's slow command is well under way. */
async function untilSoaking(runtime: SandboxRuntime, name: string, run: ChildProcess): Promise<void> {
  while (run.exitCode === null && run.signalCode === null) {
    const session = await getSession(runtime.store.db, { name });
    const log = session && join((await openSandbox(runtime, sandboxIdOf(session))).folder, "soak.txt");
    if (log && readIfThere(log)?.includes("3: ")) return;
    await sleep(50);
  }
  throw failed();
}

const failed = () => refused("A step of the demo failed; its output is above.", "Run 'offshoot doctor'.");

const quote = (word: string) => (/^[\w./-]+$/.test(word) ? word : `"${word.replace(/["$`\\]/g, "\\$&")}"`);

/** Narrates, and runs commands where the person can see them. */
function narratorFor(screen: Screen, home: string, cwd: string) {
  async function say(text: string): Promise<void> {
    if (screen.isTerminal) await sleep(1200);
    screen.line(`\n${screen.paint(["blue", "bold"], `# ${text}`)}`);
  }

  function start(program: "offshoot" | "node", ...args: string[]): ChildProcess {
    screen.line(screen.paint("bold", `$ ${[program, ...args].map(quote).join(" ")}`));
    // The script's commands need a `node`. Its folder comes last, since it may hold another git too.
    const PATH = [...searchPath(process.env), dirname(process.execPath)].join(delimiter);
    // A home that was given may be relative. Naming the default one would put the folders inside it.
    const env = { ...withoutGitLocations(process.env), PATH, OFFSHOOT_HOME: process.env.OFFSHOOT_HOME && home };
    const nodeArgs = program === "node" ? args : [main, ...args];
    return spawn(process.execPath, nodeArgs, { cwd, env, stdio: ["ignore", screen.stream.fd, 2] });
  }

  async function run(...command: Parameters<typeof start>): Promise<void> {
    const [code] = await once(start(...command), "exit");
    if (code !== 0) throw failed();
  }
  return { say, start, run };
}
