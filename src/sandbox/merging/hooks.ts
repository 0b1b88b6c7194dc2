// Runs the repository's commit hooks for a commit of ours. An agent can edit them, so they run as its commands do.
import { cpSync, existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { OffshootError } from "../../core/errors.ts";
import { toBytePath, toText } from "../../core/files.ts";
import type { Phrase } from "../../core/hints/phrase.ts";
import { newId } from "../../core/ids.ts";
import { printable, wellFormed } from "../../core/text/text.ts";
import { commandFiles } from "../../exec/commands/files.ts";
import { shellWord } from "../../exec/shell-word.ts";
import { filesOf } from "../checkpoints/checkpoint.ts";
import { localContentOf } from "../checkpoints/contents.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import { agentShell } from "../folders/commands/shell.ts";
import { ensureFolder } from "../folders/folder.ts";
import type { Checkout } from "../git/checkout.ts";
import { ensureFile } from "../git/ensure-file.ts";
import { userConfigOf } from "../git/user/config.ts";
import { gitAsFolder, hookFoldersOf, isExecutable } from "../git/user/hooks.ts";
import { showStaged } from "../git/visible-objects.ts";
import { readStart, statOf } from "../system/disk.ts";

const hookTimeoutMs = 30 * 60_000;
const shownOutputChars = 8000;
const maxMessageBytes = 1024 * 1024;

export interface HookOptions {
  readonly network: boolean;
  readonly signal?: AbortSignal;
  /** The next step after a hook has refused the files, or the message. */
  readonly hints: { readonly files: Phrase; readonly message: Phrase };
}

type HookName = "pre-commit" | "prepare-commit-msg" | "commit-msg";

/** The hooks of one checkout. They can change its folder, which the caller must then save. */
export class CommitHooks {
  readonly #lock: SandboxLock;
  readonly #checkout: Checkout;
  readonly #options: HookOptions;

  constructor(lock: SandboxLock, checkout: Checkout, options: HookOptions) {
    this.#lock = lock;
    this.#checkout = checkout;
    this.#options = options;
  }

  /** Whether any of these hooks may exist. This writes no folder, and starts no process once the config is cached. */
  async exist(...names: readonly HookName[]): Promise<boolean> {
    const checkout = this.#checkout;
    const { users, inner, own } = hookFoldersOf(checkout, await userConfigOf(checkout));
    if (names.some((name) => isExecutable(join(users, name)))) return true;
    if (this.#lock.sandbox.hasFolder) return names.some((name) => isExecutable(join(own, name)));
    const files = filesOf(await this.#lock.checkpoint(), checkout);
    for (const path of inner === undefined ? [] : names.map((name) => toBytePath(join(inner, name))))
      if (files.tree.get(path) || (await localContentOf(checkout, files, path))) return true;
    return false;
  }

  /** Runs `pre-commit` with `tree` staged. Returns the tree that is staged afterwards. */
  async checkFiles(tree: string): Promise<string> {
    if (!(await this.exist("pre-commit"))) return tree;
    using index = await this.#stage(tree);
    await this.#run("pre-commit", [], index.path);
    return await this.#checkout.workTree(this.#checkout.folder, index.path).text(["write-tree"]);
  }

  /** Returns the message as `prepare-commit-msg` and `commit-msg` have left it. */
  async checkMessage(tree: string, message: string, source: "message" | "merge"): Promise<string> {
    if (!(await this.exist("prepare-commit-msg", "commit-msg"))) return message;
    using index = await this.#stage(tree);
    // Some hooks, such as `commitlint --edit`, look for the message under this name.
    const [{ gitDir }, name] = [this.#checkout, "COMMIT_EDITMSG"];
    const read = () => toText(readStart(gitDir, name, maxMessageBytes));
    const earlier = statOf(gitDir, name) && read();
    ensureFile(gitDir, name, `${message.trim()}\n`);
    try {
      await this.#run("prepare-commit-msg", [join(gitDir, name), source], index.path);
      await this.#run("commit-msg", [join(gitDir, name)], index.path);
      if (read().trim()) return read();
      throw new OffshootError("hook_failed", "A hook left the commit message empty.", this.#options.hints.message);
    } finally {
      if (earlier === undefined) rmSync(join(gitDir, name), { force: true, recursive: true });
      else ensureFile(gitDir, name, earlier);
    }
  }

  /** Stages `tree` in a separate index, as `git commit -a` does, so the agent's stays. Checkpoints skip its file name. */
  async #stage(tree: string): Promise<{ path: string } & Disposable> {
    const checkout = this.#checkout;
    await ensureFolder(this.#lock, this.#options.signal);
    const [agentIndex, path] = [join(checkout.gitDir, "index"), join(checkout.gitDir, "hook-index.0.tmp")];
    const remove = () => {
      for (const file of [path, `${path}.lock`]) rmSync(file, { force: true, recursive: true });
    };
    remove();
    // A copy of the agent's index shows git which files are unchanged, and which a sparse checkout hides.
    if (existsSync(agentIndex)) cpSync(agentIndex, path, { preserveTimestamps: true });
    const git = checkout.workTree(checkout.folder, path);
    await git.run(["read-tree", "-i", "--reset", tree]);
    await git.run(["update-index", "-q", "--refresh"], { allow: [1] });
    if (checkout.isStrict) await showStaged(checkout, path);
    return { path, [Symbol.dispose]: remove };
  }

  async #run(name: HookName, args: readonly string[], index: string): Promise<void> {
    const checkout = this.#checkout;
    const { network, signal, hints } = this.#options;
    const hook = join(hookFoldersOf(checkout, await userConfigOf(checkout)).own, name);
    if (!isExecutable(hook)) return;
    const shell = { ...(await agentShell(this.#lock.sandbox, { network })), folder: checkout.folder };
    const call = `GIT_INDEX_FILE=${shellWord(index)} ${[hook, ...args].map(shellWord).join(" ")}`;
    const command = [gitVariables, gitAsFolder(checkout.gitDir), call].join("\n");

    // The command's own summary of long output is worded for a model, so the end is collected here.
    let output = "";
    const onOutput = (text: string) => {
      output = (output + text).slice(-shownOutputChars - 1);
    };
    const id = newId();
    const { caller, commands } = checkout.runtime;
    caller.progress(`Running the ${name} hook.`);
    const result = await commands.run(shell, command, { id, timeoutMs: hookTimeoutMs, signal, onOutput });
    const { log } = commandFiles(shell.outputFolder, id);
    if (output.length <= shownOutputChars || result.exitCode === 0) rmSync(log, { force: true });
    if (result.exitCode === 0) return;

    const shown = output.length > shownOutputChars ? `[All of it is in ${log}.]\n${output}` : result.output;
    const interrupted =
      result.ending === "timed_out" ? `did not end in ${hookTimeoutMs / 60_000} minutes` : "was stopped";
    const how = result.ending === "exited" ? `refused, with exit code ${result.exitCode}` : interrupted;
    const what = `The ${name} hook${checkout.record.dir ? ` of ${checkout.record.dir}` : ""}`;
    const message = `${what} ${how}. Nothing was committed.\n${printable(wellFormed(shown))}`;
    throw new OffshootError("hook_failed", message.trimEnd(), name === "pre-commit" ? hints.files : hints.message);
  }
}

/** The variables that git gives its hooks. `git hook run` would let the agent's config turn the hooks off. */
const gitVariables = `
GIT_EXEC_PATH=$(git --exec-path) __author=$(git var GIT_AUTHOR_IDENT 2>/dev/null); __email=\${__author#*<}
export GIT_EXEC_PATH PATH="$GIT_EXEC_PATH:$PATH" GIT_PREFIX= GIT_EDITOR=:
export GIT_AUTHOR_NAME="\${__author%% <*}" GIT_AUTHOR_EMAIL="\${__email%%>*}"`;
