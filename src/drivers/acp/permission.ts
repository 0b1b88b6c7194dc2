// An outside agent's request for permission is a question like any other, but its asker stays alive for the answer.
import type { RuleTarget } from "../../core/allow/rules.ts";
import { callsOf, type ToolCall } from "../../core/entries.ts";
import { questionOf } from "../../core/fold.ts";
import type { AnswerInput } from "../../core/inbox.ts";
import { nextStep } from "../../core/next-step.ts";
import { approveByRule } from "../../loop/calls/approval.ts";
import type { StepContext } from "../../loop/context.ts";
import type { Journal } from "../../loop/journal.ts";
import { reviseCall } from "../../loop/listeners/revisions.ts";
import { answer } from "../../loop/steps/answer.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { inputTopic } from "../../store/coordination/changes.ts";
import type { Recorder } from "../recording/recorder.ts";
import type { CallUpdate } from "../recording/reports.ts";

export interface Decision {
  readonly allowed: boolean;
  /** The reason for a denial, if the agent should learn it. The protocol's answer has no field for that. */
  readonly reason?: string;
}

/** Puts a permission request to the listeners and then to a person. `granted` is a call that was approved already. */
export async function decide(
  context: StepContext,
  recorder: Recorder,
  request: { call: CallUpdate; target: RuleTarget | undefined; withdrawn: AbortSignal },
  granted?: ToolCall,
): Promise<Decision> {
  const { open, call, args } = await recorder.pause(request.call);
  const { input, refusal } = await reviseCall(context.listeners, { open: { call }, args: structuredClone(args) });
  const isChanged = JSON.stringify(input) !== JSON.stringify(args);
  if (refusal || isChanged) {
    await recorder.refuse(
      open,
      refusal ?? "Blocked: an extension would change its arguments, which cannot be done here.",
    );
    return { allowed: false };
  }

  const about = { callIndex: open.index, tool: open.call.name };
  let given: Pick<AnswerInput, "accepted" | "text"> | undefined;
  if (request.withdrawn.aborted) {
    // The agent gave up while we were still recording what came before, so there is nothing to ask.
  } else if (granted?.name === call.name && granted.input === call.input) {
    await context.journal.append([{ kind: "approval", ...about }]);
    given = { accepted: true };
  } else if (await approveByRule(context, open, request.target)) {
    given = { accepted: true };
  } else {
    // A command that had a secret taken out of it is not stored a second time, as it was sent.
    const target = call.input === JSON.stringify(args) ? request.target : undefined;
    await context.journal.append([
      { kind: "question", ...about, wants: "approval", text: `${call.name} ${call.input}`, target },
    ]);
    given = await waitForAnswer(context, request.withdrawn);
  }
  if (given?.accepted) await recorder.proceed(open);
  else await recorder.refuse(open, "This call was not run, because the agent stopped waiting for its approval.");
  return { allowed: given?.accepted ?? false, reason: given?.text };
}

/** Records the answer when it comes, from whichever process. Undefined if the agent no longer wants it. */
async function waitForAnswer(context: StepContext, withdrawn: AbortSignal): Promise<AnswerInput | undefined> {
  const { runtime, journal } = context;
  const { id } = journal.session;
  using input = runtime.store.changes.watch(inputTopic(id));
  const question = questionOf(journal.state);
  using _ = question && context.onWaiting?.(question);
  while (!withdrawn.aborted) {
    const step = nextStep(journal.state, await readInbox(runtime.store.db, id));
    if (step.kind === "discard") await journal.append([], { taking: step.row });
    else if (step.kind !== "answer") await input.next({ signal: withdrawn });
    else {
      await answer(context, step.row, step.open);
      if (!questionOf(journal.state)) return step.row.input;
    }
  }
  return undefined;
}

/** Finds a call of the run's last reply that was approved only after the agent which asked had gone. */
export function unusedApproval({ entries, state }: Journal): ToolCall | undefined {
  const [reply, ...rest] = entries.slice(entries.findLastIndex(({ kind }) => kind === "assistant"));
  if (reply?.kind !== "assistant" || reply.runId !== state.run?.id) return undefined;
  const index = rest.findLast((entry) => entry.kind === "approval")?.callIndex;
  const result = rest.filter((entry) => entry.kind === "tool_result").find(({ callIndex }) => callIndex === index);
  const call = result?.status === "not_run" ? callsOf(reply)[result.callIndex] : undefined;
  // The request may have had more than the stored call, such as a diff, and it is what the person saw.
  const asked = rest.filter((entry) => entry.kind === "question").findLast(({ callIndex }) => callIndex === index);
  return call && asked?.text.startsWith(`${call.name} {`)
    ? { ...call, input: asked.text.slice(call.name.length + 1) }
    : call;
}
