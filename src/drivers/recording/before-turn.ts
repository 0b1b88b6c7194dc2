// What a driver needs before it starts an outside agent: the folder, and how much of the thread the agent knows.
import { allChanged, combineChanges, hasChanges } from "../../core/file-changes.ts";
import { listSome } from "../../core/text/text.ts";
import type { StepContext } from "../../loop/context.ts";
import type { Journal, NewEntry } from "../../loop/journal.ts";
import { editNotes, notesSinceCutOff } from "../../loop/notes/edit-notes.ts";
import { sandboxNotes } from "../../loop/notes/sandbox-notes.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { getAgentLink } from "../../store/conversation/agent-links.ts";
import { getIntent } from "../../store/conversation/intents.ts";
import { hashOf } from "../../store/files/blobs.ts";

/** A whole turn has an intent, as a call does, since the agent may act without reporting it. */
export const turnKey = ({ session }: Pick<Journal, "session">): string => `turn${session.threadId}`;

/** Makes the folder ready. It also checkpoints, and notes, whatever a killed agent changed after its last result. */
export async function prepareFolder(
  { runtime, journal, signal }: Pick<StepContext, "runtime" | "journal"> & { signal?: AbortSignal },
  sandboxId: string,
): Promise<Sandbox> {
  await using lock = await lockSandbox(runtime, sandboxId, signal);
  await ensureFolder(lock, signal);
  await save(lock);
  const edits = await editNotes(journal, lock.sandbox);
  const last = journal.entries.at(-1);
  const isUnreported = !(last?.kind === "tool_result" && last.status !== "ok");
  const wasCutOff = isUnreported && (await getIntent(runtime.store.db, turnKey(journal)));
  const changes = wasCutOff ? [...notesSinceCutOff(edits, lock.sandbox.record.checkpointId), cutOffNote(edits)] : edits;
  const notes = [...(await sandboxNotes(journal.state, lock.sandbox)), ...changes];
  if (notes.length > 0) await journal.append(notes);
  return lock.sandbox;
}

/** Without this note, a prompt that is sent again would look new, and the agent would do its work twice. */
function cutOffNote(edits: readonly NewEntry[]): NewEntry {
  const changes = combineChanges(edits);
  const files = hasChanges(changes)
    ? ` Since the last record, these files were changed: ${listSome(allChanged(changes), 30)}.`
    : "";
  const text = `Your last turn was interrupted, and may have done work that is not on record. Find out what before you repeat any of it.${files}`;
  return { kind: "note", text, ...changes };
}

/**
 * Finds the agent's own session, if it holds this very conversation, and how many entries it knows. A fork is another
 * session and a rewind another thread, so neither can reach what the agent remembers from after the cut.
 */
export async function findAgentLink({ runtime, journal }: StepContext, { folder }: Sandbox) {
  const { id, threadId, settings } = journal.session;
  const key = hashOf(Buffer.from(JSON.stringify([settings.agent, threadId, folder])));
  const link = await getAgentLink(runtime.store.db, id);
  const known = journal.entries.findLastIndex((entry) => entry.id === link?.entryId) + 1;
  // The agent has missed another's reply, or remembers what the user has cleared.
  const isOutdated = journal.entries
    .slice(known)
    .some((entry) => entry.kind === "assistant" || (entry.kind === "compaction" && entry.cleared));
  return link?.key === key && known > 0 && !isOutdated ? { key, link, known } : { key, known: 0 };
}
