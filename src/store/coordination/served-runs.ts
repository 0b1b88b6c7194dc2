// Which server supervises each run. By this the next server can tell a dead server's runs from the command line's.
import { putRow, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import type { Store } from "../store.ts";
import { markChanged, sessionTopic } from "./changes.ts";
import { serverResource } from "./resources.ts";

export interface ServedRun {
  readonly sessionId: string;
  readonly runId: string;
  readonly serverId: string;
}

export async function markServed(db: Db, { sessionId, runId, serverId }: ServedRun): Promise<void> {
  await putRow(db, "served_runs", { session_id: sessionId, run_id: runId }, { server_id: serverId });
  markChanged(db, sessionTopic(sessionId));
}

export async function servedRuns(db: Db, sessionId?: string): Promise<ServedRun[]> {
  const query = db
    .selectFrom("served_runs")
    .select(["session_id as sessionId", "run_id as runId", "server_id as serverId"]);
  return (sessionId ? query.where("session_id", "=", sessionId) : query).execute();
}

/** False if another server was quicker. */
export async function takeOver(db: Db, run: ServedRun, newServerId: string): Promise<boolean> {
  const asSeen = { session_id: run.sessionId, run_id: run.runId, server_id: run.serverId };
  const isTaken = await updateRows(db, "served_runs", asSeen, { server_id: newServerId });
  markChanged(db, sessionTopic(run.sessionId));
  return isTaken;
}

export async function forgetServed(db: Db, { sessionId, runId }: ServedRun): Promise<void> {
  await db.deleteFrom("served_runs").where("session_id", "=", sessionId).where("run_id", "=", runId).execute();
  markChanged(db, sessionTopic(sessionId));
}

/** Session id to run id, for the runs that a live server is responsible for: of all sessions, or of one. */
export async function servedSessions(store: Store, only?: string): Promise<Map<string, string>> {
  const runs = await servedRuns(store.db, only);
  const live = new Set<string>();
  for (const id of new Set(runs.map(({ serverId }) => serverId)))
    if (id === store.leases.holderId || (await store.leases.holderOf(serverResource(id)))) live.add(id);
  return new Map(runs.filter(({ serverId }) => live.has(serverId)).map(({ sessionId, runId }) => [sessionId, runId]));
}
