// Which server supervises each run. By this the next server can tell a dead server's runs from the command line's.

import type { Db } from "../db/schema.ts";
import { markChanged, sessionTopic } from "./changes.ts";

export interface ServedRun {
  readonly sessionId: string;
  readonly runId: string;
  readonly serverId: string;
}

export async function markServed(db: Db, { sessionId, runId, serverId }: ServedRun): Promise<void> {
  await db
    .insertInto("served_runs")
    .values({ session_id: sessionId, run_id: runId, server_id: serverId })
    .onConflict((conflict) => conflict.columns(["session_id", "run_id"]).doUpdateSet({ server_id: serverId }))
    .execute();
  markChanged(db, sessionTopic(sessionId));
}

export async function servedRuns(db: Db, sessionId?: string): Promise<ServedRun[]> {
  const query = db
    .selectFrom("served_runs")
    .select(["session_id as sessionId", "run_id as runId", "server_id as serverId"]);
  return (sessionId ? query.where("session_id", "=", sessionId) : query).execute();
}

/** False if another server was quicker. */
export async function takeOver(
  db: Db,
  { sessionId, runId, serverId }: ServedRun,
  newServerId: string,
): Promise<boolean> {
  const { numUpdatedRows } = await db
    .updateTable("served_runs")
    .set({ server_id: newServerId })
    .where("session_id", "=", sessionId)
    .where("run_id", "=", runId)
    .where("server_id", "=", serverId)
    .executeTakeFirst();
  markChanged(db, sessionTopic(sessionId));
  return numUpdatedRows > 0n;
}

export async function forgetServed(db: Db, { sessionId, runId }: ServedRun): Promise<void> {
  await db.deleteFrom("served_runs").where("session_id", "=", sessionId).where("run_id", "=", runId).execute();
  markChanged(db, sessionTopic(sessionId));
}
