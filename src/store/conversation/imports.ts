import { addRow, findRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { getSession, type SessionRecord } from "./sessions.ts";

/** `digest` stands for what was imported, and into which repository. The row goes with its session. */
export async function recordImport(tx: Db, digest: string, sessionId: string): Promise<void> {
  await addRow(tx, "imports", { digest, session_id: sessionId });
}

export async function findImport(db: Db, digest: string): Promise<SessionRecord | undefined> {
  const row = await findRow(db, "imports", { digest });
  return row && getSession(db, { id: row.session_id });
}
