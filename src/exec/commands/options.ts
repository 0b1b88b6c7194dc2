export interface CommandOptions {
  /** Names the command's log in the output folder, and marks its processes. Letters and digits only. */
  readonly id: string;
  readonly timeoutMs?: number;
  /** The call returns soon, and leaves the command running until a stop, a restore or this process's exit. */
  readonly background?: boolean;
  /** As in the background, but only its owner ends it, and a full log starts again. */
  readonly isService?: boolean;
  readonly signal?: AbortSignal;
  readonly onOutput?: (text: string) => void;
}

export interface CommandResult {
  /** `running`: a background command that was still alive when the call returned. */
  readonly ending: "exited" | "timed_out" | "stopped" | "running";
  readonly exitCode: number | null;
  /** Both streams, as written. Long output has only its start and end, and says how to read the rest. */
  readonly output: string;
  /** Whether `output` leaves something out. */
  readonly cut: boolean;
}
