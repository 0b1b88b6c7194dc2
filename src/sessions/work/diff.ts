import { badInput } from "../../core/errors.ts";
import { toText } from "../../core/files.ts";
import { previewCheckpoint } from "../../sandbox/checkpoints/capture/capture.ts";
import { type Checkpoint, filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import type { Git } from "../../sandbox/git/git.ts";
import { treeChanges } from "../../sandbox/git/trees.ts";
import { type LeftOut, leftOutOf } from "../../sandbox/merging/left-out.ts";
import { startOf } from "../../sandbox/merging/own-changes/own-changes.ts";
import { findBranch } from "../../sandbox/merging/target-branch.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { ChangeCounts } from "../../store/board/tasks.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { readCheckpointChain } from "../../store/files/checkpoints.ts";
import { filesAt, sourceOfFiles } from "../files/files-at.ts";
import { currentSandbox } from "../files/files-now.ts";
import { type EntryRef, findEntry, sandboxIdOf } from "../find.ts";
import { conflictedPaths } from "./checks.ts";
import { liveTreeOf } from "./live-tree.ts";
import { type SavedWork, workIn } from "./saved-work.ts";

export interface FileDiff {
  readonly path: string;
  readonly status: "added" | "modified" | "deleted";
  /** Null for a binary file. */
  readonly additions: number | null;
  readonly deletions: number | null;
}

export interface Diff {
  readonly files: readonly FileDiff[];
  readonly patch: string;
  /** The checkpoint that the patch leads to. A commit or a merge that is given it as `reviewed` takes no later work. */
  readonly checkpoint?: string;
  /** Files whose conflicts are not settled. */
  readonly conflicts: readonly string[];
  /** What is in the folder and would not be merged. */
  readonly leftOut: readonly LeftOut[];
}

export interface DiffOptions {
  /** Shows what turns the session's files into this other session's, instead of its own work. */
  readonly other?: SessionRecord;
  /** Takes the session's files as of this entry. */
  readonly at?: EntryRef;
  /** Shows what has changed since this entry, instead of all the session's work. */
  readonly since?: EntryRef;
  /** With `since`, adds what a command that is still running has changed, which no checkpoint holds yet. */
  readonly live?: boolean;
}

/** Paths are relative to the sandbox's folder, so with several checkouts each starts with its checkout's. */
export async function diffSession(
  runtime: SandboxRuntime,
  session: SessionRecord,
  { other, at, since, live }: DiffOptions = {},
): Promise<Diff> {
  if (live && (since === undefined || at !== undefined))
    throw badInput("A live diff goes from an entry to the folder as it is now.", "Give since, and leave out at.");
  const saved = await snapshotOf(runtime, session, at);
  const own = live ? { ...saved, scanned: await previewCheckpoint(saved.sandbox) } : saved;
  if (since !== undefined) return diffSnapshots(await snapshotOf(runtime, session, since), own, "Leave out since.");
  if (!other) return diffOfWork(await rangesOfWork(own.sandbox, own.checkpoint.id), own.checkpoint.id);
  if (other.repositoryId !== session.repositoryId) {
    const message = `${session.name} and ${other.name} belong to different repositories.`;
    throw badInput(message, "Compare two sessions of one repository.");
  }
  return diffSnapshots(own, await snapshotOf(runtime, other), "Compare a session with one of its forks.");
}

export interface Snapshot {
  readonly sandbox: Sandbox;
  readonly checkpoint: Checkpoint;
  /** The folder as it has become since the checkpoint. */
  readonly scanned?: Checkpoint;
}

export async function snapshotOf(runtime: SandboxRuntime, session: SessionRecord, at?: EntryRef): Promise<Snapshot> {
  const entry = at === undefined ? undefined : await findEntry(runtime, session, at);
  const then = entry && sourceOfFiles(runtime, session, await filesAt(runtime.store.db, session, entry));
  const sandbox = then
    ? await openSandbox(runtime, then.sandboxId ?? sandboxIdOf(session))
    : await currentSandbox(runtime, session);
  return { sandbox, checkpoint: await loadCheckpoint(sandbox, then?.checkpointId) };
}

/** Two trees of one checkout, whose paths are relative to the sandbox's folder. */
export interface DiffRange {
  readonly git: Git;
  readonly from: string;
  readonly to: string;
}

export async function rangeOf(checkout: Checkout, from: string, to: string): Promise<DiffRange> {
  return { git: checkout.objects, from: await inFolder(checkout, from), to: await inFolder(checkout, to) };
}

export interface WorkRange extends DiffRange {
  readonly work: SavedWork;
}

/** For each checkout, the session's own changes that the checkpoint holds and that have not been merged. */
export async function rangesOfWork(sandbox: Sandbox, id?: string): Promise<WorkRange[]> {
  const ranges: WorkRange[] = [];
  for (const checkout of sandbox.checkouts) {
    const work = await workIn(await loadCheckpoint(sandbox, id), checkout);
    ranges.push({ ...(await rangeOf(checkout, await measuredFrom(sandbox, work), work.tree)), work });
  }
  return ranges;
}

/** The diff of the ranges, with all else that a person needs to know before merging it. */
export async function diffOfWork(ranges: readonly WorkRange[], checkpoint: string, brief = false): Promise<Diff> {
  const [diff, conflicts, leftOut] = await Promise.all([
    diffRanges(ranges, brief),
    Promise.all(ranges.map(({ work }) => conflictedPaths(work))),
    Promise.all(ranges.map(({ work }) => leftOutOf(work.checkout, work.files, work))),
  ]);
  return { ...diff, checkpoint, conflicts: conflicts.flat(), leftOut: leftOut.flat() };
}

async function diffSnapshots(from: Snapshot, to: Snapshot, hint: string): Promise<Diff> {
  const diff = await diffRanges(await rangesBetween(from, to, hint));
  return { ...diff, checkpoint: to.checkpoint.id, conflicts: [], leftOut: [] };
}

async function rangesBetween(from: Snapshot, to: Snapshot, hint: string): Promise<DiffRange[]> {
  const layoutOf = ({ sandbox }: Snapshot) => sandbox.checkouts.map(({ record }) => record.repository.id).join();
  if (layoutOf(from) !== layoutOf(to)) throw badInput("The two sides do not have the same checkouts.", hint);
  const ranges: DiffRange[] = [];
  for (const checkout of from.sandbox.checkouts) {
    // Both trees are written to one checkout's objects. The commits that they build on are pinned where both can see them.
    const treeOf = async ({ checkpoint, scanned }: Snapshot) => {
      const work = await workIn(checkpoint, checkout);
      return scanned ? liveTreeOf(work, filesOf(scanned, checkout)) : work.tree;
    };
    ranges.push(await rangeOf(checkout, await treeOf(from), await treeOf(to)));
  }
  return ranges;
}

/** With `brief`, the patch is left empty. */
async function diffRanges(ranges: readonly DiffRange[], brief = false) {
  const diffs = await Promise.all(ranges.map((range) => diffTrees(range, brief)));
  return { files: diffs.flatMap(({ files }) => files), patch: diffs.map(({ patch }) => patch).join("") };
}

/** Counts the changes in the ranges' patch, in which a rename is one file. */
export async function countRanges(ranges: readonly DiffRange[]): Promise<ChangeCounts> {
  const { binaries: _, ...counts } = await sizeOf(ranges);
  return counts;
}

/** As `countRanges`, for what has changed since an entry, and with the number of binary files if there are any. */
export async function countSince(runtime: SandboxRuntime, session: SessionRecord, since: EntryRef) {
  const [from, to] = [await snapshotOf(runtime, session, since), await snapshotOf(runtime, session)];
  return sizeOf(await rangesBetween(from, to, "Choose a later entry."));
}

async function sizeOf(ranges: readonly DiffRange[]): Promise<ChangeCounts & { binaries?: number }> {
  const texts = await Promise.all(
    ranges.map((range) => range.git.text(diffArgs(range, "--numstat", "--find-renames"))),
  );
  const rows = [...texts.join("\n").matchAll(/^(\d+|-)\t(\d+|-)\t/gm)];
  const sum = (column: number) => rows.reduce((total, row) => total + (Number(row[column]) || 0), 0);
  const binaries = rows.filter(([, additions]) => additions === "-").length;
  return { files: rows.length, additions: sum(1), deletions: sum(2), ...(binaries > 0 && { binaries }) };
}

async function measuredFrom(sandbox: Sandbox, work: SavedWork): Promise<string> {
  const { checkout, files } = work;
  if (checkout.here || !files.state.base) {
    // What was in the user's folder before the session started is not its work.
    const [first] = await readCheckpointChain(sandbox.runtime.store.db, sandbox.record.checkpointId);
    return (await workIn(await loadCheckpoint(sandbox, first?.id), checkout)).tree;
  }
  return (await startOf(checkout, files.state, work, await findBranch(checkout))).commit;
}

/** Nests the tree under the checkout's folder. Git's own prefix options would miss the names in a rename. */
async function inFolder({ objects: git, record }: Checkout, treeish: string): Promise<string> {
  if (!record.dir) return treeish;
  const tree = await git.text(["rev-parse", `${treeish}^{tree}`]);
  return git.text(["mktree", "-z"], { input: `040000 tree ${tree}\t${record.dir}\0` });
}

const statuses: Readonly<Record<string, FileDiff["status"]>> = { A: "added", D: "deleted" };

const diffTree = ["diff-tree", "-r", "--ignore-submodules=none"];
const diffArgs = ({ from, to }: DiffRange, ...format: string[]) => [...diffTree, ...format, from, to];

async function diffTrees(range: DiffRange, brief: boolean): Promise<Pick<Diff, "files" | "patch">> {
  const { git, from, to } = range;
  const [changes, counts, patch] = await Promise.all([
    treeChanges(git, from, to),
    git.fields(diffArgs(range, "--numstat", "-z", "--no-renames")),
    brief ? undefined : git.run(diffArgs(range, "--patch", "--find-renames")),
  ]);
  const files = changes.map(({ path, status }, index) => {
    const columns = counts[index]?.split("\t", 2) ?? [];
    const [additions = null, deletions = null] = columns.map((text) => (text === "-" ? null : Number(text)));
    return { path: toText(path), status: statuses[status] ?? "modified", additions, deletions };
  });
  return { files, patch: patch?.stdout.toString() ?? "" };
}
