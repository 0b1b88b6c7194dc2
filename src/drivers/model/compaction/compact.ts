import { backgroundAfter } from "../../../loop/background/compaction.ts";
import type { StepContext } from "../../../loop/context.ts";
import { checkVeto } from "../../../loop/listeners/listeners.ts";
import { windowOf } from "../../../models/window.ts";
import { requestFor } from "../request.ts";
import { type SummaryRequest, summarize } from "./summarize.ts";

/** Compacts the thread, unless there is nothing to compact or an extension vetoes it. */
export async function compactThread(
  context: StepContext,
  reason: NonNullable<SummaryRequest["reason"]>,
): Promise<"compacted" | "nothing" | "cancelled"> {
  const { journal, listeners } = context;
  const config = await context.config();
  let isCancelled = false;
  const compaction = await summarize(await config.model(), {
    ...requestFor(context, config),
    reason,
    async checkVeto(entries, previousSummary) {
      const answer = await checkVeto(listeners, "session_before_compact", { reason, entries, previousSummary });
      isCancelled = answer.cancelled;
      return answer;
    },
  });
  if (!compaction) return isCancelled ? "cancelled" : "nothing";
  // A compaction that belongs to a run keeps that run's prompt word for word.
  const entry = { ...compaction, runId: reason === "command" ? null : (journal.state.run?.id ?? null) };
  const window = windowOf(await config.model(), config.request);
  await journal.append([{ ...entry, background: await backgroundAfter(context, entry, window) }]);
  return "compacted";
}
