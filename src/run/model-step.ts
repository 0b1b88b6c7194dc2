import { crashPoint } from "../core/crash-point.ts";
import { toFailure } from "../core/errors.ts";
import { callModel } from "../models/call.ts";
import { openSandbox } from "../sandbox/sandbox.ts";
import type { StepContext } from "./context.ts";
import { folderNotes } from "./notes.ts";
import { verdictOn } from "./output.ts";
import { isCompactionDue, summarize } from "./summarize.ts";

/** Gets the model's next reply; or, if the history no longer fits, compacts it and leaves the reply to the next step. */
export async function takeTurn(context: StepContext): Promise<void> {
  const { host, journal, signal, emit } = context;
  const { sandboxId } = journal.session;
  const notes = sandboxId ? folderNotes(journal.state, await openSandbox(host, sandboxId)) : [];
  if (notes.length > 0) await journal.append(notes);

  const outfit = await context.outfit();
  if (outfit.agent.reply) return journal.append([await outfit.agent.reply(journal.entries, signal)]);
  const model = await outfit.model();
  const request = { ...outfit.request, entries: journal.entries, signal, onEvent: emit };
  const compact = async (reason: "near_window" | "too_long") => {
    const compaction = await summarize(model, { ...request, reason });
    if (compaction) await journal.append([compaction]);
    return compaction !== undefined;
  };

  // One compaction on our own estimate, one more on the provider's word, and then it is an error and not a loop.
  const compactions =
    journal.entries.length - 1 - journal.entries.findLastIndex((entry) => entry.kind !== "compaction");
  if (compactions === 0 && isCompactionDue(model, request) && (await compact("near_window"))) return;
  try {
    const reply = await callModel(model, request);
    crashPoint("reply_received");
    await journal.append([reply, ...(await verdictOn(context, reply))]);
  } catch (error) {
    if (toFailure(error).code !== "context_too_long" || compactions >= 2 || !(await compact("too_long"))) throw error;
  }
}
