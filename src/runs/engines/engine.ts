// An engine decides which process advances a session. test/runs/engine-contract.ts holds each one to these promises.

import type { AgentSpec } from "../../agents/agent.ts";
import type { Entry } from "../../core/entries.ts";
import type { Settings } from "../../core/settings.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import type { AsyncContext } from "../../loop/root-context.ts";
import type { LiveEvents } from "../events/live.ts";
import type { Goal } from "./goal.ts";

export interface Engine extends AsyncDisposable {
  /**
   * Resolves to true once the session has reached `goal`, whichever process took the steps, and even if its holder died on
   * the way. Resolves to false if the signal or the deadline came first while another process had the session.
   * After `suspendSignal`, it may resolve to either without the goal having been reached.
   */
  advanceTo(runtime: EngineRuntime, sessionId: string, goal: Goal, options: AdvanceToOptions): Promise<boolean>;
  /** Whether a run with these settings would go to a worker, whose keys and programs then count instead of ours. */
  wouldDelegate(runtime: EngineRuntime, settings: Settings, sessionId?: string): Promise<boolean>;
}

export interface AdvanceToOptions {
  /** A holder cannot leave a run behind, so while this process has the session, aborting it stops the current run. */
  readonly signal?: AbortSignal;
  /** Once this is aborted, the present step is finished, and what remains is left for another process. Nothing is stopped. */
  readonly suspendSignal?: AbortSignal;
  /** When to stop waiting for another process, in Unix milliseconds. */
  readonly deadline?: number;
  /** The run waits for a person and keeps this process, until the result is disposed of. Only an outside agent's does. */
  onWaiting?(question: Entry): Disposable;
}

/** What starting, advancing and awaiting runs needs from the process. */
export interface EngineRuntime extends LoopRuntime {
  /** Loaded at first need, since most commands advance no session. */
  engine(): Promise<Engine>;
  /** The engine is Temporal. */
  readonly hasWorkers: boolean;
  readonly server?: ServerServices;
  /** A program has opened the runtime through the library. */
  readonly isLibrary?: boolean;
  /** This process continues interrupted runs, so a new prompt queues behind one and does not end it. */
  readonly resumesRuns?: boolean;
  readonly live: LiveEvents;
  /** The loop runs in this, and not in the root context, for a caller that shares its session with nobody. */
  readonly inAsyncContext?: AsyncContext;
  /** Names the extensions that this program has given a session, which a worker must have too. */
  givenExtensions?(sessionId: string | undefined): Promise<readonly string[]>;
}

/** What `offshoot serve` adds. A server's id is its store's `holderId`. */
export interface ServerServices {
  /** Asked before the usual places. It knows the uploaded agents, and those of `--agents`. */
  findAgent(given: string): Promise<AgentSpec | undefined>;
}
