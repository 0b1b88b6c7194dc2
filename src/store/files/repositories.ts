import { newId } from "../../core/ids.ts";
import { camelCased, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";

export interface RepositoryLocation {
  /** The repository's main work tree, or the folder itself where there is no git. */
  readonly path: string;
  /** The git directory that all its work trees share. Null for a plain folder. */
  readonly gitDir: string | null;
}

export interface Repository extends RepositoryLocation {
  readonly id: string;
}

/** By Debian's convention nothing is ever at this path, so no machine finds settings or files of a user's there. */
const standaloneRoot = "/nonexistent/offshoot/";

/** Stands for the repository of a session that was given files instead, and of its forks. */
export const standaloneLocation = (key: string): RepositoryLocation => ({
  path: `${standaloneRoot}${key}/files`,
  gitDir: null,
});

export const isStandalone = ({ path }: Pick<RepositoryLocation, "path">): boolean => path.startsWith(standaloneRoot);

/** The folder whose settings and extensions apply to a repository's sessions, if it has one. */
export async function settingsFolderOf(db: Db, id: string | null): Promise<string | undefined> {
  const repository = id ? await getRepository(db, { id }) : undefined;
  return repository && !isStandalone(repository) ? repository.path : undefined;
}

export async function getRepository(db: Db, by: { id: string } | { path: string }): Promise<Repository | undefined> {
  const query = db.selectFrom("repositories").selectAll();
  const row = await ("id" in by ? query.where("id", "=", by.id) : query.where("path", "=", by.path)).executeTakeFirst();
  return row && camelCased(row);
}

export const listRepositories = async (db: Db): Promise<Repository[]> =>
  (await db.selectFrom("repositories").selectAll().execute()).map(camelCased);

export function unusedStandaloneRepositories(db: Db): Promise<{ id: string }[]> {
  return db
    .selectFrom("repositories")
    .leftJoin("checkouts", "checkouts.repository_id", "repositories.id")
    .select("id")
    .where("path", "like", `${standaloneRoot}%`)
    .where("sandbox_id", "is", null)
    .execute();
}

/** Finds or creates the location's record. A plain folder that has become a repository keeps its record. */
export async function ensureRepository(db: Db, { path, gitDir }: RepositoryLocation): Promise<Repository> {
  const row = await db
    .insertInto("repositories")
    .values({ id: newId(), path, git_dir: gitDir })
    .onConflict((conflict) => conflict.column("path").doUpdateSet({ git_dir: gitDir }))
    .returningAll()
    .executeTakeFirstOrThrow();
  return camelCased(row);
}

/** Where `path` is now that a repository has moved. A path outside it stays where it was. */
export const movedPath = (path: string, from: RepositoryLocation, to: RepositoryLocation): string =>
  path === from.path || path.startsWith(`${from.path}/`) ? to.path + path.slice(from.path.length) : path;

/** Records that a repository is now at `to`, with every folder that lay inside it. */
export async function moveRepository(tx: Db, from: Repository, to: RepositoryLocation): Promise<void> {
  await updateRows(tx, "repositories", { id: from.id }, { path: to.path, git_dir: to.gitDir });
  const checkouts = await tx.selectFrom("checkouts").selectAll().where("repository_id", "=", from.id).execute();
  for (const { sandbox_id, position, user_folder } of checkouts) {
    const folder = movedPath(user_folder, from, to);
    await updateRows(tx, "checkouts", { sandbox_id, position }, { user_folder: folder });
    await updateRows(tx, "sandboxes", { id: sandbox_id, here: 1 }, { folder });
  }
}
