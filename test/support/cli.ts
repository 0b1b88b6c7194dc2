// The two ways to run the built command line: in a new process, or in one that has run other commands before.
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { spawnNode } from "./node.ts";

export const main = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
const hostPath = fileURLToPath(new URL("cli-host.mjs", import.meta.url));
const streams = ["stdout", "stderr"];

/** A command at work in `child`. `stdout` and `stderr` grow as it prints, and `done` gives how it ended. */
function follow(child) {
  let finish: (outcome: object) => void;
  const command = {
    pid: child.pid,
    stdout: "",
    stderr: "",
    hasEnded: false,
    wasKilled: false,
    done: new Promise((resolve) => {
      finish = resolve;
    }),
    kill(signal = "SIGKILL") {
      if (!command.hasEnded && child.kill(signal)) command.wasKilled ||= signal === "SIGKILL";
      return command.done;
    },
    end(code, signal = null) {
      command.hasEnded = true;
      child.off("close", command.end);
      finish({ code, signal, stdout: command.stdout, stderr: command.stderr });
    },
  };
  child.on("close", command.end);
  for (const stream of streams) {
    child[stream].setEncoding("utf8").on("data", (text) => {
      command[stream] += text;
    });
  }
  return command;
}

/** Starts a command in a new process. */
export function startCli(args, { cwd, env, input }) {
  const child = spawnNode([main, ...args], { cwd, env });
  child.stdin.on("error", () => {}).end(input);
  return follow(child);
}

/** A host ends both streams of each command with this mark and the exit code. */
const endMark = randomUUID();

/** Processes of cli-host.mjs, each of which runs one command after another. They exit when this process does. */
export class CliPool {
  readonly #idle = [];
  readonly #spawn: () => ReturnType<typeof spawnNode>;

  /**
   * `prefix` is a program, with its arguments, through which each process is started. SQLite's package closes a store's
   * files only at a garbage collection. `closesStore` forces one after each command, at a cost of about 60 ms.
   */
  constructor({ prefix = [], closesStore = false } = {}) {
    const args = [...(closesStore ? ["--expose-gc"] : []), hostPath, main, endMark];
    const options = { cwd: "/", env: { PATH: process.env.PATH }, stdio: ["ignore", "pipe", "pipe", "ipc"] };
    this.#spawn = () => spawnNode(args, options, prefix);
  }

  /** Starts a command in a process that is idle. One that the command ends, or that is killed, is not used again. */
  start = (args, { cwd, env }) => {
    const host = this.#idle.pop() ?? this.#spawn();
    const command = follow(host);
    const endIfMarked = () => {
      const [stdout, code] = command.stdout.split(endMark);
      const [stderr, codeAgain] = command.stderr.split(endMark);
      if (!code?.endsWith("\n") || code !== codeAgain) return;
      for (const stream of streams) host[stream].removeAllListeners("data");
      Object.assign(command, { stdout, stderr }).end(Number(code));
      // A kill that came just as the command ended still ends the process.
      if (!command.wasKilled) this.#idle.push(host);
    };
    for (const stream of streams) host[stream].on("data", (text) => text.endsWith("\n") && endIfMarked());
    host.send({ args, cwd, env });
    return command;
  };

  close() {
    for (const host of this.#idle.splice(0)) host.disconnect();
  }
}

const sharedPool = new CliPool();
/** Node and Offshoot read these variables only when a process starts. */
const readAtStart = /^(NODE_|OFFSHOOT_(CRASH|PAUSE)_AT$)/;

/** Starts a command in a reused process, unless it has input or an environment that only a new process can take. */
export function runCli(args, options) {
  const needsNew =
    options.input !== undefined || Object.entries(options.env).some(([name, value]) => value && readAtStart.test(name));
  return (needsNew ? startCli : sharedPool.start)(args, options);
}
