// Input names the process that waits for its run, so that it can be run there. Nothing else about the sender is stored.
import type { InboxRow } from "../../core/inbox.ts";
import { readInbox, replaceInInbox } from "../conversation/inbox.ts";
import type { Store } from "../store.ts";
import { serverResource } from "./resources.ts";

/** Whether the row is to be left to another live process, which waits for its run. */
export async function isAwaitedElsewhere({ leases }: Store, row: InboxRow | undefined): Promise<boolean> {
  const sender = row && row.input.kind !== "stop" ? row.input.sender : undefined;
  if (sender === undefined || sender === leases.holderId) return false;
  // Servers run each other's input. Otherwise two that are at their limits could each wait for the other for ever.
  const isServer = leases.holds(serverResource(leases.holderId));
  return isServer && (await leases.holderOf(serverResource(sender))) ? false : leases.isLive(sender);
}

/** This process no longer waits for the row. If it is still in the inbox, any holder may run it. */
export async function stopAwaiting({ db, leases }: Store, sessionId: string, { entryId }: InboxRow): Promise<void> {
  // The row has nearly always gone. If not, another process may have sent it again, and now waits for it.
  const row = (await readInbox(db, sessionId)).find((each) => each.entryId === entryId);
  if (row && row.input.kind !== "stop" && row.input.sender === leases.holderId)
    await replaceInInbox(db, sessionId, { ...row, input: { ...row.input, sender: undefined } });
}
