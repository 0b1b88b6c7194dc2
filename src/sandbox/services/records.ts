// What this machine knows of a sandbox's services. The process that started one owns it, holds its lease and writes its
// record. Any process can read the record, ask for a restart, or end the service by deleting the record's folder.
import { hash } from "node:crypto";
import { existsSync, readdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Failure } from "../../core/errors.ts";
import { isMissing } from "../../core/paths.ts";
import { serviceResource } from "../../store/coordination/resources.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { readIfThere } from "../system/disk.ts";

export interface ServiceRecord {
  readonly name: string;
  readonly command: string;
  /** The owner's open store. */
  readonly holderId: string;
  /** How long it has to start listening. */
  readonly timeoutMs: number;
  readonly status: "starting" | "running" | "failed";
  /** Where it last listened, or is expected to. */
  readonly host: string;
  readonly port: number;
  /** When it last started to listen, in ms. */
  readonly listeningSince?: number;
  readonly error?: Failure;
}

/** Names a service's folder, its lease and its command. A hash suits all three, also where case is ignored. */
export const serviceIdOf = (name: string): string => `service${hash("sha256", name).slice(0, 16)}`;

const servicesFolder = ({ stateFolder }: Sandbox) => join(stateFolder, "services");

export class ServiceFiles {
  readonly id: string;
  readonly folder: string;
  /** While this file exists, the owner has yet to start the service again. */
  readonly restartRequest: string;
  readonly #sandbox: Sandbox;

  constructor(sandbox: Sandbox, id: string) {
    this.id = id;
    this.folder = join(servicesFolder(sandbox), id);
    this.restartRequest = join(this.folder, "restart");
    this.#sandbox = sandbox;
  }

  get resource() {
    const { runtime, record } = this.#sandbox;
    return serviceResource(record.id, runtime.store.runnerId, this.id);
  }

  get isWanted(): boolean {
    return existsSync(this.folder);
  }

  get mustRestart(): boolean {
    return existsSync(this.restartRequest);
  }

  /** Undefined if there is no record, or its owner has died. */
  async read(): Promise<ServiceRecord | undefined> {
    const { leases } = this.#sandbox.runtime.store;
    // The owner records `starting` before it deletes the request, so in this order a restart is never missed.
    const { mustRestart } = this;
    const text = readIfThere(join(this.folder, "record.json"));
    const record: ServiceRecord | undefined = text ? JSON.parse(text) : undefined;
    // The lease would not tell: a new owner takes that before it clears a dead one's record.
    if (!record || (record.holderId !== leases.holderId && !(await leases.isLive(record.holderId)))) return undefined;
    return mustRestart ? { ...record, status: "starting", error: undefined } : record;
  }

  write(record: ServiceRecord): void {
    unlessEnded(() => {
      writeFileSync(join(this.folder, "draft"), JSON.stringify(record));
      renameSync(join(this.folder, "draft"), join(this.folder, "record.json"));
    });
  }

  requestRestart(): void {
    unlessEnded(() => writeFileSync(this.restartRequest, ""));
  }
}

/** Another process may end the service at any moment, and its folder must then stay deleted. */
function unlessEnded(write: () => void): void {
  try {
    write();
  } catch (error) {
    if (!isMissing(error)) throw error;
  }
}

/** This includes what a killed owner has left. */
export function serviceFilesOf(sandbox: Sandbox): ServiceFiles[] {
  const folder = servicesFolder(sandbox);
  return existsSync(folder) ? readdirSync(folder).map((id) => new ServiceFiles(sandbox, id)) : [];
}

/** By name. For a sandbox that has none, this costs one stat. */
export async function readServices(sandbox: Sandbox): Promise<ServiceRecord[]> {
  const records = await Promise.all(serviceFilesOf(sandbox).map((files) => files.read()));
  return records.filter((record) => record !== undefined).sort((a, b) => (a.name < b.name ? -1 : 1));
}

/** A service that may be using the folder, and writing in it. */
export const activeService = async (sandbox: Sandbox): Promise<ServiceRecord | undefined> =>
  (await readServices(sandbox)).find(({ status }) => status !== "failed");
