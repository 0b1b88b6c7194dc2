import { type ChildProcess, type StdioOptions, spawn } from "node:child_process";
import { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import type { Environment } from "../../core/environment.ts";
import { searchPath } from "../search-path.ts";
import { killAll, liveProcesses, markVariable, type ProcessIds, sendSignal, terminateAll } from "./signals.ts";

/** How long to wait for the last output of killed processes. Only one that escaped can use it all. */
const drainMs = 1000;
const lingerPollMs = 1000;

export interface Launch {
  readonly command: string;
  readonly args: readonly string[];
  readonly cwd: string;
  /** The program's whole environment: nothing is inherited. */
  readonly env: Environment;
}

export interface SpawnOptions {
  /** A word that no other tree has, by which its processes are found. */
  readonly mark: string;
  readonly stdio: StdioOptions;
  /** A FIFO to create. Writing to it kills the tree, which a confined command could not otherwise reach. */
  readonly stopFile?: string;
  /** Called if the program, or its watcher, cannot be started. */
  onError(error: Error): void;
}

interface TreeOptions extends SpawnOptions {
  /** The watcher runs unconfined, and finds its programs by this `PATH` where the system's folders lack them. */
  readonly watcherEnv: Environment;
  /** The first process is the executor's own, and its death would kill the rest at once. */
  readonly isWrapped?: boolean;
}

/**
 * Kills the tree when its stdin closes, which the system does for us however we die. The watcher has a session of its
 * own, out of reach of any signal to the tree's group or to ours. Arguments: the leader, the mark, and the stop FIFO to
 * create, if any. A line on stdin says that the group is gone, and its id free for others. It keeps to POSIX.
 */
const watcherScript = `
leader=$1 mark=$2 stop=$3
end() {
  [ -z "$leader" ] || kill -s KILL -- "-$leader"
  for file in $(grep -lsF "${markVariable}=$mark" /proc/[0-9]*/environ); do
    pid=\${file#/proc/}; kill -s KILL "\${pid%/*}"
  done
  [ -z "$stop" ] || rm -f "$stop"
  kill -s KILL 0
}
trap end TERM
if [ -n "$stop" ] && mkfifo -m 600 "$stop"; then { read -r _ <"$stop"; kill -s TERM $$; } & fi
while read -r _; do leader=; done
end
`;

/** A program and all that it starts. Signalling only the first process would miss the real one behind `npx` or a shell. */
export class ProcessTree {
  /** The first process. It has no `pid` if it could not be started. */
  readonly child: ChildProcess;
  readonly #watcher: ChildProcess | undefined;
  readonly #exited: Promise<void>;
  readonly #closed: Promise<void>;
  readonly #sparesLeader: boolean;
  #ids: ProcessIds;
  #isEnding = false;

  constructor({ command, args, cwd, env }: Launch, options: TreeOptions) {
    const { mark, stdio, stopFile = "", onError, watcherEnv, isWrapped = false } = options;
    const child = spawn(command, args, { cwd, env: { ...env, [markVariable]: mark }, detached: true, stdio });
    this.child = child.on("error", onError);
    this.#ids = { leader: child.pid, mark };
    this.#sparesLeader = isWrapped;
    this.#exited = new Promise((resolve) => child.on("exit", () => resolve()));
    this.#closed = new Promise((resolve) => child.on("close", () => resolve()));
    if (child.pid === undefined) return;
    this.#watcher = spawn("/bin/sh", ["-c", watcherScript, "offshoot", String(child.pid), mark, stopFile], {
      cwd: "/",
      env: { PATH: ["/usr/bin", "/bin", ...searchPath(watcherEnv)].join(":") },
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    }).on("error", onError);
    this.#watcher.stdin?.on("error", () => {}); // The watcher has been killed.
  }

  pids(): number[] {
    return liveProcesses(this.#ids);
  }

  /** Waits at most `ms` for the first process to exit. */
  waitForExit(ms: number): Promise<void> {
    return within(ms, this.#exited);
  }

  /** Waits a short while for the rest of the output, once the first process has exited. */
  drain(): Promise<void> {
    return within(drainMs, this.#closed);
  }

  /** Resolves when no process is left. */
  async gone(): Promise<void> {
    await this.#closed;
    while (!this.#isEnding && liveProcesses(this.#ids).length > 0) {
      // A daemon can outlive the group by days, and by then the group's id may be someone else's.
      const { leader, mark } = this.#ids;
      if (leader !== undefined && !sendSignal(-leader, 0)) {
        this.#ids = { leader: undefined, mark };
        this.#watcher?.stdin?.write("\n");
      }
      await sleep(lingerPollMs, undefined, { ref: false });
    }
  }

  /** From now on the tree does not keep this process alive. */
  unref(): void {
    for (const child of [this.child, this.#watcher]) {
      child?.unref();
      for (const stream of child?.stdio ?? []) if (stream instanceof Socket && !stream.destroyed) stream.unref();
    }
  }

  /** Sends SIGTERM, and waits at most `graceMs` for the processes to end. `kill` must follow. */
  terminate(graceMs?: number): Promise<void> {
    this.#isEnding = true;
    return terminateAll(this.#ids, { graceMs, sparesLeader: this.#sparesLeader });
  }

  /** Kills every process, reads the last of the output, and closes the pipes. */
  async kill(): Promise<void> {
    this.#isEnding = true;
    await killAll(this.#ids);
    if (this.#watcher?.pid && this.#watcher.signalCode === null) sendSignal(-this.#watcher.pid, "SIGKILL");
    await this.drain();
    for (const stream of this.child.stdio ?? []) stream?.destroy();
  }
}

function within(ms: number, done: Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    void done.then(() => resolve(clearTimeout(timer)));
  });
}
