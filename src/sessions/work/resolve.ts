import { posix } from "node:path";
import { badInput, notFound, refused } from "../../core/errors.ts";
import { ancestorsOf, type BytePath, type Conflict } from "../../core/files.ts";
import { nonEmpty } from "../../core/groups.ts";
import { clip, listSome } from "../../core/text/text.ts";
import { Journal } from "../../loop/journal.ts";
import { holdWithFiles } from "../../runs/leases.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { capture } from "../../sandbox/checkpoints/capture/capture.ts";
import type { Checkpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Transact } from "../../sandbox/checkpoints/lock.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { differingPaths, withVersions } from "../../sandbox/git/trees.ts";
import { applyTreeChange } from "../../sandbox/merging/apply-tree.ts";
import { scratchCommit } from "../../sandbox/merging/commits.ts";
import { hasMarkers } from "../../sandbox/merging/conflicts/markers.ts";
import { recordedConflicts } from "../../sandbox/merging/conflicts/records.ts";
import { type Side, settle, settleWithText } from "../../sandbox/merging/conflicts/settle.ts";
import { stage } from "../../sandbox/merging/land.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { BlobBatch } from "../../store/files/batch.ts";
import { sandboxIdOf } from "../find.ts";
import { recordEditsByHand } from "../history/edits-by-hand.ts";
import { applyUpdates, type CheckoutUpdate } from "./branches.ts";
import { conflictedPaths } from "./checks.ts";
import { knownTextsOf, openConflictAt } from "./conflicts.ts";
import { saveWork } from "./gate.ts";
import { ownerOf } from "./owner.ts";
import { loadReviewed } from "./reviewed.ts";
import { type SavedWork, workIn } from "./saved-work.ts";

export interface ResolveOptions {
  /** The paths as `diff` names them. A folder stands for the conflicts in it, and `.` for all. */
  readonly paths: readonly string[];
  readonly take: Side;
  /** The `checkpoint` at which a person saw these conflicts. A file that has changed since is refused. */
  readonly reviewed?: string;
}

/** Settles one file's conflicts by giving its whole text. */
export interface TextResolution extends Omit<ResolveOptions, "take"> {
  readonly text: string;
}

export interface ResolveResult {
  readonly resolved: readonly string[];
  /** The paths that are still not settled. */
  readonly conflicts: readonly string[];
}

/** Settles conflicts by taking one side or with a text, and tells the model. */
export async function resolveConflicts(
  runtime: SandboxRuntime,
  session: SessionRecord,
  options: ResolveOptions | TextResolution,
): Promise<ResolveResult> {
  checkResolution(options);
  await using lease = await holdWithFiles(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  await ensureFolder(lock);
  const owner = ownerOf(session);
  const works = await saveWork(owner, lock);
  const chosen = await ("text" in options ? chooseFile : chooseConflicts)(session, works, options.paths);
  if (options.reviewed !== undefined)
    await checkAsReviewed(session, chosen, await loadReviewed(lock.sandbox, options.reviewed, session.name));
  const blobs = new BlobBatch(runtime.store);
  const plans: Settlement[] = [];
  for (const each of chosen) plans.push(await planSettlement(each, options, blobs));

  const resolved = chosen.flatMap(({ work, conflicts }) => conflicts.map(({ path }) => work.checkout.display(path)));
  await recordEditsByHand(lock, { session, lease });
  const journal = await Journal.open(runtime.store, session.id, lease);
  const how = "text" in options ? "editing it" : `taking ${options.take === "session" ? "your" : "the other"} side`;
  const text = `The user settled the conflicts in ${listSome(resolved, 100)} by ${how}.`;
  const note = { kind: "note", runId: null, text, changed: plans.flatMap(({ changed }) => changed) } as const;
  const withNote: Transact = (write) => journal.append([note], { write });
  const inIndex = plans.filter(({ unmerged }) => unmerged.length > 0);
  await applyUpdates(lock, plans, { blobs: blobs.waiting, transact: inIndex.length === 0 ? withNote : undefined });

  // The agent's git continues only once the files are staged, so the note's checkpoint must have that index too.
  for (const { work, unmerged } of inIndex) await stage(work.checkout.workTree(work.checkout.folder), unmerged);
  if (inIndex.length > 0) await lock.commit({ draft: await capture(lock, { author: "session" }) }, withNote);
  const rest = await Promise.all((await saveWork(owner, lock)).map(conflictedPaths));
  return { resolved, conflicts: rest.flat() };
}

function checkResolution(options: ResolveOptions | TextResolution): void {
  if (!("text" in options)) {
    if (options.take === "session" || options.take === "base") return;
    throw badInput("There is no such side to take.", "Take 'session' or 'base'.");
  }
  if (options.paths.length !== 1) throw badInput("A text settles one file.", "Give one path.");
}

async function checkNoMarkers({ work, conflicts }: ChosenConflicts, text: string): Promise<void> {
  const message = "The text still has conflict markers. Nothing was changed.";
  for (const conflict of conflicts)
    if (hasMarkers(Buffer.from(text), await knownTextsOf(work, conflict)))
      throw badInput(message, "Remove them, and keep what should stay.");
}

interface ChosenConflicts {
  readonly work: SavedWork;
  readonly recorded: readonly Conflict[];
  readonly conflicts: readonly Conflict[];
}

/** The conflicts that `paths` name, in each checkout that has any. Each path must name one. */
async function chooseConflicts(
  { name }: SessionRecord,
  works: readonly SavedWork[],
  paths: readonly string[],
): Promise<ChosenConflicts[]> {
  const wanted = new Set(paths.map((path) => posix.normalize(path).replace(/(?<=.)\/$/, "")));
  const namesOf = (path: string) => [".", ...ancestorsOf(path), path];
  const choices: ChosenConflicts[] = [];
  const all: string[] = [];
  for (const work of works) {
    const { checkout, files } = work;
    const open = new Set(await conflictedPaths(work));
    const recorded = await recordedConflicts(checkout, files.state, work);
    // A folder or `.` leaves alone what has been settled by hand.
    const isNamed = (path: string) =>
      wanted.has(path) || (open.has(path) && namesOf(path).some((name) => wanted.has(name)));
    const conflicts = recorded.filter(({ path }) => isNamed(checkout.display(path)));
    if (conflicts.length > 0) choices.push({ work, recorded, conflicts });
    all.push(...recorded.map(({ path }) => checkout.display(path)).filter((path) => open.has(path)));
  }
  const found = choices.flatMap(({ work, conflicts }) => conflicts.map(({ path }) => work.checkout.display(path)));
  const known = new Set(found.flatMap(namesOf));
  const unknown = [...wanted].filter((given) => !known.has(given)).map((path) => clip(path, 200));
  if (unknown.length === 0 && found.length > 0) return choices;
  throw notFound(
    `${name} has no conflict in ${listSome(unknown) || "an empty list of paths"}. Nothing was changed.`,
    all.length > 0 ? `Its conflicts are in ${listSome(all, 50)}.` : "It has none for which a side can be taken.",
  );
}

async function chooseFile({ name }: SessionRecord, works: readonly SavedWork[], [path = ""]: readonly string[]) {
  for (const work of works) {
    const conflict = await openConflictAt(work, path);
    if (!conflict || conflict.path === ".") continue;
    return [{ work, recorded: await recordedConflicts(work.checkout, work.files.state, work), conflicts: [conflict] }];
  }
  throw notFound(
    `${name} has no conflict in ${clip(path, 200)}. Nothing was changed.`,
    "It may have been settled meanwhile.",
  );
}

/** A binary file looks the same in a later conflict with other sides, so those are compared too. */
async function checkAsReviewed({ name }: SessionRecord, chosen: readonly ChosenConflicts[], reviewed: Checkpoint) {
  const changed: string[] = [];
  for (const { work, recorded, conflicts } of chosen) {
    const { checkout } = work;
    const then = await workIn(reviewed, checkout);
    const edited = new Set(await differingPaths(checkout.objects, then.tree, work.tree));
    const sidesIn = (all: readonly Conflict[]) =>
      new Map(all.map(({ path, ours, theirs }) => [path, `${ours} ${theirs}`]));
    const [before, now] = [sidesIn(await recordedConflicts(checkout, then.files.state, then)), sidesIn(recorded)];
    for (const { path } of conflicts)
      if (edited.has(path) || before.get(path) !== now.get(path)) changed.push(checkout.display(path));
  }
  if (changed.length === 0) return;
  const message = `${name} has changed since its conflicts were shown, in ${listSome(changed)}. Nothing was changed.`;
  throw refused(message, "Look at them again.");
}

interface Settlement extends CheckoutUpdate {
  readonly changed: readonly string[];
  /** The paths that are still to be settled in the agent's index. */
  readonly unmerged: readonly BytePath[];
}

async function planSettlement(
  chosen: ChosenConflicts,
  how: ResolveOptions | TextResolution,
  blobs: BlobBatch,
): Promise<Settlement> {
  const { work, recorded, conflicts } = chosen;
  const { checkout, files } = work;
  if ("text" in how) await checkNoMarkers(chosen, how.text);
  const versions =
    "text" in how
      ? await settleWithText(checkout, conflicts, work.tree, how.text)
      : await settle(checkout, conflicts, work.tree, how.take);
  const tree = await withVersions(checkout, work.tree, versions);

  const settled = new Set(conflicts.map(({ path }) => path));
  const { merging } = files.state;
  const state = {
    ...files.state,
    // What no file in the folder can hold, such as a submodule's commit, is taken from `merging.result`.
    merging: merging?.result
      ? { ...merging, result: await scratchCommit(checkout, tree, work.parents.slice(0, 1)) }
      : merging,
    conflicts: nonEmpty(files.state.conflicts?.filter((path) => !settled.has(path)) ?? []),
    openConflicts: nonEmpty(recorded.filter(({ path }) => !settled.has(path))),
  };
  return {
    work,
    next: await applyTreeChange(checkout, { ...files, state }, { from: work.tree, to: tree }, blobs),
    changed: (await differingPaths(checkout.objects, work.tree, tree)).map(checkout.display),
    unmerged: conflicts.some(({ syncing }) => !syncing) ? versions.map(([path]) => path) : [],
  };
}
