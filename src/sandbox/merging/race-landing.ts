// A race lands one entrant, whichever way that is merged: by the race, as a session, or on a forge.
import { conflict } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { entrantIn, setRaceLanding } from "../../store/conversation/races.ts";
import { getSession } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import type { Landing } from "../../store/files/sandboxes.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { differingPaths } from "../git/trees.ts";

/** The caller holds the repository's lock on landings, so that two entrants cannot both pass. */
export async function checkNoOtherEntrantLanded({ runtime, record }: Sandbox): Promise<void> {
  const { db } = runtime.store;
  const entrant = await entrantIn(db, record.id);
  const landedId = entrant?.race.landing?.merged.sessionId;
  if (!entrant || !landedId || landedId === entrant.sessionId) return;
  const landed = (await getSession(db, { id: landedId }))?.name;
  const message = `Another entrant of ${entrant.race.name}${landed ? `, ${landed},` : ""} has been merged already.`;
  throw conflict(message, phrase`To land this one as well, merge a fork of it: ${action("fork", entrant.name)}`);
}

/** `from` and `to` are commits between which the work landed in one checkout. */
type Landed = Pick<Landing, "position" | "branch" | "from" | "to">;

/** Gives the write that makes a merge its race's, for the merge's own transaction. It does nothing for other sandboxes. */
export async function planRaceLanding({ runtime, record, checkouts }: Sandbox, landed: readonly Landed[]) {
  const entrant = await entrantIn(runtime.store.db, record.id);
  const [first] = landed;
  if (!entrant || entrant.race.landing || !first) return async (_tx: Db) => {};
  const files: string[] = [];
  for (const { position, from, to } of landed) {
    const checkout = checkouts[position];
    if (checkout) files.push(...(await differingPaths(checkout.objects, from, to)).map(checkout.display));
  }
  const merged = { sessionId: entrant.sessionId, commit: first.to, into: first.branch, files };
  return (tx: Db) => setRaceLanding(tx, entrant.race.id, { merged, checkpointId: record.checkpointId });
}
