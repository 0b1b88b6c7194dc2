// Settles calls that have no result, because their holder died or their run ended early.
import type { OpenCall } from "../../core/fold.ts";
import { recoverCommand } from "../../exec/commands/recover.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { capture } from "../../sandbox/checkpoints/capture/capture.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { clearGitLocks } from "../../sandbox/git/git-dir.ts";
import { getIntent, type Intent } from "../../store/conversation/intents.ts";
import { childrenOf } from "../../store/conversation/sessions.ts";
import { isUnrecordable, type StepContext } from "../context.ts";
import { editNotes, notesSinceCutOff } from "../notes/edit-notes.ts";
import { type CallOutcome, commitResult, commitResultWithFiles, packLog } from "./commit-result.ts";

const interrupted =
  "This call was interrupted before it finished, and has not been run again. It may have done part of its work.";

const machineGone =
  "It ran on a machine that is gone. What it printed is lost, and so are its changes to your files: those are as they were before it.";

/** Ends the call's processes, if they outlived their holder. The outcome has what the call had printed. */
export async function endOrphans({ runtime, journal }: StepContext, open: OpenCall): Promise<CallOutcome> {
  const { sandboxId } = journal.session;
  const sandbox = sandboxId ? await openSandbox(runtime, sandboxId) : undefined;
  if (sandbox?.isElsewhere) return { status: "interrupted", text: `${interrupted}\n${machineGone}` };
  const printed = sandbox && (await recoverCommand(sandbox.outputFolder, open.key));
  if (!sandbox || !printed) return { status: "interrupted", text: interrupted };
  const output = printed.output.trim() ? `Its output so far:\n${printed.output.trimEnd()}` : "It had printed nothing.";
  return {
    status: "interrupted",
    text: `${interrupted}\n${output}`,
    log: printed.cut ? await packLog(sandbox, open) : undefined,
  };
}

/** Gives the call a result that tells the model what is known, with a checkpoint of what it left. */
export async function settleInterrupted(context: StepContext, open: OpenCall, intent: Intent): Promise<void> {
  const { runtime, journal } = context;
  const { sandboxId } = journal.session;
  const outcome = { ...(await endOrphans(context, open)), ...(await subagentUsage(context, open)) };
  if (!sandboxId || !intent.checkpointId) return commitResult(context, open, outcome);
  try {
    await using lock = await lockSandbox(runtime, sandboxId);
    for (const checkout of lock.sandbox.checkouts) clearGitLocks(checkout);
    const draft = await capture(lock, { author: "unknown" });
    const named = draft?.checkpoint.id ?? lock.sandbox.record.checkpointId;
    const notes = notesSinceCutOff(await editNotes(journal, lock.sandbox), named);
    if (notes.length > 0) await journal.append(notes);
    await commitResultWithFiles(context, open, outcome, { lock, since: intent.checkpointId, draft });
  } catch (error) {
    if (isUnrecordable(error) || !journal.state.openCalls.some(({ key }) => key === open.key)) throw error;
    // A folder that cannot be checkpointed must not keep the call open for ever.
    await settleWithoutFiles(context, open);
  }
}

export async function settleWithoutFiles(context: StepContext, open: OpenCall): Promise<void> {
  const outcome = { ...(await endOrphans(context, open)), ...(await subagentUsage(context, open)) };
  await commitResult(context, open, { ...outcome, text: `${outcome.text}\nWhich files it changed is not known.` });
}

/** Gives each open call a result. `text` is for calls that had not started. */
export async function closeCalls(context: StepContext, text: string, settle = settleInterrupted): Promise<void> {
  for (const open of context.journal.state.openCalls) {
    const intent = await getIntent(context.runtime.store.db, open.key);
    if (intent) await settle(context, open, intent);
    else await commitResult(context, open, { status: "not_run", text, ...(await subagentUsage(context, open)) });
  }
}

/** What the call's subagent has spent, if it has one. No answer will come to carry that. */
async function subagentUsage({ runtime, journal }: StepContext, open: OpenCall): Promise<Pick<CallOutcome, "usage">> {
  const children = await childrenOf(runtime.store.db, journal.session.id);
  const child = children.find(({ parent }) => parent?.callKey === open.key);
  return child ? { usage: child.summary.usage } : {};
}
