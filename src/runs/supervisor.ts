// The one way to start, await and stop a run. Every surface calls it, and none knows which engine is below.

import { type Caller, withCaller } from "../core/caller.ts";
import type { Entry } from "../core/entries.ts";
import { toFailure } from "../core/errors.ts";
import type { InboxRow } from "../core/inbox.ts";
import type { AdvanceOptions } from "../loop/advance.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import type { Lease } from "../store/coordination/leases.ts";
import type { RunResult } from "../views/result.ts";
import type { EngineRuntime } from "./engines/engine.ts";
import type { RunHandle, RunOptions } from "./handle.ts";
import { Run, type Target } from "./handle.ts";
import type { RunInput } from "./input/send.ts";
import { SessionQueue } from "./queue.ts";
import type { Choices } from "./settings.ts";
import type { Stopped } from "./stop.ts";
import { RunSuspended } from "./suspended.ts";

/** As a function, it is prepared in its turn. */
type GivenInput = RunInput | (() => Promise<RunInput>);

export class Supervisor {
  readonly #runtime: EngineRuntime;
  /** Each run that has been started, with a promise of the end of both its result and its work. */
  readonly #runs = new Map<Run, Promise<unknown>>();
  /** The input that is on its way to the inbox. */
  readonly #sending = new SessionQueue();
  /** By session, the question at which an outside agent waits in this process. */
  readonly #questions = new Map<string, { readonly id: string; readonly answered: AbortSignal }>();
  #isClosing = false;
  #isSuspending = false;

  constructor(runtime: EngineRuntime) {
    this.#runtime = runtime;
  }

  /** The sessions that this process advances or waits for. */
  get sessionIds(): string[] {
    return [...this.#runs.keys()].map((run) => run.session.id);
  }

  get isSuspending(): boolean {
    return this.#isSuspending;
  }

  /** Stores a prompt or an answer, and has its run advanced. The input is durable when this resolves. */
  async submit(
    session: SessionRecord,
    input: GivenInput,
    options?: RunOptions,
  ): Promise<RunHandle & { readonly row: InboxRow }> {
    const row = await this.accept(session, input);
    return { ...this.attach(session, row, options), row };
  }

  /**
   * The first half of `submit`. A session's input is stored in the order of the calls, however long each takes to prepare.
   * `caller` gets the notices, and is by default the process's own.
   */
  accept(session: SessionRecord, input: GivenInput, caller: Partial<Caller> = {}): Promise<InboxRow> {
    return this.#sending.add(session.id, async () => {
      const given = typeof input === "function" ? await input() : input;
      return (await import("./input/send.ts")).sendInput(withCaller(this.#runtime, caller), session, given);
    });
  }

  /** The second half of `submit`, for input that is stored already, such as a new session's first prompt. */
  attach(session: SessionRecord, row: InboxRow, options?: RunOptions): RunHandle {
    return this.#handle(session, { runId: row.runId, row }, options);
  }

  /** Waits for a run to which this caller has sent nothing. */
  follow(session: SessionRecord, runId: string, options?: RunOptions): RunHandle {
    return this.#handle(session, { runId }, options);
  }

  /** Continues an interrupted session. With nothing to resume, the result is the last run's. */
  resume(session: SessionRecord, choices: Choices = {}, options?: RunOptions): RunHandle {
    return this.#handle(session, { resume: choices }, options);
  }

  /** Stops the session's run, in whichever process, and waits until it has. That covers input which is on its way in. */
  async stop(session: SessionRecord, caller: Partial<Caller> = {}): Promise<Stopped> {
    await this.#sending.add(session.id, async () => {});
    return (await import("./stop.ts")).stopSession(withCaller(this.#runtime, caller), session);
  }

  /** Runs the loop here until the session rests, for a caller that has its lease and its own work: an MCP client's call. */
  async perform(sessionId: string, lease: Lease, options: AdvanceOptions = {}): Promise<void> {
    await (await import("./engines/local.ts")).advanceHere(this.#runtime, sessionId, lease, options);
  }

  /** Undefined unless the session's run would end with this process. Otherwise it aborts once that question is answered. */
  whenAnswered(sessionId: string, questionId: string): AbortSignal | undefined {
    const question = this.#questions.get(sessionId);
    if (question?.id === questionId) return question.answered;
    return this.#runsOf(sessionId).some((run) => run.isDetached) ? AbortSignal.abort() : undefined;
  }

  /** Ends the session's outside agent, if it waits here. Its question stands, and whoever answers starts it again. */
  async release(sessionId: string): Promise<void> {
    const detached = this.#runsOf(sessionId).filter((run) => run.isDetached);
    for (const run of detached) this.#end(run);
    await Promise.all(detached.map((run) => run.working));
  }

  /**
   * Leaves each run to the next process after its present step, or in the middle of that once `graceMs` have passed.
   * From now on no run takes a step here, and `close` stops none.
   */
  async suspend(graceMs: number): Promise<void> {
    this.#isClosing = true;
    this.#isSuspending = true;
    for (const run of this.#runs.keys()) this.#end(run);
    using _ = setTimeout(() => {
      for (const run of this.#runs.keys()) run.release();
    }, graceMs);
    await Promise.all(this.#runs.values());
  }

  /** Stops the runs that this process waits for, and any that start later. Resolves when none is left. */
  async close(): Promise<void> {
    this.#isClosing = true;
    for (const run of this.#runs.keys()) this.#end(run);
    while (this.#runs.size > 0) await Promise.all(this.#runs.values());
  }

  #handle(session: SessionRecord, target: Target, options: RunOptions = {}): RunHandle {
    const run = new Run(this.#runtime, session, target, options);
    const start = () => this.#start(run);
    const result = options.schedule ? options.schedule(session.id, start) : start();
    result.catch(() => {}); // The caller may await it later, or never.
    return {
      result,
      stop: () => run.stop(),
      detach: () => {
        run.isDetached = true;
        if (this.#isClosing) this.#end(run);
        result.catch(
          (error: unknown) => error instanceof RunSuspended || this.#runtime.caller.notify(toFailure(error).message),
        );
      },
    };
  }

  #start(run: Run): Promise<RunResult> {
    const { id } = run.session;
    if (this.#isClosing) this.#end(run);
    // A queued prompt cannot start while a question is open, so its sender gets `waiting` for that question too.
    if (this.#questions.has(id)) run.checkWaiting();
    const result = run.start((question) => this.#waitAt(id, question));
    const done = Promise.allSettled([result]).then(async () => {
      if (this.#isClosing) this.#end(run);
      await run.working;
      this.#runs.delete(run);
    });
    this.#runs.set(run, done);
    return result;
  }

  /** An outside agent keeps its process while it waits. Its callers get `waiting` all the same, since they may answer. */
  #waitAt(sessionId: string, question: Entry): Disposable {
    const answered = new AbortController();
    this.#questions.set(sessionId, { id: question.id, answered: answered.signal });
    for (const run of this.#runsOf(sessionId)) run.checkWaiting();
    return {
      [Symbol.dispose]: () => {
        this.#questions.delete(sessionId);
        answered.abort();
      },
    };
  }

  #end(run: Run): void {
    if (this.#isSuspending) run.suspend();
    if (run.isDetached && this.#questions.has(run.session.id)) run.release();
    else if (this.#isSuspending) return;
    else if (run.isDetached) run.abandon();
    else if (!run.options.isForParent) run.stop();
  }

  #runsOf(sessionId: string): Run[] {
    return [...this.#runs.keys()].filter((run) => run.session.id === sessionId);
  }
}
