// Maps paths in other copies of a sandbox's checkouts to the same paths in the sandbox.
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { isInside } from "../../../core/paths.ts";
import { getSandbox, listSandboxes, type SandboxRecord } from "../../../store/files/sandboxes.ts";
import type { Sandbox } from "../../checkpoints/sandbox.ts";
import { realPathOf } from "../../system/disk.ts";
import { groupFolders, ownFolders, usedRoots } from "../../system/location.ts";

/** A path outside the sandbox, and the same path inside it. */
export interface PathMapping {
  readonly from: string;
  readonly to: string;
  /** Whether the sandbox's files came from there. Otherwise it is only another work tree of the same repository. */
  readonly isSource: boolean;
}

/** The folders that map into the sandbox. Other sandboxes are looked up only if one of `texts` names them. */
export async function pathMappingsOf(sandbox: Sandbox, texts: readonly string[]): Promise<PathMapping[]> {
  const { runtime, checkouts } = sandbox;
  const userHome = realPathOf(runtime.caller.env.HOME || homedir());
  const all = [
    ...checkouts.map(({ record, folder }) => ({ from: record.userFolder, to: folder, isSource: true })),
    ...checkouts.map(({ record, folder }) => ({ from: record.repository.path, to: folder, isSource: false })),
    ...(await sandboxesNamedIn(sandbox, texts)),
    // Our own folders map to themselves, since they may lie in the user's checkout without being part of it.
    ...ownFolders(runtime).map((folder) => ({ from: folder, to: folder, isSource: false })),
  ];
  // In a repository of dotfiles, every tool and setting of the user's lies in the checkout.
  const mappings = all.filter(({ from }) => !isInside(from, userHome));
  return mappings.sort((a, b) => b.from.length - a.from.length); // Deepest first, since one may lie in another.
}

/** Maps the absolute `path` into the sandbox, if it leads into another copy by its name or through a link. */
export function mapPath(folders: readonly PathMapping[], path: string): PathMapping | undefined {
  const around = (inner: string) => folders.find(({ from }) => isInside(from, inner));
  const name = around(path) ? path : realPathOf(path);
  const folder = around(name);
  if (!folder || folder.from === folder.to) return undefined;
  const to = join(folder.to, relative(folder.from, name), path.endsWith("/") ? "/" : "");
  return { from: path, to, isSource: folder.isSource };
}

async function sandboxesNamedIn(sandbox: Sandbox, texts: readonly string[]): Promise<PathMapping[]> {
  const { runtime } = sandbox;
  const parents = groupFolders(runtime);
  const naming = texts.filter((text) => parents.some((parent) => text.includes(`${parent}/`)));
  if (naming.length === 0) return [];

  const [roots, ancestors] = [usedRoots(runtime), await sourceIdsOf(sandbox)];
  const found: PathMapping[] = [];
  for (const { id, folder } of await listSandboxes(runtime.store.db)) {
    const root = roots.find((root) => naming.some((text) => text.includes(join(root, folder))));
    const other = root && id !== sandbox.record.id ? await getSandbox(runtime.store.db, id) : undefined;
    if (!root || !other) continue;
    for (const [position, { dir, repository }] of other.checkouts.entries()) {
      const alike = sandbox.checkouts.filter(({ record }) => record.repository.id === repository.id);
      const ours = alike.find((checkout) => checkout.position === position) ?? alike[0];
      if (ours) found.push({ from: join(root, folder, dir), to: ours.folder, isSource: ancestors.has(id) });
    }
  }
  return found;
}

async function sourceIdsOf({ runtime, record }: Sandbox): Promise<Set<string>> {
  const ids = new Set<string>();
  for (let child: SandboxRecord | undefined = record; child?.sourceId; ) {
    ids.add(child.sourceId);
    child = await getSandbox(runtime.store.db, child.sourceId);
  }
  return ids;
}
