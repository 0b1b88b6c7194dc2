// What Ctrl-C, or a caller's signal, does to a session.
import { newId } from "../../core/ids.ts";
import { type InboxRow, isKind } from "../../core/inbox.ts";
import { isLetGo } from "../../loop/let-go.ts";
import { addToInbox, readInbox, takeFromInbox } from "../../store/conversation/inbox.ts";
import { updateSession } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import type { Store } from "../../store/store.ts";

export async function addStop(db: Db, sessionId: string): Promise<InboxRow> {
  const row = { entryId: newId(), runId: newId(), input: { kind: "stop" } } as const;
  await addToInbox(db, sessionId, row);
  return row;
}

/** For one who only watches. It gives the stop that it sent, if any: no run but the row's own is ever stopped. */
export function callOff(store: Store, sessionId: string, row: InboxRow): Promise<InboxRow | undefined> {
  return store.transaction(async (tx) => {
    // An update and not a read, so that the holder commits nothing between our look and our choice.
    const summary = (await updateSession(tx, sessionId, {}))?.summary;
    const isOpen = summary?.phase === "open" || summary?.phase === "waiting";
    const current = isOpen ? summary.runId : (await readInbox(tx, sessionId)).find(isKind("prompt"))?.runId;
    if (current === row.runId) return addStop(tx, sessionId);
    await takeFromInbox(tx, row);
    return undefined;
  });
}

/** For the lease holder, which cannot leave a run behind: whichever it is advancing is stopped. */
export function stopOnAbort(store: Store, sessionId: string, signal: AbortSignal | undefined): AsyncDisposable {
  let stopping: Promise<unknown> | undefined;
  const onAbort = () => {
    if (isLetGo(signal)) return;
    stopping = addStop(store.db, sessionId);
    stopping.catch(() => {}); // It is thrown on the way out.
  };
  if (signal?.aborted) onAbort();
  else signal?.addEventListener("abort", onAbort, { once: true });
  return {
    async [Symbol.asyncDispose]() {
      signal?.removeEventListener("abort", onAbort);
      await stopping;
    },
  };
}
