import { OffshootError } from "../core/errors.ts";
import { toText } from "../core/files.ts";
import type { Checkout } from "../sandbox/checkouts/checkout.ts";
import { commitOf } from "../sandbox/checkouts/repository.ts";
import { type Files, filesOf, loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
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
}

export async function diffSession(
  runtime: Runtime,
  session: SessionRecord,
  { other, at }: DiffOptions = {},
): Promise<Diff> {
  const entry = at === undefined ? undefined : await findEntry(runtime, session, at);
  const then = entry && sourceOfFiles(runtime, session, await filesAt(runtime, session, entry));
  const sandbox = then
    ? await openSandbox(runtime, then.sandboxId ?? sandboxIdOf(session))
    : await presentSandbox(runtime, session);
  const checkout = sandbox.main;
  const files = filesOf(await loadCheckpoint(sandbox, then?.checkpointId), checkout);
  const work = await workOf(checkout, files);
  if (!other) return diffTrees(checkout, await startOf(sandbox, files, work), work.tree);

  if (other.repositoryId !== checkout.record.repository.id) {
    const message = `${session.name} and ${other.name} belong to different repositories.`;
    throw new OffshootError("bad_input", message, "Compare two sessions of one repository.");
  }
  const theirs = await presentSandbox(runtime, other);
  // Both trees are written to one checkout's objects. The commits that they build on are pinned where both can see them.
  return diffTrees(
    checkout,
    work.tree,
    (await workOf(checkout, filesOf(await loadCheckpoint(theirs), theirs.main))).tree,
  );
}

/** What the session's work is measured against. */
async function startOf(sandbox: Sandbox, { state }: Files, work: Work): Promise<string> {
  const checkout = sandbox.main;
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

const statuses: Readonly<Record<string, FileDiff["status"]>> = { A: "added", D: "deleted" };

async function diffTrees({ objects: git }: Checkout, from: string, to: string): Promise<Diff> {
  const diff = (...format: string[]) => ["diff-tree", "-r", "--ignore-submodules=none", ...format, from, to];
  const [changes, counts, patch] = await Promise.all([
    treeChanges(git, from, to),
    git.fields(diff("--numstat", "-z", "--no-renames")),
    git.run(diff("--patch", "--find-renames")),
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
  return { files, patch: patch.stdout.toString() };
}
