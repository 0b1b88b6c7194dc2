import { hash } from "node:crypto";
import { refused } from "../../core/errors.ts";
import { listenerOn } from "../../exec/processes/ports.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { portResource } from "../../store/coordination/resources.ts";

/** These lie below the ports that sandboxes reserve as their commands' `$PORT`, and above those that browsers refuse. */
const ports = { from: 12_000, count: 8000 };
const maxAttempts = 200;

export interface LeasedPort extends AsyncDisposable {
  readonly port: number;
}

/**
 * A service gets the same port each time if that is free, so an open page survives a restart of its owner. The lease
 * keeps other services off the port while nothing listens there yet.
 */
export async function leasePort({ runtime, record }: Sandbox, name: string): Promise<LeasedPort> {
  const { leases, runnerId } = runtime.store;
  const preferred = hash("sha256", `${record.id} ${name}`, "buffer").readUInt32BE();
  for (let attempt = 0; attempt < maxAttempts; attempt++) {
    const port = ports.from + ((preferred + attempt) % ports.count);
    const lease = (await listenerOn(port)) ? undefined : await leases.tryAcquire(portResource(runnerId, port));
    if (lease) return { port, [Symbol.asyncDispose]: () => lease[Symbol.asyncDispose]() };
  }
  throw refused("No port is left for this service.", "Stop the services that you no longer need.");
}
