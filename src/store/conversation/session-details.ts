// What clients of the HTTP API keep about a session. Nothing that runs the session reads these details.
import type { Settings } from "../../core/settings.ts";
import { markChanged, sessionTopic } from "../coordination/changes.ts";
import { putRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";

export interface SessionDetails {
  readonly labels: Readonly<Record<string, string>>;
  /** An archived session is left out of lists. */
  readonly archived: boolean;
  readonly modelOverride: string | null;
}

export const noDetails: SessionDetails = { labels: {}, archived: false, modelOverride: null };

export async function detailsOf(db: Db, sessionIds: readonly string[]): Promise<Map<string, SessionDetails>> {
  const details = new Map<string, SessionDetails>();
  const query = db.selectFrom("session_details").selectAll().where("session_id", "in", sessionIds);
  for (const { session_id, labels, archived, model_override } of sessionIds.length > 0 ? await query.execute() : [])
    details.set(session_id, { labels: JSON.parse(labels), archived: Boolean(archived), modelOverride: model_override });
  return details;
}

export const getDetails = async (db: Db, sessionId: string): Promise<SessionDetails> =>
  (await detailsOf(db, [sessionId])).get(sessionId) ?? noDetails;

export async function setDetails(db: Db, sessionId: string, changes: Partial<SessionDetails>): Promise<void> {
  const values = {
    session_id: sessionId,
    labels: changes.labels && JSON.stringify(changes.labels),
    archived: changes.archived === undefined ? undefined : Number(changes.archived),
    model_override: changes.modelOverride,
  };
  await putRow(db, "session_details", { session_id: sessionId }, values);
  markChanged(db, sessionTopic(sessionId));
}

/** Enough of every session to filter and page by, oldest first by the time in `sortBy`. */
export async function sessionHeads(
  db: Db,
  { withSettings, sortBy }: { withSettings: boolean; sortBy: "created_at" | "updated_at" },
) {
  return db
    .selectFrom("sessions")
    .leftJoin("session_details", "session_id", "id")
    .select(["id", "name", "title", "archived"])
    .$if(withSettings, (query) => query.select("settings"))
    .orderBy(sortBy)
    .orderBy("id")
    .execute();
}

/** The ids of the sessions that have changed since `time`, or have a run open. */
export async function activeSince(db: Db, time: number): Promise<string[]> {
  const query = db.selectFrom("sessions").select("id");
  const rows = await query.where((is) => is.or([is("updated_at", ">=", time), is("phase", "=", "open")])).execute();
  return rows.map(({ id }) => id);
}

/** Returns the settings of the most recently used sessions. */
export async function recentSettings(db: Db, limit = 50): Promise<Settings[]> {
  const rows = await db.selectFrom("sessions").select("settings").orderBy("updated_at", "desc").limit(limit).execute();
  return rows.map(({ settings }) => JSON.parse(settings));
}
