// A folder is built and deleted under a temporary name, so that one rename makes it appear or disappear. The name is
// beside its own, since a rename works only within one file system.
import { readdirSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { orUndefined } from "../../core/errors.ts";
import { newId } from "../../core/ids.ts";
import { sandboxResource } from "../../store/coordination/resources.ts";
import { getSandbox } from "../../store/files/sandboxes.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { removeFolder } from "../system/disk.ts";
import { groupFolders } from "../system/location.ts";
import type { SandboxRuntime } from "../system/runtime.ts";

const prefix = ".transient-";
const unknownOwnerAgeMs = 3600_000;

/** Returns a new temporary name, after deleting what earlier holders left. The caller must hold the sandbox's lock. */
export function temporaryFolder(sandbox: Sandbox): { path: string } & Disposable {
  const { root, record } = sandbox;
  clearTemporaryFolders(sandbox);
  const [group = ""] = record.folder.split("/");
  const path = join(root, group, `${prefix}${record.id}.${newId()}`);
  return { path, [Symbol.dispose]: () => removeFolder(path) };
}

export function clearTemporaryFolders({ runtime, record }: Sandbox): void {
  for (const path of temporaryFoldersOf(runtime).filter((path) => ownerOf(path) === record.id)) {
    try {
      removeFolder(path);
    } catch {
      // A killed holder's git is still writing there. The next holder, or `gc`, will delete the folder.
    }
  }
}

/** The temporary folders of all sandboxes that nobody is working on any longer. */
export async function abandonedTemporaryFolders(runtime: Pick<SandboxRuntime, "home" | "store">): Promise<string[]> {
  const abandoned: string[] = [];
  for (const path of temporaryFoldersOf(runtime)) {
    if (await runtime.store.leases.holderOf(sandboxResource(ownerOf(path)))) continue;
    // Another home may use the same root, and its leases are not in this store.
    const isOld = (statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? Infinity) < Date.now() - unknownOwnerAgeMs;
    if (isOld || (await getSandbox(runtime.store.db, ownerOf(path)))) abandoned.push(path);
  }
  return abandoned;
}

const ownerOf = (path: string): string => basename(path).slice(prefix.length).replace(/\..*/, "");

function temporaryFoldersOf(runtime: Pick<SandboxRuntime, "home">): string[] {
  return groupFolders(runtime).flatMap((folder) => {
    // The folder may never have been needed, or lie on a disk that is not there now.
    const names = orUndefined(() => readdirSync(folder)) ?? [];
    return names.filter((name) => name.startsWith(prefix)).map((name) => join(folder, name));
  });
}
