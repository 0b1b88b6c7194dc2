// When the gate runs the repository's commit hooks, and what becomes of the files that they change.
import { OffshootError } from "../../core/errors.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import { ensureFolder, isReady } from "../../sandbox/folders/folder.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { differingPaths } from "../../sandbox/git/trees.ts";
import { userCommit } from "../../sandbox/merging/commits.ts";
import { CommitHooks, type HookOptions } from "../../sandbox/merging/hooks.ts";
import type { Owner } from "./owner.ts";
import type { SavedWork } from "./saved-work.ts";

/** Creates a commit that no ref has yet. */
export type MakeCommit = (tree: string, parents: readonly string[], message: string) => Promise<string>;

/**
 * Runs `pre-commit` for each of `works` that is not committed yet. What it changes is saved even if it refuses, and is
 * part of the work if it passes. `reread` saves the folder and checks the work again.
 */
export async function runPreCommit<Works extends readonly SavedWork[]>(
  lock: SandboxLock,
  options: HookOptions,
  works: Works,
  reread: () => Promise<Works>,
): Promise<Works> {
  const hooksByPosition = new Map<number, CommitHooks>();
  for (const { checkout } of works.filter(({ committed }) => !committed)) {
    const hooks = new CommitHooks(lock, checkout, options);
    if (await hooks.exist("pre-commit", "prepare-commit-msg", "commit-msg"))
      hooksByPosition.set(checkout.position, hooks);
  }
  if (hooksByPosition.size === 0) return works;

  let ready = works;
  if (!isReady(lock.sandbox)) {
    await ensureFolder(lock, options.signal);
    ready = await reread();
  }
  const staged: { before: SavedWork; tree: string }[] = [];
  for (const before of ready) {
    const hooks = before.committed ? undefined : hooksByPosition.get(before.checkout.position);
    if (hooks) staged.push({ before, tree: await savingOnFailure(lock, hooks.checkFiles(before.tree)) });
  }
  await saveHooksChanges(lock);
  const after = await reread();
  for (const { before, tree } of staged) await checkInFolder(before, tree, after[before.checkout.position] ?? before);
  return after;
}

/** Without `options`, the message hooks are skipped. */
export function committer(lock: SandboxLock, options: HookOptions | undefined, checkout: Checkout): MakeCommit {
  return async (tree, parents, message) => {
    const source = parents.length > 1 ? "merge" : "message";
    const hooks = options && new CommitHooks(lock, checkout, options);
    const checked = hooks && (await savingOnFailure(lock, hooks.checkMessage(tree, message, source)));
    return userCommit(checkout, tree, parents, checked ?? message);
  };
}

const savingOnFailure = <Result>(lock: SandboxLock, hook: Promise<Result>): Promise<Result> =>
  hook.catch(async (error: unknown) => {
    await saveHooksChanges(lock);
    throw error;
  });

/** Any later checkpoint would mistake what a hook has reformatted for an edit by hand. */
const saveHooksChanges = (lock: SandboxLock) => save(lock, { author: "session" });

/** We commit the folder, so a hook that changes only the index would be silently overruled. */
async function checkInFolder({ checkout, tree }: SavedWork, staged: string, after: SavedWork): Promise<void> {
  if (staged === tree || staged === after.tree) return;
  const changedIn = (other: string) => differingPaths(checkout.objects, tree, other);
  const inFolder = new Set(await changedIn(after.tree));
  const paths = (await changedIn(staged)).flatMap((path) => (inFolder.has(path) ? [] : checkout.display(path)));
  if (paths.length === 0) return;
  throw new OffshootError(
    "hook_failed",
    `The pre-commit hook changed what is staged for ${listSome(paths)}, but not the work in the folder. Nothing was committed.`,
    phrase`Commit with git itself in ${checkout.folder}, or make the same change to the files there. ${option("noVerify")} skips hooks.`,
  );
}

export const hintsFor = ({ sessionName: name }: Owner): HookOptions["hints"] => ({
  files: phrase`What the hook changed is kept, so if it has fixed the files itself, try again. Otherwise fix them in ${action("path", name)}, or ask the agent with ${action("prompt", name)}. ${option("noVerify")} skips hooks.`,
  message: phrase`Give a message that it accepts, with ${option("message")}. ${option("noVerify")} skips hooks.`,
});
