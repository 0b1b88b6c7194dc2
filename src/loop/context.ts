import type { Entry } from "../core/entries.ts";
import { type ErrorCode, toFailure } from "../core/errors.ts";
import type { EarlyReply } from "../drivers/model/early-reply.ts";
import type { RunConfig } from "./config/load-config.ts";
import type { OnEvent } from "./events.ts";
import type { RunHost } from "./host.ts";
import type { Journal } from "./journal.ts";
import type { Listeners } from "./listeners/listeners.ts";
import type { EventAt, PointName } from "./listeners/points.ts";

/** What one step of the loop is given. */
export interface StepContext {
  readonly host: RunHost;
  readonly journal: Journal;
  /** Aborted when a stop reaches the inbox. */
  readonly signal: AbortSignal;
  readonly publish: OnEvent;
  /** The agent's hooks and the session's extensions. */
  readonly listeners: Listeners;
  /** Tells those of them that only watch, after all that they are yet to hear. */
  emit<Name extends PointName>(name: Name, event: EventAt<Name>): Promise<void>;
  /** The run's agent and model. Loaded at first need, so that a stop needs no key. */
  config(): Promise<RunConfig>;
  /** Missing where the model may not be asked before its own step. */
  readonly earlyReply?: EarlyReply;
  /** The step waits for a person and keeps its process, until the result is disposed of. */
  onWaiting?(question: Entry): Disposable;
}

const unrecordable: ReadonlySet<ErrorCode> = new Set(["disk_full", "lease_lost", "store_failed", "agent_unavailable"]);

/** After one of these nothing more can be committed. The run is left open, as after a crash, and can be resumed. */
export const isUnrecordable = (error: unknown): boolean => unrecordable.has(toFailure(error).code);
