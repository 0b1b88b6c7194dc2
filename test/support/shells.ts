// Starts programs from small, long-lived shells. Node copies its page tables for each child, which costs three times
// as much as a short git command does, and a test that calls Offshoot in its own process runs a hundred of those.
import childProcess from "node:child_process";
import { EventEmitter, once } from "node:events";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { syncBuiltinESMExports } from "node:module";
import { join } from "node:path";
import { PassThrough, Writable } from "node:stream";

const { spawn } = childProcess;
const idle = [];
let folder: string;

export const quote = (text: string) => `'${text.replaceAll("'", `'\\''`)}'`;

/** Runs a script with exactly the environment `env`. */
export async function runScript(script: string, { cwd = "/", env, input = Buffer.alloc(0) }) {
  // Detached, so that git outlives a kill of this process, as it does when Offshoot starts it.
  const shell = idle.pop() ?? spawn("/bin/sh", { env: {}, detached: true, stdio: ["pipe", "pipe", "inherit"] });
  const [stdin, stdout, stderr] = ["in", "out", "err"].map((name) =>
    join(folder, `offshoot-shell-${shell.pid}.${name}`),
  );
  if (input.length > 0) writeFileSync(stdin, input);
  const variables = Object.entries(env).flatMap(([name, value]) =>
    value === undefined ? [] : quote(`${name}=${value}`),
  );
  const redirections = `<${input.length > 0 ? quote(stdin) : "/dev/null"} >${quote(stdout)} 2>${quote(stderr)}`;
  shell.stdin.write(
    `(cd ${quote(cwd)} || exit; export ${variables.join(" ")}; ${script}\n) ${redirections}; echo $?\n`,
  );
  const [code] = await once(shell.stdout, "data");
  const result = { code: Number(code), stdout: readFileSync(stdout), stderr: readFileSync(stderr) };
  for (const file of [stdin, stdout, stderr]) rmSync(file, { force: true });
  idle.push(shell);
  return result;
}

/** Keeps the shells' files in `scratch`, and has the shells start Offshoot's git commands too. */
export function useShells(scratch: string) {
  folder = scratch;
  childProcess.spawn = (program, args, options) =>
    program === "git" && !options.stdio ? spawnGit(args, options) : spawn(program, args, options);
  syncBuiltinESMExports();
}

/** The real git, with the same arguments, environment and input. It starts once its input is complete. */
function spawnGit(args: string[], { cwd, env }) {
  const chunks = [];
  const stdin = new Writable({ write: (chunk, _, done) => done(void chunks.push(chunk)) });
  const child = Object.assign(new EventEmitter(), { stdin, stdout: new PassThrough(), stderr: new PassThrough() });
  stdin.on("finish", async () => {
    const result = await runScript(`exec git ${args.map(quote).join(" ")}`, { cwd, env, input: Buffer.concat(chunks) });
    child.stdout.end(result.stdout);
    child.stderr.end(result.stderr);
    setImmediate(() => child.emit("close", result.code));
  });
  return child;
}

/** Ends the shells. Only then does the system count their CPU time, and their children's, as this process's. */
export async function closeShells() {
  await Promise.all(idle.splice(0).map((shell) => once(shell.stdin.end() && shell, "close")));
}
