import { setTimeout as sleep } from "node:timers/promises";
import type { Lease } from "../../store/coordination/leases.ts";
import type { Resource } from "../../store/coordination/resources.ts";
import type { StoreRuntime } from "./runtime.ts";

/** Waits for a lease, and tells the user if that takes long. resources.ts gives the order in which to wait. */
export async function waitForLease(
  runtime: StoreRuntime,
  resource: Resource,
  what: string,
  signal?: AbortSignal,
): Promise<Lease> {
  for (let attempt = 1; ; attempt++) {
    const lease = await runtime.store.leases.tryAcquire(resource);
    if (lease) return lease;
    if (attempt === 60) runtime.caller.notify(`Waiting for another process to finish with ${what}.`);
    await sleep(Math.min(attempt * 2, 100), undefined, { signal });
  }
}
