// Which sessions belong to the MCP servers that are started from which folder.
import { putRow, updateRows } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";

export interface McpSessionRecord {
  readonly sandboxId: string;
  readonly sessionId: string;
  /** Identifies the folder that the server was started from. */
  readonly startFolder: string;
  /** The session is known to be worth keeping, so that need not be worked out again. */
  readonly hasChanged: boolean;
}

/** A session belongs to one folder, so this takes it from any other. */
export async function putMcpSession(db: Db, record: McpSessionRecord): Promise<void> {
  const values = { session_id: record.sessionId, place: record.startFolder, has_changed: Number(record.hasChanged) };
  await putRow(db, "places", { sandbox_id: record.sandboxId }, values);
}

export async function markWorthKeeping(db: Db, sandboxId: string): Promise<void> {
  await updateRows(db, "places", { sandbox_id: sandboxId }, { has_changed: 1 });
}

export async function deleteMcpSession(db: Db, sandboxId: string): Promise<void> {
  await db.deleteFrom("places").where("sandbox_id", "=", sandboxId).execute();
}

/** Lists the sessions of one repository, the most recently used first. */
export async function listMcpSessions(db: Db, repositoryId: string): Promise<McpSessionRecord[]> {
  const rows = await db
    .selectFrom("places")
    .innerJoin("sessions", "sessions.id", "places.session_id")
    .selectAll("places")
    .where("sessions.repository_id", "=", repositoryId)
    .orderBy("sessions.updated_at", "desc")
    .execute();
  return rows.map((row) => ({
    sandboxId: row.sandbox_id,
    sessionId: row.session_id,
    startFolder: row.place,
    hasChanged: Boolean(row.has_changed),
  }));
}
