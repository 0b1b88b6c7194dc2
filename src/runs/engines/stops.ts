// What Ctrl-C, or a caller's signal, does to a session.
import { onAbort } from "../../core/async/abort.ts";
import { newId } from "../../core/ids.ts";
import { type InboxRow, isKind } from "../../core/inbox.ts";
import { isReleased } from "../../loop/lease-released.ts";
import { addToInbox, readInbox, takeFromInbox } from "../../store/conversation/inbox.ts";
import { updateSession } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import type { Store } from "../../store/store.ts";
import type { Goal } from "./goal.ts";

export async function addStop(db: Db, sessionId: string, runId = newId()): Promise<Extract<Goal, { kind: "stop" }>> {
  const { entryId } = await addToInbox(db, sessionId, runId, { kind: "stop" });
  return { kind: "stop", entryId };
}

/** For a caller that does not hold the session: stops its own run, or withdraws its input if another run is ahead. */
export function stopOrWithdraw(
  store: Store,
  sessionId: string,
  runId: string,
  row: InboxRow | undefined,
): Promise<Goal | undefined> {
  return store.transaction(async (tx) => {
    // An update and not a read, so that the holder commits nothing between this look and the choice.
    const summary = (await updateSession(tx, sessionId, {}))?.summary;
    const isOpen = summary?.phase === "open" || summary?.phase === "waiting";
    const current = isOpen ? summary.runId : (await readInbox(tx, sessionId)).find(isKind("prompt"))?.runId;
    if (current === runId) return addStop(tx, sessionId);
    if (row) await takeFromInbox(tx, row);
    return undefined;
  });
}

/** For the lease holder, which cannot leave a run behind: whichever run it is advancing is stopped. */
export function stopOnAbort(store: Store, sessionId: string, signal: AbortSignal | undefined): AsyncDisposable {
  let stopping: Promise<unknown> | undefined;
  const listening = onAbort(signal, () => {
    if (isReleased(signal)) return;
    stopping = addStop(store.db, sessionId);
    stopping.catch(() => {}); // Disposal throws it.
  });
  return {
    async [Symbol.asyncDispose]() {
      listening[Symbol.dispose]();
      await stopping;
    },
  };
}
