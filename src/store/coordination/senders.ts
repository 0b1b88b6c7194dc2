// Input names the process that waits for its run, so that it can be run there. Nothing else about the sender is stored.
import type { InboxRow } from "../../core/inbox.ts";
import { readInbox, replaceInInbox } from "../conversation/inbox.ts";
import type { Store } from "../store.ts";

/** Whether another live process waits for the row's run. */
export async function isAwaitedElsewhere({ leases }: Store, row: InboxRow | undefined): Promise<boolean> {
  const sender = row && row.input.kind !== "stop" ? row.input.sender : undefined;
  return sender !== undefined && sender !== leases.holderId && leases.isLive(sender);
}

/** This process no longer waits for the row. If it is still in the inbox, any holder may run it. */
export async function stopAwaiting({ db, leases }: Store, sessionId: string, row: InboxRow): Promise<void> {
  const { entryId, input } = row;
  if (input.kind === "stop" || input.sender !== leases.holderId) return;
  // A read first, since the row has nearly always gone, and a write would wait for the database's lock.
  if ((await readInbox(db, sessionId)).some((each) => each.entryId === entryId))
    await replaceInInbox(db, sessionId, { ...row, input: { ...input, sender: undefined } });
}
