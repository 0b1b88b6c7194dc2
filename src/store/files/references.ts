// The one place that knows how checkpoints refer to objects. Cleaning, verifying and measuring all follow it.
import { orUndefined, systemCode } from "../../core/errors.ts";
import { type BytePath, childOf, type LocalEntry, type Node, type ObjectPlace } from "../../core/files.ts";
import { groupsOf } from "../../core/groups.ts";
import type { Db } from "../db/schema.ts";
import { readBlobs } from "./blobs.ts";
import type { StoredCheckout } from "./checkpoints.ts";
import type { HomeObjects } from "./home-objects.ts";
import { type Page, parsePage } from "./trees.ts";

export interface Reference {
  readonly place: ObjectPlace;
  readonly hash: string;
  /** The object is a page of a tree, and refers to more objects. */
  readonly isPage: boolean;
  /** The file, or the folder that the page describes. */
  readonly path: BytePath;
}

/** A file could have the very bytes of a page, so the two are told apart. */
export const keyOf = ({ place, hash, isPage }: Reference): string => `${place[0]}${Number(isPage)}${hash}`;

type Value = Node | LocalEntry | null;

/**
 * Visits what a checkpoint refers to, and goes into each page for which `visit` says true. A page that is missing or
 * damaged leads nowhere. The chunks of an object are not visited. `visitNested` gets the HEAD of each nested repository.
 */
export async function followReferences(
  { db, home }: { db: Db; home: HomeObjects },
  checkouts: readonly StoredCheckout[],
  visit: (reference: Reference) => boolean,
  visitNested?: (head: string) => void,
): Promise<void> {
  let level: Reference[] = [];
  const reach = (place: ObjectPlace, hash: string | null, isPage: boolean, path: BytePath) => {
    const reference = hash && { place, hash, isPage, path };
    if (reference && visit(reference) && isPage) level.push(reference);
  };

  function follow(value: Value | undefined, place: ObjectPlace, path: BytePath): void {
    if (!value) return;
    if ("type" in value) {
      if (value.type === "file") reach(place, value.blob, false, path);
      else if (value.type === "folder") reach(place, value.tree, true, path);
    } else if (value.kind === "local") follow(value.entry, value.place, path);
    else if (value.kind === "repository") {
      if (value.head) visitNested?.(value.head);
      follow(value.git, place, path);
    } else if ((value.kind === "file" || value.kind === "link") && !value.unstored)
      reach(value.place ?? place, value.blob, false, path);
  }

  for (const { state, tree } of checkouts) {
    reach("database", tree, true, "");
    for (const part of Object.values(state.git?.parts ?? {})) follow(part, part.place, ".git");
  }
  while (level.length > 0) {
    const pages = level;
    level = [];
    for (const group of groupsOf(pages, 500)) {
      const hashes = group.flatMap(({ place, hash }) => (place === "database" ? hash : []));
      const inDatabase = await readUndamaged(db, hashes);
      for (const { place, hash, path } of group) {
        const page = pageIn(place === "database" ? inDatabase.get(hash) : home.read(hash));
        if ("entries" in page) for (const [name, value] of page.entries) follow(value, place, childOf(path, name));
        else for (const child of page.children) reach(place, child, true, path);
      }
    }
  }
}

/** As `readBlobs`, but a blob that cannot be inflated is left out. */
async function readUndamaged(db: Db, hashes: readonly string[]): Promise<Map<string, Buffer>> {
  try {
    return await readBlobs(db, hashes);
  } catch (error) {
    if (!systemCode(error)?.startsWith("Z_")) throw error;
    const found = new Map<string, Buffer>();
    for (const hash of hashes.length > 1 ? hashes : [])
      for (const [, bytes] of await readUndamaged(db, [hash])) found.set(hash, bytes);
    return found;
  }
}

const pageIn = (bytes: Buffer | undefined): Page<Value> =>
  orUndefined(() => bytes && parsePage<Value>(bytes)) ?? { entries: [] };
