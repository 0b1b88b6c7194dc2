import type { BytePath, TimeSpan } from "../../core/files.ts";
import { addRow, findRow, fromJson, putRow, toJson, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { isStandalone, type Repository } from "./repositories.ts";

export interface CheckoutRecord {
  /** The checkout's folder inside the sandbox's. It is empty if there is only one checkout. */
  readonly dir: string;
  readonly repository: Repository;
  /** The user's work tree that the session was started from. */
  readonly userFolder: string;
  readonly branch: string | null;
  readonly baseBranch: string | null;
  /** Where we last put `branch` in the user's repository. */
  readonly published: string | null;
  /** The checkpoint that holds the user's uncommitted work, if that was brought along. */
  readonly broughtCheckpointId: string | null;
  /** The text of `.worktreeinclude`. */
  readonly includeRules: string;
}

/** The state of a sandbox's folder since it was last written. */
export interface WrittenFolder {
  readonly stamp: string;
  /** What the model should be told about the folder. */
  readonly notes: readonly string[];
  /** The `setup` command has not finished yet. */
  readonly needsSetup?: true;
  /** While the folder needs setup, the checkpoint that it was written from. */
  readonly from?: string;
  /** The folder has been freed on purpose, and is not written again until a tool needs it. */
  readonly freed?: true;
  /** The runner whose disk has the folder, where machines share the store. */
  readonly runner?: string;
  /** The runners whose folder the sandbox has left behind, each with the checkpoint that its folder was at. */
  readonly behind?: Readonly<Record<string, string>>;
}

/** A move of a branch of the user's. With `uncommitted`, only the files of its work tree change. */
export interface Landing {
  readonly position: number;
  readonly branch: string;
  readonly from: string;
  readonly to: string;
  readonly uncommitted: boolean;
}

/** The local paths that a restore leaves as they are, whatever its checkpoint has. */
export interface RestoreScope {
  /** These paths are left with all that is below them. */
  readonly skipped: readonly BytePath[];
  /** Only these very paths are left, and not what is below them. */
  readonly theirs: readonly BytePath[];
}

/** Make the folder, which was at checkpoint `from`, match the sandbox's checkpoint. */
export interface PendingRestore {
  readonly kind: "restore";
  readonly from: string;
  /** One scope for each checkout. */
  readonly scopes?: readonly RestoreScope[];
  /** Each checkout's caches, and the times whose files are to be deleted from them. */
  readonly caches?: { readonly paths: readonly (readonly BytePath[])[]; readonly undone: readonly TimeSpan[] };
}

/** A change to a folder or a ref, committed before it is made, so that the next holder of the lock can finish it. */
export type PendingChange =
  | PendingRestore
  /** Make a landing, and after it those of the sandbox's other checkouts. */
  | ({ readonly kind: "land"; readonly others?: readonly Landing[] } & Landing)
  /** Give up the branches that the checkouts had before they were renamed. */
  | { readonly kind: "rename"; readonly from: readonly Pick<CheckoutRecord, "branch" | "published">[] }
  /** Delete the folder, whose sessions have been removed; and once none of them can be brought back, the sandbox. */
  | { readonly kind: "remove" };

export interface SandboxRecord {
  readonly id: string;
  /** Relative to a root that each machine chooses for itself; absolute where `here`. */
  readonly folder: string;
  /** The folder is the user's own. */
  readonly here: boolean;
  /** Its commands are strictly isolated, in whichever process they run. This is never taken back. */
  readonly isStrict?: true;
  /** The sandbox that this one was forked from. */
  readonly sourceId: string | null;
  readonly checkpointId: string;
  readonly port: number | null;
  /** Null before the folder is first needed. */
  readonly written: WrittenFolder | null;
  readonly pending: PendingChange | null;
  readonly checkouts: readonly CheckoutRecord[];
}

export type SandboxChanges = Partial<
  Pick<SandboxRecord, "checkpointId" | "port" | "written" | "pending" | "checkouts" | "isStrict">
>;

export async function insertSandbox(tx: Db, sandbox: SandboxRecord): Promise<void> {
  const { id, folder, here, sourceId, checkpointId } = sandbox;
  // Such a record commits with its first checkout, since `gc` deletes those that have none.
  for (const { repository } of sandbox.checkouts.filter((checkout) => isStandalone(checkout.repository)))
    await putRow(tx, "repositories", { id: repository.id }, { path: repository.path, git_dir: null });
  await addRow(tx, "sandboxes", { id, folder, here: Number(here), source_id: sourceId, checkpoint_id: checkpointId });
  await updateSandbox(tx, id, sandbox);
}

export async function updateSandbox(tx: Db, id: string, changes: SandboxChanges): Promise<void> {
  const { checkpointId, port, written, pending, isStrict, checkouts = [] } = changes;
  const columns = { id, checkpoint_id: checkpointId, port, written: toJson(written), pending: toJson(pending) };
  await updateRows(tx, "sandboxes", { id }, { ...columns, is_strict: isStrict && 1 });
  for (const [position, checkout] of checkouts.entries()) {
    const moving = { branch: checkout.branch, published: checkout.published };
    const fixed = {
      dir: checkout.dir,
      repository_id: checkout.repository.id,
      user_folder: checkout.userFolder,
      base_branch: checkout.baseBranch,
      brought_checkpoint_id: checkout.broughtCheckpointId,
      include_rules: checkout.includeRules,
    };
    await putRow(tx, "checkouts", { sandbox_id: id, position }, { ...fixed, ...moving }, moving);
  }
}

export async function getSandbox(db: Db, id: string): Promise<SandboxRecord | undefined> {
  const rows = await db
    .selectFrom("sandboxes")
    .innerJoin("checkouts", "checkouts.sandbox_id", "sandboxes.id")
    .innerJoin("repositories", "repositories.id", "checkouts.repository_id")
    .selectAll(["sandboxes", "checkouts"])
    .select(["repositories.path", "repositories.git_dir"])
    .where("sandboxes.id", "=", id)
    .orderBy("checkouts.position")
    .execute();
  const [first] = rows;
  if (!first) return undefined;
  return {
    id,
    folder: first.folder,
    here: Boolean(first.here),
    ...(first.is_strict ? { isStrict: true } : {}),
    sourceId: first.source_id,
    checkpointId: first.checkpoint_id,
    port: first.port,
    written: fromJson(first.written),
    pending: fromJson(first.pending),
    checkouts: rows.map((row) => ({
      dir: row.dir,
      repository: { id: row.repository_id, path: row.path, gitDir: row.git_dir },
      userFolder: row.user_folder,
      branch: row.branch,
      baseBranch: row.base_branch,
      published: row.published,
      broughtCheckpointId: row.brought_checkpoint_id,
      includeRules: row.include_rules,
    })),
  };
}

export async function currentCheckpointId(db: Db, id: string): Promise<string> {
  const row = await db.selectFrom("sandboxes").select("checkpoint_id").where("id", "=", id).executeTakeFirstOrThrow();
  return row.checkpoint_id;
}

export const listSandboxes = (db: Db): Promise<{ id: string; folder: string }[]> =>
  db.selectFrom("sandboxes").select(["id", "folder"]).execute();

/** The sandboxes whose session has been removed, and which are yet to be deleted. */
export async function sandboxesBeingRemoved(db: Db): Promise<string[]> {
  const removal = JSON.stringify({ kind: "remove" });
  const rows = await db.selectFrom("sandboxes").select("id").where("pending", "=", removal).execute();
  return rows.map(({ id }) => id);
}

export async function deleteSandbox(db: Db, id: string): Promise<void> {
  await db.deleteFrom("sandboxes").where("id", "=", id).execute();
}

export async function hasCheckouts(db: Db, repositoryId: string): Promise<boolean> {
  return Boolean(await findRow(db, "checkouts", { repository_id: repositoryId }));
}

/** Whether a sandbox other than `exceptId` has the branch. A sandbox that is being removed has given its branches up. */
export async function isBranchInUse(db: Db, repositoryId: string, branch: string, exceptId: string): Promise<boolean> {
  const rows = await db
    .selectFrom("checkouts")
    .innerJoin("sandboxes", "sandboxes.id", "checkouts.sandbox_id")
    .select(["id", "pending"])
    .where((where) => where.and({ repository_id: repositoryId, branch }))
    .execute();
  return rows.some(({ id, pending }) => id !== exceptId && JSON.parse(pending ?? "{}").kind !== "remove");
}

export async function isPortReserved(db: Db, port: number): Promise<boolean> {
  return Boolean(await findRow(db, "sandboxes", { port }));
}

export async function checkpointsBySandbox(db: Db, ids: readonly string[]): Promise<Map<string, string>> {
  if (ids.length === 0) return new Map();
  const rows = await db.selectFrom("sandboxes").select(["id", "checkpoint_id"]).where("id", "in", ids).execute();
  return new Map(rows.map((row) => [row.id, row.checkpoint_id]));
}

/** The branch of each sandbox's first checkout. */
export async function branchesBySandbox(db: Db, ids: readonly string[]): Promise<Map<string, string | null>> {
  const query = db.selectFrom("checkouts").select(["sandbox_id", "branch"]).where("position", "=", 0);
  const rows = await query.where("sandbox_id", "in", ids).execute();
  return new Map(rows.map((row) => [row.sandbox_id, row.branch]));
}
