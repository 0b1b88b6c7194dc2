import { findRow, putRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";

/** Ties a session to the one that its outside agent keeps for itself. */
export interface AgentLink {
  /** The agent's own id for its session. */
  readonly theirId: string;
  /** Stands for the program, the thread and the folder. With any of them changed, the link is of no use. */
  readonly key: string;
  /** The last entry that the agent knows of. */
  readonly entryId: string;
  /** The session's running total, as the agent last reported it. */
  readonly costUsd: number;
}

export async function getAgentLink(db: Db, sessionId: string): Promise<AgentLink | undefined> {
  const row = await findRow(db, "agent_links", { session_id: sessionId });
  return row && JSON.parse(row.payload);
}

export async function putAgentLink(db: Db, sessionId: string, link: AgentLink): Promise<void> {
  await putRow(db, "agent_links", { session_id: sessionId }, { payload: JSON.stringify(link) });
}
