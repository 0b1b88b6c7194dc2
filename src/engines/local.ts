// The local engine: whichever process gets a session's lease advances it, and the others watch.
import { setTimeout as sleep } from "node:timers/promises";
import type { InboxRow } from "../core/inbox.ts";
import { advance } from "../run/advance.ts";
import type { OnEvent } from "../run/events.ts";
import { sessionGone } from "../run/journal.ts";
import type { SandboxHost } from "../sandbox/host.ts";
import { folderResource } from "../sandbox/lock.ts";
import { openSandbox } from "../sandbox/sandbox.ts";
import { readInbox } from "../store/inbox.ts";
import { type Lease, sessionResource } from "../store/leases.ts";
import { getSession, type SessionRecord } from "../store/sessions.ts";
import { readEntries } from "../store/threads.ts";

const pollMs = 50;

export interface FollowOptions {
  readonly onEvent?: OnEvent;
  /** Entries after this `seq` are shown. */
  readonly after: number;
  /** Stop watching another process at this time, in Unix milliseconds. */
  readonly deadline?: number;
}

/**
 * Sees accepted input through: until a stop has been carried out, or the run of any other input has ended or waits.
 * It keeps trying for the lease all the while, so the input is not stranded if the holder leaves or dies.
 */
export async function follow(
  host: SandboxHost,
  sessionId: string,
  row: InboxRow,
  options: FollowOptions,
): Promise<void> {
  const { db, leases } = host.store;
  const { onEvent, deadline = Infinity } = options;
  let seen = options.after;
  while (Date.now() < deadline) {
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
    if (lease && (await drive(host, session, lease, onEvent))) return;
    await sleep(pollMs);
  }
}

function isSeenThrough(row: InboxRow, inbox: readonly InboxRow[], { summary }: SessionRecord): boolean {
  if (inbox.some(({ entryId }) => entryId === row.entryId)) return false;
  return row.input.kind === "stop" || summary.runId !== row.runId || summary.phase !== "open";
}

/** Advances a session until it rests. False if it works in the user's folder, and another session is running there. */
export async function drive(
  host: SandboxHost,
  session: SessionRecord,
  lease: Lease,
  onEvent?: OnEvent,
): Promise<boolean> {
  const sandbox = session.sandboxId ? await openSandbox(host, session.sandboxId) : undefined;
  const isHere = sandbox?.record.here === true;
  await using folder = isHere ? await host.store.leases.tryAcquire(folderResource(sandbox.folder)) : undefined;
  if (isHere && !folder) return false;
  await advance(host, session.id, lease, { onEvent });
  return true;
}
