import { sql } from "kysely";
import { crashPoint } from "../../core/crash-point.ts";
import { type CheckoutDelta, commitsOf } from "../../core/files.ts";
import { prunePlacements } from "../runners.ts";
import type { Db } from "../schema.ts";
import { shrinkDatabase } from "../shrink.ts";
import { dropAbandonedImports, isStaged } from "../staging.ts";
import type { Store } from "../store.ts";
import { pruneSharedCommits } from "./shared-commits.ts";

const pageSize = 500;

/** Deletes what only removed sessions needed: their threads, and the entries of theirs that no fork inherits. */
export async function pruneThreads(tx: Db): Promise<void> {
  const isOrphan = sql<boolean>`not exists (select 1 from sessions where sessions.id = threads.session_id)
    and not ${isStaged}`;
  for (let again = true; again; ) {
    again = false;
    for (const { id } of await tx.selectFrom("threads").select("id").where(isOrphan).execute()) {
      const children = await tx.selectFrom("threads").select("fork_seq").where("parent_id", "=", id).execute();
      const inherited = children.reduce((most, child) => Math.max(most, child.fork_seq), 0);
      await tx.deleteFrom("entries").where("thread_id", "=", id).where("seq", ">", inherited).execute();
      if (children.length > 0) continue;
      await tx.deleteFrom("threads").where("id", "=", id).execute();
      again = true; // Its parent may now have no child either.
    }
  }
}

export interface Swept {
  readonly checkpoints: number;
  readonly blobs: number;
  readonly bytes: number;
  /** Every commit that the remaining checkpoints build on. */
  readonly commits: ReadonlySet<string>;
}

/**
 * Deletes the checkpoints and blobs that nothing refers to, while other processes go on writing. Anything that a
 * live lease holder may have made, and not yet referred to, is newer than its lease, and is kept. With `dryRun` it only
 * counts them.
 */
export async function sweep(store: Store, { dryRun = false } = {}): Promise<Swept> {
  const { db } = store;
  if (!dryRun) await dropAbandonedImports(store);
  const startedAt = Date.now();
  const cutoff = (await store.leases.live()).reduce(
    (earliest, lease) => Math.min(earliest, lease.acquiredAt),
    startedAt,
  );
  const [hashes, commits] = [new Set<string>(), new Set<string>()];
  // Whatever looks like a hash counts, so a new kind of entry cannot lose its blobs by being forgotten here.
  const markBlobs = (payload: string) => {
    for (const [, hash = ""] of payload.matchAll(/"([0-9a-f]{64})"/g)) hashes.add(hash);
  };

  // References move from the inbox to entries, and from sandboxes to threads, so they are read in that order.
  for (const { payload } of await db.selectFrom("inbox").select("payload").execute()) markBlobs(payload);
  for (const { payload } of await db.selectFrom("uploaded_files").select("payload").execute()) markBlobs(payload);
  const roots = await checkpointRoots(db);
  for (let after = 0; ; ) {
    const query = db.selectFrom("entries").select(["number", "checkpoint_id", "payload"]).where("number", ">", after);
    const rows = await query.orderBy("number").limit(pageSize).execute();
    if (rows.length === 0) break;
    for (const row of rows) {
      markBlobs(row.payload);
      roots.add(row.checkpoint_id);
      after = row.number;
    }
  }

  // They need no pin, being on the user's branches, but are how a mirror learns that work has been merged.
  const merges = new Set<string>();
  const checkpoints = await db.selectFrom("checkpoints").select(["id", "parent_id", "created_at"]).execute();
  const parents = new Map(checkpoints.map(({ id, parent_id }) => [id, parent_id]));
  for (const { id, created_at } of checkpoints) if (created_at >= cutoff) roots.add(id);
  for (const id of roots) roots.add(parents.get(id ?? "") ?? null); // A set's loop also visits what is added to it.
  for (const ids of pagesOf(checkpoints.map(({ id }) => id).filter((id) => roots.has(id)))) {
    for (const { payload } of await db.selectFrom("checkpoints").select("payload").where("id", "in", ids).execute()) {
      markBlobs(payload);
      for (const { state } of JSON.parse(payload) as CheckoutDelta[]) {
        for (const commit of commitsOf(state)) commits.add(commit);
        if (state.landed) merges.add(state.landed.as);
      }
    }
  }
  const dead = checkpoints.map(({ id }) => id).filter((id) => !roots.has(id));
  if (!dryRun) for (const ids of pagesOf(dead)) await db.deleteFrom("checkpoints").where("id", "in", ids).execute();
  crashPoint("checkpoints_swept");

  for (const bundle of await pruneSharedCommits(db, new Set([...commits, ...merges]), cutoff, { dryRun }))
    hashes.add(bundle);
  if (!dryRun) await prunePlacements(db);

  const unused = (await db.selectFrom("blobs").select("hash").execute())
    .map(({ hash }) => hash)
    .filter((hash) => !hashes.has(hash));
  const swept = { checkpoints: dead.length, blobs: 0, bytes: 0, commits };
  for (const page of pagesOf(unused)) {
    const size = sql<number>`length(data)`.as("bytes");
    const doomed = dryRun
      ? db.selectFrom("blobs").where("hash", "in", page).where("touched_at", "<", cutoff).select(size)
      : db.deleteFrom("blobs").where("hash", "in", page).where("touched_at", "<", cutoff).returning(size);
    for (const { bytes } of await doomed.execute()) {
      swept.blobs += 1;
      swept.bytes += bytes;
    }
  }

  if (dryRun) return swept;
  await db.deleteFrom("leases").where("holder_id", "is", null).where("resource", "like", "use:%").execute();
  await shrinkDatabase(store);
  return swept;
}

async function checkpointRoots(db: Db): Promise<Set<string | null>> {
  const sandboxes = await db.selectFrom("sandboxes").select("checkpoint_id as id").execute();
  const others = [
    db.selectFrom("threads").select("left_checkpoint_id as id"),
    db.selectFrom("checkouts").select("brought_checkpoint_id as id"),
    db.selectFrom("intents").select("checkpoint_id as id"),
  ];
  const roots = new Set<string | null>(sandboxes.map(({ id }) => id));
  for (const query of others) for (const { id } of await query.execute()) roots.add(id);
  return roots;
}

function* pagesOf<Item>(items: readonly Item[]): Generator<Item[]> {
  for (let start = 0; start < items.length; start += pageSize) yield items.slice(start, start + pageSize);
}
