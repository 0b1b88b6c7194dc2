import { join } from "node:path";
import { OffshootError } from "../../core/errors.ts";
import type { BytePath } from "../../core/files.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import { gitTreeOf } from "../checkpoints/git/git-tree.ts";
import type { Checkout } from "../git/checkout.ts";
import { Git } from "../git/git.ts";
import { ensureGitDir } from "../git/git-dir.ts";
import { userConfigOf } from "../git/user/config.ts";

/** Git's variables for the author of a commit that is being replayed. */
export type Authorship = Record<`GIT_AUTHOR_${"NAME" | "EMAIL" | "DATE"}`, string>;

/** Creates a commit in the user's name, signed if they sign theirs, in the checkout's objects. No ref has it yet. */
export async function userCommit(
  checkout: Checkout,
  tree: string,
  parents: readonly string[],
  message: string,
  author?: Authorship,
) {
  // Git runs in the user's own folder, since a worktree can have settings of its own.
  const env = { ...author, GIT_OBJECT_DIRECTORY: join(checkout.gitDir, "objects") };
  const git = Git.in(checkout.userFolder, checkout.runtime.caller.env).with({ env });
  const signs = (await userConfigOf(checkout)).isOn("commit.gpgsign");
  const args = ["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent]), ...(signs ? ["-S"] : [])];
  const commit = () => git.text(args, { input: `${message.trim()}\n`, interactive: signs });
  const { lendTerminal } = checkout.runtime.caller;
  return (signs && lendTerminal ? lendTerminal(commit) : commit()).catch(async (error) => {
    if ((await git.succeeds(["var", "GIT_AUTHOR_IDENT"])) && (await git.succeeds(["var", "GIT_COMMITTER_IDENT"])))
      throw error;
    const hint = "Set 'git config --global user.name' and 'git config --global user.email', then try again.";
    throw new OffshootError("git_failed", "Git does not know who you are, so nothing can be committed.", hint);
  });
}

/** Creates a commit that only serves a calculation, and ends up in no branch. */
export function scratchCommit(checkout: Checkout, tree: string, parents: readonly string[]): Promise<string> {
  const nobody = ["AUTHOR", "COMMITTER"].flatMap((role) => [
    [`GIT_${role}_NAME`, "Offshoot"],
    [`GIT_${role}_EMAIL`, "offshoot@localhost"],
  ]);
  const args = ["commit-tree", "--no-gpg-sign", "-m", "Scratch", tree, ...parents.flatMap((parent) => ["-p", parent])];
  return checkout.objects.with({ env: Object.fromEntries(nobody) }).text(args);
}

/** A checkpoint's work, as git would commit it. */
export interface Work {
  readonly tree: string;
  readonly parents: readonly string[];
  /** HEAD, if it already holds all of the work. */
  readonly committed: string | undefined;
  /** Edited files that a submodule would have to commit. */
  readonly inSubmodules: readonly BytePath[];
}

export async function workOf(checkout: Checkout, files: Files): Promise<Work> {
  const { head, merging } = files.state;
  await ensureGitDir(checkout, files.state);
  const { id: tree, inSubmodules } = await gitTreeOf(checkout, files);
  const isCommitted = head && !merging && tree === (await treeOf(checkout, head));
  return {
    tree,
    inSubmodules,
    parents: [head, merging?.head].flatMap((parent) => parent ?? []),
    committed: isCommitted ? head : undefined,
  };
}

export const isAncestor = async (checkout: Checkout, commit: string, of: string): Promise<boolean> =>
  commit === of || checkout.objects.succeeds(["merge-base", "--is-ancestor", commit, of]);

/** The newest commits that `commit` has in common with any of `others`. */
export async function mergeBases(checkout: Checkout, commit: string, others: readonly string[]): Promise<string[]> {
  if (others.length === 0) return [];
  if (others.includes(commit)) return [commit];
  return (await checkout.objects.lines(["merge-base", "--all", commit, ...new Set(others)], { allow: [1] })).sort();
}

export async function commitsUpTo(
  checkout: Checkout,
  tips: readonly string[],
  without: readonly string[],
  ...options: string[]
): Promise<string[]> {
  return checkout.objects.lines(["rev-list", "--reverse", ...options, ...tips, "--not", ...without, "--"]);
}

export const emptyTree = (checkout: Checkout): Promise<string> => checkout.objects.text(["mktree"]);

export const treeOf = ({ objects }: Checkout, commit: string): Promise<string> =>
  objects.text(["rev-parse", `${commit}^{tree}`]);
