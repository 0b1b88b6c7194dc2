import { OffshootError } from "../../core/errors.ts";
import type { BytePath } from "../../core/files.ts";
import { listSome } from "../../core/text.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import { contentOf } from "../checkpoints/contents.ts";
import { gitTreeOf } from "../checkpoints/git-tree.ts";
import type { Checkout } from "../git/checkout.ts";
import { ensureGitDir } from "../git/git-dir.ts";

/** A commit in the user's name, signed if they sign theirs. It is in the checkout's objects, and no ref has it yet. */
export async function userCommit(checkout: Checkout, tree: string, parents: readonly string[], message: string) {
  const git = checkout.objects;
  if (!(await git.succeeds(["var", "GIT_AUTHOR_IDENT"])) || !(await git.succeeds(["var", "GIT_COMMITTER_IDENT"]))) {
    const hint = "Set 'git config --global user.name' and 'git config --global user.email', then try again.";
    throw new OffshootError("git_failed", "Git does not know who you are, so nothing can be committed.", hint);
  }
  const signs = (await git.maybe(["config", "--type=bool", "commit.gpgSign"])) === "true";
  const args = ["commit-tree", tree, ...parents.flatMap((parent) => ["-p", parent]), ...(signs ? ["-S"] : [])];
  return git.text(args, { input: `${message.trim()}\n`, interactive: signs });
}

/** A commit that only serves a calculation, and ends up in no branch. */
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

/** Also tells the person of any work that git cannot hold. */
export async function workOf(checkout: Checkout, files: Files, { quiet = false } = {}): Promise<Work> {
  const { head, merging, skipped = [] } = files.state;
  await ensureGitDir(checkout, files.state);
  const { id: tree, inSubmodules } = await gitTreeOf(checkout, files);
  const tell = (start: string, items: string[]) =>
    items.length > 0 && !quiet && checkout.host.notify(`${start}: ${listSome(items)}.`);
  tell(
    "Left out, since they belong to a submodule",
    inSubmodules.map((path) => checkout.display(path)),
  );
  tell(
    "Left out, since no checkpoint holds them",
    skipped.map(({ path, reason }) => `${checkout.display(path)} (${reason})`),
  );

  const isCommitted = head && !merging && tree === (await checkout.objects.text(["rev-parse", `${head}^{tree}`]));
  return {
    tree,
    inSubmodules,
    parents: [head, merging?.head].flatMap((parent) => parent ?? []),
    committed: isCommitted ? head : undefined,
  };
}

/** Refuses while a file that had a conflict still has its markers, even if they have been committed since. */
export async function checkNoMarkers(checkout: Checkout, files: Files, hint: string): Promise<void> {
  // A sync labels both sides with commit ids; the agent's own `git merge` labels one of them HEAD.
  const marker = files.state.merging ? /^[<>]{7} (HEAD|[0-9a-f]{40})/m : /^[<>]{7} [0-9a-f]{40}/m;
  const marked: string[] = [];
  for (const path of files.state.conflicts ?? []) {
    if (marker.test((await contentOf(checkout, files, path))?.toString("latin1") ?? ""))
      marked.push(checkout.display(path));
  }
  if (marked.length > 0)
    throw new OffshootError("conflict", `Conflict markers are still in ${listSome(marked, 50)}.`, hint);
}
