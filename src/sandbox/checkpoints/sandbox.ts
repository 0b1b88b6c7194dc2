import assert from "node:assert";
import { existsSync, lstatSync } from "node:fs";
import { join, resolve } from "node:path";
import { OffshootError } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { getSandbox, type SandboxRecord } from "../../store/files/sandboxes.ts";
import { Checkout } from "../git/checkout.ts";
import { withMirrors } from "../git/sharing/mirror.ts";
import type { SandboxHost } from "../system/host.ts";
import { rootOf, stateFolderOf } from "../system/location.ts";

/** A sandbox's record as it was when read, and where its parts are on disk. Changing it takes its lock. */
export class Sandbox {
  readonly host: SandboxHost;
  readonly record: SandboxRecord;
  /** The folder that `record.folder` is relative to on this machine. */
  readonly root: string;
  readonly folder: string;
  /** Holds git directories, stat caches and commands' logs, in the home. All of it can be made again. */
  readonly stateFolder: string;
  readonly checkouts: readonly Checkout[];

  constructor(host: SandboxHost, record: SandboxRecord) {
    this.host = host;
    this.record = record;
    this.root = record.here ? "/" : rootOf(host, record);
    this.folder = resolve(this.root, record.folder);
    this.stateFolder = stateFolderOf(host.home, record.id);
    const place = { host, sandboxId: record.id, folder: this.folder, stateFolder: this.stateFolder, here: record.here };
    this.checkouts = record.checkouts.map((checkout, position) => new Checkout(place, checkout, position));
  }

  get outputFolder(): string {
    return join(this.stateFolder, "output");
  }

  /** The checkout that commands start in, and that the command line refers to. */
  get main(): Checkout {
    assert(this.checkouts[0], "A sandbox has at least one checkout.");
    return this.checkouts[0];
  }

  /** Whether another runner last wrote the folder. */
  get isElsewhere(): boolean {
    const runner = this.record.written?.runner;
    return runner !== undefined && runner !== this.host.store.runnerId;
  }

  /** A folder is renamed into place only when complete, so one that exists can be used. A link there is not ours. */
  get hasFolder(): boolean {
    const { written, here } = this.record;
    if (written === null || written.freed || this.isElsewhere) return false;
    if (written.runner && written.behind?.[written.runner]) return false;
    return here ? existsSync(this.folder) : lstatSync(this.folder, { throwIfNoEntry: false })?.isDirectory() === true;
  }
}

export async function openSandbox(host: SandboxHost, id: string): Promise<Sandbox> {
  const record = await getSandbox(host.store.db, id);
  if (record) return new Sandbox(host, await withMirrors(host, record));
  throw sandboxRemoved();
}

export const sandboxRemoved = (): OffshootError =>
  new OffshootError(
    "not_found",
    "The session's sandbox has been removed.",
    phrase`See what is left with ${action("list")}.`,
  );
