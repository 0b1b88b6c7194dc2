// How much of the store each sandbox's checkpoints take.
import { statSync } from "node:fs";
import { sql } from "kysely";
import type { ObjectPlace } from "../../core/files.ts";
import { findRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { chunkListsOf } from "./blobs.ts";
import type { StoredCheckout } from "./checkpoints.ts";
import { objectFilesIn, objectsFolderOf } from "./home-folder.ts";
import { HomeObjects } from "./home-objects.ts";
import { followReferences, keyOf } from "./references.ts";

export interface StoreUsage {
  /** All objects, in use or not. */
  readonly total: Readonly<Record<ObjectPlace, number>>;
  /** Maps each sandbox's id to the bytes that only it needs. */
  readonly own: ReadonlyMap<string, number>;
  /** What several sandboxes need. */
  readonly shared: number;
}

const several = "";

/** Who needs each thing: one sandbox, or several. */
class Owners extends Map<string, string> {
  /** Returns true if the key's owner changed, which happens at most twice. */
  claim(key: string, owner: string): boolean {
    const before = this.get(key);
    if (before === owner || before === several) return false;
    this.set(key, before === undefined ? owner : several);
    return true;
  }
}

export async function measureStore(db: Db, homeFolder: string): Promise<StoreUsage> {
  const home = new HomeObjects(await objectsFolderOf(db, homeFolder));
  const owners = { database: new Owners(), home: new Owners() };
  const pages = new Owners();
  for (const [id, owner] of await checkpointOwners(db)) {
    const row = await findRow(db, "checkpoints", { id });
    const checkouts: StoredCheckout[] = row ? JSON.parse(row.checkouts) : [];
    await followReferences({ db, home }, checkouts, (reference) => {
      owners[reference.place].claim(reference.hash, owner);
      return reference.isPage && pages.claim(keyOf(reference), owner);
    });
  }
  for (const [hash, chunks] of await chunkListsOf(db, [...owners.database.keys()]))
    for (const chunk of chunks) owners.database.claim(chunk, owners.database.get(hash) ?? several);
  for (const [hash, owner] of [...owners.home]) for (const part of home.listedIn(hash)) owners.home.claim(part, owner);

  const [total, own] = [{ database: 0, home: 0 }, new Map<string, number>()];
  const count = (place: ObjectPlace, hash: string, bytes: number) => {
    const owner = owners[place].get(hash);
    total[place] += bytes;
    if (owner !== undefined) own.set(owner, (own.get(owner) ?? 0) + bytes);
  };
  const rows = db.selectFrom("objects").select(["hash", sql<number>`length(data)`.as("bytes")]);
  for (const { hash, bytes } of await rows.execute()) count("database", hash, bytes);
  for await (const { hash, path } of objectFilesIn(home.folder))
    count("home", hash, statSync(path, { throwIfNoEntry: false })?.size ?? 0);
  const shared = own.get(several) ?? 0;
  own.delete(several);
  return { total, own, shared };
}

async function checkpointOwners(db: Db): Promise<Owners> {
  const rows = await db.selectFrom("checkpoints").select(["id", "parent_id"]).execute();
  const parents = new Map(rows.map(({ id, parent_id }) => [id, parent_id]));
  const owners = new Owners();
  for (const { id, checkpoint_id } of await db.selectFrom("sandboxes").select(["id", "checkpoint_id"]).execute()) {
    let next: string | null | undefined = checkpoint_id;
    while (next && owners.claim(next, id)) next = parents.get(next);
  }
  return owners;
}
