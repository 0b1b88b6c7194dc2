// Starts programs from small, long-lived shells. Node copies its page tables for each child, which costs three times
// as much as a short git command does, and a test that calls Offshoot in its own process runs a hundred of those.
import childProcess from "node:child_process";
import { EventEmitter, once } from "node:events";
import { openSync, readFileSync, readSync, unlinkSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { tmpdir } from "node:os";
import { Readable, Writable } from "node:stream";

const { spawn } = childProcess;
const idle = [];
let folder = tmpdir();

export const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

const assignmentsOf = (env) =>
  Object.entries(env)
    .map(([name, value]) => (value === undefined ? "" : `${name}=${quote(String(value))}`))
    .join(" ");

/** Runs a script with exactly the environment `env`. */
export const runScript = (script: string, { cwd = "/", env }) =>
  runInShell(`(cd ${quote(cwd)} || exit; export ${assignmentsOf(env)}; ${script}\n)`);

/** `command` must leave the shell's own folder and variables as they are. */
async function runInShell(command: string, input = Buffer.alloc(0)) {
  // Detached, so that git outlives a kill of this process, as it does when Offshoot starts it.
  const shell =
    idle.pop() ?? spawn("/bin/sh", { cwd: "/", env: {}, detached: true, stdio: ["pipe", "pipe", "inherit"] });
  const prefix = `${folder}/offshoot-shell-${shell.pid}`;
  const stdin = input.length > 0 ? `${prefix}.in` : "/dev/null";
  if (input.length > 0) writeFileSync(stdin, input);
  shell.stdin.write(`${command} <${quote(stdin)} >${quote(prefix)}.out 2>${quote(prefix)}.err; echo $?\n`);
  const [code] = await once(shell.stdout, "data");
  if (input.length > 0) unlinkSync(stdin);
  const result = { code: Number(code), stdout: takeFile(`${prefix}.out`), stderr: takeFile(`${prefix}.err`) };
  idle.push(shell);
  return result;
}

let blocking: { shell: childProcess.ChildProcess; prefix: string; codes: number } | undefined;

/** A shell that reports each exit code through a named pipe, which can be read without the event loop. */
function startBlockingShell() {
  const prefix = `${folder}/offshoot-shell-sync-${process.pid}`;
  childProcess.execFileSync("mkfifo", [prefix]);
  const [codes, writer] = [openSync(prefix, "r+"), openSync(prefix, "w")];
  unlinkSync(prefix);
  const shell = spawn("/bin/sh", { cwd: "/", env: {}, stdio: ["pipe", writer, "inherit"] });
  for (const each of [shell, shell.stdin]) each.unref();
  return { shell, prefix, codes };
}

/** As `execFileSync` with the encoding `utf8`: gives what the program prints, and throws if it fails. */
export function runSync(program: string, args: string[], { cwd = "/", env }) {
  blocking ??= startBlockingShell();
  const { shell, prefix, codes } = blocking;
  const command = [program, ...args].map((word) => quote(String(word))).join(" ");
  // In a file, since a long line would not fit the shell's pipe while this process is blocked.
  writeFileSync(`${prefix}.sh`, `cd ${quote(cwd)} && ${assignmentsOf(env)} ${command}`);
  const at = quote(prefix);
  shell.stdin.write(`. ${at}.sh </dev/null >${at}.out 2>${at}.err; code=$?; cd /; echo $code\n`);
  const code = Buffer.alloc(8);
  const status = Number(code.subarray(0, readSync(codes, code)));
  unlinkSync(`${prefix}.sh`);
  const [stdout, stderr] = [takeFile(`${prefix}.out`).toString(), takeFile(`${prefix}.err`).toString()];
  if (status === 0) return stdout;
  throw Object.assign(new Error(`Command failed: ${command}\n${stderr}`), { status, stdout, stderr });
}

function takeFile(path: string) {
  const content = readFileSync(path);
  unlinkSync(path);
  return content;
}

/**
 * Keeps the shells' files in `scratch`, and has the shells start Offshoot's bookkeeping git commands too. Those that run
 * hooks or reach a remote may be stopped, and so need a process group of their own.
 */
export function useShells(scratch: string) {
  folder = scratch;
  childProcess.spawn = (program, args, options) =>
    program === "git" && args.includes("core.hooksPath=/dev/null") && !options.stdio
      ? spawnGit(args, options.env)
      : spawn(program, args, options);
  syncBuiltinESMExports();
}

/** The real git, with the same arguments, environment and input. It starts once its input is complete. */
function spawnGit(args: string[], env) {
  const chunks = [];
  const stdin = new Writable({ write: (chunk, _, done) => done(void chunks.push(chunk)) });
  const [stdout, stderr] = [new Readable({ read() {} }), new Readable({ read() {} })];
  const child = Object.assign(new EventEmitter(), { stdin, stdout, stderr });
  stdin.on("finish", async () => {
    // A shell can start a simple command without copying itself, which it must do for a subshell.
    const result = await runInShell(`${assignmentsOf(env)} git ${args.map(quote).join(" ")}`, Buffer.concat(chunks));
    for (const name of ["stdout", "stderr"]) {
      child[name].push(result[name]);
      child[name].push(null);
    }
    setImmediate(() => child.emit("close", result.code));
  });
  return child;
}

/** Ends the shells. Only then does the system count their CPU time, and their children's, as this process's. */
export async function closeShells() {
  await Promise.all(idle.splice(0).map((shell) => once(shell.stdin.end() && shell, "close")));
}
