// Files and agents that were sent to a server.
import type { Attachment } from "../../core/entries.ts";
import type { StoredAgent } from "../../core/settings.ts";
import { findRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { hashOf } from "../files/blobs.ts";

/** The id follows from the attachment, so an entry need not store it. */
export const fileIdOf = ({ name, blob }: Attachment): string =>
  `file_${hashOf(Buffer.from(`${blob} ${name}`)).slice(0, 24)}`;

export async function putUploadedFile(db: Db, sessionId: string, attachment: Attachment): Promise<void> {
  const payload = JSON.stringify(attachment);
  await db
    .insertInto("uploaded_files")
    .values({ session_id: sessionId, id: fileIdOf(attachment), created_at: Date.now(), payload })
    .onConflict((conflict) => conflict.doNothing())
    .execute();
}

export async function getUploadedFile(db: Db, sessionId: string, id: string): Promise<Attachment | undefined> {
  const row = await findRow(db, "uploaded_files", { session_id: sessionId, id });
  return row && JSON.parse(row.payload);
}

export interface UploadedAgent {
  /** The spec has its `uploaded` field set. */
  readonly spec: StoredAgent;
  readonly createdAt: number;
  readonly updatedAt: number;
}

/** Returns the agent's new version, which starts at 1. */
export async function putUploadedAgent(db: Db, id: string, given: StoredAgent): Promise<number> {
  const [spec, now] = [JSON.stringify(given), Date.now()];
  const { version } = await db
    .insertInto("uploaded_agents")
    .values({ id, spec, version: 1, created_at: now, updated_at: now })
    .onConflict((conflict) =>
      conflict
        .column("id")
        .doUpdateSet((row) => ({ spec, updated_at: now, version: row("uploaded_agents.version", "+", 1) })),
    )
    .returning("version")
    .executeTakeFirstOrThrow();
  return version;
}

export async function getUploadedAgent(db: Db, id: string): Promise<UploadedAgent | undefined> {
  const row = await findRow(db, "uploaded_agents", { id });
  if (!row) return undefined;
  const spec = { ...JSON.parse(row.spec), uploaded: { id, version: row.version } };
  return { spec, createdAt: row.created_at, updatedAt: row.updated_at };
}

/** Deletes an uploaded agent, and the key that it came with, unless another session or agent has them too. */
export async function forgetUnusedAgent(tx: Db, { uploaded, endpointId }: StoredAgent): Promise<void> {
  const sessionsWith = (id: string) => tx.selectFrom("sessions").select("id").where("settings", "like", `%"${id}"%`);
  const latest = uploaded && (await getUploadedAgent(tx, uploaded.id));
  if (!uploaded || (await sessionsWith(uploaded.id).executeTakeFirst())) return;
  await tx.deleteFrom("uploaded_agents").where("id", "=", uploaded.id).execute();
  for (const id of new Set([endpointId, latest?.spec.endpointId])) {
    if (!id) continue;
    const agentsWith = tx.selectFrom("uploaded_agents").select("id").where("spec", "like", `%"${id}"%`);
    const isUsed = await sessionsWith(id).union(agentsWith).executeTakeFirst();
    if (!isUsed) await tx.deleteFrom("endpoints").where("id", "=", id).execute();
  }
}
