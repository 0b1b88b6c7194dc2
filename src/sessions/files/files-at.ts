// The files that go with an entry. A thread can move from one sandbox to another, so they are not always its session's.
import type { Entry } from "../../core/entries.ts";
import { listSessions, type SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";
import { shareRoot } from "../../store/files/checkpoints.ts";
import { currentCheckpointId } from "../../store/files/sandboxes.ts";
import type { Runtime } from "../runtime.ts";

export interface EntryFiles {
  /** A checkpoint of the session's own sandbox. An entry from before the thread moved there gets the first one. */
  readonly checkpointId: string | null;
  /** Set if the entry had another sandbox's files. `sandboxId` names a sandbox that still has them. */
  readonly elsewhere?: { readonly checkpointId: string; readonly sandboxId: string | undefined };
}

export async function filesAt(db: Db, session: SessionRecord, entry: Entry): Promise<EntryFiles> {
  const { sandboxId, threadId } = session;
  if (!sandboxId) return { checkpointId: null };
  const { checkpointId } = entry;
  if (checkpointId && (await hasCheckpoint(db, sandboxId, checkpointId))) return { checkpointId };

  const later = (await readEntries(db, threadId, { after: entry.seq })).map((each) => each.checkpointId);
  const found = await firstOf(later, (id) => hasCheckpoint(db, sandboxId, id));
  if (!checkpointId) return { checkpointId: found ?? null };
  const sandboxes = (await listSessions(db)).reverse().map((each) => each.sandboxId);
  const sourceId = await firstOf(sandboxes, (id) => hasCheckpoint(db, id, checkpointId));
  return { checkpointId: found ?? null, elsewhere: { checkpointId, sandboxId: sourceId } };
}

/** For readers: returns the entry's own files if they still exist, and otherwise the nearest, with a notice. */
export function sourceOfFiles(
  { caller }: Pick<Runtime, "caller">,
  { name, sandboxId }: SessionRecord,
  { checkpointId, elsewhere }: EntryFiles,
): { sandboxId: string | null; checkpointId: string | undefined } {
  if (elsewhere?.sandboxId) return { sandboxId: elsewhere.sandboxId, checkpointId: elsewhere.checkpointId };
  if (elsewhere)
    caller.notify(`The sandbox of that entry has been removed, so these are the files that ${name} started with.`);
  return { sandboxId, checkpointId: checkpointId ?? undefined };
}

const hasCheckpoint = async (db: Db, sandboxId: string, checkpointId: string): Promise<boolean> =>
  shareRoot(db, checkpointId, await currentCheckpointId(db, sandboxId));

async function firstOf(ids: readonly (string | null)[], fits: (id: string) => Promise<boolean>) {
  for (const id of new Set(ids)) if (id && (await fits(id))) return id;
  return undefined;
}
