import assert from "node:assert";
import { createHash } from "node:crypto";
import { promisify } from "node:util";
import { deflateRaw, deflateRawSync, inflateRawSync } from "node:zlib";
import type { Db } from "../schema.ts";

/** Content that is ready to store. It is packed outside any transaction, so that no writer waits for that. */
export interface PackedBlob {
  readonly hash: string;
  readonly deflated: boolean;
  readonly data: Uint8Array;
}

export const hashOf = (bytes: Uint8Array): string => createHash("sha256").update(bytes).digest("hex");

export async function packBlob(bytes: Uint8Array, hash = hashOf(bytes)): Promise<PackedBlob> {
  // Going to the thread pool costs more than deflating a small file does.
  const small = bytes.length < 256 * 1024;
  const packed = small ? deflateRawSync(bytes, { level: 3 }) : await promisify(deflateRaw)(bytes, { level: 1 });
  return packed.length < bytes.length ? { hash, deflated: true, data: packed } : { hash, deflated: false, data: bytes };
}

/** Stores each blob once. One that is there already is touched, so that a clean-up under way leaves it. */
export async function putBlobs(db: Db, blobs: Iterable<PackedBlob>): Promise<void> {
  const touched_at = Date.now();
  for (const { hash, deflated, data } of blobs) {
    await db
      .insertInto("blobs")
      .values({ hash, touched_at, deflated: Number(deflated), data })
      .onConflict((conflict) => conflict.column("hash").doUpdateSet({ touched_at }))
      .execute();
  }
}

export async function readBlob(db: Db, hash: string): Promise<Buffer> {
  const row = await db.selectFrom("blobs").select(["deflated", "data"]).where("hash", "=", hash).executeTakeFirst();
  assert(row, `The store has no blob ${hash}.`);
  const { buffer, byteOffset, byteLength } = row.data;
  return row.deflated ? inflateRawSync(row.data) : Buffer.from(buffer, byteOffset, byteLength);
}
