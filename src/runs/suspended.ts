import { LeaseReleased } from "../loop/lease-released.ts";
import { lockSession, updateSession } from "../store/conversation/sessions.ts";
import type { Lease } from "../store/coordination/leases.ts";
import type { Store } from "../store/store.ts";

/** What a caller gets in place of a result, when its process suspends before the run is over. */
export class RunSuspended extends LeaseReleased {
  readonly runId: string | undefined;

  constructor(runId: string | undefined) {
    super("This process is closing, and has left the run for the next one.");
    this.runId = runId;
  }
}

/** Notes that the open run was left on purpose, so that a new prompt queues behind it and does not end it. */
export const markSuspended = (store: Store, sessionId: string, lease: Lease): Promise<void> =>
  store.transaction(async (tx) => {
    await lease.fence(tx);
    const { summary } = await lockSession(tx, sessionId);
    if (summary.phase === "open") await updateSession(tx, sessionId, { summary: { ...summary, isSuspended: true } });
  });
