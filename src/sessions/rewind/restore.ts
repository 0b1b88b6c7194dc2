// A restore is the file side of a rewind, with an entry at the end of the conversation in place of a new thread.
import { refused } from "../../core/errors.ts";
import { allChanged, type FileChanges, hasChanges } from "../../core/file-changes.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import type { Journal } from "../../loop/journal.ts";
import { editNotes } from "../../loop/notes/edit-notes.ts";
import { checkNotHeld } from "../../runs/leases.ts";
import type { Checkpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { lastEntry } from "../../store/conversation/threads.ts";
import { type SessionView, viewSession } from "../../views/session.ts";
import { filesAt } from "../files/files-at.ts";
import { type EntryRef, findEntry, sandboxIdOf } from "../find.ts";
import { approximateWarnings } from "../history/approximate.ts";
import { holdBetweenRuns } from "../history/between-runs.ts";
import type { Runtime } from "../runtime.ts";
import { checkFiles, previewRewind, rewindFiles } from "./files.ts";
import type { FilesRewind, FilesRewound } from "./plan.ts";
import { loadTarget, type RewindOptions, undoneTimes } from "./rewind.ts";
import { checkAlone } from "./shared-sandbox.ts";

export interface RestoreResult extends FilesRewound {
  readonly session: SessionView;
  /** The entry that has the files as they were just before, edits by hand included. Restoring it undoes this. */
  readonly previousSeq: number;
}

/** Gives the session the files that it had at an entry. The conversation keeps every entry, and gains a note. */
export async function restoreSession(
  runtime: Runtime,
  session: SessionRecord,
  at: EntryRef,
  { dryRun = false, force, confirmed }: RewindOptions = {},
): Promise<RestoreResult> {
  const { db } = runtime.store;
  const sandboxId = sandboxIdOf(session);
  if (!dryRun) await checkNotHeld(runtime, session);
  await using held = dryRun ? undefined : await holdBetweenRuns(runtime, session);
  const current = held?.journal.session ?? session;
  const entry = await findEntry(runtime, current, at);
  const { checkpointId } = await filesAt(db, current, entry);
  if (!checkpointId || checkpointId !== entry.checkpointId) {
    const hint = phrase`Name a later entry from ${action("show", session.name)}.`;
    throw refused(`Entry ${entry.seq} is from before ${session.name} had these files.`, hint);
  }
  await checkAlone(db, current, checkpointId);
  const sandbox = await openSandbox(runtime, sandboxId);
  const target = await loadTarget(current, sandbox, checkpointId);
  const rewind: FilesRewind = { session: current, sandbox, target, force, confirmed, operation: "restore" };

  let previousSeq = (await lastEntry(db, current.threadId))?.seq ?? 0;
  const applyTo = async (journal: Journal) => {
    // In the user's own folder much can refuse it, and by then their commands would have been stopped.
    if (sandbox.record.here) await checkFiles(rewind, { mayBeOurs: true });
    return rewindFiles(rewind, undoneTimes(sandbox, entry, journal.entries.slice(entry.seq)), async (lock, planned) => {
      await noteEdits(journal, lock.sandbox);
      previousSeq = journal.state.seq;
      const note = noteOf(sandbox, await lock.checkpoint(), target, planned);
      return { transact: (write) => journal.append([note], { write }), warnings: [] };
    });
  };
  const files = held ? await applyTo(held.journal) : (await previewRewind(rewind)).result;
  const warnings = [...(await approximateWarnings(db, entry)), ...files.warnings];
  return { session: await viewSession(runtime, session), ...files, warnings, previousSeq };
}

/** Only an entry keeps a version within reach. The second pass notes one that an undone rewind has an entry for elsewhere. */
async function noteEdits(journal: Journal, sandbox: Sandbox): Promise<void> {
  for (const isLeaving of [true, false]) {
    const notes = await editNotes(journal, sandbox, { isLeaving });
    if (notes.length > 0) await journal.append(notes.map((note) => ({ ...note, runId: null })));
  }
}

function noteOf({ record }: Sandbox, from: Checkpoint, to: Checkpoint, planned: FilesRewound) {
  const changes: FileChanges = {
    changed: planned.changed.filter((path) => !path.endsWith("/")),
    changedLocal: planned.changedLocal,
  };
  const hasHeadMoved =
    !record.here && to.checkouts.some(({ state }, at) => state.head !== from.checkouts[at]?.state.head);
  const sentences = [
    "The user restored your files to how they were at an earlier point of this conversation.",
    hasChanges(changes)
      ? `That changed ${listSome(allChanged(changes), 30)}. What you saw or wrote there since then no longer holds, so read a file again before you change it.`
      : "No file differed.",
    hasHeadMoved && "Git's HEAD, branches and index were restored with them.",
    planned.skipped.length > 0 && `These were left as they are: ${listSome(planned.skipped, 30)}.`,
    "Any background commands that you had started were stopped.",
  ];
  return { kind: "note", runId: null, text: sentences.filter(Boolean).join(" "), ...changes } as const;
}
