import { existsSync, statSync } from "node:fs";
import { basename, resolve } from "node:path";
import { badInput, conflict, noSuch, OffshootError } from "../../core/errors.ts";
import { action, type Phrase, phrase } from "../../core/hints/phrase.ts";
import { isOurBranch } from "../../core/names.ts";
import { clip, listSome, wellFormed } from "../../core/text/text.ts";
import { Git } from "../../sandbox/git/git.ts";
import { recordRepository, workTreeToUse } from "../../sandbox/git/repository.ts";
import { pinPrefix } from "../../sandbox/git/sharing/mirror.ts";
import { expandHome } from "../../sandbox/system/disk.ts";
import type { SandboxRuntime, StoreRuntime } from "../../sandbox/system/runtime.ts";
import { deleteUnusedRepository, readTasks } from "../../store/board/tasks.ts";
import { getRepository, listRepositories, type Repository } from "../../store/files/repositories.ts";
import type { WithStore } from "../../store/store.ts";
import { changeBoard } from "../board/change.ts";

export interface RepositoryView {
  readonly id: string;
  readonly name: string;
  readonly path: string;
  readonly defaultBranch: string | null;
  /** The user's own branches, the latest changed first. */
  readonly branches: readonly string[];
}

export const nameOfRepository = ({ path }: Pick<Repository, "path">): string =>
  basename(path).replace(/(?<=.)\.git$/, "") || "repository";

export const folderAt = ({ caller }: Pick<SandboxRuntime, "caller">, given: string): string =>
  resolve(caller.cwd, expandHome(given, caller.env));

/** The record of the repository around a folder, made if there is none. */
export async function addRepository(runtime: SandboxRuntime, given: string): Promise<Repository> {
  const folder = folderAt(runtime, given);
  const hint = "Give the path of a git repository on this machine.";
  if (!existsSync(folder) || !statSync(folder).isDirectory())
    throw badInput(`There is no folder ${clip(folder, 200)}.`, hint);
  const workTree = await workTreeToUse(folder, runtime.caller.env);
  if (!workTree) throw new OffshootError("not_a_repository", `${folder} is not in a git repository.`, hint);
  return recordRepository(runtime, workTree.repository);
}

/** The repository with this id, or a refusal if no checkout can be made of it now. */
export async function usableRepository({ store }: WithStore, id: string): Promise<Repository> {
  const repository = await getRepository(store.db, { id: wellFormed(id) });
  if (!repository?.gitDir) throw noSuch("repository", id, "Add it by its path first.");
  if (existsSync(repository.gitDir)) return repository;
  if (store.isShared) {
    const hint = "Do this on a machine that has it. If it has moved, add it again by its new path.";
    throw new OffshootError("not_a_repository", `The repository ${repository.path} is not on this machine.`, hint);
  }
  const message = `The repository is no longer at ${repository.path}.`;
  throw new OffshootError("not_a_repository", message, "If it has moved, add it again by its new path.");
}

export const gitOf = ({ caller }: Pick<SandboxRuntime, "caller">, { path, gitDir }: Repository): Git =>
  Git.in(gitDir ?? path, caller.env);

export async function viewRepository(
  runtime: Pick<SandboxRuntime, "caller">,
  repository: Repository,
): Promise<RepositoryView> {
  const { id, path } = repository;
  const git = gitOf(runtime, repository);
  const list = ["for-each-ref", "--sort=-committerdate", "--format=%(HEAD) %(refname) %(symref)"];
  const listed = await git.maybe([...list, "refs/heads", "refs/remotes/origin/HEAD"]);
  const named = (pattern: RegExp) => Array.from(listed?.matchAll(pattern) ?? [], ([, branch = ""]) => branch);
  const branches = named(/^[* ]*refs\/heads\/([^ \n]+)/gm).filter((branch) => !isOurBranch(branch));
  const likely = [
    ...named(/HEAD refs\/remotes\/origin\/(.+)/g),
    "main",
    "master",
    ...named(/^\* refs\/heads\/([^ \n]+)/gm),
  ];
  const defaultBranch = likely.find((branch) => branches.includes(branch)) ?? branches[0] ?? null;
  return { id, name: nameOfRepository(repository), path, defaultBranch, branches };
}

/** The repositories that a checkout can be made of now, sorted by path. */
export const gitRepositories = async ({ store }: WithStore): Promise<Repository[]> =>
  (await listRepositories(store.db))
    .filter(({ gitDir }) => gitDir && existsSync(gitDir))
    .sort((a, b) => (a.path < b.path ? -1 : 1));

/** Deletes the record of a repository that nothing uses. The repository itself is not touched. */
export async function forgetRepository(runtime: StoreRuntime, id: string): Promise<void> {
  const repository = await usableRepository(runtime, id);
  const inUse = (by: string, hint: string | Phrase) => conflict(`${repository.path} still has ${by}.`, hint);
  const hasPins = await gitOf(runtime, repository).maybe(["for-each-ref", "--count=1", pinPrefix(repository)]);
  await changeBoard(runtime, async (tx) => {
    const tasks = (await readTasks(tx)).filter((task) => task.repositories.some((each) => each.repositoryId === id));
    if (tasks.length > 0)
      throw inUse(
        `tasks: ${listSome(tasks.map(({ number }) => `#${number}`))}`,
        "Delete them first, the archived ones too.",
      );
    if (!(await deleteUnusedRepository(tx, id)))
      throw inUse("sessions", phrase`Remove them first, with ${action("remove")} and then ${action("gc")}.`);
    // Only its record tells `gc` to look there.
    if (hasPins)
      throw inUse("refs that earlier sessions left", phrase`Clear them with ${action("gc")}, then try again.`);
  });
}
