import { statSync } from "node:fs";
import { resolve } from "node:path";
import { crashPoint } from "../core/crash-point.ts";
import type { StoreRuntime } from "../sandbox/system/runtime.ts";
import { type FileKind, writeWhole } from "../sessions/write-whole.ts";
import { copyStore, isCopyOfStore } from "../store/maintenance/snapshot.ts";

export interface Backup {
  readonly path: string;
  readonly format: "sqlite" | "postgres";
  readonly bytes: number;
}

const backups: FileKind = { noun: "backup", recognizes: isCopyOfStore };

/** Copies the store as of one moment, while others keep writing to it. An earlier `file` stays until the copy is whole. */
export async function backUp(runtime: StoreRuntime, file: string): Promise<Backup> {
  const { store, caller } = runtime;
  const path = resolve(caller.cwd, file);
  await writeWhole(runtime, path, backups, async (temporary) => {
    await copyStore(store, caller.env, temporary);
    crashPoint("backup_written");
  });
  return { path, format: store.dialect, bytes: statSync(path).size };
}
