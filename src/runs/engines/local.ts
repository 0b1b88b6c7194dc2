// The local engine: whichever process gets a session's lease advances it, and the others watch.

import { setTimeout as sleep } from "node:timers/promises";
import { type InboxRow, isKind } from "../../core/inbox.ts";
import { endsWork } from "../../core/next-step.ts";
import { advance } from "../../loop/advance.ts";
import type { OnEvent } from "../../loop/events.ts";
import type { RunHost } from "../../loop/host.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { sessionTopic } from "../../store/coordination/changes.ts";
import { type Lease } from "../../store/coordination/leases.ts";
import { folderResource, sessionResource } from "../../store/coordination/resources.ts";
import { stopOnAbort } from "./call-off.ts";
import { Broadcast } from "./live.ts";
import { type Following, isSeenThrough, standingOf, type Watch } from "./watch.ts";

/** A holder that dies, or leaves the user's folder, wakes nobody. */
const retryMs = 200;

/**
 * It keeps trying for the lease all the while, so the input is not stranded if the holder leaves or dies. False if the
 * signal or the deadline came first.
 */
export async function followHere(
  host: RunHost,
  sessionId: string,
  row: InboxRow,
  { feed, signal, deadline }: Following,
): Promise<boolean> {
  const { db, leases } = host.store;
  const resource = sessionResource(sessionId);
  const isStop = row.input.kind === "stop";
  using changes = host.store.changes.watch(sessionTopic(sessionId));
  while (Date.now() < deadline && !signal?.aborted) {
    // A stop waits for no worker and no folder, and whoever sends one takes up no prompt that came after it.
    await using lease = await leases.tryAcquire(resource, { fromQueue: isStop });
    const standing = await standingOf(db, sessionId);
    await feed.catchUp(standing.session);
    if (isSeenThrough(row, standing)) return true;
    if (lease && !isStop && (await driveHere(host, standing.session, lease, { signal, onEvent: feed.show })))
      return true;
    if (lease && standing.inbox.some(isKind("stop"))) await advance(host, sessionId, lease, { mayTake: endsWork });
    // It holds the lease, so the only wake-ups would be its own.
    else if (lease) await sleep(retryMs);
    else await changes.next({ signal, timeoutMs: leases.holds(resource) ? undefined : retryMs });
  }
  return false;
}

/** Advances a session until it rests. False if it works in the user's folder, and another session is running there. */
export async function driveHere(
  host: RunHost,
  session: SessionRecord,
  lease: Lease,
  { onEvent, signal }: Watch,
): Promise<boolean> {
  const { store } = host;
  const sandbox = session.sandboxId ? await openSandbox(host, session.sandboxId) : undefined;
  // A subagent works there under its parent's hold.
  const parentHolds = session.parent && store.leases.holds(sessionResource(session.parent.sessionId));
  const isHere = sandbox?.record.here === true && !parentHolds;
  await using folder = isHere ? await store.leases.tryAcquire(folderResource(sandbox.folder)) : undefined;
  if (isHere && !folder) return false;
  await using _ = stopOnAbort(store, session.id, signal);
  using broadcast = store.isShared ? await Broadcast.of(store, session, { isShownHere: true }) : undefined;
  const show: OnEvent = (event) => {
    broadcast?.onEvent(event);
    onEvent?.(event);
  };
  await advance(host, session.id, lease, { onEvent: show, letGo: signal });
  return true;
}
