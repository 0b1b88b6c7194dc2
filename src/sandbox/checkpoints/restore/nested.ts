import { join } from "node:path";
import { parentOf, type Skipped, sameNode, toText } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { headOf } from "../../git/head.ts";
import { isContained, realGitDirAt } from "../../git/nested/contained.ts";
import { copyKeptGitDir, nestedGit, repointSubmodule, writeNested } from "../../git/nested/repositories.ts";
import { unreadableRepository } from "../../local/reasons.ts";
import { statInside } from "../../system/disk.ts";
import type { Tree } from "../tree.ts";

/** Finishes the nested repositories in `root`, once their `.git` is written. Returns those that it cannot. */
export async function restoreNested(checkout: Checkout, root: string, tree: Tree, from?: Tree): Promise<Skipped[]> {
  const lost: Skipped[] = [];
  for (const path of tree.pathsOf("repository")) {
    const [node, folder] = [tree.get(path), join(root, toText(parentOf(path)))];
    if (node?.kind !== "repository" || !statInside(root, parentOf(path))?.isDirectory()) continue;
    await repointSubmodule(checkout, root, parentOf(path));
    if (sameNode(node, from?.get(path))) continue;
    if (!node.git) copyKeptGitDir(checkout, root, path);
    if (statInside(root, path) && !isContained(checkout, realGitDirAt(folder), root)) {
      lost.push({ path, reason: unreadableRepository });
      continue;
    }
    const git = nestedGit(checkout, folder);
    const isWhole =
      node.git && (await headOf(git))?.head === node.head && (await git.succeeds(["rev-list", "-1", "--all"]));
    // A repository that has no stored `.git`, or lacks its commit, is rebuilt from its HEAD.
    if (!isWhole && !(await writeNested(checkout, folder, node))) lost.push({ path, reason: "its commit is lost" });
  }
  return lost;
}
