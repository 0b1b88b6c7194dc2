import { onAbort } from "../../core/async/abort.ts";
import { ScopeStack } from "../../core/async/scope-stack.ts";
import { TimeLimit } from "../../core/async/time-limit.ts";
import { badInput } from "../../core/errors.ts";
import { Signers } from "../signers.ts";
import { Command } from "./command.ts";
import type { CommandOptions, CommandResult } from "./options.ts";
import type { ShellConfig } from "./shell-config.ts";

/** How long a call waits for a background command, so that one which fails at once is reported as failed. */
const backgroundStartMs = 1000;

type Ending = Pick<CommandResult, "ending" | "exitCode">;

/** The commands of one open runtime. None of them outlives it, or its process. */
export class Commands implements AsyncDisposable {
  readonly signers = new Signers();
  /** Each live command, with its sandbox's id if it runs in the background. */
  readonly #live = new Map<Command, string | undefined>();
  readonly #disposal = new AbortController();

  async run(shell: ShellConfig, text: string, options: CommandOptions): Promise<CommandResult> {
    if (text.includes("\0")) {
      throw badInput("A command cannot hold a NUL character.", "Write it as printf '\\0'.");
    }
    const signals = [this.#disposal.signal, ...(options.signal ? [options.signal] : [])];
    if (signals.some(({ aborted }) => aborted)) return { ending: "stopped", exitCode: null, output: "", cut: false };

    const command = new Command(shell, text, options);
    this.#live.set(command, options.background ? shell.sandboxId : undefined);
    const ending = await endingOf(command, options, signals).catch(async (error: unknown) => {
      await this.#end(command, "kill");
      throw error;
    });
    if (ending.ending === "running") {
      command.detach();
      // A failure to remove its files has nobody to be reported to, and the processes are gone.
      command
        .gone()
        .then(() => this.#end(command, "kill"))
        .catch(() => {});
    } else {
      await this.#end(command, ending.ending === "exited" ? "kill" : "terminate");
    }
    const { output, cut } = command.output();
    const note = shell.confinement?.explain?.(text, output, Boolean(ending.exitCode));
    return { ...ending, output: note ? `${output.trimEnd()}\n${note}\n`.trimStart() : output, cut };
  }

  /** Whether something may be changing the sandbox's files between calls. */
  hasBackground(sandboxId: string): boolean {
    return [...this.#live.values()].includes(sandboxId);
  }

  async endBackground(sandboxId: string): Promise<void> {
    const commands = [...this.#live].filter(([, owner]) => owner === sandboxId);
    await Promise.all(commands.map(([command]) => this.#end(command, "terminate")));
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#disposal.abort();
    this.signers[Symbol.dispose]();
    await Promise.all([...this.#live.keys()].map((command) => this.#end(command, "terminate")));
  }

  async #end(command: Command, how: "terminate" | "kill"): Promise<void> {
    try {
      await command.end(how);
    } finally {
      this.#live.delete(command);
    }
  }
}

/** Waits for an exit, a stop or the time limit. A background command has exited only when none of it is left. */
async function endingOf(command: Command, options: CommandOptions, signals: AbortSignal[]): Promise<Ending> {
  const waitMs = options.background ? backgroundStartMs : (options.timeoutMs ?? Infinity);
  const late = options.background ? "running" : "timed_out";
  await using scope = new ScopeStack();
  return await new Promise<Ending>((resolve, reject) => {
    scope.use(new TimeLimit(waitMs, () => resolve({ ending: late, exitCode: null })));
    scope.use(onAbort(AbortSignal.any(signals), () => resolve({ ending: "stopped", exitCode: null })));
    command.exited
      .then(async (exitCode) => {
        if (options.background) await command.gone();
        resolve({ ending: "exited", exitCode });
      })
      .catch(reject);
  });
}
