// The commits that checkpoints build on, in the form in which a machine without the user's repository can get them.
import { findRow, putRow, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import type { Sweep } from "./home-folder.ts";

export interface SharedCommit {
  readonly commit: string;
  /** Other shared commits, which its bundle builds on. */
  readonly needs: readonly string[];
  /** The blob of a git bundle. Null if there was nothing that the remote and `needs` lack, or too much. */
  readonly bundle: string | null;
  /** The newest commit of one of the user's branches that it contains. */
  readonly branch: { readonly name: string; readonly tip: string } | null;
}

export async function insertSharedCommit(db: Db, repositoryId: string, shared: SharedCommit): Promise<void> {
  const { commit, needs, bundle, branch } = shared;
  await db
    .insertInto("shared_commits")
    .values({
      repository_id: repositoryId,
      commit_id: commit,
      needs: JSON.stringify(needs),
      bundle,
      branch: branch?.name,
      branch_tip: branch?.tip,
      created_at: Date.now(),
    })
    .onConflict((conflict) => conflict.columns(["repository_id", "commit_id"]).doNothing())
    .execute();
}

export async function getSharedCommit(db: Db, repositoryId: string, commit: string): Promise<SharedCommit | undefined> {
  const row = await findRow(db, "shared_commits", { repository_id: repositoryId, commit_id: commit });
  if (!row) return undefined;
  const branch = row.branch && row.branch_tip ? { name: row.branch, tip: row.branch_tip } : null;
  return { commit, needs: JSON.parse(row.needs), bundle: row.bundle, branch };
}

/** Notes that one of the user's branches has come to a shared commit. */
export async function setBranchAt(db: Db, repositoryId: string, commit: string, branch: string): Promise<void> {
  const key = { repository_id: repositoryId, commit_id: commit };
  await updateRows(db, "shared_commits", key, { branch, branch_tip: commit });
}

/** Those of `commits` that are shared. They are touched, so that a clean-up under way leaves them. */
export async function keepShared(db: Db, repositoryId: string, commits: readonly string[]): Promise<string[]> {
  if (commits.length === 0) return [];
  const update = db
    .updateTable("shared_commits")
    .set({ created_at: Date.now() })
    .where("repository_id", "=", repositoryId);
  return (await update.where("commit_id", "in", commits).returning("commit_id").execute()).map((row) => row.commit_id);
}

/** Deletes the shared commits from before `cutoff` that `used` does not need. Returns the blobs of the rest. */
export async function pruneSharedCommits(db: Db, used: ReadonlySet<string>, sweep: Sweep): Promise<string[]> {
  const { cutoff, dryRun } = sweep;
  const rows = await db.selectFrom("shared_commits").selectAll().execute();
  const byKey = new Map(rows.map((row) => [`${row.repository_id} ${row.commit_id}`, row]));
  const kept = new Set(rows.filter((row) => used.has(row.commit_id) || row.created_at >= cutoff));
  // A set's loop also visits what is added to it.
  for (const { repository_id, needs } of kept)
    for (const need of JSON.parse(needs) as string[]) {
      const needed = byKey.get(`${repository_id} ${need}`);
      if (needed) kept.add(needed);
    }
  for (const row of dryRun ? [] : rows.filter((each) => !kept.has(each))) {
    const doomed = db.deleteFrom("shared_commits").where("repository_id", "=", row.repository_id);
    const { numDeletedRows } = await doomed
      .where("commit_id", "=", row.commit_id)
      .where("created_at", "<", cutoff)
      .executeTakeFirst();
    if (numDeletedRows === 0n) kept.add(row);
  }
  return [...kept].flatMap(({ bundle }) => bundle ?? []);
}

export async function setRemote(db: Db, repositoryId: string, url: string): Promise<void> {
  await putRow(db, "remotes", { repository_id: repositoryId }, { url });
}

export const remoteOf = async (db: Db, repositoryId: string): Promise<string | undefined> =>
  (await findRow(db, "remotes", { repository_id: repositoryId }))?.url;
