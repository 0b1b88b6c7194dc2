// The requests with an idempotency key that a server has carried out. A row holds digests and ids, and nobody's text.
import { addRow, findRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";

export interface KeyedRequest {
  /** A digest of the key, and of the route that it was sent to. */
  readonly id: string;
  readonly bodyDigest: string;
  /** What the request made. */
  readonly result: unknown;
}

export async function getKeyedRequest(db: Db, id: string): Promise<KeyedRequest | undefined> {
  const row = await findRow(db, "keyed_requests", { id });
  return row && { id, bodyDigest: row.body_digest, result: JSON.parse(row.result) };
}

/** Fails `tx` if there is such a request already, or if a transaction that adds one commits first. */
export const addKeyedRequest = (tx: Db, { id, bodyDigest, result }: KeyedRequest): Promise<void> =>
  addRow(tx, "keyed_requests", { id, body_digest: bodyDigest, result: JSON.stringify(result), created_at: Date.now() });

export async function forgetKeyedRequests(db: Db, before: number): Promise<void> {
  await db.deleteFrom("keyed_requests").where("created_at", "<", before).execute();
}
