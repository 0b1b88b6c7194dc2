import { wellFormed } from "../../core/text/text.ts";
import { getDetails, type SessionDetails, setDetails } from "../../store/conversation/session-details.ts";
import { lockSession } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import type { UpdateSession } from "./wire/sessions.ts";

type Changes = Pick<UpdateSession, "title" | "labels"> & Partial<Omit<SessionDetails, "labels">>;

/** Sets a session's title and what clients keep about it. Labels are merged, and an empty one is removed. */
export async function updateDetails(tx: Db, id: string, { title, labels, ...details }: Changes): Promise<void> {
  await lockSession(tx, id, { title: typeof title === "string" ? wellFormed(title) : undefined });
  const merged = Object.entries({ ...(await getDetails(tx, id)).labels, ...labels }).filter(([, value]) => value);
  await setDetails(tx, id, { ...details, labels: Object.fromEntries(merged) });
}
