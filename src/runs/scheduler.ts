// Starts the runs that no caller waits for: timed prompts that are due, and what another process has left unfinished.
// Any number of processes may do this at once. The move to the inbox and the session's lease each have one winner.
import { Serial } from "../core/async/serial.ts";
import { crashPoint } from "../core/crash-point.ts";
import { type ErrorCode, toFailure } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { codeAgentOf } from "../loop/config/registry.ts";
import { readSession, type SessionRecord } from "../store/conversation/sessions.ts";
import { dueBy, readTimedPrompts, type TimedRow } from "../store/conversation/timed-prompts.ts";
import { sessionsWithTimedInput, unfinishedSessions } from "../store/conversation/unfinished.ts";
import { idOf } from "../store/coordination/resources.ts";
import { isAwaitedElsewhere } from "../store/coordination/senders.ts";
import { viewSession } from "../views/session.ts";
import type { EngineRuntime } from "./engines/engine.ts";
import { readSessionSnapshot, type SessionSnapshot } from "./engines/goal.ts";
import { queueTimedPrompt } from "./input/timed.ts";
import { checkNotAttached } from "./leases.ts";
import { SessionQueue } from "./queue.ts";
import { checkCanContinue } from "./resume.ts";
import type { Supervisor } from "./supervisor.ts";

/** What a process takes on: the timed prompts that it has sent itself; everyone's; or those and programs' unfinished runs. */
export type Duty = "own" | "timed" | "all";

/** The store is polled, since a process that dies or suspends wakes nobody. */
const pollMs = 1000;
/** How long a due prompt is left to its live sender, which would run it with its own environment and model objects. */
const senderFirstMs = 5000;
/** How long a session that could not be run here is left alone. */
const retryMs = 30_000;
const maxSessionsAtOnce = 100;

/** Another process has the session or its agent, it has been removed, or this process is leaving. */
const unremarkable: ReadonlySet<ErrorCode> = new Set(["busy", "agent_unavailable", "not_found", "lease_lost"]);

export class Scheduler {
  readonly #runtime: EngineRuntime & { readonly runs: Supervisor };
  readonly #duty: Duty;
  readonly #stopping = new AbortController();
  readonly #queue = new SessionQueue(maxSessionsAtOnce, this.#stopping.signal);
  readonly #polls = new Serial();
  readonly #jobs = new Set<Promise<unknown>>();
  /** The sessions to which this process has sent a timed prompt. */
  readonly #own = new Set<string>();
  /** By the id of a session, or of a timed prompt that has an agent or a model of its own. */
  readonly #failures = new Map<string, { readonly message: string; readonly retryAt: number }>();
  #lastPollError: string | undefined;
  #timer: NodeJS.Timeout | undefined;

  constructor(runtime: EngineRuntime & { readonly runs: Supervisor }, duty: Duty) {
    this.#runtime = runtime;
    this.#duty = duty;
  }

  /** Looks for work now, and from now on. */
  start(): void {
    void this.#polls.run(() => this.#poll());
  }

  /** This process has stored a timed prompt. */
  expect(sessionId: string, entryId: string, dueAt: number): void {
    const isFirst = this.#own.size === 0;
    this.#own.add(sessionId);
    for (const id of [sessionId, entryId]) this.#failures.delete(id);
    if (isFirst || dueAt <= Date.now() + pollMs) this.start();
  }

  /** Starts nothing more. Resolves once the runs that it has started are over, which is for the supervisor to see to. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    clearTimeout(this.#timer);
    await this.#polls.idle;
    await Promise.all(this.#jobs);
  }

  async #poll(): Promise<void> {
    const { store, caller } = this.#runtime;
    const { signal } = this.#stopping;
    if (signal.aborted) return;
    clearTimeout(this.#timer);
    const now = Date.now();
    let nextAt = now + pollMs;
    try {
      for (const id of await this.#unattended()) this.#add(id, () => this.#resume(id));
      for (const { sessionId: id, entryId, dueAt } of await dueBy(store.db, nextAt)) {
        if (this.#hasJustFailed(entryId)) continue;
        if (dueAt > now) nextAt = Math.min(nextAt, dueAt);
        else if (this.#duty !== "own" || this.#own.has(id)) this.#add(id, () => this.#runDue(id));
      }
      this.#lastPollError = undefined;
    } catch (error) {
      const { message } = toFailure(error);
      if (message !== this.#lastPollError) caller.notify(message);
      this.#lastPollError = message;
    }
    if (signal.aborted) return;
    this.#timer = setTimeout(() => this.start(), Math.max(0, nextAt - Date.now()));
    // A program that only sends a timed prompt may end, and leave it to another.
    if (this.#duty === "own") this.#timer.unref();
  }

  async #unattended(): Promise<string[]> {
    const { store, runs } = this.#runtime;
    if (this.#duty === "own") return [];
    // A process may have died just after it moved a timed prompt to the inbox.
    const ids = await (this.#duty === "all" ? unfinishedSessions : sessionsWithTimedInput)(store.db);
    if (ids.length === 0) return [];
    const held = (await store.leases.liveOfKind("session")).map(({ resource }) => idOf(resource));
    const attended = new Set([...held, ...runs.sessionIds]);
    return ids.filter((id) => !attended.has(id));
  }

  #add(sessionId: string, work: () => Promise<void>): void {
    if (this.#queue.has(sessionId) || this.#hasJustFailed(sessionId)) return;
    void this.#queue.add(sessionId, async () => {
      const job = work().then(
        () => this.#failures.delete(sessionId),
        (error: unknown) => this.#noteFailure(sessionId, error),
      );
      this.#jobs.add(job);
      await job.finally(() => this.#jobs.delete(job));
    });
  }

  #hasJustFailed(id: string): boolean {
    return Date.now() < (this.#failures.get(id)?.retryAt ?? 0);
  }

  #noteFailure(sessionId: string, error: unknown, id = sessionId): void {
    const { code, message } = toFailure(error);
    const isNew = this.#failures.get(id)?.message !== message;
    if (isNew && !unremarkable.has(code))
      this.#runtime.caller.notify(`Session ${sessionId} cannot run here: ${message}`);
    if (code !== "busy") this.#failures.set(id, { message, retryAt: Date.now() + retryMs });
  }

  async #resume(sessionId: string): Promise<void> {
    const runtime = this.#runtime;
    const snapshot = await readSessionSnapshot(runtime.store.db, sessionId);
    const { session } = snapshot;
    // A subagent continues when its parent's call does.
    if (session.parent || !isForPrograms(snapshot)) return;
    codeAgentOf(runtime, session.settings.agent);
    const { status, claimed } = await viewSession(runtime, session);
    if (claimed || this.#stopping.signal.aborted) return;
    const { runId } = session.summary;
    if (status === "interrupted") await runtime.runs.resume(session, {}, { isBackground: true }).result;
    // Its process died between the run's end and `onSessionEnd`.
    else if ((status === "idle" || status === "failed") && session.closing && runId)
      await runtime.runs.follow(session, runId, { isBackground: true }).result;
  }

  /** Runs the session's due prompts one after another, so that a stop cancels none but the present one. */
  async #runDue(sessionId: string): Promise<void> {
    const runtime = this.#runtime;
    for (let due = await this.#nextDue(sessionId); due; due = await this.#nextDue(sessionId)) {
      const session = await readSession(runtime.store.db, sessionId);
      await checkNotAttached(runtime, session, phrase`See where it stands with ${action("show", session.name)}.`);
      if (!(await this.#canRun(session, due))) continue;
      if (this.#stopping.signal.aborted) return;
      const row = await queueTimedPrompt(runtime, sessionId, due.entryId);
      if (!row) return;
      crashPoint("timed_prompt_queued");
      await runtime.runs.attach(session, row, { isBackground: true }).result;
    }
  }

  /** What this process could only fail is left to wait. False if that is for the prompt's own sake, so others may pass it. */
  async #canRun(session: SessionRecord, { entryId, input }: TimedRow): Promise<boolean> {
    const settings = { ...session.settings, ...input.settings };
    try {
      codeAgentOf(this.#runtime, settings.agent);
      await checkCanContinue(this.#runtime, { ...session, settings });
      this.#failures.delete(entryId);
      return true;
    } catch (error) {
      const isMissing = ["agent_unavailable", "model_unavailable"].includes(toFailure(error).code);
      if (!isMissing || !(input.settings?.agent || input.settings?.model)) throw error;
      this.#noteFailure(session.id, error, entryId);
      return false;
    }
  }

  async #nextDue(sessionId: string): Promise<TimedRow | undefined> {
    const limit = 100 + this.#failures.size;
    const due = await readTimedPrompts(this.#runtime.store.db, sessionId, { dueBy: Date.now(), limit });
    for (const row of due) if (!this.#hasJustFailed(row.entryId) && (await this.#mayTake(row))) return row;
    return undefined;
  }

  async #mayTake(row: TimedRow): Promise<boolean> {
    const { store, givenExtensions } = this.#runtime;
    const { sender, timing } = row.input;
    if (sender === store.leases.holderId) return true;
    if (this.#duty === "own") return false;
    if (Date.now() < timing.dueAt + senderFirstMs && (await isAwaitedElsewhere(store, row))) return false;
    // A program that resumes runs stands for the sender, even in a later version. A worker must have the sender's guards.
    const offered = (await givenExtensions?.(undefined)) ?? [];
    return this.#duty === "all" || timing.extensions.every((each) => offered.includes(each));
  }
}

/** A person's run on the command line would continue unasked, with this program's keys and confinement. */
const isForPrograms = ({ session: { settings, summary }, inbox }: SessionSnapshot): boolean =>
  Boolean(settings.agent.inCode || summary.isSuspended || summary.isFromProgram) ||
  inbox.some(({ input }) => input.kind === "prompt" && input.message.carried?.isFromProgram);
