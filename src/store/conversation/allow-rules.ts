// A session's "always allow" rules. They are kept apart from its thread, so that no rewind, fork or import brings back
// a rule that was taken away. A subagent has none of its own: it uses those of the session at the top.
import type { AllowRule } from "../../core/allow/rules.ts";
import { markChanged, sessionTopic } from "../coordination/changes.ts";
import { putRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { getSession, type SessionRecord } from "./sessions.ts";

async function ownerIdOf(db: Db, { id, parent }: SessionRecord): Promise<string> {
  const above = parent && (await getSession(db, { id: parent.sessionId }));
  return above ? ownerIdOf(db, above) : id;
}

export async function allowRulesOf(db: Db, session: SessionRecord): Promise<AllowRule[]> {
  const query = db
    .selectFrom("allow_rules")
    .selectAll()
    .where("session_id", "=", await ownerIdOf(db, session));
  const rows = await query.orderBy("created_at").orderBy("tool").orderBy("prefix").execute();
  return rows.map(({ tool, prefix }) => (prefix ? { tool, prefix } : { tool }));
}

export async function addAllowRule(db: Db, session: SessionRecord, { tool, prefix = "" }: AllowRule): Promise<void> {
  const id = await ownerIdOf(db, session);
  await putRow(db, "allow_rules", { session_id: id, tool, prefix }, { created_at: Date.now() });
  markChanged(db, sessionTopic(id));
}

export async function deleteAllowRule(db: Db, session: SessionRecord, { tool, prefix = "" }: AllowRule): Promise<void> {
  const id = await ownerIdOf(db, session);
  await db
    .deleteFrom("allow_rules")
    .where((where) => where.and({ session_id: id, tool, prefix }))
    .execute();
  markChanged(db, sessionTopic(id));
}
