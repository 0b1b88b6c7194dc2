// The local engine: whichever process gets a session's lease advances it, and the others watch.
import { setTimeout as sleep } from "node:timers/promises";
import { type InboxRow, isKind } from "../core/inbox.ts";
import { advance } from "../run/advance.ts";
import type { OnEvent } from "../run/events.ts";
import type { RunHost } from "../run/host.ts";
import { sessionGone } from "../run/journal.ts";
import { folderResource } from "../sandbox/lock.ts";
import { openSandbox } from "../sandbox/sandbox.ts";
import { sessionTopic } from "../store/changes.ts";
import { readInbox } from "../store/inbox.ts";
import { type Lease, sessionResource } from "../store/leases.ts";
import { getSession, type SessionRecord } from "../store/sessions.ts";
import { readEntries } from "../store/threads.ts";
import { callOff, stopOnAbort } from "./call-off.ts";

/** A holder that dies, or leaves the user's folder, wakes nobody. */
const retryMs = 200;

export interface Watch {
  readonly onEvent?: OnEvent;
  /** Aborting it stops the run; or, if the prompt is queued behind one that another advances, withdraws the prompt. */
  readonly signal?: AbortSignal;
  /** The input has been acknowledged, and the run is not its sender's. Aborting `signal` only ends the watching. */
  readonly isGuest?: boolean;
}

export interface FollowOptions extends Watch {
  /** Entries after this `seq` are shown. */
  readonly after: number;
  /** Stop watching another process at this time, in Unix milliseconds. */
  readonly deadline?: number;
}

/**
 * Sees accepted input through: until a stop has been carried out, or the run of any other input has ended or waits.
 * It keeps trying for the lease all the while, so the input is not stranded if the holder leaves or dies.
 */
export async function follow(host: RunHost, sessionId: string, row: InboxRow, options: FollowOptions): Promise<void> {
  const { db, leases } = host.store;
  const { onEvent, signal, deadline = Infinity } = options;
  let seen = options.after;
  using changes = host.store.changes.watch(sessionTopic(sessionId));
  while (Date.now() < deadline) {
    if (signal?.aborted) {
      if (options.isGuest) return;
      const stop = await callOff(host.store, sessionId, row);
      return stop && follow(host, sessionId, stop, { onEvent, deadline, after: seen });
    }
    await using lease = await leases.tryAcquire(sessionResource(sessionId));
    // The inbox is read first: a row leaves it in the transaction that opens its run.
    const inbox = await readInbox(db, sessionId);
    const session = await getSession(db, { id: sessionId });
    if (!session) throw sessionGone();
    for (const entry of onEvent ? await readEntries(db, session.threadId, { after: seen }) : []) {
      onEvent?.({ type: "entry", entry });
      seen = entry.seq;
    }
    if (isSeenThrough(row, inbox, session)) return;
    if (lease && row.input.kind !== "stop" && (await drive(host, session, lease, options))) return;
    // A stop waits for no folder, and whoever sends one takes up no prompt that came after it.
    if (lease && inbox.some(isKind("stop"))) await advance(host, sessionId, lease, { maxSteps: 1 });
    // It holds the lease, so the only wake-ups would be its own.
    else if (lease) await sleep(retryMs);
    else await changes.next({ signal, timeoutMs: leases.holds(sessionResource(sessionId)) ? undefined : retryMs });
  }
}

function isSeenThrough(row: InboxRow, inbox: readonly InboxRow[], { summary, closing }: SessionRecord): boolean {
  if (row.input.kind === "stop") return !inbox.some(({ entryId }) => entryId === row.entryId);
  // Not just this row: a steering prompt takes up again a run that seems to be over.
  if (inbox.some(({ runId }) => runId === row.runId)) return false;
  if (summary.runId !== row.runId || summary.phase === "waiting") return true;
  // Its last hook and its sandbox's shutdown are part of it, and a holder that died may have left them undone.
  return summary.phase !== "open" && !closing;
}

/** Advances a session until it rests. False if it works in the user's folder, and another session is running there. */
export async function drive(
  host: RunHost,
  session: SessionRecord,
  lease: Lease,
  { onEvent, signal }: Watch,
): Promise<boolean> {
  const sandbox = session.sandboxId ? await openSandbox(host, session.sandboxId) : undefined;
  // A subagent works there under its parent's hold.
  const parentHolds = session.parent && host.store.leases.holds(sessionResource(session.parent.sessionId));
  const isHere = sandbox?.record.here === true && !parentHolds;
  await using folder = isHere ? await host.store.leases.tryAcquire(folderResource(sandbox.folder)) : undefined;
  if (isHere && !folder) return false;
  await using _ = stopOnAbort(host.store, session.id, signal);
  await advance(host, session.id, lease, { onEvent });
  return true;
}
