import {
  callsOf,
  type EndBody,
  type Entry,
  isFinalReply,
  isMessageForClient,
  originOf,
  type QuestionBody,
  type ReplyOrigin,
  type RunLimits,
  type ToolCall,
  type UserBody,
} from "./entries.ts";
import { addUsage, noUsage, type Usage } from "./usage.ts";

/** A call of the latest reply that has no result yet. */
export interface OpenCall {
  /** Unique among all calls, and the same after a crash. */
  readonly key: string;
  readonly index: number;
  readonly call: ToolCall;
  /** Whether the reply was cut off by the output limit at this call. */
  readonly cutOff: boolean;
  readonly origin: ReplyOrigin;
  readonly question?: Entry<QuestionBody>;
  readonly approved?: true;
}

export const callKey = (replyId: string, index: number): string => `${replyId}${index}`;

export interface Run {
  readonly id: string;
  /** An `inherited` run belongs to the thread that this one was forked from, and does not continue here. */
  readonly phase: "open" | "completed" | "inherited" | EndBody["status"];
  readonly limits: RunLimits;
  readonly output?: UserBody["output"];
  readonly tools?: UserBody["tools"];
  readonly carried?: UserBody["carried"];
  readonly turns: number;
  readonly usage: Usage;
}

/** All that the loop needs to know about a thread. */
export interface ThreadState {
  readonly threadId: string | undefined;
  readonly seq: number;
  readonly checkpointId: string | null;
  /** The latest run. */
  readonly run: Run | undefined;
  readonly openCalls: readonly OpenCall[];
  /** The folder that the model was last told about. */
  readonly folder: string | undefined;
  /** The paths that the model has been told are in no checkpoint. */
  readonly skipped: readonly string[];
}

const empty: ThreadState = {
  threadId: undefined,
  seq: 0,
  checkpointId: null,
  run: undefined,
  openCalls: [],
  folder: undefined,
  skipped: [],
};

/** The state of `threadId`, from its entries and those that it inherits. */
export const foldThread = (threadId: string, entries: readonly Entry[]): ThreadState =>
  enter(entries.reduce(foldEntry, empty), threadId);

export function foldEntry(before: ThreadState, entry: Entry): ThreadState {
  const state = { ...enter(before, entry.threadId), seq: entry.seq, checkpointId: entry.checkpointId };
  const withRun = (change: (run: Run) => Partial<Run>) => state.run && { ...state.run, ...change(state.run) };
  const withCall = (index: number, change: Partial<OpenCall>) =>
    state.openCalls.map((open) => (open.index === index ? { ...open, ...change } : open));

  switch (entry.kind) {
    case "user": {
      const steered = state.run?.id === entry.runId ? state.run : undefined;
      const { limits = {}, output, carried } = entry;
      const run = steered ?? { id: entry.runId ?? entry.id, limits, output, carried, turns: 0, usage: noUsage };
      const phase = isMessageForClient(entry) ? "completed" : "open";
      return { ...state, run: { ...run, ...(entry.tools && { tools: entry.tools }), phase } };
    }
    case "assistant": {
      const origin = originOf(entry);
      const openCalls = callsOf(entry).map((call, index, all) => ({
        key: callKey(entry.id, index),
        index,
        call,
        cutOff: entry.finish === "length" && index === all.length - 1,
        origin,
      }));
      const phase = isFinalReply(entry) ? "completed" : "open";
      if (origin === "client") {
        const run: Run = { id: entry.runId ?? entry.id, phase, limits: {}, turns: 1, usage: noUsage };
        return { ...state, run, openCalls };
      }
      const run = withRun(({ turns, usage }) => ({ phase, turns: turns + 1, usage: usageOf([entry], usage) }));
      return { ...state, run, openCalls };
    }
    case "tool_result": {
      const endsRun = state.openCalls[0]?.origin === "client";
      const run = withRun(({ usage, phase }) => ({
        usage: usageOf([entry], usage),
        phase: endsRun ? "completed" : phase,
      }));
      return { ...state, run, openCalls: state.openCalls.filter((open) => open.index !== entry.callIndex) };
    }
    case "question":
      return { ...state, openCalls: withCall(entry.callIndex, { question: entry }) };
    case "approval":
      return { ...state, openCalls: withCall(entry.callIndex, { question: undefined, approved: true }) };
    case "note":
      return {
        ...state,
        folder: entry.folder ?? state.folder,
        skipped: entry.skipped ? state.skipped.concat(entry.skipped) : state.skipped,
        run: withRun(({ phase, usage }) => ({ phase: entry.retry ? "open" : phase, usage: usageOf([entry], usage) })),
      };
    case "compaction":
      if (entry.runId === null) return state;
      return { ...state, run: withRun(({ usage }) => ({ usage: addUsage(usage, entry.usage) })) };
    case "custom":
      // The model does not see this entry, so it says nothing about which files the model knows.
      return { ...state, checkpointId: before.checkpointId };
    case "end":
      return {
        ...state,
        run: withRun(({ usage }) => ({ phase: entry.status, usage: usageOf([entry], usage) })),
        openCalls: [],
      };
  }
}

/** A forked thread inherits entries, but no work: what was open at the cut is never resumed. */
function enter(state: ThreadState, threadId: string): ThreadState {
  if (state.threadId === threadId) return state;
  return {
    ...state,
    threadId,
    run: state.run && { ...state.run, phase: "inherited", carried: undefined },
    openCalls: [],
  };
}

/** The question that the thread waits on, if any. */
export const questionOf = (state: ThreadState): Entry<QuestionBody> | undefined =>
  state.openCalls.find((open) => open.question)?.question;

type MaybeAboutCall = { readonly kind: Entry["kind"]; readonly callIndex?: number };

/** Whether `later`, the entries that follow a question, have answered it or ended its run. */
export const isSettledIn = (later: readonly MaybeAboutCall[], question: MaybeAboutCall): boolean =>
  later.some(({ kind, callIndex }) => kind === "end" || callIndex === question.callIndex);

/** What a list of sessions shows, kept beside each session so that listing reads no entries. */
export interface Summary {
  readonly phase: "idle" | "open" | "waiting" | "failed";
  readonly runId: string | null;
  /** What this session spent itself: abandoned attempts count, what a fork inherited does not. */
  readonly usage: Usage;
  /** The open run was left on purpose, for another process to continue. The next append clears this. */
  readonly isSuspended?: true;
  /** The open run was sent through the library. */
  readonly isFromProgram?: true;
}

export const emptySummary: Summary = { phase: "idle", runId: null, usage: noUsage };

export function usageOf(entries: readonly Entry[], start: Usage = noUsage): Usage {
  let sum = start;
  for (const entry of entries) {
    if ("usage" in entry && entry.usage) sum = addUsage(sum, entry.usage);
    if (entry.kind === "assistant" && entry.retryUsage) sum = addUsage(sum, entry.retryUsage);
  }
  return sum;
}

export function summaryOf(state: ThreadState, usage: Usage): Summary {
  const { id: runId = null, phase, carried } = state.run ?? {};
  const origin = carried?.isFromProgram && { isFromProgram: carried.isFromProgram };
  if (phase === "open") return { phase: questionOf(state) ? "waiting" : "open", runId, usage, ...origin };
  return { phase: phase === "failed" ? "failed" : "idle", runId, usage };
}
