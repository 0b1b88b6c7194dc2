// What the workflow and the workers say to each other. All of it ends up in histories, so it only grows.

export interface Route {
  readonly taskQueue: string;
  /** For a slice to start, and between its heartbeats. */
  readonly timeoutMs: number;
}

/**
 * How a slice ends. `awaiting`: the session waits for subagents, and wakes the workflow when it has more to do.
 * `left`: this worker has released the session, or could not take it.
 */
export type Outcome = "resting" | "more" | "awaiting" | "left";

/** Quick, and run by whichever worker has the workflow. */
export interface StoreActivities {
  /** Undefined if the session has no work for the workers, or none of them can take it. */
  route(sessionId: string): Promise<Route | undefined>;
  stop(sessionId: string): Promise<void>;
}

/** Run on the queue of the session's runner. */
export interface SliceActivities {
  advance(sessionId: string): Promise<Outcome>;
}

export const workflowType = "session";
export const wakeSignal = "wake";

export const workflowIdOf = (sessionId: string): string => `offshoot-${sessionId}`;
export const sharedQueue = (storeId: string): string => `offshoot-${storeId}`;
export const runnerQueue = (storeId: string, runnerId: string): string => `offshoot-${storeId}-${runnerId}`;
