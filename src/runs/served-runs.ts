import { serverResource } from "../store/coordination/resources.ts";
import { servedRuns } from "../store/coordination/served-runs.ts";
import type { SupervisorRuntime } from "./runtime.ts";

/** Session id to run id, for the runs that a live server is responsible for: of all sessions, or of one. */
export async function servedSessions(
  { store }: Pick<SupervisorRuntime, "store">,
  only?: string,
): Promise<Map<string, string>> {
  const runs = await servedRuns(store.db, only);
  const live = new Set<string>();
  for (const id of new Set(runs.map(({ serverId }) => serverId)))
    if (id === store.leases.holderId || (await store.leases.holderOf(serverResource(id)))) live.add(id);
  return new Map(runs.filter(({ serverId }) => live.has(serverId)).map(({ sessionId, runId }) => [sessionId, runId]));
}
