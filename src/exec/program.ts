import { once } from "node:events";
import { existsSync } from "node:fs";
import { systemCode } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import type { Executor } from "./executor.ts";
import type { Launch, ProcessTree } from "./processes/process-tree.ts";

const stderrTailChars = 2000;

export interface ProgramOptions extends Launch {
  readonly executor: Executor;
  /** How long the program has to exit once its stdin is closed, and again after SIGTERM. */
  readonly exitGraceMs: number;
  onOutput(chunk: Buffer): void;
  /** Called once, when all its processes are gone and all its output has been given. */
  onEnd(): void;
}

/** A program that we speak to over its stdin and stdout: an outside agent, or an MCP server. */
export class Program {
  readonly #options: ProgramOptions;
  #tree: ProcessTree | undefined;
  #ending: Promise<void> | undefined;
  #stderr = "";
  #death: string | undefined;

  constructor(options: ProgramOptions) {
    this.#options = options;
  }

  /** Why the program ended, unless we asked it to. */
  get death(): string | undefined {
    return this.#death;
  }

  get stderrTail(): string {
    return this.#stderr.trim();
  }

  async start(): Promise<void> {
    const { executor, onOutput } = this.#options;
    const onError = (error: Error) => this.#tree && this.fail(`it could not be watched: ${error.message}`);
    const tree = executor.spawn(this.#options, { mark: newId(), stdio: "pipe", onError });
    const { child } = tree;
    if (child.pid === undefined) throw this.#whyNotStarted((await once(child, "error"))[0]);
    this.#tree = tree;
    child.stdin?.on("error", () => {}); // The program has ended.
    child.stdout?.on("data", onOutput);
    child.stderr?.setEncoding("utf8").on("data", (text: string) => {
      this.#stderr = (this.#stderr + text).slice(-stderrTailChars);
    });
    child.on("exit", (code, signal) => this.fail(signal ? `it was ended by ${signal}` : `it exited with code ${code}`));
  }

  /** A write does not wait for the pipe, which a hung program never empties. The caller's own time limit covers that. */
  write(text: string): void {
    this.#tree?.child.stdin?.write(text);
  }

  /** Ends the program, with `reason` as its `death`. */
  fail(reason: string): void {
    if (!this.#ending) this.#death = reason;
    void this.end();
  }

  /** Closes stdin, then sends SIGTERM, then SIGKILL. `atOnce` skips the first wait, for a program with nothing to save. */
  end({ atOnce = false } = {}): Promise<void> {
    this.#ending ??= this.#end(atOnce).finally(this.#options.onEnd);
    return this.#ending;
  }

  async #end(atOnce: boolean): Promise<void> {
    const tree = this.#tree;
    if (!tree) return;
    tree.child.stdin?.end();
    if (!atOnce) await tree.waitForExit(this.#options.exitGraceMs);
    await tree.terminate(this.#options.exitGraceMs);
    await tree.kill();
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
