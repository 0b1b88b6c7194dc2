// Where a new session's files will come from. A plan stores nothing and writes no file.

import { join } from "node:path";
import { advise } from "../../core/caller.ts";
import { badInput, noSuch, OffshootError, refused } from "../../core/errors.ts";
import { toText } from "../../core/files.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import { checkFolderFree } from "../../runs/leases.ts";
import { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import {
  checkFolderHere,
  holdsHome,
  planFork,
  planSandbox,
  planSandboxHere,
  uncommittedWork,
} from "../../sandbox/create.ts";
import { Git } from "../../sandbox/git/git.ts";
import { currentBranch, hasBranch } from "../../sandbox/git/head.ts";
import { checkGit, commitOf, recordRepository, type WorkTree, workTreeToUse } from "../../sandbox/git/repository.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { listSessions } from "../../store/conversation/sessions.ts";
import { getSandbox } from "../../store/files/sandboxes.ts";
import { currentSandbox } from "../files/files-now.ts";
import type { StartingPoint } from "../pull-requests/start.ts";
import { gitIn, type UserRepository } from "../remotes/remote.ts";
import type { SessionPlan } from "./store-session.ts";

export interface CheckoutOptions {
  /** The branch or commit to start from, instead of HEAD. A branch such as `origin/main` is fetched. */
  readonly base?: string;
  /** The number of a pull request to start from. The session's pushes go to its branch. */
  readonly pr?: number;
  /** Bring the user's uncommitted work along. */
  readonly withChanges?: boolean;
  /** The real path of a file to leave out of that work. */
  readonly exceptFile?: string;
  /** Work in the current folder itself. */
  readonly here?: boolean;
  /** With `here`, another session may be running in the folder. */
  readonly mayShare?: boolean;
}

export interface FilesPlan extends Pick<SessionPlan, "sandbox" | "shares"> {
  readonly branchIn: string | null;
  readonly repository: string;
  readonly subfolder?: string;
}

/** A new sandbox on the repository around `cwd`. */
export async function planFiles(runtime: SandboxRuntime, cwd: string, options: CheckoutOptions): Promise<FilesPlan> {
  const { here, base, pr, withChanges } = options;
  if (pr !== undefined && (here || base !== undefined || withChanges)) {
    const others = phrase`${option("base")}, ${option("withChanges")} and ${option("here")}`;
    throw badInput("A pull request decides where the session starts.", phrase`Leave out ${others}.`);
  }
  const { env } = runtime.caller;
  await checkGit(env);
  const workTree = here ? await workTreeHere(runtime, cwd, options) : await workTreeToUse(cwd, env);
  if (!workTree) {
    const hint = phrase`Go into one, or pass ${option("here")} to work in this folder itself.`;
    throw new OffshootError("not_a_repository", `${cwd} is not in a git repository.`, hint);
  }
  const { repository, folder: userFolder } = workTree;
  const { along, ...start }: StartingPoint = repository.gitDir
    ? await startOf({ runtime, userFolder }, options)
    : { commit: null, baseBranch: null };

  const sandbox: SessionPlan["sandbox"] = async ({ id, folder, branch }) => {
    const source = { ...start, userFolder, repository: await recordRepository(runtime, repository) };
    if (here) return planSandboxHere(runtime, id, { ...source, branch: null });
    const isWork = (path: string) => join(userFolder, toText(path)) !== options.exceptFile;
    const uncommitted = (base || pr) && !withChanges ? [] : (await uncommittedWork(runtime, userFolder)).filter(isWork);
    if (uncommitted.length > 0 && !withChanges) {
      const paths = listSome(uncommitted.map(toText), 3);
      advise(
        runtime.caller,
        phrase`Your uncommitted changes (${paths}) were left out. ${option("withChanges")} brings them along.`,
      );
    }
    const bring = withChanges ? uncommitted : [];
    return { ...(await planSandbox(runtime, { id, folder }, [{ ...source, branch, bring }])), along };
  };
  const branchIn = here ? null : repository.gitDir;
  return { repository: repository.path, subfolder: workTree.subfolder || undefined, branchIn, sandbox };
}

/** A sandbox that exists, or a fork of it as it is now. */
export async function planFilesFrom(
  runtime: SandboxRuntime,
  { mode, sandboxId }: { readonly mode: "continue" | "inherit" | "fork"; readonly sandboxId: string },
): Promise<FilesPlan> {
  const record = await getSandbox(runtime.store.db, sandboxId);
  const [user] = record ? await listSessions(runtime.store.db, { sandboxId }) : [];
  if (!record || !user) throw noSuch("sandbox", sandboxId, "Pass a session's sandboxId.");
  const { repository } = new Sandbox(runtime, record).main.record;
  const location = { repository: repository.path, subfolder: user.settings.subfolder };
  if (mode !== "fork") return { ...location, branchIn: null, shares: record };
  const sandbox: SessionPlan["sandbox"] = async (target) => {
    const source = await currentSandbox(runtime, user);
    return planFork(source, source.record.checkpointId, target);
  };
  return { ...location, branchIn: repository.gitDir, sandbox };
}

async function workTreeHere(runtime: SandboxRuntime, cwd: string, options: CheckoutOptions): Promise<WorkTree> {
  const { caller } = runtime;
  if (options.base !== undefined || options.withChanges) {
    throw badInput(
      phrase`${option("here")} works on the files as they are.`,
      phrase`Leave out ${option("base")} and ${option("withChanges")}.`,
    );
  }
  const found = await workTreeToUse(cwd, caller.env);
  // A home folder that is kept in git does not make one project of everything in it.
  const plain = { repository: { path: cwd, gitDir: null }, folder: cwd, subfolder: "" };
  const workTree = found && !holdsHome(runtime, found.folder) ? found : plain;
  checkFolderHere(runtime, workTree.folder);
  if (!options.mayShare) await checkFolderFree(runtime, workTree.folder);
  const isSparse = () => Git.in(cwd, caller.env).maybe(["config", "--type=bool", "core.sparseCheckout"]);
  if (workTree === found && (await isSparse()) === "true") {
    const message = phrase`${option("here")} will not work in a sparse checkout: the files that it leaves out would count as deleted.`;
    throw refused(
      message,
      phrase`Leave out ${option("here")}; ${option("withChanges")} brings your uncommitted work along.`,
    );
  }
  return workTree;
}

async function startOf(from: UserRepository, { base, pr, here, withChanges }: CheckoutOptions): Promise<StartingPoint> {
  const remotely = () => import("../pull-requests/start.ts");
  if (pr !== undefined) return (await remotely()).startFromPullRequest(from, pr);
  const git = gitIn(from);
  const head = (await commitOf(git, "HEAD")) ?? null;
  if (!head && !here && base === undefined) {
    const hint = phrase`Make a first commit, or pass ${option("here")} to work in this folder itself.`;
    throw badInput("This repository has no commit yet, so there is nothing to branch from.", hint);
  }
  if (base === undefined || base === "HEAD") return { commit: head, baseBranch: await currentBranch(git) };
  const isBranch = await hasBranch(git, base);
  const remote = !isBranch && base.includes("/") ? await (await remotely()).startFromRemote(from, base) : undefined;
  const commit = remote?.commit ?? (await commitOf(git, isBranch ? `refs/heads/${base}` : base));
  if (!commit) throw noSuch("branch or commit", base, "List them with 'git branch --all'.");
  if (withChanges && commit !== head) {
    const message = `Your uncommitted changes were made on another commit than '${base}'.`;
    throw badInput(
      message,
      phrase`Leave out ${option("base")} or ${option("withChanges")}, or switch to '${base}' first.`,
    );
  }
  return { commit, baseBranch: isBranch || remote ? base : null };
}
