import { type ChildProcess, type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { existsSync } from "node:fs";
import type { Environment } from "../core/environment.ts";
import { systemCode } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import { watcherScript } from "./commands/scripts.ts";
import { killAll, living, markVariable, send, untilGone } from "./processes/signals.ts";
import { searchPath } from "./search-path.ts";

const stderrTailChars = 2000;
/** How long to wait for the last output of killed processes. Only one that escaped can use it all. */
const drainMs = 1000;

export interface ProgramOptions {
  readonly command: string;
  readonly args: readonly string[];
  readonly cwd: string;
  /** All of it: nothing is inherited. */
  readonly env: Environment;
  /** How long it has to leave once its stdin is closed, and again after SIGTERM. */
  readonly leaveGraceMs: number;
  onOutput(chunk: Buffer): void;
  /** Called once, when all its processes are gone and all its output has been given. */
  onEnd(): void;
}

/**
 * A program that we speak to over its stdin and stdout. Signalling only its first process would miss the real one
 * under `npx`, and leave both running if we are killed. So it has a process group and a watcher, as a command does.
 */
export class Program {
  readonly #options: ProgramOptions;
  readonly #mark = newId();
  #child: ChildProcessWithoutNullStreams | undefined;
  #watcher: ChildProcess | undefined;
  #ending: Promise<void> | undefined;
  #drained = false;
  #stderr = "";
  #death: string | undefined;

  constructor(options: ProgramOptions) {
    this.#options = options;
  }

  /** Why it ended, unless that was our wish. */
  get death(): string | undefined {
    return this.#death;
  }

  get stderrTail(): string {
    return this.#stderr.trim();
  }

  async start(): Promise<void> {
    const { command, args, cwd, env, onOutput } = this.#options;
    const child = spawn(command, args, { cwd, env: { ...env, [markVariable]: this.#mark }, detached: true });
    if (child.pid === undefined) {
      throw this.#whyNotStarted(await new Promise<Error>((resolve) => child.on("error", resolve)));
    }
    this.#child = child;
    this.#watcher = spawn("/bin/sh", ["-c", watcherScript, "offshoot", String(child.pid), this.#mark, ""], {
      cwd: "/",
      // The system's folders come first, since the program's own `PATH` may lead to files that an agent writes.
      env: { PATH: ["/usr/bin", "/bin", ...searchPath(env)].join(":") },
      detached: true,
      stdio: ["pipe", "ignore", "ignore"],
    }).on("error", (error) => this.fail(`it could not be watched: ${error.message}`));
    for (const pipe of [child.stdin, this.#watcher.stdin]) pipe?.on("error", () => {}); // Its reader has ended.
    child.stdout.on("data", onOutput);
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-stderrTailChars);
    });
    child.on("exit", (code, signal) => this.fail(signal ? `it was ended by ${signal}` : `it exited with code ${code}`));
    child.on("close", () => {
      this.#drained = true;
    });
  }

  /** It does not wait for the pipe, which a hung program never empties. The caller's own time limit covers that. */
  write(text: string): void {
    this.#child?.stdin.write(text);
  }

  /** Ends it, with `reason` as its `death`. */
  fail(reason: string): void {
    if (!this.#ending) this.#death = reason;
    void this.end();
  }

  /** With `atOnce`, SIGTERM comes with the end of its input: for one that has nothing to wind up. */
  end({ atOnce = false } = {}): Promise<void> {
    this.#ending ??= this.#end(atOnce).finally(this.#options.onEnd);
    return this.#ending;
  }

  /** Close its input, then SIGTERM, then SIGKILL. */
  async #end(atOnce: boolean): Promise<void> {
    const child = this.#child;
    const leader = child?.pid;
    if (!child || leader === undefined) return;
    const { leaveGraceMs } = this.#options;
    const processes = { leader, mark: this.#mark };
    child.stdin.end();
    if (!atOnce)
      await untilGone(() => (child.exitCode === null && child.signalCode === null ? [leader] : []), leaveGraceMs);
    if (living(processes).length > 0) {
      send(-leader, "SIGTERM");
      await untilGone(() => living(processes), leaveGraceMs);
      await killAll(processes);
    }
    this.#watcher?.stdin?.end("\n");
    await untilGone(() => (this.#drained ? [] : [leader]), drainMs);
    for (const pipe of [child.stdin, child.stdout, child.stderr]) pipe.destroy();
  }

  #whyNotStarted(cause: Error): Error {
    const { command, cwd } = this.#options;
    if (!existsSync(cwd)) return new Error("the folder that it should run in is missing");
    if (systemCode(cause) === "EACCES") return new Error(`'${command}' is not executable`);
    if (systemCode(cause) !== "ENOENT") return cause;
    const hint = /\s/.test(command) ? ". Give the program alone as 'command', and the rest as 'args'" : "";
    return new Error(`there is no program '${command}'${hint}`);
  }
}
