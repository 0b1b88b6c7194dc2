// The two ways in which a run ends early. Both leave every call with a result.
import type { Failure } from "../../core/errors.ts";
import type { InboxRow, PromptInput, StopInput } from "../../core/inbox.ts";
import type { Step } from "../../core/next-step.ts";
import { unsendComments } from "../../store/board/task-comments.ts";
import { takeFromInbox } from "../../store/conversation/inbox.ts";
import { closeCalls, settleInterrupted, settleWithoutFiles } from "../calls/recover.ts";
import type { StepContext } from "../context.ts";
import { appendPrompt } from "./deliver.ts";

export async function stopRun(
  context: StepContext,
  row: InboxRow<StopInput>,
  cancelled: readonly InboxRow<PromptInput>[],
  settle = settleInterrupted,
) {
  const { runtime, journal } = context;
  const { run } = journal.state;
  if (journal.session.sandboxId) await runtime.commands.endBackground(journal.session.sandboxId);
  await closeCalls(context, "This call was not run, because the run was interrupted first.", settle);
  const texts = cancelled.flatMap(({ input }) => (input.review ? input.review.preface || [] : input.message.text));
  const runId = run?.phase === "open" ? run.id : (cancelled[0]?.runId ?? null);
  const end = { kind: "end", status: "stopped", runId, cancelled: texts.length > 0 ? texts : undefined } as const;
  await journal.append([{ ...end, ...context.unfinished.take() }], {
    taking: row,
    async write(tx) {
      for (const prompt of cancelled) {
        await takeFromInbox(tx, prompt);
        if (prompt.input.review) await unsendComments(tx, prompt.entryId);
      }
    },
  });
}

export async function failRun(context: StepContext, step: Step, error: Failure): Promise<void> {
  const end = { kind: "end", status: "failed", error } as const;
  // The prompt is kept, and does not stay in the inbox to fail the next run too.
  if (step.kind === "deliver") return appendPrompt(context, step.row, [], [end]);
  // Taking the checkpoint may be the very thing that keeps killing the process.
  const settle = error.code === "crash_loop" ? settleWithoutFiles : settleInterrupted;
  if (step.kind === "stop") return stopRun(context, step.row, step.cancelled, settle);
  await closeCalls(context, "This call was not run, because the run failed first.", settle);
  await context.journal.append([{ ...end, ...context.unfinished.take() }], {
    taking: "row" in step ? step.row : undefined,
  });
}
