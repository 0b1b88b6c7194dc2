// Entries for versions of the files that no call of this conversation made: edits by hand, and other sessions' work.
// A checkpoint can be shown, forked or rewound to only through an entry that names it.
import type { Entry, NoteBody } from "../../core/entries.ts";
import { allChanged, combineChanges, type FileChanges, hasChanges } from "../../core/file-changes.ts";
import type { CheckoutState, GitState } from "../../core/files.ts";
import { questionOf } from "../../core/fold.ts";
import { listSome } from "../../core/text/text.ts";
import { changesBetween } from "../../sandbox/checkpoints/changes.ts";
import { type Checkpoint, filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { localChanges } from "../../sandbox/local/changes.ts";
import { LocalObjects } from "../../sandbox/local/objects.ts";
import { hasIntents } from "../../store/conversation/intents.ts";
import { listSessions } from "../../store/conversation/sessions.ts";
import { getThread, readEntries, threadsOf } from "../../store/conversation/threads.ts";
import { type ChainLink, readCheckpointChain, shareRoot } from "../../store/files/checkpoints.ts";
import type { StepContext } from "../context.ts";
import type { Journal, NewEntry } from "../journal.ts";

type EditNote = NoteBody & FileChanges & { readonly checkpointId: string };

type Conversation = Pick<Journal, "session" | "state" | "entries">;

const otherFolder = "You have other files now. What you saw or changed earlier was in another folder.";

/**
 * Returns a note for each version of the files that was checkpointed since the last entry, oldest first. A diff or a
 * fork takes a checkpoint and appends nothing, so there can be several.
 *
 * `isLeaving` says that a rewind or the user's command is about to replace the present version. It then needs an entry even if only git's
 * state differs, and even in an empty thread, where the first prompt would otherwise name it and stay entry 1.
 */
export async function editNotes(
  conversation: Conversation,
  sandbox: Sandbox,
  { isLeaving = false } = {},
): Promise<NewEntry[]> {
  const known = conversation.state.checkpointId;
  const present = sandbox.record.checkpointId;
  if (known === present) return [];
  if (known && !(await shareRoot(sandbox.runtime.store.db, known, present)))
    return [{ kind: "note", text: otherFolder }];

  const notes: EditNote[] = [];
  const { start, versions } = await versionsSince(conversation, sandbox);
  const now = await loadCheckpoint(sandbox);
  let before = await loadCheckpoint(sandbox, start);
  for (const { id, byHand, links } of versions) {
    const after = await loadCheckpoint(sandbox, id);
    const changes = changesBetween(sandbox, before, after);
    const isWanted = known !== null || (byHand && (isLeaving || hasChanges(changesBetween(sandbox, after, now))));
    const text = hasChanges(changes)
      ? `These files were changed outside this conversation: ${listSome(allChanged(changes), 30)}.`
      : byHand && isLeaving && (await differsOtherwise(sandbox, before, after))
        ? "Git's commits, branches or stash, or an empty folder, were changed outside this conversation."
        : undefined;
    before = after;
    if (!isWanted || !text) continue;
    const saved = links.at(-1)?.author === "rewind" ? await noteSavedByRewind(conversation, sandbox, after) : undefined;
    if (saved && isLeaving) continue;
    const whose =
      byHand || saved?.byHand
        ? { text, byHand: true as const }
        : { text: text + (await creditFor(conversation, sandbox, links)) };
    const note = { kind: "note", ...whose, ...changes, checkpointId: id } as const;
    notes.push(isRepeat(conversation, notes, note) ? { ...note, repeated: true } : note);
  }
  return notes;
}

/** Appends only the notes of edits by hand, which is what a run in progress needs. Returns whether there were any. */
export async function noteEditsByHand(journal: Journal, sandbox: Sandbox): Promise<boolean> {
  const notes = (await editNotes(journal, sandbox)).filter((note) => note.kind === "note" && note.byHand);
  if (notes.length > 0) await journal.append(notes);
  return notes.length > 0;
}

/** The files may have been edited, and checkpointed, while the run waited for a person or was interrupted. */
export async function noteEditsDuringPause({ runtime, journal }: StepContext, { isResuming }: { isResuming: boolean }) {
  const { id, sandboxId } = journal.session;
  // What an interrupted call has left is recorded when that call is settled.
  const wasInterrupted = async () =>
    isResuming && journal.state.run?.phase === "open" && !(await hasIntents(runtime.store.db, id));
  if (sandboxId && (questionOf(journal.state) || (await wasInterrupted())))
    await noteEditsByHand(journal, await openSandbox(runtime, sandboxId));
}

/**
 * Picks the notes that the entry for an interrupted call or turn would skip, since that entry names the checkpoint
 * `named`. The first version also holds what the agent left, so it is not marked as made by hand.
 */
export function notesSinceCutOff(notes: readonly NewEntry[], named: string): NewEntry[] {
  return notes.flatMap((note, index) => {
    if (note.kind !== "note" || !note.byHand || note.checkpointId === named) return [];
    const text = `These files were changed during the interrupted work, or after it: ${listSome(allChanged(combineChanges([note])), 30)}.`;
    return index === 0 ? { ...note, text, byHand: undefined } : note;
  });
}

interface Version {
  readonly id: string;
  readonly byHand: boolean;
  /** The checkpoints that lead to it from the version before. */
  readonly links: readonly ChainLink[];
}

/** Each checkpoint of edits by hand is a version. Whatever else lies between two of those counts as one. */
async function versionsSince({ session, state, entries }: Conversation, { runtime, record }: Sandbox) {
  const { db } = runtime.store;
  const chain = await readCheckpointChain(db, record.checkpointId);
  const startedAt = state.checkpointId ? undefined : (await getThread(db, session.threadId)).createdAt;
  const known = chain.findLastIndex(({ id, createdAt }, index) =>
    startedAt === undefined ? id === state.checkpointId : index === 0 || createdAt < startedAt,
  );
  // The rewind gave entries to all that came before it.
  const rewound = chain.findLastIndex(({ author }) => author === "rewind");
  const links = known < 0 && rewound < 0 ? chain.slice(-1) : chain.slice(Math.max(known + 1, rewound));
  // What a race's check left has an entry that the fold passes over, and has been taken back.
  const named = new Set(entries.flatMap(({ kind, checkpointId }) => (kind === "custom" ? [checkpointId] : [])));
  const isByHand = (link: ChainLink | undefined) =>
    link?.author === "outside" && (link.id === record.checkpointId || !named.has(link.id));

  const versions: Version[] = [];
  let first = 0;
  for (const [index, link] of links.entries()) {
    if (index < links.length - 1 && !isByHand(link) && !isByHand(links[index + 1])) continue;
    versions.push({ id: link.id, byHand: isByHand(link), links: links.slice(first, index + 1) });
    first = index + 1;
  }
  return { start: state.checkpointId ?? chain[known]?.id, versions };
}

/** The note in which a rewind kept these very files, before an undo brought them back. */
async function noteSavedByRewind({ session, state }: Conversation, sandbox: Sandbox, files: Checkpoint) {
  const { db } = sandbox.runtime.store;
  for (const { id, forkSeq } of await threadsOf(db, session.id)) {
    const [last] = forkSeq === state.seq ? await readEntries(db, id, { after: forkSeq, last: 1 }) : [];
    if (last?.kind !== "note" || !last.checkpointId || !(await shareRoot(db, last.checkpointId, files.id))) continue;
    if (!hasChanges(changesBetween(sandbox, await loadCheckpoint(sandbox, last.checkpointId), files))) return last;
  }
  return undefined;
}

/** Finds changes that no list of files shows. In the user's own folder a rewind leaves git's state alone. */
async function differsOtherwise(sandbox: Sandbox, before: Checkpoint, after: Checkpoint): Promise<boolean> {
  for (const checkout of sandbox.record.here ? [] : sandbox.checkouts) {
    const [from, to] = [filesOf(before, checkout), filesOf(after, checkout)];
    const kinds = from.tree.changesTo(to.tree).map(([path, node]) => (node ?? from.tree.get(path))?.kind);
    if (kinds.includes("folder") || (await refsDiffer(sandbox, from.state, to.state))) return true;
  }
  return false;
}

async function refsDiffer({ runtime }: Sandbox, from: CheckoutState, to: CheckoutState): Promise<boolean> {
  if (from.head !== to.head) return true;
  if (!from.git || !to.git) return false;
  const gitDirOf = ({ parts }: GitState) => new Map(parts.git ? [["git", parts.git]] : []);
  const { changes } = await localChanges(await LocalObjects.open(runtime), gitDirOf(from.git), gitDirOf(to.git));
  return changes.some(({ path, to }) => to?.type === "file" && /^git\/refs\/(heads\/|tags\/|stash$)/.test(path));
}

/** A sentence that names the other sessions whose entries made these checkpoints. Empty if none did. */
async function creditFor({ session }: Conversation, { runtime, record }: Sandbox, links: readonly ChainLink[]) {
  const { db } = runtime.store;
  const ids = new Set<string | null>(links.map(({ id }) => id));
  const names: string[] = [];
  for (const { id, name, threadId } of await listSessions(db, { sandboxId: record.id })) {
    const entries = id === session.id ? [] : await readEntries(db, threadId);
    if (entries.some((entry) => entry.kind === "tool_result" && hasChanges(entry) && ids.has(entry.checkpointId)))
      names.push(name);
  }
  if (names.length === 0) return "";
  return ` That was the work of ${listSome(names)}, which ${names.length > 1 ? "share" : "shares"} your folder.`;
}

/**
 * Whether the model has just been sent the same note: since its last reply or, for local paths alone, in the current
 * run. A server that keeps writing its log would otherwise cause a note at every call.
 */
function isRepeat({ entries, state }: Conversation, earlier: readonly EditNote[], { text, changed }: EditNote) {
  const isInRun = state.run?.phase === "open" && changed.length === 0;
  const isBoundary = ({ kind }: Entry) => kind === (isInRun ? "user" : "assistant") || kind === "compaction";
  const recent = [...entries.slice(entries.findLastIndex(isBoundary) + 1), ...earlier];
  return recent.some((entry) => entry.kind === "note" && entry.text === text);
}
