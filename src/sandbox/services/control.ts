// Pauses and ends a sandbox's services, whichever process on this machine owns them.
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { commandFiles } from "../../exec/commands/files.ts";
import { stopRecorded } from "../../exec/commands/recover.ts";
import { markChanged, servicesTopic } from "../../store/coordination/changes.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { type ServiceFiles, type ServiceRecord, serviceFilesOf } from "./records.ts";

export const pollMs = 25;
/** What a service's owner gets beyond the service's own time limit. One that is suspended never answers. */
const ownerGraceMs = 10_000;

/** Ends the services' processes. Each owner starts its own again once the lock is free, even if we die first. */
export async function pauseServices({ sandbox }: SandboxLock): Promise<void> {
  await stopEach(sandbox, serviceFilesOf(sandbox), (files) => files.requestRestart());
}

export async function endServices(sandbox: Sandbox, services = serviceFilesOf(sandbox)): Promise<void> {
  // The owner may be writing its record just now, which the retries allow for.
  await stopEach(sandbox, services, ({ folder }) => rmSync(folder, { recursive: true, force: true, maxRetries: 3 }));
}

async function stopEach(
  { runtime, record, outputFolder }: Sandbox,
  services: readonly ServiceFiles[],
  sayWhy: (files: ServiceFiles) => void,
): Promise<void> {
  if (services.length === 0) return;
  services.forEach(sayWhy);
  await Promise.all(services.map(({ id }) => stopRecorded(commandFiles(outputFolder, id).record)));
  markChanged(runtime.store.db, servicesTopic(record.id));
}

/** Declare this before the lock. Once that is released, it waits until the paused services listen again, or fail. */
export function awaitingServices(sandbox: Sandbox): AsyncDisposable {
  async function report(files: ServiceFiles): Promise<void> {
    const service = await untilSettled(files);
    if (service?.error) sandbox.runtime.caller.notify(service.error.message);
  }
  return { [Symbol.asyncDispose]: async () => void (await Promise.all(serviceFilesOf(sandbox).map(report))) };
}

/** Gives the record once the service is no longer starting, or its owner has had ample time. */
export async function untilSettled(files: ServiceFiles, signal?: AbortSignal): Promise<ServiceRecord | undefined> {
  for (const since = Date.now(); ; await sleep(pollMs, undefined, { signal })) {
    const service = await files.read();
    if (service?.status !== "starting" || Date.now() > since + service.timeoutMs + ownerGraceMs) return service;
  }
}
