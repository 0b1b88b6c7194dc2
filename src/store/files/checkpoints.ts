import assert from "node:assert";
import { sql } from "kysely";
import type { CheckoutDelta } from "../../core/files.ts";
import type { Db } from "../schema.ts";

export interface CheckpointRecord {
  readonly id: string;
  readonly parentId: string | null;
  /** One for each of the sandbox's checkouts, in their order. */
  readonly checkouts: readonly CheckoutDelta[];
}

export async function insertCheckpoint(db: Db, { id, parentId, checkouts }: CheckpointRecord): Promise<void> {
  await db
    .insertInto("checkpoints")
    .values({ id, parent_id: parentId, created_at: Date.now(), payload: JSON.stringify(checkouts) })
    .execute();
}

/** A checkpoint and all that it builds on, oldest first. */
export async function readCheckpointChain(db: Db, id: string): Promise<CheckpointRecord[]> {
  const rows = await db
    .withRecursive("chain(id, parent_id, payload)", (query) =>
      query
        .selectFrom("checkpoints")
        .select(["id", "parent_id", "payload"])
        .where("id", "=", id)
        .unionAll(
          query
            .selectFrom("checkpoints")
            .innerJoin("chain", "chain.parent_id", "checkpoints.id")
            .select(["checkpoints.id", "checkpoints.parent_id", "checkpoints.payload"]),
        ),
    )
    .selectFrom("chain")
    .selectAll()
    .execute();

  // SQL promises no order for a recursive query's rows.
  const byId = new Map(rows.map((row) => [row.id, row]));
  const chain: CheckpointRecord[] = [];
  for (let next: string | null = id; next; ) {
    const row = byId.get(next);
    assert(row, `The store has no checkpoint ${next}.`);
    chain.push({ id: row.id, parentId: row.parent_id, checkouts: JSON.parse(row.payload) });
    next = row.parent_id;
  }
  return chain.reverse();
}

/** Whether two checkpoints go back to the same first one, and so have the same base and can be compared. */
export async function shareRoot(db: Db, one: string, other: string): Promise<boolean> {
  const { rows } = await sql`
    with recursive chain(id, parent_id) as (
      select id, parent_id from checkpoints where id in (${one}, ${other})
      union select checkpoints.id, checkpoints.parent_id from checkpoints join chain on chain.parent_id = checkpoints.id)
    select id from chain where parent_id is null`.execute(db);
  return rows.length === 1;
}
