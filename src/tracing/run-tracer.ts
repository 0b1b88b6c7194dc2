import { context } from "@opentelemetry/api";
import { callsOf, type Entry } from "../core/entries.ts";
import type { Environment } from "../core/environment.ts";
import { questionOf, type ThreadState } from "../core/fold.ts";
import type { Step } from "../core/next-step.ts";
import type { Settings } from "../core/settings.ts";
import { RunSpan, type RunStatus, type TracedRun } from "./run-span.ts";
import { wantsContent } from "./tracer.ts";

interface Thread {
  readonly session: { readonly id: string; readonly settings: Settings };
  readonly state: ThreadState;
  readonly entries: readonly Entry[];
}

/** Follows one lease holder, and keeps a span open for the run that it is advancing. */
export class RunTracer implements Disposable {
  readonly #thread: Thread;
  readonly #withContent: boolean;
  #open: RunSpan | undefined;
  /** It outlasts the span's end, for the step that closes the run. */
  #context = context.active();

  constructor(thread: Thread, env: Environment) {
    this.#thread = thread;
    this.#withContent = wantsContent(env);
  }

  /** Starts the span of the run that `step` belongs to, unless that is open. */
  enter(step: Step): void {
    const { session, state } = this.#thread;
    const openRunId = state.run?.phase === "open" ? state.run.id : undefined;
    const runId = step.kind === "deliver" ? step.row.runId : openRunId;
    if (runId === this.#open?.runId) return;
    this.#end();
    if (runId === undefined) return;
    this.#open = new RunSpan(this.#runOf(runId, step), { sessionId: session.id, withContent: this.#withContent });
    this.#context = this.#open.context;
  }

  inRun<Result>(work: () => Result): Result {
    return context.with(this.#context, work);
  }

  inCall<Result>(index: number, work: () => Result): Result {
    return context.with(this.#open?.calls.contextOf(index) ?? this.#context, work);
  }

  onCallStart(index: number): void {
    this.#open?.calls.start(index);
  }

  /** The span ends with the run's last entry, so that it is there by the time that the sender has its result. */
  onEntry(entry: Entry): void {
    if (entry.runId !== this.#open?.runId) return;
    this.#open.record(entry);
    const { run, seq } = this.#thread.state;
    if (entry.seq === seq && run?.id === entry.runId && run.phase !== "open") this.#end();
  }

  [Symbol.dispose](): void {
    this.#end();
  }

  #runOf(id: string, step: Step): TracedRun {
    const { session, state, entries } = this.#thread;
    const prompt = step.kind === "deliver" ? step.row.input : undefined;
    const reply = state.openCalls.length > 0 ? entries.findLast((entry) => entry.kind === "assistant") : undefined;
    return {
      id,
      carried: id === state.run?.id ? state.run.carried : prompt?.message.carried,
      settings: { ...session.settings, ...prompt?.settings },
      calls: reply ? callsOf(reply) : [],
    };
  }

  #end(): void {
    this.#open?.end(statusOf(this.#open.runId, this.#thread.state));
    this.#open = undefined;
  }
}

function statusOf(runId: string, state: ThreadState): RunStatus {
  if (state.run?.id !== runId || state.run.phase === "inherited") return "discarded";
  if (state.run.phase !== "open") return state.run.phase;
  return questionOf(state) ? "waiting" : "unfinished";
}
