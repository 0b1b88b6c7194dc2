// From the repositories that a task names to the sandbox that it owns.

import { join } from "node:path";
import { badInput, refused } from "../../core/errors.ts";
import { firstFree, isOurBranch } from "../../core/names.ts";
import { didYouMean } from "../../core/text/suggest.ts";
import { clip } from "../../core/text/text.ts";
import { type CheckoutSource, type NewSandbox, planSandbox } from "../../sandbox/create.ts";
import { Git } from "../../sandbox/git/git.ts";
import { currentBranch, hasBranch } from "../../sandbox/git/head.ts";
import { checkGit, commitOf } from "../../sandbox/git/repository.ts";
import { groups } from "../../sandbox/system/location.ts";
import type { SandboxRuntime, StoreRuntime } from "../../sandbox/system/runtime.ts";
import { startFromRemote } from "../../sessions/pull-requests/start.ts";
import { readTasks, type TaskRecord, type TaskRepository } from "../../store/board/tasks.ts";
import { readWorkflows } from "../../store/board/workflows.ts";
import { columnIn } from "../find.ts";
import { slugOf } from "../text.ts";
import { addRepository, folderAt, gitOf, nameOfRepository, usableRepository, viewRepository } from "./repositories.ts";

const maxCheckouts = 16;

export interface CheckoutChoice {
  readonly repositoryId: string;
  /** By default, the repository's default branch. */
  readonly baseBranch?: string | null;
  readonly checkoutBranch?: string | null;
}

/** The repository around a folder; by default, from the branch that is checked out there. */
export async function checkoutHere(
  runtime: SandboxRuntime,
  { path = ".", base, branch }: { readonly path?: string; readonly base?: string; readonly branch?: string } = {},
): Promise<CheckoutChoice> {
  const { id } = await addRepository(runtime, path);
  const current = await currentBranch(Git.in(folderAt(runtime, path), runtime.caller.env));
  // The branch to work on cannot be its own base.
  const isBase = current && current !== branch && !isOurBranch(current);
  return { repositoryId: id, baseBranch: base ?? (isBase ? current : undefined), checkoutBranch: branch };
}

/** Refuses now what would otherwise fail only at the task's first session. */
export async function checkChoices(
  runtime: StoreRuntime,
  choices: readonly CheckoutChoice[],
): Promise<TaskRepository[]> {
  if (choices.length > maxCheckouts)
    throw badInput(`A task has at most ${maxCheckouts} checkouts.`, "Split it into subtasks.");
  const chosen: TaskRepository[] = [];
  for (const choice of choices) {
    const repository = await usableRepository(runtime, choice.repositoryId);
    const { name, defaultBranch, branches } = await viewRepository(runtime, repository);
    const git = gitOf(runtime, repository);
    const [baseBranch, checkoutBranch = null] = [choice.baseBranch ?? defaultBranch, choice.checkoutBranch];
    if (baseBranch === null) throw badInput(`${name} has no branch to start from.`, "Make a first commit there.");
    if (!(await tipOf(git, baseBranch)) && !(await commitOf(git, `refs/remotes/${baseBranch}`)))
      throw badInput(`${name} has no branch '${clip(baseBranch, 80)}'.`, didYouMean(baseBranch, [...branches]));
    if (checkoutBranch !== null) await checkBranchName(git, checkoutBranch, baseBranch);

    const others = chosen.filter(({ repositoryId }) => repositoryId === repository.id);
    if (
      others.some(
        (other) => other.checkoutBranch === checkoutBranch && (checkoutBranch || other.baseBranch === baseBranch),
      )
    )
      throw badInput(
        `The branch ${checkoutBranch ?? baseBranch} of ${name} is given twice.`,
        "Give each checkout a branch of its own.",
      );
    if (others.some((other) => other.baseBranch === checkoutBranch || other.checkoutBranch === baseBranch))
      throw badInput(
        `One checkout of ${name} would be merged into the branch of another.`,
        "Make them two tasks, one blocked by the other.",
      );
    const clash = [...branches, ...others.map((other) => other.checkoutBranch)].find(
      (branch) =>
        branch &&
        checkoutBranch &&
        (branch.startsWith(`${checkoutBranch}/`) || checkoutBranch.startsWith(`${branch}/`)),
    );
    if (clash) throw badInput(`Git cannot keep a branch ${checkoutBranch} beside ${clash}.`, "Choose another name.");
    chosen.push({ repositoryId: repository.id, baseBranch, checkoutBranch });
  }
  return chosen;
}

/**
 * Warns of tasks that name one branch. Each has its own checkout, but the user's branch can follow only one of them.
 */
export async function noteSharedBranches({ store: { db }, caller }: StoreRuntime, task: TaskRecord): Promise<void> {
  const named = task.repositories.filter(({ checkoutBranch }) => checkoutBranch !== null);
  if (named.length === 0) return;
  const workflows = await readWorkflows(db);
  for (const other of await readTasks(db)) {
    if (other.id === task.id || other.archived || columnIn(workflows, other).step.done) continue;
    const shared = other.repositories.find((theirs) =>
      named.some((ours) => ours.repositoryId === theirs.repositoryId && ours.checkoutBranch === theirs.checkoutBranch),
    );
    if (shared)
      caller.notify(
        `Task ${other.number} works on ${shared.checkoutBranch} too. If both are at work, that branch follows only the first to commit. To have them take turns, block one by the other.`,
      );
  }
}

async function checkBranchName(git: Git, branch: string, baseBranch: string): Promise<void> {
  const isLegal =
    Buffer.byteLength(branch) <= 200 &&
    !/^-|^HEAD$|^@$|\0/.test(branch) &&
    (await git.succeeds(["check-ref-format", `refs/heads/${branch}`]));
  if (!isLegal) throw badInput(`'${clip(branch, 80)}' cannot be a branch's name.`, "Try one such as 'feat/login'.");
  if (isOurBranch(branch) || isOurBranch(`${branch}/`))
    throw badInput(
      "Branches under session/ and task/ are named by Offshoot.",
      `To build on ${branch}, give it as the base branch.`,
    );
  if (branch === baseBranch)
    throw badInput(
      `${branch} cannot be both the branch to work on and its base.`,
      "Give it only as the base: the task gets a branch of its own.",
    );
}

/** The commit of exactly this branch. `rev-parse` alone would also accept `main~1`. */
async function tipOf(git: Git, branch: string): Promise<string | undefined> {
  const exists = branch.length < 1000 && !branch.includes("\0") && (await hasBranch(git, branch));
  return exists ? commitOf(git, `refs/heads/${branch}`) : undefined;
}

/** The task's sandbox, from its branches as they are now. Nothing is stored, and no file is written. */
export async function planTaskSandbox(
  runtime: SandboxRuntime,
  task: TaskRecord,
  sandboxId: string,
): Promise<NewSandbox> {
  await checkGit(runtime.caller.env);
  const name = [task.number, slugOf(task.title)].filter(Boolean).join("-");
  const sources: (CheckoutSource & { dir: string; published: string | null })[] = [];
  for (const { repositoryId, baseBranch, checkoutBranch } of await checkChoices(runtime, task.repositories)) {
    const repository = await usableRepository(runtime, repositoryId);
    const git = gitOf(runtime, repository);
    const siblings = sources.filter((source) => source.repository.id === repositoryId);
    const published = (checkoutBranch && (await tipOf(git, checkoutBranch))) || null;
    const from = { runtime, userFolder: repository.path };
    const base = (await tipOf(git, baseBranch)) ?? (await startFromRemote(from, baseBranch))?.commit ?? null;
    const folder = [nameOfRepository(repository), ...(siblings.length > 0 ? [checkoutBranch ?? baseBranch] : [])];
    sources.push({
      repository,
      userFolder: repository.path,
      baseBranch,
      published,
      commit: published ?? base,
      began: published && base ? await git.maybe(["merge-base", published, base]) : undefined,
      branch: checkoutBranch ?? (await freeBranch(git, `task/${name}`, siblings)),
      // Some file systems ignore case.
      dir: await firstFree(folderName(folder.join("-")), (dir) =>
        sources.some((other) => other.dir.toLowerCase() === dir.toLowerCase()),
      ),
    });
  }

  // A lone checkout is the sandbox's folder itself, so that tools start in it and paths have no prefix.
  const lone = sources.length === 1 ? sources[0] : undefined;
  const folder = join(groups.tasks, `${name}-${sandboxId.slice(0, 6)}`, lone?.dir ?? "");
  const { record, draft } = await planSandbox(
    runtime,
    { id: sandboxId, folder },
    lone ? [{ ...lone, dir: "" }] : sources,
  );
  const checkouts = record.checkouts.map((checkout, index) => ({
    ...checkout,
    published: sources[index]?.published ?? null,
  }));
  return { draft, record: { ...record, checkouts } };
}

const folderName = (text: string): string =>
  [...text.replace(/[^\p{L}\p{M}\p{N}._-]+/gu, "-").replace(/^[.-]+/, "")].slice(0, 60).join("") || "repository";

async function freeBranch(git: Git, name: string, siblings: readonly CheckoutSource[]): Promise<string> {
  const refs = (await git.text(["for-each-ref", "--format=%(refname:strip=2)", "refs/heads/task"])).split("\n");
  if (refs.includes("task")) {
    const message = `The repository has a branch named 'task', so git cannot make ${name}.`;
    throw refused(message, "Rename it with 'git branch -m task NEW', or name a branch for the task to work on.");
  }
  const taken = [...refs, ...siblings.map(({ branch }) => branch)];
  return firstFree(name, (candidate) => taken.some((branch) => `${branch}/`.startsWith(`${candidate}/`)));
}
