import { conflict, refused } from "../../core/errors.ts";
import type { FileChanges } from "../../core/file-changes.ts";
import { ancestorsOf, type BytePath, type Node, type Skipped, toText } from "../../core/files.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { listSome, listWithReasons } from "../../core/text/text.ts";
import { changedPaths } from "../../sandbox/checkpoints/changes.ts";
import { type Checkpoint, type Files, filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { type Ownership, ownershipOf } from "../../sandbox/checkpoints/restore/ownership.ts";
import { localChangesOf, planRestore, type RestorePlan } from "../../sandbox/checkpoints/restore/plan.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Tree } from "../../sandbox/checkpoints/tree.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import type { LocalChange } from "../../sandbox/local/changes.ts";
import type { LocalObjects } from "../../sandbox/local/objects.ts";
import { notStored } from "../../sandbox/local/reasons.ts";
import { landedAfterRewind } from "../../sandbox/merging/own-changes/landings.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { type Consent, type Operation, reversalOf } from "./consent.ts";

export interface FilesRewound extends FileChanges {
  /** Paths that differ from that moment, and were left as they are. */
  readonly skipped: readonly string[];
  /** What a rewind cannot undo, in sentences. */
  readonly warnings: readonly string[];
  /** The local paths that a rewind overwrites or deletes in the user's own folder. They need `confirmed` or `force`. */
  readonly overwrites: readonly string[];
}

export interface FilesRewind extends Consent {
  readonly operation: Operation;
  readonly session: SessionRecord;
  readonly sandbox: Sandbox;
  readonly target: Checkpoint;
  /** A call whose changes to the folder are in no checkpoint yet, since it still runs or a crash has cut it off. */
  readonly openCall?: "running" | "cut off";
}

export interface CheckoutPlan extends RestorePlan {
  readonly checkout: Checkout;
  readonly local: readonly LocalChange[];
  readonly warnings: readonly string[];
}

export async function planRewind(rewind: FilesRewind, objects: LocalObjects, now: Checkpoint) {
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
  const { display } = checkout;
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
  const state = checkout.here
    ? { ...planned.files.state, head, ref, merging, git }
    : { ...planned.files.state, landed: await landedAfterRewind(checkout, from.state, to) };
  const isExact = planned.isExact && erased.length === 0;
  return { ...planned, isExact, files: { ...planned.files, state }, checkout, local: changes, skipped, warnings };
}

/** The paths in the user's own folder that must stay as they are. */
type Spared = Omit<Ownership, "contested">;

async function othersChanges(rewind: FilesRewind, objects: LocalObjects, now: Checkpoint): Promise<Spared> {
  const { session, sandbox, target, force, openCall } = rewind;
  const fork = action("fork", session.name, "REF");
  const [present, then] = [now, target].map((checkpoint) => filesOf(checkpoint, sandbox.main).state.git);
  if (present && then && present.branch !== then.branch) {
    const name = (branch: string | null) => (branch ? `the branch ${branch}` : "no branch");
    const message = `Your folder is on ${name(present.branch)}, and was on ${name(then.branch)} at that entry.`;
    throw refused(`${message} Nothing was changed.`, phrase`Switch back first, or fork instead: ${fork}`);
  }
  const found = await ownershipOf(sandbox, objects, now, target, openCall === "running" ? "session" : "outside");
  const { contested, ...spared } = openCall === "cut off" ? await contestUnsaved(found, sandbox, objects, now) : found;
  if (contested.length === 0 || force) return spared;
  throw conflict(
    `Changed both by ${session.name} and outside it: ${listSome(contested.map(toText))}. Nothing was changed.`,
    phrase`Take those back too with ${option("force")}, which ${reversalOf(rewind.operation)} reverses. Or fork instead: ${fork}`,
  );
}

/** Stopping the run will save these files with an unknown author, so a preview must count them as contested too. */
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

/** The files that are replaced or deleted. A deleted folder stands for all in it. */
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

/** The changed folders and nested repositories that no changed file accounts for. */
function changedFolders(from: Tree, to: Tree): BytePath[] {
  const changes = from.changesTo(to);
  const covered = new Set([...changes.map(([path]) => path), ...from.ignored()].flatMap(ancestorsOf));
  const isFolder = (node: Node | null | undefined) => !node || node.kind === "folder" || node.kind === "repository";
  return changes.flatMap(([path, node]) =>
    isFolder(node) && isFolder(from.get(path)) && !covered.has(path) ? [path] : [],
  );
}

export const leftAlone = (skipped: readonly Skipped[], display: (path: BytePath) => string): string[] =>
  skipped.length > 0 ? [`Left as they are: ${listWithReasons(skipped, { display })}.`] : [];
