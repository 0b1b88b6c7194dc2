import assert from "node:assert";
import { sql } from "kysely";
import type { Author, BytePath, CheckoutState, Node } from "../../core/files.ts";
import { groupsOf } from "../../core/groups.ts";
import { addRow, findRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { type PackedBlob, packBlob, putBlobs, readBlobs } from "./blobs.ts";
import { diffTrees, type Pages, readTree, type TreeUpdate, updateTree } from "./trees.ts";

/** What differs from the base commit, by path. Null is a deletion. */
export type Overlay = ReadonlyMap<BytePath, Node | null>;

/** One checkout's part of a checkpoint's row. */
export interface StoredCheckout {
  readonly state: CheckoutState;
  /** The tree of its overlay. */
  readonly tree: string | null;
}

export interface CheckoutUpdate {
  readonly state: CheckoutState;
  /** The changes to the parent checkpoint's overlay. */
  readonly changes: readonly TreeUpdate<Node | null>[];
}

export interface NewCheckpoint {
  readonly id: string;
  readonly parentId: string | null;
  readonly author: Author;
  /** One for each of the sandbox's checkouts, in their order. */
  readonly checkouts: readonly CheckoutUpdate[];
}

export async function insertCheckpoint(db: Db, { id, parentId, author, checkouts }: NewCheckpoint): Promise<void> {
  const parent = parentId ? await readRow(db, parentId) : undefined;
  const stored = await storeOverlays(db, parent ? JSON.parse(parent.checkouts) : [], checkouts);
  const row = { id, parent_id: parentId, created_at: Date.now(), made_by: author, checkouts: JSON.stringify(stored) };
  await addRow(db, "checkpoints", { ...row, root_id: parent?.root_id ?? id });
}

export async function storeOverlays(
  db: Db,
  parents: readonly StoredCheckout[],
  checkouts: readonly CheckoutUpdate[],
): Promise<StoredCheckout[]> {
  const written: PackedBlob[] = [];
  const pages: Pages = {
    read: (hashes) => readBlobs(db, hashes),
    async write(page) {
      const blob = await packBlob(page);
      written.push(blob);
      return blob.hash;
    },
  };
  const stored: StoredCheckout[] = [];
  for (const [position, { state, changes }] of checkouts.entries())
    stored.push({ state, tree: await updateTree(pages, parents[position]?.tree ?? null, changes) });
  await putBlobs(db, written);
  return stored;
}

const readRow = async (db: Db, id: string) =>
  (await findRow(db, "checkpoints", { id })) ?? assert.fail(`The store has no checkpoint ${id}.`);

export const readCheckouts = async (db: Db, id: string): Promise<StoredCheckout[]> =>
  JSON.parse((await readRow(db, id)).checkouts);

const pagesIn = (db: Db): Pages => ({
  read: (hashes) => readBlobs(db, hashes),
  write: () => assert.fail("Reading writes no page."),
});

export const readOverlay = (db: Db, { tree }: StoredCheckout): Promise<Overlay> => readTree(pagesIn(db), tree);

/** What differs between two overlays. Undefined stands for the base's own node. */
export const diffOverlays = (db: Db, from: StoredCheckout | undefined, to: StoredCheckout) =>
  diffTrees<Node | null>(pagesIn(db), from?.tree ?? null, to.tree);

/**
 * The overlay of the checkout that was last worked on, of those that were started from `userFolder`. Its checkpoint is
 * touched, so that a clean-up under way leaves its objects for the caller to refer to.
 */
export async function latestOverlayFrom(db: Db, userFolder: string): Promise<Overlay | undefined> {
  const latest = await db
    .selectFrom("checkouts")
    .innerJoin("sandboxes", "sandboxes.id", "checkouts.sandbox_id")
    .innerJoin("checkpoints", "checkpoints.id", "sandboxes.checkpoint_id")
    .select(["checkpoints.id", "checkouts.position"])
    .where("user_folder", "=", userFolder)
    .where("written", "is not", null)
    // A removed session's objects must not become part of a new one.
    .where("pending", "is", null)
    .orderBy("checkpoints.created_at", "desc")
    .limit(1)
    .executeTakeFirst();
  if (!latest) return undefined;
  const touch = db.updateTable("checkpoints").set({ created_at: Date.now() }).where("id", "=", latest.id);
  const row = await touch.returning("checkouts").executeTakeFirst();
  const checkout = row && (JSON.parse(row.checkouts) as StoredCheckout[])[latest.position];
  return checkout && readOverlay(db, checkout);
}

export interface ChainLink {
  readonly id: string;
  readonly author: Author;
  readonly createdAt: number;
}

/** A checkpoint and those that came before it, oldest first. */
export async function readCheckpointChain(db: Db, id: string): Promise<ChainLink[]> {
  const { rows } = await sql<{ id: string; parent_id: string | null; made_by: Author; created_at: number }>`
    with recursive chain(id, parent_id, made_by, created_at, depth) as (
      select id, parent_id, made_by, created_at, 1 from checkpoints where id = ${id}
      union all select checkpoints.id, checkpoints.parent_id, checkpoints.made_by, checkpoints.created_at, depth + 1
      from checkpoints join chain on chain.parent_id = checkpoints.id)
    select * from chain order by depth desc`.execute(db);
  const missing = rows[0] ? rows[0].parent_id : id;
  assert(!missing, `The store has no checkpoint ${missing}.`);
  return rows.map((row) => ({ id: row.id, author: row.made_by, createdAt: row.created_at }));
}

/** Each checkout's part of a checkpoint and of those before it, up to `most` checkpoints, in no set order. */
export async function readChainCheckouts(db: Db, id: string, most = 2 ** 31 - 1): Promise<StoredCheckout[]> {
  const { rows } = await sql<{ checkouts: string }>`
    with recursive chain(parent_id, checkouts, depth) as (
      select parent_id, checkouts, 1 from checkpoints where id = ${id}
      union all select checkpoints.parent_id, checkpoints.checkouts, depth + 1
      from checkpoints join chain on chain.parent_id = checkpoints.id where depth < ${most})
    select checkouts from chain`.execute(db);
  return rows.flatMap((row): StoredCheckout[] => JSON.parse(row.checkouts));
}

/** The overlays of these checkpoints and of all that came before them, each once. */
export async function overlaysUpTo(db: Db, checkpointIds: readonly string[]): Promise<(string | null)[]> {
  const trees = new Set<string | null>();
  for (const ids of groupsOf(checkpointIds, 500)) {
    const { rows } = await sql<{ checkouts: string }>`
      with recursive chain(id, parent_id) as (
        select id, parent_id from checkpoints where id in (${sql.join(ids)})
        union select checkpoints.id, checkpoints.parent_id from checkpoints join chain on chain.parent_id = checkpoints.id)
      select checkouts from chain join checkpoints on checkpoints.id = chain.id`.execute(db);
    for (const row of rows) for (const { tree } of JSON.parse(row.checkouts) as StoredCheckout[]) trees.add(tree);
  }
  return [...trees];
}

/** Whether two checkpoints go back to the same first one, and so have the same base and can be compared. */
export async function shareRoot(db: Db, one: string, other: string): Promise<boolean> {
  const roots = await db
    .selectFrom("checkpoints")
    .select("root_id")
    .distinct()
    .where("id", "in", [one, other])
    .execute();
  return roots.length === 1;
}
