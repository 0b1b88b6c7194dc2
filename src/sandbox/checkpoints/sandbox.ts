import assert from "node:assert";
import { existsSync, lstatSync } from "node:fs";
import { join, resolve } from "node:path";
import { notFound, type OffshootError } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import type { PrivateFolders } from "../../exec/executor.ts";
import { getSandbox, type SandboxRecord } from "../../store/files/sandboxes.ts";
import { Checkout } from "../git/checkout.ts";
import { withMirrors } from "../git/sharing/mirror.ts";
import { rootOf, stateFolderOf } from "../system/location.ts";
import type { SandboxRuntime } from "../system/runtime.ts";

/** A sandbox's record as it was when read, and where its parts are on disk. Changing it takes its lock. */
export class Sandbox {
  readonly runtime: SandboxRuntime;
  readonly record: SandboxRecord;
  /** The folder that `record.folder` is relative to on this machine. */
  readonly root: string;
  readonly folder: string;
  /** Holds git directories, stat caches and commands' logs, in the home. All of it can be made again. */
  readonly stateFolder: string;
  /** Whether it was made strict, or is used in a process that isolates all its sandboxes. */
  readonly isStrict: boolean;
  readonly checkouts: readonly Checkout[];

  constructor(runtime: SandboxRuntime, record: SandboxRecord) {
    this.runtime = runtime;
    this.record = record;
    this.root = record.here ? "/" : rootOf(runtime, record);
    this.folder = resolve(this.root, record.folder);
    this.stateFolder = stateFolderOf(runtime.home, record.id);
    this.isStrict = record.isStrict ?? runtime.strict !== undefined;
    const { folder, stateFolder, isStrict } = this;
    const location = { runtime, sandboxId: record.id, folder, stateFolder, here: record.here, isStrict };
    this.checkouts = record.checkouts.map((checkout, position) => new Checkout(location, checkout, position));
  }

  get outputFolder(): string {
    return join(this.stateFolder, "output");
  }

  /** What strictly isolated commands have as their home and their temporary folder. No checkpoint holds these. */
  get privateFolders(): PrivateFolders {
    return { home: join(this.stateFolder, "home"), temporary: join(this.stateFolder, "tmp") };
  }

  /** The checkout that commands start in, and that the command line refers to. */
  get main(): Checkout {
    assert(this.checkouts[0], "A sandbox has at least one checkout.");
    return this.checkouts[0];
  }

  /** Whether another runner last wrote the folder. */
  get isElsewhere(): boolean {
    const runner = this.record.written?.runner;
    return runner !== undefined && runner !== this.runtime.store.runnerId;
  }

  /** A folder is renamed into place only when complete, so one that exists can be used. A link there is not ours. */
  get hasFolder(): boolean {
    const { written, here } = this.record;
    if (written === null || written.freed || this.isElsewhere) return false;
    if (written.runner && written.behind?.[written.runner]) return false;
    return here ? existsSync(this.folder) : lstatSync(this.folder, { throwIfNoEntry: false })?.isDirectory() === true;
  }
}

export async function openSandbox(runtime: SandboxRuntime, id: string): Promise<Sandbox> {
  const record = await getSandbox(runtime.store.db, id);
  if (record) return new Sandbox(runtime, await withMirrors(runtime, record));
  throw sandboxRemoved();
}

export const sandboxRemoved = (): OffshootError =>
  notFound("The session's sandbox has been removed.", phrase`See what is left with ${action("list")}.`);
