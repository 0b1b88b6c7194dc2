import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { movedPath, type Repository, type RepositoryLocation } from "../../../store/files/repositories.ts";
import { readIfThere } from "../../system/disk.ts";
import type { SandboxRuntime } from "../../system/runtime.ts";
import { untrustedGit } from "../checkout.ts";
import { ensureFile } from "../ensure-file.ts";
import { lineSeparated } from "../git.ts";
import { presentIn } from "../objects.ts";

/** A pool holds the commits of all of one repository's nested repositories. Those that we create borrow from it. */
export const poolFolder = (home: string, repositoryId: string): string => join(home, "nested", repositoryId);

const hashFormats = ["sha1", "sha256"];

/** Follows a moved repository, since the pool borrows from the user's submodules. */
export function repointPool(home: string, from: Repository, to: RepositoryLocation): void {
  for (const format of hashFormats) {
    const info = join(poolFolder(home, from.id), format, "objects/info");
    const lines = readIfThere(join(info, "alternates"))?.split("\n");
    if (lines) ensureFile(info, "alternates", lines.map((line) => movedPath(line, from, to)).join("\n"));
  }
}

/** Removes from a repository's pool all that `heads` do not need, unless a pack was written since `cutoff`. False then. */
export async function prunePool(
  runtime: Pick<SandboxRuntime, "caller" | "home">,
  repositoryId: string,
  heads: ReadonlySet<string>,
  cutoff: number,
): Promise<boolean> {
  let isPruned = true;
  for (const format of hashFormats) {
    const pool = join(poolFolder(runtime.home, repositoryId), format);
    const folder = join(pool, "objects/pack");
    const earlier = existsSync(folder) ? readdirSync(folder) : [];
    const isNew = (name: string) =>
      (statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? cutoff) >= cutoff;
    // A new pack may belong to a checkpoint that is not committed yet, and may build on the other packs.
    const isInUse = earlier.some(isNew);
    if (isInUse) isPruned = false;
    if (isInUse || earlier.length === 0) continue;

    const git = untrustedGit(runtime, pool);
    const input = lineSeparated(await presentIn(git, heads));
    const pack = ["pack-objects", "--revs", "--local", "--non-empty", "--quiet", join(folder, "pack")];
    const { code, stdout } = await git.run(pack, { input, allow: "any" });
    // Packing fails if a repository that the pool borrows from is gone. The old packs then stay.
    if (code !== 0) continue;
    const written = stdout.toString().split("\n").filter(Boolean);
    for (const name of earlier)
      if (!written.some((hash) => name.includes(hash))) rmSync(join(folder, name), { force: true });
  }
  return isPruned;
}
