// What blame has worked out from a checkout's checkpoints. All of it but `is_delivered` can be worked out again.
import type { BytePath } from "../../core/files.ts";
import { groupsOf } from "../../core/groups.ts";
import { fromJson, putRow, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import type { CheckoutKey } from "./pushes.ts";

/** Where lines came from: the file as a step left it, or as a commit has it. */
export type LineSource = { readonly path: BytePath } & ({ readonly entryId: string } | { readonly commit: string });

/** So many lines, which follow each other in a source from its line `first`, counted from 0. Without one, nobody's. */
export type LineRun = readonly [count: number, source?: number, first?: number];

/** A file as a checkout's work had it at a moment from which it may have reached the user's history. */
export interface FileVersion {
  /** The commit that has it. */
  readonly commit?: string;
  /** That commit's author and date, which a rebase, a cherry-pick and an amend all keep. */
  readonly authorship?: string;
  /** Git's id for its content. */
  readonly blob?: string;
  /** The hash of its content in the store, if it is in no commit. */
  readonly stored?: string;
  /** Set if it lay uncommitted in the user's folder: the blob that their HEAD had then, or empty for a new file. */
  readonly over?: string;
  /** A merge of ours has put its commit on the user's branch. */
  readonly isMerged?: true;
  /** In Unix milliseconds. No commit from before then can be a copy of it. */
  readonly madeAt: number;
  /** The sums of its lines, and of what it was changed from. Their difference identifies the change. */
  readonly sum: number;
  readonly parentSums: readonly number[];
  readonly sources: readonly LineSource[];
  readonly runs: readonly LineRun[];
}

export interface TracedFile extends CheckoutKey {
  readonly path: BytePath;
  /** Oldest first. Null until somebody needs them. */
  readonly versions: readonly FileVersion[] | null;
  /** Whether the checkout's work has been merged or pushed. */
  readonly isDelivered: boolean;
  readonly isPushed: boolean;
  /** The number of the checkout's latest pull request. */
  readonly pullNumber: number | undefined;
}

const columnsOf = ({ sandboxId, position }: CheckoutKey) => ({ sandbox_id: sandboxId, position });

export async function markDelivered(db: Db, key: CheckoutKey): Promise<void> {
  await putRow(db, "traced_checkouts", columnsOf(key), { checkpoint_id: null, is_delivered: 1 }, { is_delivered: 1 });
}

/** Replaces the files that a checkout's steps are known to have changed. Without a checkpoint, the list stays stale. */
export async function putTracedFiles(
  tx: Db,
  key: CheckoutKey,
  checkpointId: string | null,
  files: ReadonlyMap<BytePath, readonly FileVersion[] | null>,
): Promise<void> {
  const [columns, checkpoint] = [columnsOf(key), { checkpoint_id: checkpointId }];
  // This row comes first, so that two writers take turns.
  await putRow(tx, "traced_checkouts", columns, { ...checkpoint, is_delivered: 0 }, checkpoint);
  await tx
    .deleteFrom("traced_files")
    .where((where) => where.and(columns))
    .execute();
  const rows = Array.from(files, ([path, versions]) => ({
    ...columns,
    ...checkpoint,
    path,
    versions: versions && JSON.stringify(versions),
  }));
  for (const group of groupsOf(rows, 500)) await tx.insertInto("traced_files").values(group).execute();
}

/** Does nothing if the list of files is now that of another checkpoint. */
export async function putVersions(
  db: Db,
  key: CheckoutKey & { readonly checkpointId: string; readonly path: BytePath },
  versions: readonly FileVersion[],
): Promise<void> {
  const match = { ...columnsOf(key), checkpoint_id: key.checkpointId, path: key.path };
  await updateRows(db, "traced_files", match, { versions: JSON.stringify(versions) });
}

/** A repository's checkouts that have moved on since their files were listed. */
export function staleCheckouts(db: Db, repositoryId: string): Promise<CheckoutKey[]> {
  return db
    .selectFrom("checkouts")
    .innerJoin("sandboxes", "sandboxes.id", "checkouts.sandbox_id")
    .leftJoin("traced_checkouts as traced", (join) =>
      join.onRef("traced.sandbox_id", "=", "checkouts.sandbox_id").onRef("traced.position", "=", "checkouts.position"),
    )
    .select(["checkouts.sandbox_id as sandboxId", "checkouts.position"])
    .where("repository_id", "=", repositoryId)
    .where((where) =>
      where("traced.checkpoint_id", "is", null).or("traced.checkpoint_id", "!=", where.ref("sandboxes.checkpoint_id")),
    )
    .execute();
}

const tracedFilesIn = (db: Db, repositoryId: string) =>
  db
    .selectFrom("traced_files as files")
    .innerJoin("traced_checkouts as traced", (join) =>
      join.onRef("traced.sandbox_id", "=", "files.sandbox_id").onRef("traced.position", "=", "files.position"),
    )
    .innerJoin("checkouts", (join) =>
      join.onRef("checkouts.sandbox_id", "=", "files.sandbox_id").onRef("checkouts.position", "=", "files.position"),
    )
    .where("repository_id", "=", repositoryId);

export async function readTracedFiles(db: Db, repositoryId: string, path: BytePath): Promise<TracedFile[]> {
  const rows = await tracedFilesIn(db, repositoryId)
    .leftJoin("pushes", (join) =>
      join.onRef("pushes.sandbox_id", "=", "files.sandbox_id").onRef("pushes.position", "=", "files.position"),
    )
    .leftJoin("pull_requests as pulls", (join) =>
      join.onRef("pulls.sandbox_id", "=", "files.sandbox_id").onRef("pulls.position", "=", "files.position"),
    )
    .select(["files.sandbox_id", "files.position", "path", "versions", "is_delivered"])
    .select(["pushes.payload as push", "pulls.payload as pull"])
    .where("path", "=", path)
    .execute();
  return rows.map((row) => ({
    sandboxId: row.sandbox_id,
    position: row.position,
    path: row.path,
    versions: fromJson(row.versions),
    isDelivered: Boolean(row.is_delivered),
    isPushed: row.push !== null,
    pullNumber: fromJson(row.pull)?.status.number,
  }));
}

/** The paths at which merged or pushed work that began before `madeAt` has had this blob, or is not traced yet. */
export async function pathsThatMayHave(
  db: Db,
  repositoryId: string,
  blob: string,
  madeAt: number,
): Promise<BytePath[]> {
  const rows = await tracedFilesIn(db, repositoryId)
    .select("files.path")
    .distinct()
    .where("is_delivered", "=", 1)
    .where("files.sandbox_id", "in", db.selectFrom("sessions").select("sandbox_id").where("created_at", "<=", madeAt))
    .where((where) => where("versions", "is", null).or("versions", "like", `%"blob":"${blob}"%`))
    .execute();
  return rows.map(({ path }) => path);
}

/** A fork's rows name the paths of checkpoints that it inherited, so they must go when some of those are erased. */
export async function forgetTracesOfForks(tx: Db): Promise<void> {
  const forks = tx.selectFrom("sandboxes").select("id").where("source_id", "is not", null);
  await tx.updateTable("traced_checkouts").set({ checkpoint_id: null }).where("sandbox_id", "in", forks).execute();
  await tx.deleteFrom("traced_files").where("sandbox_id", "in", forks).execute();
}
