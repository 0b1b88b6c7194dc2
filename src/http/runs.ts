// The runs that a server answers for: those that it was asked for, and those of servers that have died.

import type { Scope } from "../app/scope.ts";
import { toFailure } from "../core/errors.ts";
import type { InboxRow } from "../core/inbox.ts";
import type { SessionEvent } from "../library/events.ts";
import { watchInput, watchRun } from "../library/runs.ts";
import { resumeSession } from "../runs/prompt.ts";
import { readInbox } from "../store/conversation/inbox.ts";
import { getSession, type SessionRecord, updateSession } from "../store/conversation/sessions.ts";
import { serverResource, sessionResource } from "../store/coordination/resources.ts";
import { forgetServed, markServed, servedRuns, takeOver } from "../store/coordination/served-runs.ts";
import type { RunResult } from "../views/result.ts";
import { viewSession } from "../views/session.ts";
import type { Log } from "./log.ts";
import { type LiveEvent, Progress } from "./progress.ts";

type Job = () => Promise<RunResult>;

/** One session's work. It takes one place under the limit, however much is queued in it. */
interface Line {
  readonly jobs: Job[];
  readonly progress: Progress;
}

export interface RunsOptions {
  readonly serverId: string;
  /** How many sessions may run at once. */
  readonly limit: number;
  readonly log: Log;
  readonly stopping: AbortSignal;
}

export class Runs {
  readonly #scope: Scope;
  readonly #options: RunsOptions;
  readonly #lines = new Map<string, Line>();
  /** Those that wait for a place, in the order of their coming. */
  readonly #waiting = new Map<string, Line>();

  constructor(scope: Scope, options: RunsOptions) {
    this.#scope = scope;
    this.#options = options;
  }

  /** Sees accepted input through in the background. */
  seeThrough(session: SessionRecord, row: InboxRow): void {
    this.#add(session.id, () => watchInput(this.#scope, session, row, {}));
  }

  /** Takes on a run that this server did not begin. Call it before the input that makes the run go on. */
  async adopt(sessionId: string): Promise<void> {
    const { serverId } = this.#options;
    for (const runId of await this.#unfinished(sessionId))
      await markServed(this.#scope.runtime.store.db, { sessionId, runId, serverId });
  }

  resume(session: SessionRecord): void {
    const { runtime } = this.#scope;
    this.#add(session.id, async () => {
      const now = (await getSession(runtime.store.db, { id: session.id })) ?? session;
      return watchRun(this.#scope, now, {}, { runId: undefined, start: (watch) => resumeSession(runtime, now, watch) });
    });
  }

  progressOf(sessionId: string): LiveEvent[] {
    return this.#lines.get(sessionId)?.progress.events ?? [];
  }

  /** Resumes the interrupted runs of dead servers, and those of ours that another process took on and dropped. */
  async takeUpInterrupted(): Promise<void> {
    const { runtime } = this.#scope;
    const { db, leases } = runtime.store;
    const { serverId } = this.#options;
    for (const run of await servedRuns(db)) {
      const isOurs = run.serverId === serverId;
      if (this.#lines.has(run.sessionId) || (!isOurs && (await leases.holderOf(serverResource(run.serverId)))))
        continue;
      if (!(await this.#unfinished(run.sessionId)).has(run.runId)) await forgetServed(db, run);
      else {
        const session = await getSession(db, { id: run.sessionId });
        if (!session || (await viewSession(runtime, session)).status !== "interrupted") continue;
        if (!isOurs && !(await takeOver(db, run, serverId))) continue;
        await this.adopt(session.id);
        this.resume(session);
      }
    }
  }

  /** For a process that is about to leave its runs on purpose, which must not count as their having crashed it. */
  async excuse(): Promise<void> {
    const { db, leases } = this.#scope.runtime.store;
    for (const id of this.#lines.keys())
      if (leases.holds(sessionResource(id))) await updateSession(db, id, { crashes: null });
  }

  #add(sessionId: string, job: Job): void {
    const line = this.#lines.get(sessionId);
    if (line) return void line.jobs.push(job);
    const first = { jobs: [job], progress: new Progress() };
    for (const lines of [this.#lines, this.#waiting]) lines.set(sessionId, first);
    this.#admit();
  }

  #admit(): void {
    const { limit, stopping } = this.#options;
    for (const [sessionId, line] of this.#waiting) {
      if (stopping.aborted || this.#lines.size - this.#waiting.size >= limit) return;
      this.#waiting.delete(sessionId);
      void this.#scope.track(this.#work(sessionId, line));
    }
  }

  async #work(sessionId: string, { jobs, progress }: Line): Promise<void> {
    const { log, stopping } = this.#options;
    const { events } = this.#scope;
    const onEvent = (event: SessionEvent) => progress.add(event);
    events.on(sessionId, onEvent);
    let lastOutcome = "";
    for (let job = jobs.shift(); job && !stopping.aborted; job = jobs.shift()) {
      const began = performance.now();
      let isGivenUp = false;
      try {
        const { runId, status, usage, error, question } = await job();
        // A prompt and the messages that steer it come to one result.
        const outcome = `${runId} ${status} ${question?.id}`;
        const ms = Math.round(performance.now() - began);
        const spent = { input_tokens: usage.inputTokens, output_tokens: usage.outputTokens, cost_usd: usage.costUsd };
        if (outcome !== lastOutcome)
          log("run", { session_id: sessionId, run_id: runId, status, ms, ...spent, error: error?.code });
        lastOutcome = outcome;
      } catch (error) {
        const { code, message, hint } = toFailure(error);
        // Busy: another process has resumed it first.
        isGivenUp = code !== "busy";
        if (isGivenUp) events.emit(sessionId, { type: "notice", text: `${message} ${hint}` });
        if (isGivenUp) log("run", { session_id: sessionId, status: "interrupted", error: code, message });
      }
      // What cannot be forgotten now is forgotten by the next round of `takeUpInterrupted`.
      await this.#forget(sessionId, { all: isGivenUp && jobs.length === 0 }).catch(() => {});
    }
    events.off(sessionId, onEvent);
    this.#lines.delete(sessionId);
    this.#admit();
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
