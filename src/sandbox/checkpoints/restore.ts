import { crashPoint } from "../../core/crash-point.ts";
import {
  type BytePath,
  type Change,
  childOf,
  isLeaf,
  isWithin,
  type Skipped,
  sameNode,
  toBytePath,
} from "../../core/files.ts";
import { clearGitLocks, ensureGitDir } from "../git/git-dir.ts";
import { writeHead } from "../git/head.ts";
import { applyFiles } from "./apply.ts";
import { capture, resetIndex } from "./capture.ts";
import { type Draft, draftOf, type Files, filesOf, loadCheckpoint } from "./checkpoint.ts";
import type { SandboxLock, Transact } from "./lock.ts";

export interface RestorePlan {
  readonly files: Files;
  /** What differs from the target, and will be left as it is. */
  readonly skipped: readonly Skipped[];
}

/** The nearest that `now` may come to `target`: a path that is ignored now or was then, or was skipped, stays. */
export function planRestore(now: Files, target: Files): RestorePlan {
  const [ignoredNow, ignoredThen] = [now.tree.ignored(), target.tree.ignored()];
  const [keptNow, keptThen] = [new Map(now.state.private), new Map(target.state.private)];
  const reasons = (files: Files) => new Map(files.state.skipped?.map(({ path, reason }) => [path, reason]));
  const unstored = new Map([...reasons(target), ...reasons(now)]);
  const changes: Change[] = [];
  const skipped: Skipped[] = [];
  const trackedAgain: Skipped[] = [];

  for (const [path, wanted] of now.tree.changesTo(target.tree)) {
    if (keptNow.has(path) || keptThen.has(path) || isWithin(unstored, path)) continue;
    if (isWithin(ignoredNow, path)) {
      if (!isLeaf(wanted)) continue;
      skipped.push({ path, reason: "ignored now" });
      if (target.tree.base.objects.has(path)) trackedAgain.push({ path, reason: "ignored before a rewind" });
    } else if (isWithin(ignoredThen, path)) {
      if (isLeaf(now.tree.get(path))) skipped.push({ path, reason: "ignored then" });
    } else changes.push([path, wanted]);
  }
  for (const [path, reason] of unstored) skipped.push({ path, reason });

  // A private file that the target knows nothing of goes back to how it was before the session touched it.
  for (const [path, original] of new Map([...keptThen, ...keptNow])) {
    const then = target.tree.get(path);
    const wanted = isLeaf(then) ? then : keptThen.has(path) ? null : original;
    if (!isWithin(unstored, path) && !sameNode(wanted, now.tree.get(path))) changes.push([path, wanted]);
  }

  // The restore may take an ignore rule away. What the rule covered must not turn into work that a merge would land.
  const wasPlain = (path: BytePath) => isLeaf(target.tree.get(path)) && !keptThen.has(path);
  const spared = [...ignoredNow, ...[...keptNow.keys()].filter((path) => !wasPlain(path))];
  const state = {
    ...target.state,
    private: [...new Map([...keptThen, ...keptNow])],
    spared: [...new Set([...spared, ...(target.state.spared ?? [])])],
    skipped: now.state.skipped,
  };
  // Sparing cannot hide a path that git tracks again. It stays as it was committed, until somebody changes it.
  return { files: withUnwritten({ state, tree: now.tree.with(changes) }, trackedAgain), skipped };
}

/**
 * Makes `draft` the sandbox's checkpoint, and then its folder, HEAD and branch. The caller has saved the folder.
 * Returns the paths, from the sandbox's folder, that could not be made to match, with the reasons.
 */
export async function restore(lock: SandboxLock, draft: Draft, transact?: Transact): Promise<Skipped[]> {
  const from = lock.sandbox.record.checkpointId;
  await lock.commit({ draft, pending: { kind: "restore", from } }, transact);
  crashPoint("restore_recorded");
  return finishRestore(lock, from);
}

export async function finishRestore(lock: SandboxLock, fromId: string): Promise<Skipped[]> {
  const { sandbox } = lock;
  const [from, to] = [await loadCheckpoint(sandbox, fromId), await lock.checkpoint()];
  const left: Skipped[][] = [];
  for (const checkout of sandbox.hasFolder ? sandbox.checkouts : []) {
    const files = filesOf(to, checkout);
    await ensureGitDir(checkout, files.state);
    left.push(await applyFiles(checkout, checkout.folder, filesOf(from, checkout), files));
    if (checkout.here || !checkout.record.repository.gitDir) continue;
    // A git that a stop or a time-out killed has left its locks, and they would fail this restore at every try.
    clearGitLocks(checkout);
    await writeHead(checkout, files.state);
    await resetIndex(checkout, checkout.folder, files);
  }
  crashPoint("restore_applied");

  // What is there now may differ from what was meant, and the checkpoint must say which.
  let draft = await capture(lock);
  if (left.some((skipped) => skipped.length > 0)) {
    const checkouts = (draft?.checkpoint ?? to).checkouts.map((files, position) =>
      markUnwritten(files, left[position]),
    );
    draft = draftOf(to, checkouts, draft?.blobs);
  }
  await lock.commit({ draft, pending: null });
  return sandbox.checkouts.flatMap(({ position, record }) =>
    (left[position] ?? []).map((each) => ({ ...each, path: childOf(toBytePath(record.dir), each.path) })),
  );
}

/** Notes which of `skipped` the folder lacks altogether, so that their absence is not committed as a deletion. */
export function markUnwritten(files: Files, skipped: readonly Skipped[] = []): Files {
  const absent = skipped.filter(({ path }) => !files.tree.get(path));
  return withUnwritten(files, absent);
}

export function withUnwritten({ state, tree }: Files, paths: readonly Skipped[]): Files {
  if (paths.length === 0) return { state, tree };
  const all = [...(state.skipped ?? []), ...paths.map((skipped) => ({ ...skipped, unwritten: true as const }))];
  return { tree, state: { ...state, skipped: [...new Map(all.map((skipped) => [skipped.path, skipped])).values()] } };
}
