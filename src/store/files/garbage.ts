import { sql } from "kysely";
import { crashPoint } from "../../core/crash-point.ts";
import type { Attachment, EntryBody } from "../../core/entries.ts";
import { blobsOf, blobsOfAttachment } from "../../core/entries.ts";
import { commitsOf } from "../../core/files.ts";
import { groupsOf } from "../../core/groups.ts";
import type { Input } from "../../core/inbox.ts";
import { listRemoved, type RemovedRecord, type SavedRows } from "../conversation/removed.ts";
import { dropAbandonedImports } from "../conversation/staging.ts";
import { columnHasKind, kindOf, type ResourceKind } from "../coordination/resources.ts";
import { prunePlacements } from "../coordination/runners.ts";
import type { Db } from "../db/schema.ts";
import { shrinkDatabase } from "../maintenance/shrink.ts";
import type { Store } from "../store.ts";
import { chunkListsOf } from "./blobs.ts";
import type { StoredCheckout } from "./checkpoints.ts";
import { objectsFolderOf, type Sweep, sweepHome } from "./home-folder.ts";
import { HomeObjects } from "./home-objects.ts";
import { followReferences, keyOf, type Reference } from "./references.ts";
import { pruneSharedCommits } from "./shared-commits.ts";

const pageSize = 500;

export interface SweepResult {
  readonly checkpoints: number;
  readonly blobs: number;
  readonly bytes: number;
  /** Every commit that the remaining checkpoints build on. */
  readonly commits: ReadonlySet<string>;
  /** The HEADs of their nested repositories. */
  readonly nestedCommits: ReadonlySet<string>;
  /** Nothing from before this time was spared for the sake of a writer. */
  readonly cutoff: number;
}

/** What a `gc` is about to erase. */
export interface ErasePlan {
  readonly removed: readonly RemovedRecord[];
  readonly sandboxes: ReadonlySet<string>;
  /** Maps each thread to the last of its entries that stays. */
  readonly threads: ReadonlyMap<string, number>;
}

/** These leases last as long as a server, a service or a person's command, and whoever writes objects holds another lease meanwhile. */
const writesNothing = new Set<ResourceKind>([
  "server",
  "worker",
  "claim",
  "launcher",
  "conversation",
  "recorder",
  "sharing",
  "use",
  "service",
  "port",
  "race",
]);

/**
 * Deletes the checkpoints and objects that nothing refers to, while other processes keep writing. Anything that a
 * live lease holder may have made, and not yet referred to, is newer than its lease, and is kept. With `dryRun` it only
 * counts them, as if `erasing` had been erased.
 */
export async function sweep(
  { store, home }: { store: Store; home: string },
  { dryRun = false, erasing }: { dryRun?: boolean; erasing?: ErasePlan } = {},
): Promise<SweepResult> {
  const { db } = store;
  if (!dryRun) await dropAbandonedImports(store);
  const startedAt = Date.now();
  const writers = (await store.leases.live()).filter(({ resource }) => !writesNothing.has(kindOf(resource)));
  const cutoff = Math.min(startedAt, ...writers.map(({ acquiredAt }) => acquiredAt));

  const { blobs, checkpoints } = await readRoots(db, dryRun ? erasing : undefined);
  const { kept, deleted } = await sweepCheckpoints(db, checkpoints, { cutoff, dryRun });
  crashPoint("checkpoints_swept");

  const objects = new HomeObjects(await objectsFolderOf(db, home));
  const { live, commits, nestedCommits, merges } = await markFrom(db, objects, kept);
  const bundles = await pruneSharedCommits(db, new Set([...commits, ...merges]), { cutoff, dryRun });
  for (const hash of [...blobs, ...bundles]) live.database.add(hash);
  const inDatabase = await sweepDatabase(db, live.database, { cutoff, dryRun });
  const inHome = await sweepHome(objects, live.home, { cutoff, dryRun });
  if (!dryRun) {
    await prunePlacements(db);
    for (const kind of ["use", "service", "port"] as const)
      await db.deleteFrom("leases").where("holder_id", "is", null).where(columnHasKind("resource", kind)).execute();
    await shrinkDatabase(store);
  }
  return {
    checkpoints: deleted,
    blobs: inDatabase.count + inHome.count,
    bytes: inDatabase.bytes + inHome.bytes,
    commits,
    nestedCommits,
    cutoff,
  };
}

/** What conversations and sandboxes refer to. */
async function readRoots(db: Db, erasing?: ErasePlan) {
  const [blobs, checkpoints] = [new Set<string>(), new Set<string | null>()];
  const keep = (hashes: readonly string[]) => {
    for (const hash of hashes) blobs.add(hash);
  };
  const keepRows = (rows: SavedRows) => {
    for (const { payload } of [...(rows.timed_prompts ?? []), ...(rows.inbox ?? [])]) {
      const input: Input = JSON.parse(payload);
      if (input.kind === "prompt") keep(blobsOf(input.message));
    }
    for (const { payload } of rows.uploaded_files ?? []) keep(blobsOfAttachment(JSON.parse(payload) as Attachment));
    for (const { checkpoint_id } of rows.intents ?? []) checkpoints.add(checkpoint_id);
  };
  const erased = new Set(erasing?.removed.map(({ id }) => id));
  const keepRemoved = async () => {
    for (const { id, rows } of await listRemoved(db)) if (!erased.has(id)) keepRows(rows);
  };

  // References move from timed prompts to the inbox to entries, and from sandboxes to threads, so they are read in that order. A removal
  // and its undo move them in both directions, so the rows of removed sessions are read before and after.
  await keepRemoved();
  for (const table of ["timed_prompts", "inbox", "uploaded_files", "intents"] as const)
    keepRows({ [table]: await db.selectFrom(table).selectAll().execute() });
  await keepRemoved();
  const holders = [
    db.selectFrom("sandboxes").select(["id as holder", "checkpoint_id as id"]),
    db.selectFrom("threads").select(["id as holder", "left_checkpoint_id as id"]),
    db.selectFrom("checkouts").select(["sandbox_id as holder", "brought_checkpoint_id as id"]),
  ];
  for (const query of holders)
    for (const { holder, id } of await query.execute())
      if (!erasing?.sandboxes.has(holder) && !erasing?.threads.has(holder)) checkpoints.add(id);
  for (let after = 0; ; ) {
    const query = db.selectFrom("entries").select(["number", "thread_id", "seq", "checkpoint_id", "payload"]);
    const rows = await query.where("number", ">", after).orderBy("number").limit(pageSize).execute();
    if (rows.length === 0) return { blobs, checkpoints };
    for (const row of rows) {
      after = row.number;
      if (row.seq > (erasing?.threads.get(row.thread_id) ?? Infinity)) continue;
      keep(blobsOf(JSON.parse(row.payload) as EntryBody));
      checkpoints.add(row.checkpoint_id);
    }
  }
}

/** Keeps `roots`, and all that came before them. */
async function sweepCheckpoints(db: Db, roots: ReadonlySet<string | null>, { cutoff, dryRun }: Sweep) {
  const rows = await db.selectFrom("checkpoints").select(["id", "parent_id", "created_at"]).execute();
  const parents = new Map(rows.map(({ id, parent_id }) => [id, parent_id]));
  const live = new Set([...roots, ...rows.flatMap(({ id, created_at }) => (created_at >= cutoff ? id : []))]);
  for (const id of live) live.add(parents.get(id ?? "") ?? null); // A set's loop also visits what is added to it.

  const dead = [...parents.keys()].filter((id) => !live.has(id));
  const deleted = new Set(dryRun ? dead : []);
  for (const ids of dryRun ? [] : groupsOf(dead, pageSize)) {
    // A checkpoint that has been touched meanwhile stays, since a new session is taking its local files.
    const doomed = db.deleteFrom("checkpoints").where("id", "in", ids).where("created_at", "<", cutoff);
    for (const { id } of await doomed.returning("id").execute()) deleted.add(id);
  }
  return { kept: [...parents.keys()].filter((id) => !deleted.has(id)), deleted: deleted.size };
}

async function markFrom(db: Db, home: HomeObjects, checkpointIds: readonly string[]) {
  const live = { database: new Set<string>(), home: new Set<string>() };
  const [pages, commits, nestedCommits] = [new Set<string>(), new Set<string>(), new Set<string>()];
  // Merge commits are on the user's branches and need no pin, but they are how a mirror learns that work has been merged.
  const merges = new Set<string>();
  for (const ids of groupsOf(checkpointIds, pageSize)) {
    const rows = await db.selectFrom("checkpoints").select("checkouts").where("id", "in", ids).execute();
    const checkouts = rows.flatMap((row): StoredCheckout[] => JSON.parse(row.checkouts));
    for (const { state } of checkouts) {
      for (const commit of commitsOf(state)) commits.add(commit);
      if (state.landed) merges.add(state.landed.as);
    }
    const visit = (reference: Reference) => {
      live[reference.place].add(reference.hash);
      return reference.isPage && !pages.has(keyOf(reference)) && Boolean(pages.add(keyOf(reference)));
    };
    await followReferences({ db, home }, checkouts, visit, (head) => nestedCommits.add(head));
  }
  return { live, commits, nestedCommits, merges };
}

async function sweepDatabase(db: Db, live: Set<string>, { cutoff, dryRun }: Sweep) {
  // A chunk can be a chunked object itself.
  for (let wholes = [...live]; wholes.length > 0; ) {
    wholes = [...new Set([...(await chunkListsOf(db, wholes)).values()].flat())].filter((chunk) => !live.has(chunk));
    for (const chunk of wholes) live.add(chunk);
  }
  const stored = await db.selectFrom("objects").select("hash").execute();
  const unused = stored.flatMap(({ hash }) => (live.has(hash) ? [] : hash));
  const size = sql<number>`length(data)`.as("bytes");
  const swept = { count: 0, bytes: 0 };
  for (const page of groupsOf(unused, pageSize)) {
    const doomed = dryRun
      ? db.selectFrom("objects").where("hash", "in", page).where("touched_at", "<", cutoff).select(size)
      : db.deleteFrom("objects").where("hash", "in", page).where("touched_at", "<", cutoff).returning(size);
    for (const { bytes } of await doomed.execute()) {
      swept.count += 1;
      swept.bytes += bytes;
    }
  }
  return swept;
}
