// A command can make a nested `.git` lead anywhere, and our own git is not confined. Run there, it would read another
// repository, and a restore would move that one's branch.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../../core/errors.ts";
import { isInside } from "../../../core/paths.ts";
import { gitDirAt, realPathOf, statOf } from "../../system/disk.ts";
import type { Checkout } from "../checkout.ts";
import { redirectionsIn } from "../git-dir.ts";

/** Git is given this path, so that it cannot read a `.git` file otherwise than the check did. */
export const realGitDirAt = (folder: string): string => realPathOf(gitDirAt(folder));

/** Whether git, given the real `gitDir`, stays in one of the `folders` or in the checkout's own git directory. */
export function isContained(checkout: Checkout, gitDir: string, ...folders: string[]): boolean {
  if (checkout.here) return true;
  if (![...folders, checkout.gitDir].some((folder) => isInside(realPathOf(folder), gitDir))) return false;
  const stat = orUndefined(() => statOf(gitDir, "."));
  if (!stat?.isDirectory() || existsSync(join(gitDir, "commondir"))) return false;
  return !checkout.isStrict || orUndefined(() => redirectionsIn(gitDir))?.length === 0;
}
