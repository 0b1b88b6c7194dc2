import type { Entry } from "../core/entries.ts";
import { OffshootError } from "../core/errors.ts";
import { noChanges } from "../core/file-changes.ts";
import type { TimeSpan } from "../core/files.ts";
import { emptySummary, foldThread, summaryOf } from "../core/fold.ts";
import { plural, wellFormed } from "../core/text.ts";
import { Journal, sessionGone } from "../run/journal.ts";
import { consult } from "../run/listeners.ts";
import { loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import { openSandbox } from "../sandbox/checkpoints/sandbox.ts";
import { since } from "../sandbox/local/caches.ts";
import type { Db } from "../store/schema.ts";
import { getSession, type SessionRecord, updateSession } from "../store/sessions.ts";
import { createThread, getThread, leaveThread, readEntries } from "../store/threads.ts";
import { approximateWarnings } from "./approximate.ts";
import { audienceOf, cancelledByExtension } from "./extensions.ts";
import { type Cut, findMoment, type Moment } from "./find.ts";
import { holdWithFiles } from "./leases.ts";
import { stopSession } from "./prompt.ts";
import { type Consent, type FilesRewound, previewFiles, rewindFiles } from "./rewind-files.ts";
import type { Runtime } from "./runtime.ts";
import { checkAlone } from "./shared-sandbox.ts";
import { type SessionView, viewSession } from "./views.ts";

export interface RewindResult extends FilesRewound {
  readonly session: SessionView;
  /** The last entry that the session now has. */
  readonly seq: number;
  readonly selectedText?: string;
}

export interface RewindOptions extends Consent {
  /** Says what would change, and changes nothing. */
  readonly dryRun?: boolean;
}

/** Where a rewind goes: to a moment, on a new thread; or back onto the thread that the last rewind left. */
type Destination = Moment & { readonly threadId?: string };

/** Takes the conversation and the files back together. What it leaves is saved first, and stays for `undo` and for forks. */
export async function rewindSession(
  runtime: Runtime,
  stale: SessionRecord,
  to: Cut | "undo",
  { dryRun = false, force, confirmed }: RewindOptions = {},
): Promise<RewindResult> {
  // A bad REF or a veto comes before anything is stopped.
  const planned = await destinationOf(runtime, stale, to);
  await checkAlone(runtime, stale, planned.checkpointId);
  const summary = dryRun ? undefined : await consultExtensions(runtime, stale, planned);
  const { status } = await viewSession(runtime, stale);
  // A run that is open must not be left so on a thread that nobody will advance.
  if (!dryRun && (status === "interrupted" || status === "waiting")) {
    for (const text of (await stopSession(runtime, stale)).cancelled)
      runtime.notify(`A queued prompt was cancelled: ${text}`);
  }
  await using lease = dryRun ? undefined : await holdWithFiles(runtime, stale);
  const session = await getSession(runtime.store.db, { id: stale.id });
  if (!session) throw sessionGone();
  const destination = await destinationOf(runtime, session, to);
  const later =
    to === "undo" ? [] : await readEntries(runtime.store.db, session.threadId, { after: destination.last?.seq ?? 0 });

  const switchThread = async (tx: Db, leftAt: string | null) => {
    await lease?.fence(tx);
    const threadId = destination.threadId ?? (await createThread(tx, session.id, destination.last));
    const entries = destination.threadId ? await readEntries(tx, threadId) : [];
    const { usage } = session.summary;
    const summary = destination.threadId ? summaryOf(foldThread(threadId, entries), usage) : { ...emptySummary, usage };
    await leaveThread(tx, session.threadId, leftAt);
    await updateSession(tx, session.id, { threadId, previousThreadId: session.threadId, summary });
  };
  let files: FilesRewound = { ...noChanges, skipped: [], warnings: [], overwrites: [] };
  if (session.sandboxId && destination.checkpointId) {
    const sandbox = await openSandbox(runtime, session.sandboxId);
    const target = await loadCheckpoint(sandbox, destination.checkpointId);
    // The folder could not be written at that entry, so it has no files to go back to.
    if (sandbox.record.written && target.checkouts.some(({ state }) => state.fresh)) throw noFilesThen(session);
    const rewind = { session, sandbox, target, force, confirmed };
    const undone = sandbox.record.here ? callTimes(later) : since(destination.last?.createdAt ?? 0);
    files = dryRun ? await previewFiles(runtime, rewind) : await rewindFiles(runtime, rewind, { undone, switchThread });
  } else if (!dryRun) await runtime.store.transaction((tx) => switchThread(tx, null));

  if (lease && summary) {
    const note = {
      kind: "note",
      runId: null,
      text: `This conversation was rewound. What was tried:\n${wellFormed(summary)}`,
    } as const;
    await (await Journal.open(runtime.store, session.id, lease)).append([note]);
  }

  const { last, selectedText, elsewhere } = destination;
  const moved = elsewhere
    ? [`That entry had another sandbox, so the files are those that ${session.name} began with.`]
    : [];
  const approximate = to !== "undo" && "at" in to ? await approximateWarnings(runtime.store.db, last) : [];
  const view = await viewSession(runtime, session);
  return {
    session: view,
    ...files,
    warnings: [...moved, ...approximate, ...files.warnings, ...commandWarnings(later)],
    seq: last?.seq ?? 0,
    selectedText,
  };
}

/** Gives the summary that one of them wants the model to have. */
async function consultExtensions(runtime: Runtime, session: SessionRecord, { last, threadId }: Destination) {
  const audience = await audienceOf(runtime, session);
  if (audience.listenersAt("session_before_rewind").length === 0) return undefined;
  const { db } = runtime.store;
  const kept = new Set(last ? (await readEntries(db, last.threadId, { upTo: last.seq })).map(({ id }) => id) : []);
  const entries = (await readEntries(db, session.threadId)).filter(({ id }) => !kept.has(id));
  const { cancelled, summary } = await consult(audience, "session_before_rewind", {
    entryId: last?.id,
    undo: threadId !== undefined,
    entries,
  });
  if (cancelled) throw cancelledByExtension("rewind");
  return summary;
}

async function destinationOf(runtime: Runtime, session: SessionRecord, to: Cut | "undo"): Promise<Destination> {
  if (to !== "undo") return findMoment(runtime, session, to);
  const { db } = runtime.store;
  const threadId = session.previousThreadId;
  if (!threadId) {
    const hint = `Go back with 'offshoot rewind ${session.name} --to REF'.`;
    throw new OffshootError("refused", `${session.name} has not been rewound, so there is nothing to undo.`, hint);
  }
  const [last] = await readEntries(db, threadId, { last: 1 });
  return { threadId, last, checkpointId: (await getThread(db, threadId)).leftCheckpointId };
}

const noFilesThen = ({ name }: SessionRecord) =>
  new OffshootError(
    "refused",
    `${name} had no folder yet at that entry.`,
    `Fork instead: offshoot fork ${name} --at REF`,
  );

/** When the session's calls ran. In the user's own folder, what was written at other times is theirs. */
const callTimes = (entries: readonly Entry[]): TimeSpan[] =>
  entries.flatMap((entry, index) =>
    entry.kind === "tool_result" ? [[entries[index - 1]?.createdAt ?? entry.createdAt, entry.createdAt] as const] : [],
  );

/** Ours, and what outside agents call theirs. `execute` stands for one that gives only its kind. */
const shellTools = /^(bash|shell|exec_command|execute)$/i;

function commandWarnings(later: readonly Entry[]): string[] {
  const count = later.filter(
    (entry) => entry.kind === "tool_result" && shellTools.test(entry.tool) && entry.status !== "not_run",
  ).length;
  return count > 0
    ? [`${plural(count, "command")} ran since then. Anything done outside the sandbox is not taken back.`]
    : [];
}
