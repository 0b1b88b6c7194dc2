// Erasing what was removed: first its rows, and after the sweep whatever SQLite's files still hold of them.
import { statSync } from "node:fs";
import { dirname } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sql } from "kysely";
import type { EntryBody } from "../../core/entries.ts";
import { toFailure } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import type { Input } from "../../core/inbox.ts";
import type { RemovedRecord } from "../conversation/removed.ts";
import { threadsOf } from "../conversation/threads.ts";
import { freeBytes } from "../db/reserve.ts";
import { addRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { readCheckpointChain } from "../files/checkpoints.ts";
import { sandboxesBeingRemoved } from "../files/sandboxes.ts";
import { forgetTracesOfForks } from "../files/traces.ts";
import type { Store } from "../store.ts";
import { pruneThreads } from "./prune-threads.ts";

/** Returns the records that were still there. What was brought back and removed again is a new removal, and stays. */
export async function eraseRemoved(tx: Db, removed: readonly RemovedRecord[]): Promise<RemovedRecord[]> {
  const erased: RemovedRecord[] = [];
  for (const record of removed) {
    const doomed = tx.deleteFrom("removed").where("id", "=", record.id).where("removed_at", "=", record.removedAt);
    if ((await doomed.executeTakeFirst()).numDeletedRows > 0n) erased.push(record);
  }
  if (erased.length === 0) return erased;
  const undone = await leftByRewinds(tx, erased);
  await pruneThreads(tx);
  await skipUndone(tx, undone);
  const last = erased.reduce((latest, { removedAt }) => Math.max(latest, removedAt), 0);
  await addRow(tx, "erasures", { id: newId(), removed_at: last });
  return erased;
}

/** The checkpoints that these sessions' rewinds left, in the sandboxes that go with them. */
async function leftByRewinds(tx: Db, erased: readonly RemovedRecord[]): Promise<string[]> {
  const going = new Set<string | null>(await sandboxesBeingRemoved(tx));
  const left: string[] = [];
  for (const { id } of erased.filter(({ sandboxId }) => going.has(sandboxId)))
    left.push(...(await threadsOf(tx, id)).flatMap(({ leftCheckpointId }) => leftCheckpointId ?? []));
  return left;
}

/**
 * A rewind's checkpoint follows those that it undid, so a fork from after it would keep their files for ever. It is made
 * to follow the last one that an entry still has.
 */
async function skipUndone(tx: Db, left: readonly string[]): Promise<void> {
  if (left.length === 0) return;
  await forgetTracesOfForks(tx);
  const rows = await tx.selectFrom("entries").select("checkpoint_id").distinct().execute();
  const used = new Set(rows.map(({ checkpoint_id }) => checkpoint_id));
  for (const id of left.filter((each) => !used.has(each))) {
    const chain = await readCheckpointChain(tx, id);
    const kept = chain.findLast((link) => used.has(link.id)) ?? chain[0];
    const rewinds = tx.updateTable("checkpoints").where("parent_id", "=", id).where("made_by", "=", "rewind");
    await rewinds.set({ parent_id: kept?.id }).execute();
  }
}

/** The prompts that these sessions were sent, whether or not they were run. */
export async function promptsOf(db: Db, removed: readonly RemovedRecord[]): Promise<string[]> {
  const prompts: string[] = [];
  for (const { id, rows } of removed) {
    const threads = db.selectFrom("threads").select("id").where("session_id", "=", id);
    const entries = db.selectFrom("entries").select("payload").where("thread_id", "in", threads);
    for (const { payload } of await entries.where("payload", "like", '%"kind":"user"%').execute()) {
      const body: EntryBody = JSON.parse(payload);
      if (body.kind === "user") prompts.push(body.text);
    }
    for (const { payload } of [...(rows.timed_prompts ?? []), ...(rows.inbox ?? [])]) {
      const input: Input = JSON.parse(payload);
      if (input.kind === "prompt") prompts.push(input.message.text);
    }
  }
  return prompts;
}

/** Erasures whose traces are not known to be gone. They outlast a `gc` that is killed, or cannot finish. */
export interface PendingErasures {
  readonly ids: readonly string[];
  readonly lastRemovedAt: number;
}

export async function pendingErasures(db: Db): Promise<PendingErasures | undefined> {
  const rows = await db.selectFrom("erasures").selectAll().orderBy("removed_at", "desc").execute();
  return rows[0] && { ids: rows.map(({ id }) => id), lastRemovedAt: rows[0].removed_at };
}

export async function settleErasures(db: Db, { ids }: PendingErasures): Promise<void> {
  await db.deleteFrom("erasures").where("id", "in", ids).execute();
}

/** A rewrite keeps all other writers waiting, and a run fails once it has waited for a minute. */
const maxBytesWhileBusy = 512 * 1024 * 1024;
const readersWaitMs = 5000;

/**
 * Rewrites SQLite's file from its rows, and empties its log. `secure_delete` would not do: it misses what was deleted
 * before it was set, and the copies that moving a row between pages leaves. Gives what stood in the way, if anything.
 */
export async function scrubDatabase({ db, dialect, location, leases }: Store): Promise<string | undefined> {
  const size = dialect === "sqlite" && statSync(location, { throwIfNoEntry: false })?.size;
  if (!size) return undefined;
  const isBusy = (await leases.liveOfKind("session")).length > 0;
  if (isBusy && size > maxBytesWhileBusy) return "the database is too large to rewrite while sessions are running";
  const noRoom = "the disk has no room to rewrite the database";
  // One copy goes to a temporary file, and one through the log.
  if (freeBytes(dirname(location)) < 2 * size) return noRoom;
  try {
    // The index only marks an entry as deleted, and keeps its words until its segments are merged.
    await sql`insert into entry_words (entry_words) values ('optimize')`.execute(db);
    await sql`vacuum`.execute(db);
  } catch (error) {
    if (toFailure(error).code !== "disk_full") throw error;
    return noRoom;
  }
  for (const deadline = Date.now() + readersWaitMs; Date.now() < deadline; await sleep(20)) {
    const { rows } = await sql<{ busy: number }>`pragma wal_checkpoint(truncate)`.execute(db);
    if (!rows[0]?.busy) return undefined;
  }
  return "another process kept reading the database";
}
