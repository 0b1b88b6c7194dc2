// The objects in the database. Each is named by the SHA-256 of its whole content, however that is encoded.
import assert from "node:assert";
import { hash as digest } from "node:crypto";
import { promisify } from "node:util";
import { deflateRaw, deflateRawSync, inflateRawSync } from "node:zlib";
import { groupsOf } from "../../core/groups.ts";
import type { Db } from "../db/schema.ts";

/** The data of a chunked object is the hashes of its chunks, which are objects too. */
const encodings = { raw: 0, deflated: 1, chunked: 2 } as const;

/** Content that is ready to store. It is packed outside any transaction, so that no writer waits for that. */
export interface PackedBlob {
  readonly hash: string;
  readonly encoding: number;
  readonly data: Uint8Array;
}

const rowsPerStatement = 64;

export const hashOf = (bytes: Uint8Array): string => digest("sha256", bytes);

export async function packBlob(bytes: Uint8Array, hash = hashOf(bytes)): Promise<PackedBlob> {
  // Going to the thread pool costs more than deflating a small file does.
  const small = bytes.length < 256 * 1024;
  const packed = small ? deflateRawSync(bytes, { level: 3 }) : await promisify(deflateRaw)(bytes, { level: 1 });
  // Both are copied, since a view would keep its whole buffer alive while it waits in a batch.
  return packed.length < bytes.length
    ? { hash, encoding: encodings.deflated, data: new Uint8Array(packed) }
    : { hash, encoding: encodings.raw, data: new Uint8Array(bytes) };
}

export const packChunkList = (hash: string, chunks: readonly string[]): PackedBlob => ({
  hash,
  encoding: encodings.chunked,
  data: Buffer.from(chunks.join(""), "hex"),
});

const chunksIn = (data: Uint8Array): string[] => Buffer.from(data).toString("hex").match(/.{64}/g) ?? [];

/** Stores each blob once. A blob that is there already is touched, so that a clean-up under way leaves it. */
export async function putBlobs(db: Db, blobs: Iterable<PackedBlob>): Promise<void> {
  const touched_at = Date.now();
  const unique = new Map(Array.from(blobs, ({ hash, encoding, data }) => [hash, { hash, touched_at, encoding, data }]));
  // Writers that lock rows in the same order cannot deadlock.
  const rows = [...unique.values()].sort((a, b) => (a.hash < b.hash ? -1 : 1));
  for (const group of groupsOf(rows, rowsPerStatement)) {
    await db
      .insertInto("objects")
      .values(group)
      .onConflict((conflict) => conflict.column("hash").doUpdateSet({ touched_at }))
      .execute();
  }
}

/** The content of each of `hashes` that the database has whole. */
export async function readBlobs(db: Db, hashes: readonly string[]): Promise<Map<string, Buffer>> {
  const found = new Map<string, Buffer>();
  for (const group of groupsOf([...new Set(hashes)], rowsPerStatement)) {
    const query = db.selectFrom("objects").select(["hash", "encoding", "data"]).where("hash", "in", group);
    for (const { hash, encoding, data } of await query.execute()) {
      const content = await decode(db, encoding, data);
      if (content) found.set(hash, content);
    }
  }
  return found;
}

async function decode(db: Db, encoding: number, data: Uint8Array): Promise<Buffer | undefined> {
  if (encoding === encodings.raw) return Buffer.from(data.buffer, data.byteOffset, data.byteLength);
  if (encoding === encodings.deflated) return inflateRawSync(data);
  const hashes = chunksIn(data);
  const found = await readBlobs(db, hashes);
  const chunks = hashes.flatMap((hash) => found.get(hash) ?? []);
  return chunks.length === hashes.length ? Buffer.concat(chunks) : undefined;
}

export async function readBlob(db: Db, hash: string): Promise<Buffer> {
  return (await readBlobs(db, [hash])).get(hash) ?? assert.fail(`The store has no blob ${hash}.`);
}

/** The chunks of each of `hashes` that is stored in chunks. */
export async function chunkListsOf(db: Db, hashes: readonly string[]): Promise<Map<string, string[]>> {
  const lists = new Map<string, string[]>();
  const query = db.selectFrom("objects").select(["hash", "data"]).where("encoding", "=", encodings.chunked);
  for (const group of groupsOf(hashes, 500))
    for (const { hash, data } of await query.where("hash", "in", group).execute()) lists.set(hash, chunksIn(data));
  return lists;
}

/** Those of `hashes` whose chunks hold more than `maxBytes`. Little more than that is read of each. */
export async function chunkedOver(db: Db, hashes: readonly string[], maxBytes: number): Promise<Set<string>> {
  const large = new Set<string>();
  for (const [hash, chunks] of await chunkListsOf(db, hashes)) {
    let bytes = 0;
    for (const group of groupsOf(chunks, 16)) {
      const found = await readBlobs(db, group);
      for (const chunk of group) bytes += found.get(chunk)?.length ?? 0;
      if (bytes <= maxBytes) continue;
      large.add(hash);
      break;
    }
  }
  return large;
}
