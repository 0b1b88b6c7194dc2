import { join } from "node:path";
import { isLeaf } from "../../core/files.ts";
import { changedLeaves } from "../../sandbox/checkpoints/changes.ts";
import type { Files } from "../../sandbox/checkpoints/checkpoint.ts";
import { nulSeparated } from "../../sandbox/git/git.ts";
import type { SavedWork } from "./saved-work.ts";

/** The work's tree with what a running command has changed since, by the scan `scanned`. No checkpoint is made. */
export async function liveTreeOf({ checkout, files, tree }: SavedWork, scanned: Files): Promise<string> {
  const paths = changedLeaves(files, scanned);
  if (paths.length === 0) return tree;
  using scratch = checkout.scratch();
  const git = checkout.workTree(checkout.folder, join(scratch.path, "index"));
  const update = (exists: boolean, ...options: string[]) => {
    const input = nulSeparated(paths.filter((path) => isLeaf(scanned.tree.get(path)) === exists));
    return git.run(["update-index", ...options, "-z", "--stdin"], { input });
  };
  await git.run(["read-tree", tree]);
  await update(false, "--force-remove");
  // The command may have removed a file since the scan.
  await update(true, "--add", "--remove", "--replace");
  return await git.text(["write-tree"]);
}
