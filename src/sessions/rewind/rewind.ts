import type { Entry } from "../../core/entries.ts";
import { refused } from "../../core/errors.ts";
import { noChanges } from "../../core/file-changes.ts";
import type { TimeSpan } from "../../core/files.ts";
import { emptySummary, foldThread, summaryOf } from "../../core/fold.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { plural, wellFormed } from "../../core/text/text.ts";
import { recoverRecording } from "../../drivers/terminal/recover.ts";
import { Journal } from "../../loop/journal.ts";
import { checkVeto, type Listeners } from "../../loop/listeners/listeners.ts";
import { checkFolderFree, checkNotHeld, holdWithFiles } from "../../runs/leases.ts";
import { type Checkpoint, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { since } from "../../sandbox/local/prune-caches.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { getIntent } from "../../store/conversation/intents.ts";
import { getRecording } from "../../store/conversation/recordings.ts";
import { readSession, type SessionRecord, switchThread } from "../../store/conversation/sessions.ts";
import { createThread, getThread, lastEntry, readEntries } from "../../store/conversation/threads.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import type { Db } from "../../store/db/schema.ts";
import type { WithStore } from "../../store/store.ts";
import { type SessionView, viewSession } from "../../views/session.ts";
import { cancelledByExtension, listenersOf } from "../extensions.ts";
import { type Cut, findMoment, type Moment } from "../find.ts";
import { approximateWarnings } from "../history/approximate.ts";
import { editWarnings, setEditsAside } from "../history/edits-by-hand.ts";
import { endOpenRun } from "../lifecycle/end-open-run.ts";
import type { Runtime } from "../runtime.ts";
import type { Consent } from "./consent.ts";
import { checkFiles, hasCommands, previewRewind, type Recording, rewindFiles } from "./files.ts";
import type { FilesRewind, FilesRewound } from "./plan.ts";
import { checkAlone, forkInstead } from "./shared-sandbox.ts";
import { checkBetweenTurns, holdBetweenTurns } from "./terminal.ts";

export interface RewindResult extends FilesRewound {
  readonly session: SessionView;
  /** The last entry that the session now has. */
  readonly seq: number;
  readonly selectedText?: string;
}

export interface RewindOptions extends Consent {
  /** Reports what would change, and changes nothing. */
  readonly dryRun?: boolean;
}

/** Where a rewind goes: to a moment, on a new thread; or back onto the thread that the last rewind left. */
type Destination = Moment & { readonly threadId?: string };

/** Rewinds the conversation and the files together. What is left is saved first, and stays for `undo` and for forks. */
export async function rewindSession(
  runtime: Runtime,
  stale: SessionRecord,
  to: Cut | "undo",
  { dryRun = false, force, confirmed }: RewindOptions = {},
): Promise<RewindResult> {
  const planned = await destinationOf(runtime, stale, to);
  if (dryRun) await checkBetweenTurns(runtime, stale);
  await using terminalLease = dryRun ? undefined : await holdBetweenTurns(runtime, stale);
  await checkAlone(runtime.store.db, stale, planned.checkpointId);
  const { status } = await viewSession(runtime, stale);
  const isOpen = status === "interrupted" || status === "waiting";
  const listeners = dryRun ? undefined : await listenersOf(runtime, stale);
  const hasListeners = listeners !== undefined && listeners.listenersAt("session_before_rewind").length > 0;
  // Refusals come before extensions are asked, and their veto comes before anything is stopped.
  if (!dryRun && !isOpen && !terminalLease) await checkNotHeld(runtime, stale);
  if (!dryRun) await refuseEarly(runtime, stale, planned, { force, confirmed }, { isOpen, hasListeners });
  const summary = hasListeners ? await askExtensions(runtime.store.db, listeners, stale, planned) : undefined;
  // An open run must not be left on a thread that nobody will advance.
  if (!dryRun) await endOpenRun(runtime, stale);
  await using lease = dryRun ? undefined : (terminalLease ?? (await holdWithFiles(runtime, stale)));
  if (lease) await recoverRecording(runtime, stale.id, lease);
  const session = await readSession(runtime.store.db, stale.id);
  const destination = await destinationOf(runtime, session, to);
  const later =
    to === "undo" ? [] : await readEntries(runtime.store.db, session.threadId, { after: destination.last?.seq ?? 0 });

  const toDestination = async (tx: Db, leftAt: string | null) => {
    await lease?.fence(tx);
    const threadId = destination.threadId ?? (await createThread(tx, session.id, destination.last));
    const entries = destination.threadId ? await readEntries(tx, threadId) : [];
    const { usage } = session.summary;
    const summary = destination.threadId ? summaryOf(foldThread(threadId, entries), usage) : { ...emptySummary, usage };
    await switchThread(tx, session, { threadId, summary, leftAt });
  };
  let files: FilesRewound = { ...noChanges, skipped: [], warnings: [], overwrites: [] };
  const sandbox = session.sandboxId ? await openSandbox(runtime, session.sandboxId) : undefined;
  if (sandbox && destination.checkpointId) {
    const target = await loadTarget(session, sandbox, destination.checkpointId);
    const mayHaveCall = dryRun && sandbox.record.here && (status === "interrupted" || status === "running");
    const hasCall = mayHaveCall && (await hasOpenCall(runtime, session));
    const openCall = !hasCall ? undefined : status === "running" ? "running" : "cut off";
    const rewind: FilesRewind = { session, sandbox, target, force, confirmed, openCall, operation: "rewind" };
    files = dryRun
      ? (await previewRewind(rewind)).result
      : await rewindFiles(rewind, undoneTimes(sandbox, destination.last, later), (lock, rewound) =>
          prepareSwitch(lock, session, { last: destination.last, rewound }, toDestination),
        );
  } else if (!dryRun) await runtime.store.transaction((tx) => toDestination(tx, null));

  if (lease && summary) {
    const text = `This conversation was rewound. What was tried:\n${wellFormed(summary)}`;
    await (await Journal.open(runtime.store, session.id, lease)).append([{ kind: "note", runId: null, text }]);
  }

  const { last, selectedText, elsewhere } = destination;
  const moved = elsewhere
    ? [`That entry had another sandbox, so the files are those that ${session.name} started with.`]
    : [];
  const hadNoFiles = sandbox && last && !last.checkpointId && to !== "undo";
  const unkept = hadNoFiles ? ["No files were kept with that entry, so these are of a later moment."] : [];
  const approximate = to !== "undo" && "at" in to ? await approximateWarnings(runtime.store.db, last) : [];
  return {
    session: await viewSession(runtime, session),
    ...files,
    warnings: [...moved, ...unkept, ...approximate, ...files.warnings, ...commandWarnings(later)],
    seq: last?.seq ?? 0,
    selectedText,
  };
}

/** `switchThread` runs in the transaction that commits the files, after the edits by hand have been set aside. */
async function prepareSwitch(
  lock: SandboxLock,
  session: SessionRecord,
  change: { last: Entry | undefined; rewound: FilesRewound },
  switchThread: (tx: Db, leftAt: string) => Promise<void>,
): Promise<Recording> {
  const { runtime, record } = lock.sandbox;
  const { edits, write: keepEdits } = await setEditsAside(lock, session);
  const warnings = await editWarnings(runtime.store.db, session, { edits, ...change });
  return {
    warnings: warnings.map((warning) => warning.wordedFor(runtime.caller)),
    transact: (write) =>
      runtime.store.transaction(async (tx) => {
        await keepEdits(tx);
        await switchThread(tx, record.checkpointId);
        await write(tx);
      }),
  };
}

/**
 * The rewind repeats these checks under its locks, but by then it has asked extensions, and stopped the run and its
 * commands. If there are none of those, nothing is checked twice.
 */
async function refuseEarly(
  runtime: SandboxRuntime,
  session: SessionRecord,
  { checkpointId }: Destination,
  consent: Consent,
  { isOpen, hasListeners }: { isOpen: boolean; hasListeners: boolean },
): Promise<void> {
  if (!session.sandboxId || !checkpointId) return;
  const sandbox = await openSandbox(runtime, session.sandboxId);
  const { here } = sandbox.record;
  const mayHaveCommands =
    hasCommands(sandbox) || (await getRecording(runtime.store.db, session.id))?.open !== undefined;
  if (!isOpen && !hasListeners && !(here && mayHaveCommands)) return;

  // An outside agent that waits for an answer is still alive, and holds the session until it is stopped.
  const isHeld = (await runtime.store.leases.holderOf(sessionResource(session.id))) !== undefined;
  if (here && !isHeld) await checkFolderFree(runtime, sandbox.folder);
  const target = await loadTarget(session, sandbox, checkpointId);
  const openCall = here && isOpen && !isHeld && (await hasOpenCall(runtime, session)) ? "cut off" : undefined;
  const mayBeOurs = isHeld || mayHaveCommands;
  await checkFiles({ session, sandbox, target, ...consent, openCall, operation: "rewind" }, { mayBeOurs });
}

export async function loadTarget(session: SessionRecord, sandbox: Sandbox, checkpointId: string): Promise<Checkpoint> {
  const target = await loadCheckpoint(sandbox, checkpointId);
  // The folder could not be written at that entry, so it has no files to go back to.
  if (!sandbox.record.written || !target.checkouts.some(({ state }) => state.fresh)) return target;
  throw refused(`${session.name} had no folder yet at that entry.`, forkInstead(session));
}

/** Whether a call that may change files was started and has no result. */
async function hasOpenCall({ store: { db } }: WithStore, { threadId }: SessionRecord): Promise<boolean> {
  for (const { key } of foldThread(threadId, await readEntries(db, threadId)).openCalls)
    if ((await getIntent(db, key))?.checkpointId) return true;
  return false;
}

/** Returns the summary that an extension wants the model to have. */
async function askExtensions(db: Db, listeners: Listeners, session: SessionRecord, { last, threadId }: Destination) {
  const kept = new Set(last ? (await readEntries(db, last.threadId, { upTo: last.seq })).map(({ id }) => id) : []);
  const entries = (await readEntries(db, session.threadId)).filter(({ id }) => !kept.has(id));
  const { cancelled, summary } = await checkVeto(listeners, "session_before_rewind", {
    entryId: last?.id,
    undo: threadId !== undefined,
    entries,
  });
  if (cancelled) throw cancelledByExtension("rewind");
  return summary;
}

async function destinationOf(runtime: WithStore, session: SessionRecord, to: Cut | "undo"): Promise<Destination> {
  if (to !== "undo") return findMoment(runtime, session, to);
  const { db } = runtime.store;
  const threadId = session.previousThreadId;
  if (!threadId) {
    const hint = phrase`Go back with ${action("rewind", session.name)}.`;
    throw refused(`${session.name} has not been rewound, so there is nothing to undo.`, hint);
  }
  const last = await lastEntry(db, threadId);
  return { threadId, last, checkpointId: (await getThread(db, threadId)).leftCheckpointId };
}

/** The times whose changes are undone by a return to `last`, which `later` follow. */
export const undoneTimes = ({ record }: Sandbox, last: Entry | undefined, later: readonly Entry[]) =>
  record.here ? callTimes(later) : since(last?.createdAt ?? 0);

/**
 * The times when the session's commands ran. In the user's own folder, what was written at other times is theirs. The
 * result of a question, or of a call that a crash cut off, can come days later, so it does not count.
 */
const callTimes = (entries: readonly Entry[]): TimeSpan[] =>
  entries.flatMap((entry, index) =>
    entry.kind === "tool_result" && shellTools.test(entry.tool) && ["ok", "error"].includes(entry.status)
      ? [[entries[index - 1]?.createdAt ?? entry.createdAt, entry.createdAt] as const]
      : [],
  );

/** The names of our shell tool and of outside agents'. `execute` stands for a tool that gives only its kind. */
const shellTools = /^(bash|shell|shell_command|exec|exec_command|execute)$/i;

function commandWarnings(later: readonly Entry[]): string[] {
  const count = later.filter(
    (entry) => entry.kind === "tool_result" && shellTools.test(entry.tool) && entry.status !== "not_run",
  ).length;
  return count > 0
    ? [`${plural(count, "command")} ran since then. Anything done outside the sandbox is not taken back.`]
    : [];
}
