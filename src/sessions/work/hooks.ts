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

export class WorkHooks {
  readonly #lock: SandboxLock;
  /** Undefined if hooks are skipped. */
  readonly #options: HookOptions | undefined;

  constructor(owner: Owner, lock: SandboxLock, { verify = true, signal }: { verify?: boolean; signal?: AbortSignal }) {
    this.#lock = lock;
    this.#options = verify ? { network: owner.network, signal, hints: hintsFor(owner) } : undefined;
  }

  /**
   * Runs `pre-commit` for each of `works` that is not committed yet. What it changes is saved even if it refuses, and is
   * part of the work if it passes. `reread` saves the folder and checks the work again.
   */
  async checkFiles<Works extends readonly SavedWork[]>(works: Works, reread: () => Promise<Works>): Promise<Works> {
    const hooksByPosition = new Map<number, CommitHooks>();
    for (const { checkout, committed } of works) {
      const hooks = committed ? undefined : this.#hooksOf(checkout);
      if (hooks && (await hooks.exist("pre-commit", "prepare-commit-msg", "commit-msg")))
        hooksByPosition.set(checkout.position, hooks);
    }
    if (hooksByPosition.size === 0) return works;

    let ready = works;
    if (!isReady(this.#lock.sandbox)) {
      await ensureFolder(this.#lock, this.#options?.signal);
      ready = await reread();
    }
    const staged: { before: SavedWork; tree: string }[] = [];
    for (const before of ready) {
      const hooks = before.committed ? undefined : hooksByPosition.get(before.checkout.position);
      if (hooks) staged.push({ before, tree: await this.#savingOnFailure(() => hooks.checkFiles(before.tree)) });
    }
    await this.#saveHooksChanges();
    const after = await reread();
    for (const { before, tree } of staged) await checkInFolder(before, tree, after[before.checkout.position] ?? before);
    return after;
  }

  committer(checkout: Checkout): MakeCommit {
    return async (tree, parents, message) => {
      const source = parents.length > 1 ? "merge" : "message";
      const checked = await this.#savingOnFailure(async () =>
        this.#hooksOf(checkout)?.checkMessage(tree, message, source),
      );
      return userCommit(checkout, tree, parents, checked ?? message);
    };
  }

  #hooksOf(checkout: Checkout): CommitHooks | undefined {
    return this.#options && new CommitHooks(this.#lock, checkout, this.#options);
  }

  async #savingOnFailure<Result>(run: () => Promise<Result>): Promise<Result> {
    try {
      return await run();
    } catch (error) {
      await this.#saveHooksChanges();
      throw error;
    }
  }

  /** Any later checkpoint would mistake what a hook has reformatted for an edit by hand. */
  async #saveHooksChanges(): Promise<void> {
    await save(this.#lock, { author: "session" });
  }
}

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

const hintsFor = ({ sessionName: name }: Owner): HookOptions["hints"] => ({
  files: phrase`What the hook changed is kept, so if it has fixed the files itself, try again. Otherwise fix them in ${action("path", name)}, or ask the agent with ${action("prompt", name)}. ${option("noVerify")} skips hooks.`,
  message: phrase`Give a message that it accepts, with ${option("message")}. ${option("noVerify")} skips hooks.`,
});
