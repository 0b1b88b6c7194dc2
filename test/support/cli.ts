// The two ways to run the built command line: in a new process, or in one that has run other commands before.

import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { spawnNode } from "./node.ts";

export const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const hostPath = fileURLToPath(new URL("cli-host.mjs", import.meta.url));

/** Starts a new process. `stdout` and `stderr` grow as it prints, and `done` gives how it ended. */
export function startCli(args, { cwd, env, input }) {
  const child = spawnNode([main, ...args], { cwd, env });
  child.stdin.on("error", () => {}).end(input);
  const started = {
    pid: child.pid,
    stdout: "",
    stderr: "",
    done: new Promise((done) => {
      child.on("close", (code, signal) => done({ code, signal, stdout: started.stdout, stderr: started.stderr }));
    }),
    kill(signal = "SIGKILL") {
      child.kill(signal);
      return started.done;
    },
  };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      started[stream] += text;
    });
  }
  return started;
}

/** Node and Offshoot read these variables only when a process starts. */
const readAtStart = /^(NODE_|OFFSHOOT_(CRASH|PAUSE)_AT$)/;
const idleHosts: Host[] = [];
/** A host ends both streams of each command with this mark and the exit code. */
const endMark = randomUUID();

/** Runs a command to its end, in a reused process unless it needs a new one. Gives `done` and `kill`, as `startCli` does. */
export function runCli(args, { cwd, env, input }) {
  const given = Object.entries(env).filter(([, value]) => value !== undefined);
  if (input !== undefined || given.some(([name]) => readAtStart.test(name))) return startCli(args, { cwd, env, input });
  return (idleHosts.pop() ?? new Host()).run({ args, cwd, env });
}

/** A process of cli-host.mjs. It exits when this process does, since its channel then closes. */
class Host {
  #child = spawnNode([hostPath, main, endMark], { cwd: "/", stdio: ["ignore", "pipe", "pipe", "ipc"] });
  #printed = { stdout: "", stderr: "" };
  #finish: ((outcome) => void) | undefined;

  constructor() {
    for (const stream of ["stdout", "stderr"]) {
      this.#child[stream].setEncoding("utf8").on("data", (text) => {
        this.#printed[stream] += text;
        if (text.endsWith("\n")) this.#finishIfMarked();
      });
    }
    // The command called process.exit, crashed or was killed.
    this.#child.on("close", (code, signal) => {
      if (idleHosts.includes(this)) idleHosts.splice(idleHosts.indexOf(this), 1);
      this.#finish?.({ code, signal, ...this.#printed });
    });
  }

  run(command) {
    this.#printed = { stdout: "", stderr: "" };
    const done = new Promise((finish) => {
      this.#finish = finish;
    });
    const finish = this.#finish;
    this.#child.send(command);
    return { done, kill: () => this.#finish === finish && this.#child.kill("SIGKILL") };
  }

  #finishIfMarked() {
    const [stdout, code] = this.#printed.stdout.split(endMark);
    const [stderr, codeAgain] = this.#printed.stderr.split(endMark);
    if (!code?.endsWith("\n") || code !== codeAgain) return;
    this.#finish({ code: Number(code), signal: null, stdout, stderr });
    this.#finish = undefined;
    idleHosts.push(this);
  }
}
