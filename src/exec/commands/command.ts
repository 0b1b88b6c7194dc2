import assert from "node:assert";
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { Socket } from "node:net";
import { constants } from "node:os";
import { StringDecoder } from "node:string_decoder";
import { messageOf, type OffshootError, unsupported } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { MaskingStream, Secrets } from "../../core/secrets/masking.ts";
import { firstLine, wellFormed } from "../../core/text/text.ts";
import { executorFor } from "../confinement.ts";
import { listeningPorts } from "../processes/ports.ts";
import type { Launch, ProcessTree } from "../processes/process-tree.ts";
import { findProgram, searchPath } from "../search-path.ts";
import { systemSearchPath } from "../system-files.ts";
import { ExitReader } from "./exit-reader.ts";
import { type CommandFiles, commandFiles } from "./files.ts";
import type { CommandOptions } from "./options.ts";
import { type ShownOutput, showOutput } from "./output.ts";
import { exitMarker, shellScript, wrapperScript } from "./scripts.ts";
import { commandEnvironment, type ShellConfig, unattended } from "./shell-config.ts";
import { Spool } from "./spool.ts";

/** One shell command and its output, from its start until the last of its processes has ended. */
export class Command {
  /** The shell's exit code, once all that it printed has been read. Rejects if it could not be started. */
  readonly exited: Promise<number>;
  readonly #id: string;
  readonly #files: CommandFiles;
  readonly #spool: Spool;
  readonly #masking: MaskingStream;
  readonly #decoder = new StringDecoder();
  readonly #tree: ProcessTree;
  #onOutput: CommandOptions["onOutput"];
  #started = false;
  #ending: Promise<void> | undefined;

  constructor(shell: ShellConfig, text: string, options: CommandOptions) {
    const { id, background = false, isService = false, onOutput } = options;
    mkdirSync(shell.outputFolder, { recursive: true }); // The folder must be there to be mounted.
    const executor = executorFor(shell.confinement, shell.env);
    const mark = `${id}-${newId()}`;
    this.#id = id;
    this.#onOutput = onOutput;
    this.#files = commandFiles(shell.outputFolder, id);
    this.#spool = new Spool(this.#files.log, { rollsOver: isService });
    this.#masking = new MaskingStream(shell.secrets ?? (() => Secrets.none));
    let fail = (_cause: unknown) => {};
    this.#tree = executor.spawn(launchOf(shell, mark, (background || isService) && executor.endsWithProgram), {
      mark,
      stdio: ["ignore", "pipe", "pipe", "pipe"],
      stopFile: background ? this.#files.stop : undefined,
      onError: (error) => fail(error),
    });
    this.exited = new Promise((resolve, reject) => {
      fail = (cause) => reject(notStarted(cause));
      this.#run(text, mark, resolve, fail);
    });
  }

  output(): ShownOutput {
    return showOutput(this.#id, this.#spool.ends());
  }

  /** Resolves when nothing that the command started is left. */
  gone(): Promise<void> {
    return this.#tree.gone();
  }

  listeningPorts(): number[] {
    return listeningPorts(this.#tree.pids());
  }

  /** From now on the command reports to nobody, and does not keep this process alive. */
  detach(): void {
    this.#onOutput = undefined;
    this.#tree.unref();
  }

  /** Ends the command's processes, closes its log, and removes its other files. */
  end(how: "terminate" | "kill"): Promise<void> {
    this.#ending ??= this.#end(how);
    return this.#ending;
  }

  async #end(how: "terminate" | "kill"): Promise<void> {
    if (how === "terminate" && this.#started) await this.#tree.terminate();
    await this.#tree.kill();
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

  #run(text: string, mark: string, onExit: (code: number) => void, fail: (cause: unknown) => void): void {
    const wrapper = this.#tree.child;
    if (wrapper.pid === undefined) return;
    const [, stdout, stderr, control] = wrapper.stdio;
    assert(stdout && stderr && control instanceof Socket);

    // The command is handed over last, so there is no moment at which it runs unwatched or unrecorded.
    control.on("error", () => {}); // The wrapper has been killed.
    control.once("data", () => {
      this.#started = true;
      if (!this.#ending) control.end(text + mark);
    });
    writeFileSync(this.#files.record, `${wrapper.pid} ${mark}\n`);

    let firstError = "";
    stderr.setEncoding("utf8").on("data", (more: string) => {
      firstError ||= more;
    });
    const exit = new ExitReader(exitMarker(mark));
    const emit = (bytes: Buffer) => this.#print(this.#masking.write(bytes.toString("latin1")));
    stdout.on("end", () => emit(exit.flush()));
    stdout.on("data", (chunk: Buffer) => {
      emit(exit.take(chunk));
      if (exit.code !== undefined) onExit(exit.code);
    });
    // Only a wrapper that was killed, or never ran, ends with no exit code in its output.
    wrapper.on("exit", async (code, signal) => {
      await this.#tree.drain();
      if (this.#started || this.#ending) onExit(signal ? 128 + constants.signals[signal] : (code ?? 1));
      else fail(firstLine(firstError));
    });
  }
}

function launchOf(shell: ShellConfig, mark: string, lingers: boolean): Launch {
  const bash = findProgram("bash", shell.confinement?.strict ? systemSearchPath : [...searchPath(shell.env), "/bin"]);
  // Under SSH, bash reads ~/.bashrc even for `-c`.
  const inner = bash ? [bash, "--norc", "-c", shellScript, "bash"] : ["/bin/sh", "-c", shellScript, "sh"];
  return {
    command: "/bin/sh",
    args: ["-c", wrapperScript, "offshoot", mark, lingers ? "linger" : "leave", ...inner],
    cwd: shell.folder,
    env: { ...commandEnvironment(shell), ...unattended },
  };
}

function notStarted(cause: unknown): OffshootError {
  const hint = "Check that the sandbox's folder is there. If confinement is the cause, set OFFSHOOT_CONFINE=off.";
  return unsupported(`The command could not be started (${messageOf(cause)}).`, hint, { cause });
}
