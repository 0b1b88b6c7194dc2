import { OffshootError } from "../../core/errors.ts";
import { hasChanges } from "../../core/file-changes.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { listSessions, type SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries, threadsOf } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";
import { readCheckpointChain } from "../../store/files/checkpoints.ts";
import { currentCheckpointId } from "../../store/files/sandboxes.ts";

export const forkInstead = ({ name }: SessionRecord) => phrase`Fork instead: ${action("fork", name, "REF")}`;

/** In a shared sandbox, a rewind would undo the other sessions' work too. Subagents' work counts as their parent's. */
export async function checkAlone(db: Db, session: SessionRecord, checkpointId: string | null): Promise<void> {
  const { sandboxId } = session;
  const sharing = sandboxId ? await listSessions(db, { sandboxId }) : [];
  if (!sandboxId || !checkpointId || sharing.length === 1) return;
  const parents = new Map(sharing.map(({ id, parent }) => [id, parent?.sessionId]));
  const isOurs = (id: string | undefined): boolean =>
    id !== undefined && (id === session.id || isOurs(parents.get(id)));
  const chain = (await readCheckpointChain(db, await currentCheckpointId(db, sandboxId))).map(({ id }) => id);
  const later = new Set(chain.slice(chain.indexOf(checkpointId) + 1));

  for (const other of sharing.filter(({ id }) => !isOurs(id))) {
    // An open run may have changed files that none of its results names yet.
    const isOpen = other.summary.phase === "open";
    if (!isOpen && !(await hasChangedFiles(db, other, checkpointId, later))) continue;
    const message = isOpen
      ? `${other.name} is running, and shares these files.`
      : `${other.name} shares these files, and has changed them since then.`;
    throw new OffshootError(isOpen ? "busy" : "refused", message, forkInstead(session));
  }
}

/** Whether the session changed files with a tool, or with a rewind that undid work which the checkpoint `since` holds. */
async function hasChangedFiles(db: Db, session: SessionRecord, since: string, later: ReadonlySet<string>) {
  const kept = await readEntries(db, session.threadId);
  const keptIds = new Set(kept.map(({ id }) => id));
  for (const thread of await threadsOf(db, session.id)) {
    const left = thread.leftCheckpointId;
    const wasLeftSince = left !== null && (left === since || later.has(left));
    for (const entry of await readEntries(db, thread.id, { after: thread.forkSeq })) {
      if (entry.kind !== "tool_result" || !hasChanges(entry)) continue;
      const isLater = later.has(entry.checkpointId ?? "");
      if (keptIds.has(entry.id) ? isLater : wasLeftSince && !isLater) return true;
    }
  }
  return false;
}
