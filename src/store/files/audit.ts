// Reads all that the store holds, to find what is missing or damaged. It changes nothing.
import assert from "node:assert";
import { sql } from "kysely";
import type { EntryBody } from "../../core/entries.ts";
import { blobsOf } from "../../core/entries.ts";
import { commitsOf, type ObjectPlace, toText } from "../../core/files.ts";
import { isStaged } from "../conversation/staging.ts";
import { findRow } from "../db/rows.ts";
import type { Db, DialectName } from "../db/schema.ts";
import { hashOf, readBlobs } from "./blobs.ts";
import type { StoredCheckout } from "./checkpoints.ts";
import { objectsFolderOf } from "./home-folder.ts";
import { HomeObjects, hashBlocks } from "./home-objects.ts";
import { followReferences, keyOf } from "./references.ts";

const pageSize = 200;

export interface Audit {
  readonly counts: { entries: number; checkpoints: number; blobs: number };
  /** Each fault is described in a few words. */
  readonly faults: Readonly<Record<"database" | "chains" | "blobs", string[]>>;
  /** What checkpoints keep in a home, and this one lacks. Where machines share the store, another may have it. */
  readonly notInHome: string[];
  /** For each repository's id, the commits that its sandboxes' checkpoints stand on. */
  readonly commits: Map<string, Set<string>>;
}

/** Maps each id or hash to the first thing found that refers to it. */
type Needed = Map<string, string>;
type NeededObjects = Record<ObjectPlace, Needed>;

/** `db` must be a snapshot. Garbage is not checked, since a `gc` under way has deleted some of what it refers to. */
export async function audit(db: Db, dialect: DialectName, home: string): Promise<Audit> {
  const result: Audit = {
    counts: { entries: 0, checkpoints: 0, blobs: 0 },
    faults: { database: dialect === "sqlite" ? await damageToFile(db) : [], chains: [], blobs: [] },
    notInHome: [],
    commits: new Map(),
  };
  if (result.faults.database.length > 0) return result;
  const checkpoints: Needed = new Map();
  const objects: NeededObjects = { database: new Map(), home: new Map() };
  const homeObjects = new HomeObjects(await objectsFolderOf(db, home));
  await auditThreads(db, result, checkpoints, objects.database);
  await auditCheckpoints({ db, home: homeObjects }, result, checkpoints, objects);
  await auditDatabaseObjects(db, result, objects.database);
  auditHomeObjects(homeObjects, result, objects.home);
  return result;
}

async function damageToFile(db: Db): Promise<string[]> {
  const pages = await sql<{ integrity_check: string }>`pragma integrity_check(20)`.execute(db);
  const keys = await sql<{ table: string; parent: string }>`pragma foreign_key_check`.execute(db);
  return [
    ...pages.rows.flatMap(({ integrity_check: said }) => (said === "ok" ? [] : [said])),
    ...new Set(keys.rows.map(({ table, parent }) => `${table} names a row that ${parent} lacks`)),
  ];
}

function need(needed: Needed, id: string | null, by: string): void {
  if (id && !needed.has(id)) needed.set(id, by);
}

async function auditThreads(db: Db, { counts, faults }: Audit, checkpoints: Needed, blobs: Needed): Promise<void> {
  const threads = await db
    .selectFrom("threads")
    .leftJoin("sessions", "sessions.id", "threads.session_id")
    .selectAll("threads")
    .select("sessions.name")
    .where((where) => where.not(isStaged))
    .execute();
  const ends = new Map<string | null, number>([[null, 0]]);
  for (const { id, name, fork_seq, left_checkpoint_id } of threads) {
    const owner = name ?? "a removed session";
    need(checkpoints, left_checkpoint_id, `a rewind of ${owner}`);
    let seq = fork_seq;
    for (let isFull = true; isFull; ) {
      const page = db.selectFrom("entries").select(["seq", "checkpoint_id", "payload"]).where("thread_id", "=", id);
      const rows = await page.where("seq", ">", seq).orderBy("seq").limit(pageSize).execute();
      for (const row of rows) {
        if (row.seq !== seq + 1) faults.chains.push(`entry ${seq + 1} of ${owner} is missing`);
        seq = row.seq;
        const what = `entry ${seq} of ${owner}`;
        need(checkpoints, row.checkpoint_id, what);
        try {
          for (const hash of blobsOf(JSON.parse(row.payload) as EntryBody)) need(blobs, hash, what);
        } catch {
          faults.chains.push(`${what} cannot be read`);
        }
      }
      counts.entries += rows.length;
      isFull = rows.length === pageSize;
    }
    ends.set(id, seq);
  }
  for (const { name, parent_id, fork_seq } of threads) {
    if ((ends.get(parent_id) ?? 0) < fork_seq)
      faults.chains.push(`entry ${fork_seq}, which ${name ?? "a removed session"} inherits, is missing`);
  }
}

async function auditCheckpoints(
  from: { db: Db; home: HomeObjects },
  result: Audit,
  needed: Needed,
  objects: NeededObjects,
): Promise<void> {
  const { db } = from;
  const seen = new Set<string>();
  const { counts, faults } = result;
  const checkouts = await db
    .selectFrom("sandboxes")
    .innerJoin("checkouts", "checkouts.sandbox_id", "sandboxes.id")
    .select(["folder", "checkpoint_id", "brought_checkpoint_id", "position", "repository_id"])
    .execute();
  for (const { folder, checkpoint_id, brought_checkpoint_id } of checkouts)
    for (const id of [checkpoint_id, brought_checkpoint_id]) need(needed, id, folder);

  const links = new Map<string | null, { parent: string | null; commits: string[][] }>();
  // A map's loop also visits what is added to it.
  for (const [id, by] of needed) {
    const row = await findRow(db, "checkpoints", { id });
    if (!row) {
      faults.chains.push(`a checkpoint that ${by} needs is missing`);
      continue;
    }
    counts.checkpoints += 1;
    need(needed, row.parent_id, by);
    try {
      const stored: StoredCheckout[] = JSON.parse(row.checkouts);
      assert(stored.length > 0);
      links.set(id, { parent: row.parent_id, commits: stored.map(({ state }) => commitsOf(state)) });
      await followReferences(from, stored, (reference) => {
        need(objects[reference.place], reference.hash, `${toText(reference.path) || "the folder"} at ${by}`);
        return !seen.has(keyOf(reference)) && Boolean(seen.add(keyOf(reference)));
      });
    } catch {
      faults.chains.push(`a checkpoint that ${by} needs cannot be read`);
    }
  }

  for (const { folder, checkpoint_id, position, repository_id } of checkouts) {
    const commits = result.commits.get(repository_id) ?? new Set();
    result.commits.set(repository_id, commits);
    let steps = 0;
    for (let link = links.get(checkpoint_id); link && steps <= links.size; link = links.get(link.parent)) {
      for (const commit of link.commits[position] ?? []) commits.add(commit);
      steps += 1;
    }
    if (steps > links.size) faults.chains.push(`the checkpoints of ${folder} form a cycle`);
  }
}

async function auditDatabaseObjects(db: Db, { counts, faults }: Audit, needed: Needed): Promise<void> {
  for (const [hash, by] of needed) {
    const content = await readBlobs(db, [hash]).then(
      (found) => found.get(hash),
      () => null,
    );
    if (content === undefined) faults.blobs.push(`the content of ${by} is missing`);
    else if (content === null || hashOf(content) !== hash) faults.blobs.push(`the content of ${by} is damaged`);
    counts.blobs += 1;
  }
}

function auditHomeObjects(home: HomeObjects, { counts, faults, notInHome }: Audit, needed: Needed): void {
  for (const [hash, by] of needed) {
    if (!home.partsOf(hash)) notInHome.push(by);
    else if (hashBlocks(home.blocksOf(hash)).hash !== hash) faults.blobs.push(`the content of ${by} is damaged`);
    counts.blobs += 1;
  }
}
