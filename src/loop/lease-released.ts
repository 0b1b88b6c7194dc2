import { OffshootError } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import type { Lease } from "../store/coordination/leases.ts";

/** As the reason of an abort, it leaves a run for its next holder, where any other reason would stop it. */
export class LetGo extends OffshootError {
  constructor() {
    super("lease_lost", "This process has let go of the run.", phrase`See where it stands with ${action("list")}.`);
  }
}

export const isLetGo = (signal: AbortSignal | undefined): boolean => signal?.reason instanceof LetGo;

/** `lease`, which commits nothing once `signal` lets go. What was in flight is then recovered, as after a crash. */
export const untilLetGo = (lease: Lease, signal: AbortSignal | undefined): Lease => ({
  ...lease,
  fence: (tx) => (isLetGo(signal) ? Promise.reject(signal?.reason) : lease.fence(tx)),
});
