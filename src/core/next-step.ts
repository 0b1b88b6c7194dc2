import type { OpenCall, ThreadState } from "./fold.ts";
import { type AnswerInput, type InboxRow, isKind, type PromptInput, type StopInput } from "./inbox.ts";

export type Step =
  | { readonly kind: "stop"; readonly row: InboxRow<StopInput>; readonly cancelled: readonly InboxRow<PromptInput>[] }
  | { readonly kind: "answer"; readonly row: InboxRow<AnswerInput>; readonly open: OpenCall }
  /** Input that came too late to mean anything. */
  | { readonly kind: "discard"; readonly row: InboxRow }
  | { readonly kind: "tools"; readonly calls: readonly OpenCall[] }
  | { readonly kind: "deliver"; readonly row: InboxRow<PromptInput> }
  | { readonly kind: "model" }
  | { readonly kind: "limit"; readonly status: "max_turns" | "max_cost" }
  /** A run has ended, and its hook and its sandbox's shutdown are still pending. */
  | { readonly kind: "close" }
  /** Nothing can be done until new input comes. */
  | { readonly kind: "rest" };

/** Whether the step only ends work, and starts none. */
export const endsWork = ({ kind }: Step): boolean =>
  kind === "stop" || kind === "discard" || kind === "close" || kind === "rest";

/** Decides what to do next. It reads only stored state, so it makes the same decision after a crash. */
export function nextStep(state: ThreadState, inbox: readonly InboxRow[], { closing = false } = {}): Step {
  const { run, openCalls } = state;
  const running = run?.phase === "open";

  const stop = inbox.find(isKind("stop"));
  if (stop) {
    const cancelled = stop.input.keepQueued ? [] : inbox.slice(0, inbox.indexOf(stop)).filter(isKind("prompt"));
    const applies = stop.input.keepQueued ? running && run.id === stop.runId : running || cancelled.length > 0;
    return applies ? { kind: "stop", row: stop, cancelled } : { kind: "discard", row: stop };
  }

  const answer = inbox.find(isKind("answer"));
  if (answer) {
    const open = openCalls.find(({ question }) => question?.id === answer.input.questionId);
    return open ? { kind: "answer", row: answer, open } : { kind: "discard", row: answer };
  }

  if (openCalls.some((open) => open.question)) return { kind: "rest" };
  if (openCalls.length > 0) return { kind: "tools", calls: openCalls };

  const prompts = inbox.filter(isKind("prompt"));
  const steering = prompts.find(({ runId }) => runId === run?.id);
  if (closing && !running && !steering) return { kind: "close" };
  const row = steering ?? (running ? undefined : prompts[0]);
  if (row) return { kind: "deliver", row };
  if (!running) return { kind: "rest" };

  const { maxTurns = Infinity, maxCostUsd = Infinity } = run.limits;
  if (run.turns >= maxTurns) return { kind: "limit", status: "max_turns" };
  if ((run.usage.costUsd ?? 0) >= maxCostUsd) return { kind: "limit", status: "max_cost" };
  return { kind: "model" };
}
