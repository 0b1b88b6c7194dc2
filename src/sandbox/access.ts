import type { Git } from "./git.ts";

export interface CommandOptions {
  /** Names the command's log in the output folder, and marks its processes. Letters and digits only. */
  readonly id: string;
  readonly timeoutMs?: number;
  /** Returns soon after the start, and leaves it running until a stop, a restore or this process's exit. */
  readonly background?: boolean;
  readonly signal?: AbortSignal;
  readonly onOutput?: (text: string) => void;
}

export interface CommandResult {
  /** `running`: a background command that was still alive when the call returned. */
  readonly ending: "exited" | "timed_out" | "stopped" | "running";
  readonly exitCode: number | null;
  /** Both streams, as written. Where they are long, their start and end and how to read the rest. */
  readonly output: string;
  /** Whether `output` leaves something out. */
  readonly cut: boolean;
}

/** What a tool may do with a sandbox. */
export interface SandboxAccess {
  readonly id: string;
  /** The real, absolute path of the folder. It never goes into text for a model. */
  readonly folder: string;
  /** Where commands' logs are, as `ID.log`. Models know it as `$OFFSHOOT_OUTPUT`, and can only read it. */
  readonly outputFolder: string;
  /** Git with the folder as its work tree and the user's ignore rules. It loads no config that an agent can write. */
  readonly git: Git;
  /** Each one's folder inside `folder`, empty where it is the only one, and `git` for that folder. */
  readonly checkouts: readonly { readonly dir: string; readonly git: Git }[];
  /** Must be awaited before a tool writes `path` (real and absolute) by itself, so that the bytes there are saved. */
  willWrite(path: string): Promise<void>;
  /** Puts a log back in the output folder from the store, as a fork needs. Does nothing for an unknown one. */
  recallOutput(id: string): Promise<void>;
  /** Runs a shell command in the folder. */
  run(command: string, options: CommandOptions): Promise<CommandResult>;
}
