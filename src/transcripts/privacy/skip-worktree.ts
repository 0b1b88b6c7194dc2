// Tracked files whose changes git has been told to overlook, which is how people keep their own keys in one.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type BytePath, isLeaf } from "../../core/files.ts";
import type { Files } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { findLocal } from "../../sandbox/local/changes.ts";
import { LocalObjects } from "../../sandbox/local/objects.ts";

/**
 * Returns a function that lists the files of a checkpoint which are marked, and differ from the base's. A sparse
 * checkout marks files too, but only absent ones.
 */
export function skipWorktreeReader(checkout: Checkout) {
  /** The marked paths of each index, by the index's hash. */
  const marked = new Map<string, readonly BytePath[]>();
  return async ({ state: { git }, tree }: Files): Promise<BytePath[]> => {
    if (!git) return [];
    const objects = await LocalObjects.open(checkout.runtime);
    const parts = new Map(Object.entries(git.parts).filter(([, root]) => objects.has(root)));
    const { entry, place = "database" } = (await findLocal(objects, parts, git.fromUser ? "index" : "git/index")) ?? {};
    if (entry?.type !== "file") return [];
    if (!marked.has(entry.blob)) {
      const index = (await objects.read(place, [entry.blob])).get(entry.blob);
      marked.set(entry.blob, index ? await markedIn(checkout, index) : []);
    }
    return (marked.get(entry.blob) ?? []).filter((path) => {
      const node = tree.get(path);
      return isLeaf(node) && node.blob;
    });
  };
}

/** `S` is skip-worktree, and a tag in lower case is assume-unchanged, which serves the same purpose. */
async function markedIn(checkout: Checkout, index: Buffer): Promise<BytePath[]> {
  using scratch = checkout.scratch();
  const file = join(scratch.path, "index");
  writeFileSync(file, index);
  const lines = await checkout.workTree(scratch.path, file).fields(["ls-files", "-v", "-z"], { allow: "any" });
  return lines.flatMap((line) => (/^[Sa-z]/.test(line) ? line.slice(2) : []));
}
