import { OffshootError } from "../core/errors.ts";
import { toText } from "../core/files.ts";
import type { Checkout } from "../sandbox/checkouts/checkout.ts";
import { commitOf } from "../sandbox/checkouts/repository.ts";
import { type Checkpoint, type Files, filesOf, loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import { treeChanges } from "../sandbox/checkpoints/git-tree.ts";
import { scratchCommit, type Work, workOf } from "../sandbox/merging/commits.ts";
import { mergeBaseOf, sidesOf } from "../sandbox/merging/merge-trees.ts";
import { openSandbox, type Sandbox } from "../sandbox/sandbox.ts";
import { readCheckpointChain } from "../store/checkpoints.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { filesAt, sourceOfFiles } from "./files-at.ts";
import { findEntry, sandboxIdOf } from "./find.ts";
import { presentSandbox } from "./present.ts";
import type { Runtime } from "./runtime.ts";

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
}

export interface DiffOptions {
  /** Show what turns the session's files into this one's, instead of the session's own work. */
  readonly other?: SessionRecord;
  /** Take the session's files as of this entry. */
  readonly at?: string | number;
  /** Show what has changed since this entry, instead of all the session's work. */
  readonly since?: string | number;
}

/** Paths are from the sandbox's folder, so with several checkouts each starts with its checkout's. */
export async function diffSession(
  runtime: Runtime,
  session: SessionRecord,
  { other, at, since }: DiffOptions = {},
): Promise<Diff> {
  const own = await snapshotOf(runtime, session, at);
  if (since !== undefined) return diffSnapshots(await snapshotOf(runtime, session, since), own, "Leave out since.");
  if (!other) return diffWork(own.sandbox, own.checkpoint);
  if (other.repositoryId !== session.repositoryId) {
    const message = `${session.name} and ${other.name} belong to different repositories.`;
    throw new OffshootError("bad_input", message, "Compare two sessions of one repository.");
  }
  return diffSnapshots(own, await snapshotOf(runtime, other), "Compare a session with one of its forks.");
}

interface Snapshot {
  readonly sandbox: Sandbox;
  readonly checkpoint: Checkpoint;
}

async function snapshotOf(runtime: Runtime, session: SessionRecord, at?: string | number): Promise<Snapshot> {
  const entry = at === undefined ? undefined : await findEntry(runtime, session, at);
  const then = entry && sourceOfFiles(runtime, session, await filesAt(runtime, session, entry));
  const sandbox = then
    ? await openSandbox(runtime, then.sandboxId ?? sandboxIdOf(session))
    : await presentSandbox(runtime, session);
  return { sandbox, checkpoint: await loadCheckpoint(sandbox, then?.checkpointId) };
}

/** The work that a checkpoint holds, and its base branches lack. `brief` is for counting: it has no patch, and no remarks. */
export function diffWork(sandbox: Sandbox, checkpoint: Checkpoint, { brief = false } = {}): Promise<Diff> {
  return diffEach(sandbox, async (checkout) => {
    const files = filesOf(checkpoint, checkout);
    const work = await workOf(checkout, files, { quiet: brief });
    return diffTrees(checkout, await startOf(sandbox, checkout, files, work), work.tree, { brief });
  });
}

/** One side of a file in that diff. Undefined if the diff does not have the file, or that side of it. */
export async function textInDiff(
  sandbox: Sandbox,
  checkpoint: Checkpoint,
  path: string,
  side: "old" | "new",
): Promise<string | undefined> {
  const checkout = sandbox.checkouts.find((each) => path.startsWith(each.display("")));
  if (!checkout) return undefined;
  const files = filesOf(checkpoint, checkout);
  const work = await workOf(checkout, files, { quiet: true });
  const trees = { old: await startOf(sandbox, checkout, files, work), new: work.tree };
  const changes = await treeChanges(checkout.objects, trees.old, trees.new);
  if (!changes.some((change) => checkout.display(change.path) === path)) return undefined;
  const name = `${trees[side]}:${path.slice(checkout.display("").length)}`;
  const { code, stdout } = await checkout.objects.run(["cat-file", "blob", name], { allow: "any" });
  return code === 0 ? stdout.toString() : undefined;
}

function diffSnapshots(from: Snapshot, to: Snapshot, hint: string): Promise<Diff> {
  const layoutOf = ({ sandbox }: Snapshot) => sandbox.checkouts.map(({ record }) => record.repository.id).join();
  if (layoutOf(from) !== layoutOf(to))
    throw new OffshootError("bad_input", "The two sides do not have the same checkouts.", hint);
  // Both trees are written to one checkout's objects. The commits that they build on are pinned where both can see them.
  return diffEach(from.sandbox, async (checkout) => {
    const treeOf = async ({ checkpoint }: Snapshot) => (await workOf(checkout, filesOf(checkpoint, checkout))).tree;
    return diffTrees(checkout, await treeOf(from), await treeOf(to));
  });
}

async function diffEach({ checkouts }: Sandbox, diff: (checkout: Checkout) => Promise<Diff>): Promise<Diff> {
  const diffs: Diff[] = [];
  for (const checkout of checkouts) diffs.push(await diff(checkout));
  return { files: diffs.flatMap(({ files }) => files), patch: diffs.map(({ patch }) => patch).join("") };
}

/** What a checkout's work is measured against. */
async function startOf(sandbox: Sandbox, checkout: Checkout, { state }: Files, work: Work): Promise<string> {
  if (checkout.here || !state.base) {
    // What was in the user's folder before the session began is not its work.
    const [first] = await readCheckpointChain(sandbox.host.store.db, sandbox.record.checkpointId);
    return (await workOf(checkout, filesOf(await loadCheckpoint(sandbox, first?.id), checkout), { quiet: true })).tree;
  }
  const { baseBranch } = checkout.record;
  const target = (baseBranch && (await commitOf(checkout.user, `refs/heads/${baseBranch}`))) || state.base;
  const commit = work.committed ?? (await scratchCommit(checkout, work.tree, work.parents));
  return (await mergeBaseOf(checkout, await sidesOf(checkout, state, { work: commit, target }))) ?? state.base;
}

/** The tree as a folder of the sandbox's. Git's own prefix options would leave the names in a rename as they are. */
async function inFolder({ objects: git, record }: Checkout, treeish: string): Promise<string> {
  if (!record.dir) return treeish;
  const tree = await git.text(["rev-parse", `${treeish}^{tree}`]);
  return git.text(["mktree", "-z"], { input: `040000 tree ${tree}\t${record.dir}\0` });
}

const statuses: Readonly<Record<string, FileDiff["status"]>> = { A: "added", D: "deleted" };

async function diffTrees(checkout: Checkout, before: string, after: string, { brief = false } = {}): Promise<Diff> {
  const git = checkout.objects;
  const [from, to] = await Promise.all([inFolder(checkout, before), inFolder(checkout, after)]);
  const diff = (...format: string[]) => ["diff-tree", "-r", "--ignore-submodules=none", ...format, from, to];
  const [changes, counts, patch] = await Promise.all([
    treeChanges(git, from, to),
    git.fields(diff("--numstat", "-z", "--no-renames")),
    brief ? undefined : git.run(diff("--patch", "--find-renames")),
  ]);
  const lines = (text = "-") => (text === "-" ? null : Number(text));
  const files = changes.map(({ path, status }, index) => {
    const [added, deleted] = counts[index]?.split("\t") ?? [];
    return {
      path: toText(path),
      status: statuses[status] ?? "modified",
      additions: lines(added),
      deletions: lines(deleted),
    };
  });
  return { files, patch: patch?.stdout.toString() ?? "" };
}
