import { OffshootError } from "../core/errors.ts";
import { type FileChanges, noChanges } from "../core/file-changes.ts";
import { ancestorsOf, type BytePath, type Node, type Skipped, toText } from "../core/files.ts";
import { emptySummary, foldThread, summaryOf } from "../core/fold.ts";
import { listSome, plural, wellFormed } from "../core/text.ts";
import { Journal, sessionGone } from "../run/journal.ts";
import { consult } from "../run/listeners.ts";
import { lockSandbox } from "../sandbox/acquire.ts";
import { look, save } from "../sandbox/checkpoints/capture.ts";
import { changedLocalPaths, changedPaths } from "../sandbox/checkpoints/changes.ts";
import { type Checkpoint, draftOf, filesOf, loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import { planRestore, restore } from "../sandbox/checkpoints/restore.ts";
import { openSandbox, type Sandbox } from "../sandbox/checkpoints/sandbox.ts";
import type { Tree } from "../sandbox/checkpoints/tree.ts";
import type { Db } from "../store/schema.ts";
import { getSession, type SessionRecord, updateSession } from "../store/sessions.ts";
import { createThread, getThread, leaveThread, readEntries } from "../store/threads.ts";
import { approximateWarnings } from "./approximate.ts";
import { audienceOf, cancelledByExtension } from "./extensions.ts";
import { type Cut, findMoment, type Moment } from "./find.ts";
import { holdFolder, holdWithFiles } from "./leases.ts";
import { stopSession } from "./prompt.ts";
import type { Runtime } from "./runtime.ts";
import { checkAlone } from "./shared-sandbox.ts";
import { type SessionView, viewSession } from "./views.ts";

export interface RewindResult extends FileChanges {
  readonly session: SessionView;
  /** Paths that differ from that moment, and were left as they are. */
  readonly skipped: readonly string[];
  /** What a rewind cannot take back, in sentences. */
  readonly warnings: readonly string[];
  /** The last entry that the session now has. */
  readonly seq: number;
  readonly selectedText?: string;
}

/** Where a rewind goes: to a moment, on a new thread; or back onto the thread that the last rewind left. */
type Destination = Moment & { readonly threadId?: string };

/** Takes the conversation and the files back together. What it leaves is saved first, and stays for `undo` and for forks. */
export async function rewindSession(
  runtime: Runtime,
  stale: SessionRecord,
  to: Cut | "undo",
  { dryRun = false } = {},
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
  const commands = to === "undo" ? [] : await commandWarnings(runtime, session, destination);

  const switchThread = async (tx: Db, leftAt: string | null) => {
    await lease?.fence(tx);
    const threadId = destination.threadId ?? (await createThread(tx, session.id, destination.last));
    const entries = destination.threadId ? await readEntries(tx, threadId) : [];
    const { usage } = session.summary;
    const summary = destination.threadId ? summaryOf(foldThread(threadId, entries), usage) : { ...emptySummary, usage };
    await leaveThread(tx, session.threadId, leftAt);
    await updateSession(tx, session.id, { threadId, previousThreadId: session.threadId, summary });
  };
  let files: FilesRewound = { ...noChanges, skipped: [], warnings: [] };
  if (session.sandboxId && destination.checkpointId) {
    const sandbox = await openSandbox(runtime, session.sandboxId);
    const target = await loadCheckpoint(sandbox, destination.checkpointId);
    // The folder could not be written at that entry, so it has no files to go back to.
    if (sandbox.record.written && target.checkouts.some(({ state }) => state.fresh)) throw noFilesThen(session);
    files = dryRun
      ? plan(sandbox, await look(sandbox), target)
      : await rewindFiles(runtime, session, sandbox, target, switchThread);
  } else if (!dryRun) await runtime.store.transaction((tx) => switchThread(tx, null));

  if (lease && summary) {
    const note = {
      kind: "note",
      runId: null,
      text: `This conversation was rewound. What was tried:\n${wellFormed(summary)}`,
    } as const;
    await (await Journal.open(runtime.store, session.id, lease)).append([note]);
  }

  const { changed, changedLocal, skipped, warnings } = files;
  const { last, selectedText, elsewhere } = destination;
  const moved = elsewhere
    ? [`That entry had another sandbox, so the files are those that ${session.name} began with.`]
    : [];
  const approximate = to !== "undo" && "at" in to ? await approximateWarnings(runtime.store.db, last) : [];
  const view = await viewSession(runtime, session);
  return {
    session: view,
    changed,
    changedLocal,
    skipped,
    warnings: [...moved, ...approximate, ...warnings, ...commands],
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

type FilesRewound = Pick<RewindResult, "changed" | "changedLocal" | "skipped" | "warnings">;

async function rewindFiles(
  runtime: Runtime,
  session: SessionRecord,
  { record, folder }: Sandbox,
  target: Checkpoint,
  switchThread: (tx: Db, leftAt: string) => Promise<void>,
): Promise<FilesRewound> {
  await using _ = record.here ? await holdFolder(runtime, folder) : undefined;
  await using lock = await lockSandbox(runtime, record.id);
  await checkAlone(runtime, session, target.id); // Again, now that nobody else can change a file.
  await runtime.commands.endBackground(record.id);
  const now = await save(lock);
  const planned = plan(lock.sandbox, now, target);
  const unwritten = await restore(lock, draftOf(now, planned.checkouts), (write) =>
    runtime.store.transaction(async (tx) => {
      await switchThread(tx, now.id);
      await write(tx);
    }),
  );
  const left = unwritten.map(({ path }) => toText(path));
  return {
    changed: planned.changed.filter((path) => !left.includes(path)),
    changedLocal: planned.changedLocal.filter((path) => !left.includes(path)),
    skipped: [...planned.skipped, ...left],
    warnings: [...planned.warnings, ...leftAlone(unwritten, toText)],
  };
}

function plan(sandbox: Sandbox, now: Checkpoint, target: Checkpoint): FilesRewound & Pick<Checkpoint, "checkouts"> {
  const plans = sandbox.checkouts.map((checkout) => {
    const [from, to] = [filesOf(now, checkout), filesOf(target, checkout)];
    const { files, skipped } = planRestore(from, to);
    const { head, ref, merging } = from.state;
    const ignored = [...from.tree.ignored()].map((path) => checkout.display(path));
    const warnings = [
      from.state.landed &&
        from.state.landed.as !== to.state.landed?.as &&
        "Work that has been merged stays merged; undo that with git if you need to.",
      checkout.here &&
        head !== to.state.head &&
        "HEAD and the index have not moved, so commits made since then are still there.",
      ignored.length > 0 && `Ignored paths stay as they are: ${listSome(ignored, 5)}.`,
      ...leftAlone(skipped, (path) => checkout.display(path)),
    ];
    return {
      // In the user's own folder, git is theirs.
      files: checkout.here ? { ...files, state: { ...files.state, head, ref, merging } } : files,
      folders: changedFolders(from.tree, files.tree).map((path) => `${checkout.display(path)}/`),
      skipped: skipped.map(({ path }) => checkout.display(path)),
      warnings: warnings.filter((warning) => typeof warning === "string"),
    };
  });
  const checkouts = plans.map(({ files }) => files);
  return {
    checkouts,
    changed: [...changedPaths(sandbox, now, { id: "", checkouts }), ...plans.flatMap(({ folders }) => folders)],
    changedLocal: changedLocalPaths(sandbox, now, { id: "", checkouts }),
    skipped: plans.flatMap(({ skipped }) => skipped),
    warnings: plans.flatMap(({ warnings }) => warnings),
  };
}

/** The folders and nested repositories whose change no changed file stands for. */
function changedFolders(from: Tree, to: Tree): BytePath[] {
  const changes = from.changesTo(to);
  const covered = new Set([...changes.map(([path]) => path), ...from.ignored()].flatMap(ancestorsOf));
  const isFolder = (node: Node | null | undefined) => !node || node.kind === "folder" || node.kind === "repository";
  return changes.flatMap(([path, node]) =>
    isFolder(node) && isFolder(from.get(path)) && !covered.has(path) ? [path] : [],
  );
}

const leftAlone = (skipped: readonly Skipped[], display: (path: BytePath) => string): string[] =>
  skipped.length > 0
    ? [`Left as they are: ${listSome(skipped.map(({ path, reason }) => `${display(path)} (${reason})`))}.`]
    : [];

/** Ours, and what outside agents call theirs. `execute` stands for one that gives only its kind. */
const shellTools = /^(bash|shell|exec_command|execute)$/i;

async function commandWarnings({ store }: Runtime, session: SessionRecord, { last }: Destination): Promise<string[]> {
  const later = await readEntries(store.db, session.threadId, { after: last?.seq ?? 0 });
  const count = later.filter(
    (entry) => entry.kind === "tool_result" && shellTools.test(entry.tool) && entry.status !== "not_run",
  ).length;
  return count > 0
    ? [`${plural(count, "command")} ran since then. Anything done outside the sandbox is not taken back.`]
    : [];
}
