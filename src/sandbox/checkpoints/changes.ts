import { type BytePath, type Change, isLeaf } from "../../core/files.ts";
import { type Checkpoint, type Files, filesOf } from "./checkpoint.ts";
import type { Sandbox } from "./sandbox.ts";

/** The work files and links that differ between two checkpoints of a sandbox, as people know them. */
export function changedPaths(sandbox: Sandbox, from: Checkpoint, to: Checkpoint): string[] {
  return changedOfClass(sandbox, from, to, "work");
}

/** The outermost local paths that differ between two checkpoints of a sandbox, as people know them. */
export function changedLocalPaths(sandbox: Sandbox, from: Checkpoint, to: Checkpoint): string[] {
  return changedOfClass(sandbox, from, to, "local");
}

function changedOfClass(sandbox: Sandbox, from: Checkpoint, to: Checkpoint, wanted: "work" | "local"): string[] {
  return sandbox.checkouts.flatMap((checkout) => {
    const [before, after] = [filesOf(from, checkout), filesOf(to, checkout)];
    const local = new Set([before, after].flatMap(({ state }) => state.private?.map(([path]) => path) ?? []));
    return changedLeaves(before, after)
      .filter((path) => (local.has(path) ? "local" : "work") === wanted)
      .map((path) => checkout.display(path));
  });
}

function changedLeaves(before: Files, after: Files): BytePath[] {
  // An ignored file that is kept from now on was there before, with the content that is noted beside it.
  const known = new Set(before.state.private?.map(([path]) => path));
  const tree = before.tree.with(after.state.private?.filter(([path]) => !known.has(path)) ?? []);
  const counts = ([path, node]: Change) =>
    isLeaf(node) ? !(node.pristine && before.state.fresh) : node?.kind !== "ignored" && isLeaf(tree.get(path));
  return tree
    .changesTo(after.tree)
    .filter(counts)
    .map(([path]) => path);
}
