import {
  ancestorsOf,
  type BytePath,
  childOf,
  isWithin,
  type LocalRoot,
  type ObjectPlace,
  type Skipped,
} from "../../core/files.ts";
import type { Area } from "./area.ts";
import { databaseOf, looksSecret } from "./classes.ts";
import { type LocalListing, listLocal } from "./listing.ts";
import type { LocalObjects } from "./objects.ts";
import { type RootToStore, TreeBuilder } from "./store.ts";

export interface LocalScanOptions {
  /** The roots of the last checkpoint. */
  readonly previous: ReadonlyMap<BytePath, LocalRoot>;
  /** Look only at these paths, and take the rest of each root as it was. */
  readonly only?: readonly BytePath[];
  /** A listing that has just been made. It is used if it is of the same paths. */
  readonly early?: LocalListing;
  /** The folder is the user's own. */
  readonly fromUser?: boolean;
  /** Whether the user has asked for a path to go with sessions, and so to any machine. */
  readonly isIncluded?: (path: BytePath) => boolean;
}

export interface LocalScan {
  /** Those of the paths that are local, and could be stored. */
  readonly roots: Map<BytePath, LocalRoot>;
  readonly caches: readonly BytePath[];
  readonly skipped: readonly Skipped[];
  /** What each root has added to the store. */
  readonly addedBytes: ReadonlyMap<BytePath, number>;
}

/** Stores what is at `paths` now. It costs a stat for each path below them, and a read for each change. */
export async function scanLocal(
  area: Area,
  objects: LocalObjects,
  paths: readonly BytePath[],
  options: LocalScanOptions,
): Promise<LocalScan> {
  const asked = new Set(paths);
  const previous = new Map([...options.previous].filter(([path, root]) => asked.has(path) && objects.has(root)));
  // Part of a root can be looked at only if the rest is known.
  const only = paths.every((path) => previous.get(path)?.entry.type === "folder") ? options.only : undefined;
  const { early } = options;
  const isEarlyRight = early?.asked.size === asked.size && paths.every((path) => early.asked.has(path));
  const listing = early && isEarlyRight ? early : await listLocal(area, paths, only);
  const isFromUser = options.fromUser ? () => true : overlapsUsers(options.previous);
  const mustStay = (path: BytePath) =>
    area.runtime.store.isShared && !options.isIncluded?.(path) && (isFromUser(path) || holdsSecret(listing, path));
  const places = only
    ? new Map([...previous].map(([path, { place }]) => [path, mustStay(path) ? "home" : place] as const))
    : placesOf(listing, area.settings.limits.databaseBytes - bytesElsewhere(options, asked), mustStay);
  if (only && [...previous].some(([path, { place }]) => places.get(path) !== place))
    return scanLocal(area, objects, paths, { ...options, only: undefined });

  const toStore = new Map<BytePath, RootToStore>();
  for (const path of listing.totals.keys()) {
    const [place = "home", was] = [places.get(path), previous.get(path)];
    toStore.set(path, { place, previous: was?.place === place ? was.entry : undefined });
  }
  const { entries, addedBytes, skipped } = await new TreeBuilder(area, objects, listing, toStore).store();
  const roots = new Map<BytePath, LocalRoot>();
  for (const [path, entry] of entries) {
    const bytes = (only ? previous : listing.totals).get(path)?.bytes ?? 0;
    const root = { kind: "local", entry, place: places.get(path) ?? "home", bytes } as const;
    roots.set(path, isFromUser(path) ? { ...root, fromUser: true } : root);
  }
  return { roots, caches: listing.caches, skipped: [...listing.skipped, ...skipped], addedBytes };
}

/** A root splits into several when git comes to track a file in it, and several join when their folder is ignored. */
function overlapsUsers(previous: LocalScanOptions["previous"]): (path: BytePath) => boolean {
  const users = new Set([...previous].flatMap(([path, { fromUser }]) => (fromUser ? path : [])));
  const above = new Set([...users].flatMap(ancestorsOf));
  return (path) => above.has(path) || isWithin(users, path);
}

/** The room in the database that the roots which a narrow scan does not look at have taken. */
function bytesElsewhere({ previous, only }: LocalScanOptions, asked: ReadonlySet<BytePath>): number {
  const others = only ? [...previous].filter(([path, { place }]) => place === "database" && !asked.has(path)) : [];
  return others.reduce((sum, [, { bytes }]) => sum + bytes, 0);
}

/** The smallest roots go in the database while there is room. A database and its companions count as one. */
function placesOf({ totals }: LocalListing, room: number, mustStay: (root: BytePath) => unknown) {
  const units = new Map<BytePath, { paths: BytePath[]; cost: number }>();
  for (const [path, { bytes, paths }] of totals) {
    const key = databaseOf(path) ?? path;
    const unit = units.get(key) ?? { paths: [], cost: 0 };
    units.set(key, { paths: [...unit.paths, path], cost: unit.cost + bytes + paths * costPerRowInBytes });
  }
  const places = new Map<BytePath, ObjectPlace>();
  let left = room;
  for (const { paths, cost } of [...units.values()].sort((a, b) => a.cost - b.cost)) {
    const fits = cost <= left && !paths.some(mustStay);
    if (fits) left -= cost;
    for (const path of paths) places.set(path, fits ? "database" : "home");
  }
  return places;
}

/** Without this cost, a hundred thousand empty files would count as small. */
const costPerRowInBytes = 1024;

function holdsSecret(listing: LocalListing, path: BytePath): boolean {
  const names = listing.folders.get(path)?.names ?? [];
  return looksSecret(path) || names.some((name) => holdsSecret(listing, childOf(path, name)));
}
