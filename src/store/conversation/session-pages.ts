// Filters and pages sessions by indexes, so that a page costs the same however many sessions there are.
import { sql } from "kysely";
import type { Summary } from "../../core/fold.ts";
import type { Settings } from "../../core/settings.ts";
import type { Db } from "../db/schema.ts";
import { digestsOf } from "./session-metadata.ts";
import { type SessionRecord, toSessionRecord } from "./sessions.ts";

/** A place in the order of lists: the newest first, and then by id. */
export type SessionCursor = Pick<SessionRecord, "id" | "createdAt">;

export interface SessionFilter {
  readonly repositoryId?: string;
  /** Each key must have this very value. */
  readonly metadata?: Settings["metadata"];
  /** `open` also takes the sessions with input that has not reached their thread yet. */
  readonly phase?: Summary["phase"];
}

export async function pageOfSessions(
  db: Db,
  { repositoryId, metadata, phase }: SessionFilter,
  { after, limit }: { after?: SessionCursor; limit?: number },
): Promise<SessionRecord[]> {
  const [leading, ...others] = await rarestFirst(db, digestsOf(metadata));
  const [time, id] = (leading ? ["leader.created_at", "leader.session_id"] : ["created_at", "id"]).map(sql.ref);
  const conditions = [
    leading && sql`leader.digest = ${leading} and sessions.id = leader.session_id`,
    ...others.map(
      (digest) => sql`exists (select 1 from session_metadata where session_id = sessions.id and digest = ${digest})`,
    ),
    repositoryId && sql`repository_id = ${repositoryId}`,
    phase && (phase === "open" ? sql`sessions.id in (${withWork})` : sql`phase = ${phase}`),
    after && sql`${time} <= ${after.createdAt} and (${time} < ${after.createdAt} or ${id} > ${after.id})`,
  ].filter(Boolean);
  // SQLite keeps the order of a cross join, and has no statistics with which to find it.
  const { rows } = await sql<Parameters<typeof toSessionRecord>[0]>`
    select sessions.* from ${leading ? sql`session_metadata as leader cross join sessions` : sql`sessions`}
    where ${sql.join([sql`true`, ...conditions], sql` and `)}
    order by ${time} desc, ${id} ${limit === undefined ? sql`` : sql`limit ${limit}`}`.execute(db);
  return rows.map(toSessionRecord);
}

const withWork = sql`select id from sessions where phase = 'open' union select session_id from inbox`;

/** Counting further would cost more than a page does. */
const mostCounted = 2000;

/** The first digest's rows are the ones that are walked, so it must not be one that nearly every session has. */
async function rarestFirst(db: Db, digests: readonly string[]): Promise<readonly string[]> {
  if (digests.length < 2) return digests;
  const counted: { digest: string; count: number }[] = [];
  for (const digest of digests) {
    const rows = db.selectFrom("session_metadata").select("digest").where("digest", "=", digest).limit(mostCounted);
    const query = db.selectFrom(rows.as("some_rows")).select(({ fn }) => fn.countAll<number>().as("count"));
    counted.push({ digest, ...(await query.executeTakeFirstOrThrow()) });
  }
  return counted.sort((a, b) => a.count - b.count).map(({ digest }) => digest);
}
