import { keptEntries } from "../../core/context/context.ts";
import { modelIdOf } from "../../core/model-references.ts";
import { noUsage } from "../../core/usage.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { holdBetweenRuns } from "./between-runs.ts";

/**
 * From here on the model sees none of the conversation so far. The entries and the files stay. Returns the `seq` of the
 * last entry that the model no longer sees, or undefined if it saw none.
 */
export async function clearSession(runtime: LoopRuntime, session: SessionRecord): Promise<number | undefined> {
  await using held = await holdBetweenRuns(runtime, session);
  const { entries, state } = held.journal;
  if (keptEntries(entries).every((entry) => entry.kind === "compaction" && entry.cleared)) return undefined;
  const model = modelIdOf(session.settings.model);
  await held.journal.append([
    { kind: "compaction", text: "", cleared: true, keptFrom: state.seq + 1, model, usage: noUsage, runId: null },
  ]);
  return state.seq;
}
