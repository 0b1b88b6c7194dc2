import { prepared } from "../db/prepared.ts";
import { findRow } from "../db/rows.ts";
import type { Db, Schema } from "../db/schema.ts";

/** A call that was about to start. The result's commit removes it, so one that is left was interrupted. */
export interface Intent {
  /** The files just before the call. */
  readonly checkpointId: string | null;
}

const insertIntent = prepared((db, row: Schema["intents"]) =>
  db
    .insertInto("intents")
    .values(row)
    .onConflict((conflict) => conflict.column("call_key").doNothing()),
);
const selectIntent = prepared((db, { callKey }: { callKey: string }) =>
  db.selectFrom("intents").select("checkpoint_id").where("call_key", "=", callKey),
);
const deleteIntent = prepared((db, { callKey }: { callKey: string }) =>
  db.deleteFrom("intents").where("call_key", "=", callKey),
);

export async function recordIntent(db: Db, sessionId: string, callKey: string, intent: Intent): Promise<void> {
  await insertIntent(db, { call_key: callKey, session_id: sessionId, checkpoint_id: intent.checkpointId });
}

export async function getIntent(db: Db, callKey: string): Promise<Intent | undefined> {
  const [row] = await selectIntent(db, { callKey });
  return row && { checkpointId: row.checkpoint_id };
}

export async function clearIntent(db: Db, callKey: string): Promise<void> {
  await deleteIntent(db, { callKey });
}

export async function hasIntents(db: Db, sessionId: string): Promise<boolean> {
  return Boolean(await findRow(db, "intents", { session_id: sessionId }));
}
