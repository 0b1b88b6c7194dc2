import { crashPoint } from "../../core/crash-point.ts";
import { toFailure } from "../../core/errors.ts";
import type { StepContext } from "../../loop/context.ts";
import { askForAnswer } from "../../loop/missing-answer.ts";
import { appendSandboxNotes } from "../../loop/notes/sandbox-notes.ts";
import { verdictOn } from "../../loop/structured-output.ts";
import { callModel } from "../../models/call.ts";
import { compactThread } from "./compaction/compact.ts";
import { isCompactionDue } from "./compaction/summarize.ts";
import type { EarlyReply } from "./early-reply.ts";
import { requestFor } from "./request.ts";

/** Gets the model's next reply; or, if the history no longer fits, compacts it and leaves the reply to the next step. */
export async function takeModelTurn(context: StepContext, earlyReply: EarlyReply): Promise<void> {
  const { journal } = context;
  const early = await earlyReply.take(context);
  // If the request has been sent already, what the last scan found waits for the next turn.
  if (!early) await appendSandboxNotes(context);
  const config = await context.config();
  const instructions = early ? [] : await config.instructionNotes(journal.entries);
  if (instructions.length > 0) await journal.append(instructions);
  const model = await config.model();
  const request = requestFor(context, config);

  // We compact once on our own estimate, and once more if the provider refuses. After that it is an error, not a loop.
  const latest = journal.entries.slice(
    journal.entries.findLastIndex(({ kind }) => kind !== "compaction" && kind !== "custom") + 1,
  );
  const compactions = latest.filter(({ kind }) => kind === "compaction").length;
  const compact = async (reason: "near_window" | "too_long") => (await compactThread(context, reason)) === "compacted";
  if (!early && compactions === 0 && isCompactionDue(model, request) && (await compact("near_window"))) return;
  try {
    const reply = await (early ? early() : callModel(model, request));
    crashPoint("reply_received");
    const verdict = askForAnswer(context, reply) ?? (await verdictOn(context, reply));
    const { usage: retryUsage } = context.unfinished.take();
    await journal.append([{ ...reply, ...(retryUsage && { retryUsage }) }, ...verdict]);
  } catch (error) {
    if (toFailure(error).code !== "context_too_long" || compactions >= 2 || !(await compact("too_long"))) throw error;
  }
}
