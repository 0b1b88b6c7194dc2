import type { Agent } from "../agents/agent.ts";
import type { Schema } from "../core/schema.ts";
import type { OnEvent } from "../loop/events.ts";
import type { RunResult } from "../views/result.ts";

export interface RunHandle {
  /** Resolves when the run has ended, or waits for a person, whichever process advances it. */
  readonly result: Promise<RunResult>;
  /** Stops the run, or withdraws its prompt if that is still queued behind another. `result` then says `stopped`. */
  stop(): void;
  /** Nobody will wait for the result. The run continues in the background, and a failure becomes a notice. */
  detach(): void;
}

export interface RunOptions {
  /** Aborting it before the result has come stops the run. */
  readonly signal?: AbortSignal;
  /** Given all that happens in the session until the result. */
  readonly onEvent?: OnEvent;
  /** Events start after this `seq`. By default they start now, or with the input's own entry if it has one already. */
  readonly after?: number;
  /** The shape of the final answer. The result has the answer as this schema gives it back. */
  readonly output?: Schema;
  /** A holder also runs the queued prompts that nobody else waits for. With this, the result comes only after those. */
  readonly untilIdle?: boolean;
  /** The caller is a subagent's parent. Closing stops only the parent, which then records a stopped call and not a failed one. */
  readonly isForParent?: boolean;
  /** Take the place of the process's agents, for a caller that makes an agent for each run. */
  readonly agents?: ReadonlyMap<string, Agent>;
  /** Decides when the run starts. */
  schedule?(sessionId: string, start: () => Promise<RunResult>): Promise<RunResult>;
}
