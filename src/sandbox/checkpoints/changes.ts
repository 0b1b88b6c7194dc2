import type { FileChanges } from "../../core/file-changes.ts";
import { type BytePath, type Change, isLeaf, isWithin, type Node } from "../../core/files.ts";
import { looksAlike } from "../local/changes.ts";
import { type Checkpoint, type Files, filesOf } from "./checkpoint.ts";
import type { Sandbox } from "./sandbox.ts";

/** The work files and links that differ between two checkpoints, as display paths. */
export const changedPaths = (sandbox: Sandbox, from: Checkpoint, to: Checkpoint): string[] =>
  displayed(sandbox, from, to, changedLeaves);

/** The work files and the outermost local paths that differ, in the form that an entry keeps. */
export const changesBetween = (sandbox: Sandbox, from: Checkpoint, to: Checkpoint): FileChanges => ({
  changed: changedPaths(sandbox, from, to),
  changedLocal: displayed(sandbox, from, to, changedRoots),
});

function displayed(sandbox: Sandbox, from: Checkpoint, to: Checkpoint, changed: typeof changedLeaves): string[] {
  return sandbox.checkouts.flatMap((checkout) =>
    changed(filesOf(from, checkout), filesOf(to, checkout)).map(checkout.display),
  );
}

/** A file that has only become ignored does not count as changed. */
export function changedLeaves(before: Files, after: Files): BytePath[] {
  const isIgnored = (node: Node | null) => node?.kind === "ignored" || node?.kind === "local";
  const counts = ([path, node]: Change) =>
    isLeaf(node) ? !(node.pristine && before.state.fresh) : !isIgnored(node) && isLeaf(before.tree.get(path));
  return before.tree
    .changesTo(after.tree)
    .filter(counts)
    .map(([path]) => path);
}

/** A path does not count as changed if either side does not know its content. */
export function changedRoots(before: Files, after: Files): BytePath[] {
  const changes = before.tree.changesTo(after.tree);
  const entryOf = (node: Node | null | undefined) => (node?.kind === "local" ? node.entry : undefined);
  const differing = changes.filter(([path, node]) => !looksAlike(entryOf(before.tree.get(path)), entryOf(node)));
  if (differing.length === 0) return [];
  const marks = new Set([before, after].flatMap(({ tree }) => tree.pathsOf("ignored")));
  const isKnown = (path: BytePath) =>
    [before, after].every(({ tree }) => entryOf(tree.get(path))) ||
    (!isWithin(marks, path) && [before, after].every(({ tree, state }) => !state.partial || entryOf(tree.get(path))));
  return differing.flatMap(([path]) => (isKnown(path) ? path : []));
}
