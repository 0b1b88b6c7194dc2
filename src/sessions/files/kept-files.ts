import { badInput, notFound } from "../../core/errors.ts";
import { loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { type Comparison, compareCheckpoints, countChangedFiles } from "../../sandbox/checkpoints/compare.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { entryAt } from "../../store/conversation/threads.ts";
import { shareRoot } from "../../store/files/checkpoints.ts";
import { type EntryRef, findEntry, sandboxIdOf } from "../find.ts";
import type { Snapshot } from "../work/diff.ts";
import { filesAt } from "./files-at.ts";

/** The entry's own files. Where none were kept, this refuses, and does not give the nearest in their place. */
export async function keptFilesAt(runtime: SandboxRuntime, session: SessionRecord, at: EntryRef): Promise<Snapshot> {
  const ownId = sandboxIdOf(session);
  const { db } = runtime.store;
  const entry = await findEntry(runtime, session, at);
  // A note that a session starts with, such as a task's handover, names no checkpoint. It has its first prompt's files.
  const isOpening = entry.kind === "note" && !entry.checkpointId;
  const withFiles = (isOpening && (await entryAt(db, session.threadId, entry.seq + 1))) || entry;
  const { elsewhere } = await filesAt(db, session, withFiles);
  const sandboxId = elsewhere ? elsewhere.sandboxId : ownId;
  if (!withFiles.checkpointId || !sandboxId) {
    const why = elsewhere ? "Its sandbox has been removed" : `It is from before ${session.name} had files`;
    throw notFound(`No files were kept for entry ${entry.seq}.`, `${why}. Choose a later one.`);
  }
  const sandbox = await openSandbox(runtime, sandboxId);
  return { sandbox, checkpoint: await loadCheckpoint(sandbox, withFiles.checkpointId) };
}

/** How the session's folder at the entry `at` differs from that at `since`. */
export async function compareEntries(
  runtime: SandboxRuntime,
  session: SessionRecord,
  { since, at }: { since: EntryRef; at: EntryRef },
): Promise<Comparison> {
  return compareCheckpoints(...(await endsOf(runtime, session, since, at)));
}

/** How many files differ between two entries. By default `since` is the entry before `at`. */
export async function countFilesBetween(
  runtime: SandboxRuntime,
  session: SessionRecord,
  { since, at }: { since?: EntryRef; at: EntryRef },
): Promise<number> {
  const entry = await findEntry(runtime, session, at);
  const from = since ?? ((await entryAt(runtime.store.db, entry.threadId, entry.seq - 1)) ?? entry).id;
  return countChangedFiles(...(await endsOf(runtime, session, from, entry.id)));
}

async function endsOf(runtime: SandboxRuntime, session: SessionRecord, since: EntryRef, at: EntryRef) {
  const to = await keptFilesAt(runtime, session, at);
  const from = await keptFilesAt(runtime, session, since);
  if (await shareRoot(runtime.store.db, from.checkpoint.id, to.checkpoint.id))
    return [to.sandbox, from.checkpoint, to.checkpoint] as const;
  const message = `${session.name} moved to other files between those entries.`;
  throw badInput(message, "Compare two that are both before the move, or both after it.");
}
