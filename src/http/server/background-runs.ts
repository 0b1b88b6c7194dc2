// The runs that a server answers for. They outlive their requests, and another server resumes them if this one dies.

import type { Scope } from "../../app/scope.ts";
import { toFailure } from "../../core/errors.ts";
import type { RunOptions } from "../../runs/handle.ts";
import type { SessionQueue } from "../../runs/queue.ts";
import { RunSuspended } from "../../runs/suspended.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { getSession, updateSession } from "../../store/conversation/sessions.ts";
import { serverResource, sessionResource } from "../../store/coordination/resources.ts";
import { forgetServed, markServed, servedRuns, takeOver } from "../../store/coordination/served-runs.ts";
import type { RunResult } from "../../views/result.ts";
import { viewSession } from "../../views/session.ts";

/** Logs one event. Its fields hold ids, codes and messages of ours, and never a query, a header or a body. */
export type Log = (event: string, fields?: Readonly<Record<string, unknown>>) => void;

export class BackgroundRuns {
  /** For the supervisor: the run starts when the server's limit allows, and its outcome is logged. */
  readonly options: RunOptions = {
    schedule: (sessionId, start) => this.#queue.add(sessionId, () => this.#scope.track(this.#run(sessionId, start))),
  };
  readonly #scope: Scope;
  readonly #log: Log;
  readonly #queue: SessionQueue;
  /** By session, what was logged last. A prompt and the messages that steer it come to one result. */
  readonly #lastOutcomes = new Map<string, string>();

  constructor(scope: Scope, queue: SessionQueue, log: Log) {
    this.#scope = scope;
    this.#log = log;
    this.#queue = queue;
  }

  /** Takes on a run that this server did not start. Call it before the run continues. */
  async adopt(sessionId: string): Promise<void> {
    const { db, leases } = this.#scope.runtime.store;
    for (const runId of await this.#unfinished(sessionId))
      await markServed(db, { sessionId, runId, serverId: leases.holderId });
  }

  /** Resumes the interrupted runs of dead servers, and those of ours that another process took on and dropped. */
  async resumeInterrupted(): Promise<void> {
    const { runtime } = this.#scope;
    const { db, leases } = runtime.store;
    const serverId = leases.holderId;
    for (const run of await servedRuns(db)) {
      const isOurs = run.serverId === serverId;
      if (this.#queue.has(run.sessionId) || (!isOurs && (await leases.holderOf(serverResource(run.serverId)))))
        continue;
      if (!(await this.#unfinished(run.sessionId)).has(run.runId)) await forgetServed(db, run);
      else {
        const session = await getSession(db, { id: run.sessionId });
        if (!session || (await viewSession(runtime, session)).status !== "interrupted") continue;
        if (!isOurs && !(await takeOver(db, run, serverId))) continue;
        await this.adopt(session.id);
        runtime.runs.resume(session, {}, this.options);
      }
    }
  }

  /** For a process that is about to leave its runs on purpose, which must not count as their having crashed it. */
  async resetCrashCounts(): Promise<void> {
    const { db, leases } = this.#scope.runtime.store;
    for (const id of this.#queue.sessionIds)
      if (leases.holds(sessionResource(id))) await updateSession(db, id, { crashes: null });
  }

  async #run(sessionId: string, start: () => Promise<RunResult>): Promise<RunResult> {
    const startedAt = performance.now();
    let isGivenUp = false;
    try {
      const result = await start();
      const { runId, status, usage, error, question } = result;
      const outcome = `${runId} ${status} ${question?.id}`;
      const ms = Math.round(performance.now() - startedAt);
      const spent = { input_tokens: usage.inputTokens, output_tokens: usage.outputTokens, cost_usd: usage.costUsd };
      if (outcome !== this.#lastOutcomes.get(sessionId))
        this.#log("run", { session_id: sessionId, run_id: runId, status, ms, ...spent, error: error?.code });
      this.#lastOutcomes.set(sessionId, outcome);
      return result;
    } catch (error) {
      const { code, message, hint } = toFailure(error);
      // Busy means that another process has resumed it first. A suspended run is for the next server.
      isGivenUp = code !== "busy" && !(error instanceof RunSuspended);
      if (isGivenUp) {
        this.#log("run", { session_id: sessionId, status: "interrupted", error: code, message });
        await this.#scope.runtime.live.announce(sessionId, { type: "notice", text: `${message} ${hint}`, runId: null });
      }
      throw error;
    } finally {
      // What cannot be forgotten now is forgotten by the next round of `resumeInterrupted`.
      await this.#forget(sessionId, { all: isGivenUp && !this.#queue.hasMore(sessionId) }).catch(() => {});
      if (!this.#queue.hasMore(sessionId)) this.#lastOutcomes.delete(sessionId);
    }
  }

  /** A run that is given up on is left for a person to resume, or it would be tried again for ever. */
  async #forget(sessionId: string, { all }: { all: boolean }): Promise<void> {
    const { db } = this.#scope.runtime.store;
    const runs = await servedRuns(db, sessionId);
    const unfinished = all ? undefined : await this.#unfinished(sessionId);
    for (const run of runs) if (!unfinished?.has(run.runId)) await forgetServed(db, run);
  }

  async #unfinished(sessionId: string): Promise<Set<string>> {
    const { db } = this.#scope.runtime.store;
    // The inbox is read first: a row leaves it in the transaction that opens its run.
    const queued = (await readInbox(db, sessionId)).map(({ runId }) => runId);
    const { phase, runId } = (await getSession(db, { id: sessionId }))?.summary ?? {};
    return new Set(runId && (phase === "open" || phase === "waiting") ? [runId, ...queued] : queued);
  }
}
