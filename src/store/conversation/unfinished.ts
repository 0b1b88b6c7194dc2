// Finds the sessions that have work to do, whether or not a process is doing it. Idle sessions add nothing to the cost.
import { sql } from "kysely";
import { prepared } from "../db/prepared.ts";
import type { Db } from "../db/schema.ts";

const selectOpen = prepared((db, _: object) => db.selectFrom("sessions").select("id").where("phase", "=", "open"));

/** A run has ended, and its last hook is still pending. The literal lets the database use its partial index. */
const selectClosing = prepared((db, _: object) =>
  db.selectFrom("sessions").select("id").where("closing", "=", sql.lit(1)).where("phase", "!=", "waiting"),
);

/** Prompts stay queued behind a question; only an answer or a stop gives a waiting session work. */
const selectWithInput = prepared((db, { pattern }: { pattern: string }) =>
  db
    .selectFrom("inbox")
    .select("session_id as id")
    .where("payload", "like", pattern)
    .where((where) => {
      const phase = where.selectFrom("sessions").select("phase").whereRef("id", "=", "inbox.session_id");
      return where.or([where("payload", "not like", '%"kind":"prompt"%'), where(phase, "!=", "waiting")]);
    }),
);

export async function unfinishedSessions(db: Db): Promise<string[]> {
  const found = [await selectOpen(db, {}), await selectClosing(db, {}), await selectWithInput(db, { pattern: "%" })];
  return found.flat().map(({ id }) => id);
}

/** Those of them whose inbox has a timed prompt that has come due. */
export async function sessionsWithTimedInput(db: Db): Promise<string[]> {
  return (await selectWithInput(db, { pattern: '%"timing":{"dueAt":%' })).map(({ id }) => id);
}
