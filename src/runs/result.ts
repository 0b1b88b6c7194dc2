// What a run's result becomes for the one caller who waited for it.
import { badInput } from "../core/errors.ts";
import type { InboxRow } from "../core/inbox.ts";
import { check, type Schema } from "../core/schema.ts";
import { getEntry, readEntries } from "../store/conversation/threads.ts";
import type { WithStore } from "../store/store.ts";
import type { RunResult } from "../views/result.ts";

/** A prompt that never reached the thread was withdrawn, or cancelled in the queue, or taken by an extension. */
export async function resultOfPrompt(
  { store: { db } }: WithStore,
  result: RunResult,
  row: InboxRow | undefined,
  { after, wasStopped }: { readonly after: number; readonly wasStopped: boolean },
): Promise<RunResult> {
  if (row?.input.kind !== "prompt" || result.status !== "stopped" || (await getEntry(db, row.entryId))) return result;
  const { text } = row.input.message;
  const later = await readEntries(db, result.session.threadId, { after });
  const isHandedBack = wasStopped || later.some((entry) => entry.kind === "end" && entry.cancelled?.includes(text));
  return isHandedBack ? { ...result, cancelled: [text] } : { ...result, runId: null, status: "completed" };
}

/** The answer as the caller's schema gives it back, with its defaults and transforms. */
export async function withOutput(result: RunResult, schema: Schema | undefined): Promise<RunResult> {
  if (!schema || result.status !== "completed") return result;
  const checked = await check(schema, result.output, "the answer");
  if (checked.problems === undefined) return { ...result, output: checked.value };
  const message = `The run's answer does not fit this schema:\n${checked.problems}`;
  throw badInput(message, "Pass the schema that the run was started with.");
}
