// The runners that have had a worker, and which runner each session is placed on.
import { sql } from "kysely";
import type { SessionRecord } from "../conversation/sessions.ts";
import { findRow, putRow, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import type { Store } from "../store.ts";
import { markChanged, sessionTopic } from "./changes.ts";
import { sessionIdIn, workerResource } from "./resources.ts";

export interface Runner {
  readonly id: string;
  readonly isOnline: boolean;
  /** The runner is finishing its sessions, and takes no new ones. */
  readonly isDraining: boolean;
  /** The agents and extensions that its worker has in code. */
  readonly offers: readonly string[];
}

const forgetAfterMs = 7 * 24 * 3600_000;

/** Distinguishes this store from others that share a Temporal namespace. */
export const storeId = async (db: Db): Promise<string> =>
  (await db.selectFrom("identity").select("id").executeTakeFirstOrThrow()).id;

export async function readRunners({ db, leases }: Store): Promise<Runner[]> {
  const rows = await db.selectFrom("runners").selectAll().orderBy("id").execute();
  return Promise.all(
    rows.map(async (row) => ({
      id: row.id,
      isOnline: Boolean(await leases.holderOf(workerResource(row.id))),
      isDraining: Boolean(row.draining),
      offers: JSON.parse(row.offers),
    })),
  );
}

/** Records this runner's worker, and forgets runners that are long gone, as containers leave them. */
export async function registerRunner({ db, leases, runnerId }: Store, offers: readonly string[]): Promise<void> {
  const row = { offers: JSON.stringify(offers), draining: 0, started_at: Date.now() };
  await putRow(db, "runners", { id: runnerId }, row);
  const longAgo = row.started_at - forgetAfterMs;
  for (const { id } of await db.selectFrom("runners").select("id").where("started_at", "<", longAgo).execute())
    if (!(await leases.holderOf(workerResource(id)))) await db.deleteFrom("runners").where("id", "=", id).execute();
}

export async function markDraining({ db, runnerId }: Store): Promise<void> {
  await updateRows(db, "runners", { id: runnerId }, { draining: 1 });
}

/** Sessions that share a sandbox go wherever it goes. */
export const subjectOfPlacement = ({ id, sandboxId }: Pick<SessionRecord, "id" | "sandboxId">): string =>
  sandboxId ?? id;

export async function placementOf(db: Db, subjectId: string): Promise<string | undefined> {
  return (await findRow(db, "placements", { subject_id: subjectId }))?.runner_id;
}

export async function setPlacement(db: Db, subjectId: string, runnerId: string): Promise<void> {
  await putRow(db, "placements", { subject_id: subjectId }, { runner_id: runnerId });
}

/** Returns false, and changes nothing, if the subject is no longer placed on `seen`. */
export async function setPlacementIfUnchanged(
  db: Db,
  subjectId: string,
  seen: string | undefined,
  runnerId: string,
): Promise<boolean> {
  const { numInsertedOrUpdatedRows } = await db
    .insertInto("placements")
    .values({ subject_id: subjectId, runner_id: runnerId })
    .onConflict((conflict) =>
      conflict
        .column("subject_id")
        .doUpdateSet({ runner_id: runnerId })
        .where("placements.runner_id", "=", seen ?? ""),
    )
    .executeTakeFirst();
  return Boolean(numInsertedOrUpdatedRows);
}

export async function placeSession(db: Db, session: SessionRecord, runnerId: string): Promise<void> {
  await setPlacement(db, subjectOfPlacement(session), runnerId);
  markChanged(db, sessionTopic(session.id));
}

/** For each runner, how many sessions it has been given that are not idle. */
export async function activeSessionsByRunner(db: Db): Promise<Map<string, number>> {
  const { rows } = await sql<{ runner_id: string; count: number }>`
    select runner_id, count(*) as count from leases
    join sessions on sessions.id = ${sessionIdIn("resource")}
    join placements on subject_id = coalesce(sessions.sandbox_id, sessions.id)
    where needs is not null group by runner_id`.execute(db);
  return new Map(rows.map((row) => [row.runner_id, row.count]));
}

export async function prunePlacements(db: Db): Promise<void> {
  await sql`delete from placements
    where not exists (select 1 from sandboxes where id = subject_id)
      and not exists (select 1 from sessions where id = subject_id)`.execute(db);
}
