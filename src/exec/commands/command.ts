import assert from "node:assert";
import { type ChildProcess, spawn } from "node:child_process";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { constants } from "node:os";
import { StringDecoder } from "node:string_decoder";
import { setTimeout as sleep } from "node:timers/promises";
import { OffshootError } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { MaskingStream, Secrets } from "../../core/secrets/masking.ts";
import { firstLine, wellFormed } from "../../core/text/text.ts";
import { confinedPrefix, launchBehind } from "../confinement.ts";
import { askToEnd, killAll, living, markVariable, type Processes, send } from "../processes/signals.ts";
import { findProgram, searchPath } from "../search-path.ts";
import { ExitReader } from "./exit-reader.ts";
import { type CommandFiles, commandFiles } from "./files.ts";
import type { CommandOptions } from "./options.ts";
import { type ShownOutput, showOutput } from "./output.ts";
import { exitMarker, shellScript, watcherScript, wrapperScript } from "./scripts.ts";
import { type CommandPlace, commandEnvironment, unattended } from "./shell-config.ts";
import { Spool } from "./spool.ts";

/** How long to wait for the last output of killed processes. Only one that escaped can use it all. */
const drainMs = 1000;
const lingerPollMs = 1000;

/** One command's processes, from their start until the last has ended. */
export class Command {
  /** The shell's exit code, once all that it printed has been read. Rejects if it could not be started. */
  readonly exited: Promise<number>;
  readonly #id: string;
  readonly #files: CommandFiles;
  readonly #spool: Spool;
  readonly #masking: MaskingStream;
  readonly #decoder = new StringDecoder();
  readonly #wrapper: ChildProcess;
  readonly #wrapperClosed: Promise<void>;
  #processes: Processes;
  #watcher: ChildProcess | undefined;
  #onOutput: CommandOptions["onOutput"];
  #started = false;
  #ending: Promise<void> | undefined;

  constructor(place: CommandPlace, text: string, options: CommandOptions) {
    const mark = `${options.id}-${newId()}`;
    const { argv, env } = launchOf(place, mark, options.background ?? false);
    const [program = "", ...args] = argv;
    this.#id = options.id;
    this.#onOutput = options.onOutput;
    this.#files = commandFiles(place.outputFolder, options.id);
    this.#spool = new Spool(this.#files.log);
    this.#masking = new MaskingStream(place.secrets ?? (() => Secrets.none));
    this.#wrapper = spawn(program, args, {
      cwd: place.folder,
      env,
      detached: true,
      stdio: ["ignore", "pipe", "pipe", "pipe"],
    });
    this.#processes = { leader: this.#wrapper.pid, mark };
    this.#wrapperClosed = new Promise((resolve) => this.#wrapper.on("close", () => resolve()));
    this.exited = this.#run(text, place, options.background ?? false);
  }

  output(): ShownOutput {
    return showOutput(this.#id, this.#spool.ends());
  }

  /** Resolves when nothing that it started is left. */
  async gone(): Promise<void> {
    await this.#wrapperClosed;
    while (!this.#ending && living(this.#processes).length > 0) {
      // A daemon can outlive the group by days, and by then the group's id may be someone else's.
      const { leader, mark } = this.#processes;
      if (leader !== undefined && !send(-leader, 0)) {
        this.#processes = { leader: undefined, mark };
        this.#watcher?.stdin?.write("\n");
      }
      await sleep(lingerPollMs, undefined, { ref: false });
    }
  }

  /** From here on it reports to nobody, and does not keep this process alive. */
  detach(): void {
    this.#onOutput = undefined;
    for (const child of [this.#wrapper, this.#watcher]) {
      child?.unref();
      for (const stream of child?.stdio ?? []) if (stream instanceof Socket && !stream.destroyed) stream.unref();
    }
  }

  /** Ends its processes, and gives back all that it holds. */
  end(how: "terminate" | "kill"): Promise<void> {
    this.#ending ??= this.#end(how);
    return this.#ending;
  }

  async #end(how: "terminate" | "kill"): Promise<void> {
    if (how === "terminate" && this.#started) await askToEnd(this.#processes);
    await killAll(this.#processes);
    if (this.#watcher?.pid && this.#watcher.signalCode === null) send(-this.#watcher.pid, "SIGKILL");
    await within(drainMs, this.#wrapperClosed);
    for (const stream of this.#wrapper.stdio ?? []) stream?.destroy();
    this.#print(this.#masking.flush());
    this.#spool.close();
    rmSync(this.#files.record, { force: true });
    rmSync(this.#files.stop, { force: true });
  }

  /** `masked` has one character for each byte. */
  #print(masked: string): void {
    const bytes = Buffer.from(masked, "latin1");
    this.#spool.add(bytes);
    if (bytes.length > 0 && !this.#spool.isFull) this.#onOutput?.(wellFormed(this.#decoder.write(bytes)));
  }

  #run(text: string, place: CommandPlace, background: boolean): Promise<number> {
    return new Promise((resolve, reject) => {
      const fail = (cause: unknown) => reject(notStarted(cause));
      this.#wrapper.on("error", fail);
      const { leader, mark } = this.#processes;
      if (leader === undefined) return;
      const [, stdout, stderr, control] = this.#wrapper.stdio;
      assert(stdout && stderr && control instanceof Socket);

      // The command is handed over last, so there is no moment at which it runs unwatched or unrecorded.
      const watcherArgs = ["-c", watcherScript, "offshoot", String(leader), mark, background ? this.#files.stop : ""];
      this.#watcher = spawn("/bin/sh", watcherArgs, {
        cwd: "/",
        env: { PATH: searchPath(place.env).join(":") },
        detached: true,
        stdio: ["pipe", "ignore", "ignore"],
      }).on("error", fail);
      for (const pipe of [control, this.#watcher.stdin]) pipe?.on("error", () => {}); // Its reader was killed.
      control.once("data", () => {
        this.#started = true;
        if (!this.#ending) control.end(text + mark);
      });
      writeFileSync(this.#files.record, `${leader} ${mark}\n`);

      let complaint = "";
      stderr.setEncoding("utf8").on("data", (more: string) => {
        complaint ||= more;
      });
      const exit = new ExitReader(exitMarker(mark));
      const emit = (bytes: Buffer) => this.#print(this.#masking.write(bytes.toString("latin1")));
      stdout.on("end", () => emit(exit.flush()));
      stdout.on("data", (chunk: Buffer) => {
        emit(exit.take(chunk));
        if (exit.code !== undefined) resolve(exit.code);
      });
      // Only a wrapper that was killed, or never ran, ends with no exit code in its output.
      this.#wrapper.on("exit", async (code, signal) => {
        await within(drainMs, this.#wrapperClosed);
        if (this.#started || this.#ending) resolve(signal ? 128 + constants.signals[signal] : (code ?? 1));
        else fail(firstLine(complaint));
      });
    });
  }
}

function launchOf(place: CommandPlace, mark: string, background: boolean) {
  mkdirSync(place.outputFolder, { recursive: true }); // It must be there to be mounted.
  const bash = findProgram("bash", [...searchPath(place.env), "/bin"]);
  // Under SSH, bash reads ~/.bashrc even for `-c`.
  const shell = bash ? [bash, "--norc", "-c", shellScript, "bash"] : ["/bin/sh", "-c", shellScript, "sh"];
  const prefix = place.confinement ? confinedPrefix(place.confinement, place.folder, place.env) : [];
  const after = place.confinement && background ? "linger" : "leave";
  const env = { ...commandEnvironment(place), ...unattended, [markVariable]: mark };
  return launchBehind(prefix, ["/bin/sh", "-c", wrapperScript, "offshoot", mark, after, ...shell], env);
}

function notStarted(cause: unknown): OffshootError {
  const detail = cause instanceof Error ? cause.message : String(cause);
  const hint = "Check that the sandbox's folder is there. If confinement is the cause, set OFFSHOOT_CONFINE=off.";
  return new OffshootError("unsupported", `The command could not be started (${detail}).`, hint, { cause });
}

function within(ms: number, done: Promise<void>): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms);
    void done.then(() => resolve(clearTimeout(timer)));
  });
}
