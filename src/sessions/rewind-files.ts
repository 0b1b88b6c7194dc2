// The files' half of a rewind: what it would change, what stands in its way, and doing it.
import { existsSync, readdirSync } from "node:fs";
import { OffshootError } from "../core/errors.ts";
import type { FileChanges } from "../core/file-changes.ts";
import {
  ancestorsOf,
  type BytePath,
  type Node,
  type Skipped,
  type TimeSpan,
  toBytePath,
  toText,
} from "../core/files.ts";
import { listSome } from "../core/text.ts";
import { lockSandbox } from "../sandbox/acquire.ts";
import { look, save } from "../sandbox/checkpoints/capture.ts";
import { changedPaths } from "../sandbox/checkpoints/changes.ts";
import { type Checkpoint, draftOf, type Files, filesOf, loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import { replacesLost, storeLostObjects } from "../sandbox/checkpoints/lost-objects.ts";
import { type Ownership, ownershipOf } from "../sandbox/checkpoints/own-folder.ts";
import { localChangesOf, planRestore, type RestorePlan } from "../sandbox/checkpoints/plan-restore.ts";
import { restore } from "../sandbox/checkpoints/restore.ts";
import type { Sandbox } from "../sandbox/checkpoints/sandbox.ts";
import type { Tree } from "../sandbox/checkpoints/tree.ts";
import { stopBackgroundCommands } from "../sandbox/commands/background.ts";
import type { Checkout } from "../sandbox/git/checkout.ts";
import type { LocalChange } from "../sandbox/local/changes.ts";
import { withCompanions } from "../sandbox/local/classes.ts";
import { notStored } from "../sandbox/local/jobs/write.ts";
import { LocalObjects } from "../sandbox/local/objects.ts";
import { processesUsing } from "../sandbox/system/open-files.ts";
import type { Db } from "../store/schema.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { holdFolder } from "./leases.ts";
import { type Consent, Contested, checkConfirmed } from "./rewind-consent.ts";
import type { Runtime } from "./runtime.ts";
import { checkAlone } from "./shared-sandbox.ts";

export interface FilesRewound extends FileChanges {
  /** Paths that differ from that moment, and were left as they are. */
  readonly skipped: readonly string[];
  /** What a rewind cannot take back, in sentences. */
  readonly warnings: readonly string[];
  /** In the user's own folder, the local paths that it overwrites or deletes. That needs `confirmed` or `force`. */
  readonly overwrites: readonly string[];
}

export interface FilesRewind extends Consent {
  readonly session: SessionRecord;
  readonly sandbox: Sandbox;
  readonly target: Checkpoint;
  /** A crash has cut off a call, and what it left in the folder is in no checkpoint yet. */
  readonly hasCutOffCall?: boolean;
}

export async function previewFiles(runtime: Runtime, rewind: FilesRewind): Promise<FilesRewound> {
  const objects = await LocalObjects.open(runtime);
  return (await plan(rewind, objects, await look(rewind.sandbox, objects))).result;
}

/**
 * Gives the refusals of `rewindFiles` ahead of it, and changes nothing. `mayBeOurs` says that a program which is writing
 * in the folder may be one that the rewind will stop.
 */
export async function checkFiles(
  runtime: Runtime,
  rewind: FilesRewind,
  { mayBeOurs }: { mayBeOurs: boolean },
): Promise<void> {
  const { record, folder, hasFolder } = rewind.sandbox;
  const hasWriters =
    hasFolder && !mayBeOurs && (await processesUsing(folder)).some(({ writing }) => writing.length > 0);
  // Nothing else can refuse the rewind of a sandbox's own folder, so that is spared a scan.
  if (!record.here && !hasWriters) return;
  const objects = await LocalObjects.open(runtime);
  const { plans, result } = await plan(rewind, objects, await look(rewind.sandbox, objects));
  if (hasWriters) for (const each of plans) await checkNotInUse(each);
  checkConfirmed(rewind, result.overwrites);
}

/** Whether a command that any process of ours started there may still be running. Its record goes when it ends. */
export const hasCommands = ({ outputFolder }: Sandbox): boolean =>
  existsSync(outputFolder) && readdirSync(outputFolder).some((name) => name.endsWith(".pid"));

/** `undone` is the time that is being taken back. `switchThread` commits together with the files. */
export async function rewindFiles(
  runtime: Runtime,
  rewind: FilesRewind,
  { undone, switchThread }: { undone: readonly TimeSpan[]; switchThread(tx: Db, leftAt: string): Promise<void> },
): Promise<FilesRewound> {
  const { record, folder } = rewind.sandbox;
  await using _ = record.here ? await holdFolder(runtime, folder) : undefined;
  await using lock = await lockSandbox(runtime, record.id);
  await checkAlone(runtime, rewind.session, rewind.target.id); // Again, now that nobody else can change a file.
  await stopBackgroundCommands(lock.sandbox);
  const now = await save(lock);
  const objects = await LocalObjects.open(runtime);
  const { plans, result } = await plan({ ...rewind, sandbox: lock.sandbox }, objects, now);
  if (lock.sandbox.hasFolder) for (const each of plans) await checkNotInUse(each);
  checkConfirmed(rewind, result.overwrites);
  const deletesLastCopy = plans.some(({ checkout, local }) => replacesLost(objects, filesOf(now, checkout), local));
  if (deletesLastCopy && lock.sandbox.hasFolder) await storeLostObjects(lock.sandbox, now);

  const draft = draftOf(
    now,
    plans.map(({ files }) => files),
    { author: "rewind" },
  );
  const unwritten = await restore(lock, draft, {
    scopes: plans.map(({ scope }) => scope),
    undone,
    isExact: plans.every(({ isExact }) => isExact),
    transact: (write) =>
      runtime.store.transaction(async (tx) => {
        await switchThread(tx, now.id);
        await write(tx);
      }),
  });
  const newlyLeft = unwritten.filter(({ path }) => !result.skipped.includes(toText(path)));
  const left = new Set(newlyLeft.map(({ path }) => toText(path)));
  return {
    ...result,
    changed: result.changed.filter((path) => !left.has(path)),
    changedLocal: result.changedLocal.filter((path) => !left.has(path)),
    skipped: [...result.skipped, ...left],
    warnings: [...result.warnings, ...leftAlone(newlyLeft, toText)],
  };
}

interface CheckoutPlan extends RestorePlan {
  readonly checkout: Checkout;
  readonly local: readonly LocalChange[];
  readonly warnings: readonly string[];
}

async function plan(rewind: FilesRewind, objects: LocalObjects, now: Checkpoint) {
  const { sandbox, target } = rewind;
  const spared = sandbox.record.here
    ? await othersChanges(rewind, objects, now)
    : { theirs: [], gitDirs: [], erased: [] };
  const plans: CheckoutPlan[] = [];
  for (const checkout of sandbox.checkouts)
    plans.push(await planCheckout(checkout, objects, filesOf(now, checkout), filesOf(target, checkout), spared));

  const shown = (paths: (plan: CheckoutPlan) => Iterable<BytePath>) =>
    plans.flatMap((each) => Array.from(new Set(paths(each)), (path) => each.checkout.display(path)));
  const after = { id: "", checkouts: plans.map(({ files }) => files) };
  const folders = shown(({ checkout, files }) => changedFolders(filesOf(now, checkout).tree, files.tree));
  const result: FilesRewound = {
    changed: [...changedPaths(sandbox, now, after), ...folders.map((path) => `${path}/`)],
    changedLocal: shown(({ local }) => outermost(local.map(({ root }) => root))),
    skipped: shown(({ skipped }) => skipped.map(({ path }) => path)),
    warnings: plans.flatMap(({ warnings }) => warnings),
    overwrites: sandbox.record.here ? shown(({ local }) => overwritten(local)) : [],
  };
  return { plans, result };
}

async function planCheckout(
  checkout: Checkout,
  objects: LocalObjects,
  from: Files,
  to: Files,
  { theirs, gitDirs, erased }: Spared,
): Promise<CheckoutPlan> {
  const planned = planRestore(from, { ...to, tree: to.tree.with(erased) }, theirs, gitDirs);
  const { changes, missing } = await localChangesOf(objects, { from, to: planned.files, scope: planned.scope });
  const skipped = [...planned.skipped, ...missing.map((path) => ({ path, reason: notStored }))];
  const { head, ref, merging, git } = from.state;
  const display = (path: BytePath) => checkout.display(path);
  const unknown = [...from.tree.localRoots().keys()].filter((path) => to.tree.get(path)?.kind !== "local");
  const warnings = [
    from.state.landed &&
      from.state.landed.as !== to.state.landed?.as &&
      "Work that has been merged stays merged; undo that with git if you need to.",
    checkout.here &&
      head !== to.state.head &&
      "HEAD and the index have not moved, so commits made since then are still there.",
    to.state.partial &&
      unknown.length > 0 &&
      `That entry's checkpoint does not hold these, so they stay, and are not of that moment: ${listSome(unknown.map(display), 5)}.`,
    theirs.length > 0 && `Changed outside this session, and so kept: ${listSome(outermost(theirs).map(display))}.`,
    erased.length > 0 &&
      `Your later versions of these come back, since the session had removed them: ${listSome(erased.map(([path]) => display(path)))}.`,
    gitDirs.length > 0 &&
      `Your repositories' commits and branches stay as they are: ${listSome(gitDirs.map(display))}.`,
    ...leftAlone(skipped, display),
  ].filter((warning) => typeof warning === "string");
  // In the user's own folder, git is theirs.
  const state = checkout.here ? { ...planned.files.state, head, ref, merging, git } : planned.files.state;
  const isExact = planned.isExact && erased.length === 0;
  return { ...planned, isExact, files: { ...planned.files, state }, checkout, local: changes, skipped, warnings };
}

/** The paths in the user's own folder that must stay as they are. */
type Spared = Omit<Ownership, "contested">;

async function othersChanges(rewind: FilesRewind, objects: LocalObjects, now: Checkpoint): Promise<Spared> {
  const { session, sandbox, target, force } = rewind;
  const fork = `offshoot fork ${session.name} --at REF`;
  const [present, then] = [now, target].map((checkpoint) => filesOf(checkpoint, sandbox.main).state.git);
  if (present && then && present.branch !== then.branch) {
    const name = (branch: string | null) => (branch ? `the branch ${branch}` : "no branch");
    const message = `Your folder is on ${name(present.branch)}, and was on ${name(then.branch)} at that entry.`;
    throw new OffshootError(
      "refused",
      `${message} Nothing was changed.`,
      `Switch back first, or fork instead: ${fork}`,
    );
  }
  const found = await ownershipOf(sandbox, objects, now, target);
  const { contested, ...spared } = rewind.hasCutOffCall ? await contestUnsaved(found, sandbox, objects, now) : found;
  if (contested.length === 0 || force) return spared;
  throw new Contested(session.name, contested.map(toText));
}

/** Stopping the run will save these files as either side's work, so a preview must count them as that too. */
async function contestUnsaved(
  { theirs, contested, ...rest }: Ownership,
  sandbox: Sandbox,
  objects: LocalObjects,
  now: Checkpoint,
): Promise<Ownership> {
  const unsaved = new Set((await ownershipOf(sandbox, objects, now, await loadCheckpoint(sandbox))).theirs);
  for (const folder of [...unsaved].flatMap(ancestorsOf)) unsaved.delete(folder);
  return {
    theirs: theirs.filter((path) => !unsaved.has(path)),
    contested: [...contested, ...theirs.filter((path) => unsaved.has(path))],
    ...rest,
  };
}

/** A program would go on writing to a file that has been replaced, and a database would be left torn. */
async function checkNotInUse({ checkout, local }: CheckoutPlan): Promise<void> {
  if (local.length === 0) return;
  const changing = new Set(local.map(({ path }) => path));
  for (const { command, pid, writing } of await processesUsing(checkout.folder)) {
    const open = writing.map((path) => toBytePath(path.slice(checkout.folder.length + 1)));
    const inUse = open.filter((path) => withCompanions(path).some((each) => changing.has(each)));
    if (inUse.length === 0) continue;
    const names = listSome(inUse.map((path) => checkout.display(path)));
    const message = `${command} (process ${pid}) has ${names} open for writing, and the rewind would replace that.`;
    throw new OffshootError(
      "busy",
      `${message} Nothing was changed.`,
      "Stop that program, then rewind again. Or fork instead.",
    );
  }
}

/** The files that are replaced or deleted. A folder that goes stands for all in it. */
function overwritten(changes: readonly LocalChange[]): BytePath[] {
  const files = changes.flatMap(({ path, from }) => (from && from.type !== "folder" ? path : []));
  const holders = new Set(files.flatMap(ancestorsOf));
  const folders = changes.flatMap(({ path, to }) => (holders.has(path) && to?.type !== "folder" ? path : []));
  return outermost([...folders, ...files]);
}

function outermost(paths: readonly BytePath[]): BytePath[] {
  const all = new Set(paths);
  return [...all].filter((path) => !ancestorsOf(path).some((above) => all.has(above))).sort();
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
