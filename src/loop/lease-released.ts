import { OffshootError } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import type { Lease } from "../store/coordination/leases.ts";

/** An abort with this reason leaves the run for its next holder. Any other reason would stop the run. */
export class LeaseReleased extends OffshootError {
  constructor(message = "This process has released the run.") {
    super("lease_lost", message, phrase`See where it stands with ${action("list")}.`);
  }
}

export const isReleased = (signal: AbortSignal | undefined): boolean => signal?.reason instanceof LeaseReleased;

/** Wraps `lease` so that nothing commits once `signal` releases it. The step is then recovered as after a crash. */
export const untilReleased = (lease: Lease, signal: AbortSignal | undefined): Lease => ({
  ...lease,
  fence: (tx) => (isReleased(signal) ? Promise.reject(signal?.reason) : lease.fence(tx)),
});
