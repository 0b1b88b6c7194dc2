import type { Db } from "./schema.ts";

/** A call that was about to start. It is removed with the commit of the result, so one that is left was cut off. */
export interface Intent {
  /** The files just before the call. */
  readonly checkpointId: string | null;
}

export async function recordIntent(db: Db, sessionId: string, callKey: string, intent: Intent): Promise<void> {
  await db
    .insertInto("intents")
    .values({ call_key: callKey, session_id: sessionId, checkpoint_id: intent.checkpointId })
    .onConflict((conflict) => conflict.column("call_key").doNothing())
    .execute();
}

export async function getIntent(db: Db, callKey: string): Promise<Intent | undefined> {
  const row = await db.selectFrom("intents").select("checkpoint_id").where("call_key", "=", callKey).executeTakeFirst();
  return row && { checkpointId: row.checkpoint_id };
}

export async function clearIntent(db: Db, callKey: string): Promise<void> {
  await db.deleteFrom("intents").where("call_key", "=", callKey).execute();
}
