// A session that has been handed over is the workers' to advance, until it is idle. This record is the truth, and a
// workflow only acts on it. It is kept on the session's lease, so that releasing the lease when idle clears it too.
import type { Failure } from "../../core/errors.ts";
import { findRow, fromJson, putRow, toJson, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import type { Store } from "../store.ts";
import { markChanged, sessionTopic } from "./changes.ts";
import { idOf, sessionResource } from "./resources.ts";

export interface Handover {
  /** What a worker must offer in order to take the session. Undefined unless it is handed over now. */
  readonly needs?: readonly string[];
  /** Why the workers gave the session back. */
  readonly failure?: Failure;
}

export async function handOver(db: Db, sessionId: string, needs: readonly string[]): Promise<void> {
  const resource = sessionResource(sessionId);
  const handover = { needs: JSON.stringify(needs), woken_at: Date.now(), failure: null };
  await putRow(db, "leases", { resource }, { epoch: 0, acquired_at: 0, ...handover }, handover);
  markChanged(db, sessionTopic(sessionId));
}

/** Whatever work the session has is left interrupted, as if the process that did it had died. */
export async function handBack(db: Db, sessionId: string, failure?: Failure): Promise<void> {
  const changes = { needs: null, failure: toJson(failure ?? null) };
  await updateRows(db, "leases", { resource: sessionResource(sessionId) }, changes);
  markChanged(db, sessionTopic(sessionId));
}

export async function readHandover(db: Db, sessionId: string): Promise<Handover> {
  const row = await findRow(db, "leases", { resource: sessionResource(sessionId) });
  return {
    needs: row?.needs ? JSON.parse(row.needs) : undefined,
    failure: row?.failure ? JSON.parse(row.failure) : undefined,
  };
}

/** The sessions that are handed over, are in no live process's hands, and were last woken a while ago. Each goes to one caller. */
export async function claimUnattended(
  { db, leases }: Store,
  whileMs: number,
  wants = (_needs: readonly string[]) => true,
): Promise<string[]> {
  const attended = new Set((await leases.live()).flatMap(({ resource, holder }) => (holder.isQueue ? [] : [resource])));
  const now = Date.now();
  const handedOver = db.selectFrom("leases").select(["resource", "needs"]).where("needs", "is not", null);
  const claimed: string[] = [];
  for (const { resource, needs } of await handedOver.execute()) {
    if (attended.has(resource) || !wants(fromJson(needs))) continue;
    const claim = db.updateTable("leases").set({ woken_at: now }).where("resource", "=", resource);
    const { numUpdatedRows } = await claim.where("woken_at", "<", now - whileMs).executeTakeFirst();
    if (numUpdatedRows > 0n) claimed.push(idOf(resource));
  }
  return claimed;
}
