import { mkdirSync } from "node:fs";
import { newId } from "../core/ids.ts";
import { removeFolder } from "../sandbox/system/disk.ts";
import { stateFolderOf } from "../sandbox/system/location.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { sandboxResource } from "../store/coordination/resources.ts";

/** A temporary folder. It is leased like a sandbox's, so that `gc` spares it now and clears it after a kill. */
export async function scratchFolder({ home, store }: Pick<Runtime, "home" | "store">) {
  const id = newId();
  const lease = await store.leases.tryAcquire(sandboxResource(id));
  const path = stateFolderOf(home, id);
  mkdirSync(path, { recursive: true });
  return {
    path,
    async [Symbol.asyncDispose]() {
      removeFolder(path);
      await lease?.[Symbol.asyncDispose]();
    },
  };
}
