// Who else is using a sandbox.
import { listSessions, type SessionRecord } from "../store/conversation/sessions.ts";
import type { Holder } from "../store/coordination/leases.ts";
import { idOf, sessionResource } from "../store/coordination/resources.ts";
import type { Store, WithStore } from "../store/store.ts";

/** The other sessions in the same sandbox that a live process holds. */
export async function otherHeldSessions(
  { store }: WithStore,
  { id, sandboxId }: SessionRecord,
): Promise<SessionRecord[]> {
  const held: SessionRecord[] = [];
  for (const other of sandboxId ? await listSessions(store.db, { sandboxId }) : []) {
    if (other.id !== id && (await store.leases.holderOf(sessionResource(other.id)))) held.push(other);
  }
  return held;
}

/** A process that is running a person's own command in the folder. */
export async function userCommandHolder({ leases }: Store, sandboxId: string): Promise<Holder | undefined> {
  return (await leases.liveOfKind("use")).find(({ resource }) => idOf(resource) === sandboxId)?.holder;
}
