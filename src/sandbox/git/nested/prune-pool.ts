import { existsSync, readdirSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import type { SandboxHost } from "../../system/host.ts";
import { untrustedGit } from "../checkout.ts";
import { lineSeparated } from "../git.ts";
import { presentIn } from "../objects.ts";
import { poolFolder } from "./pool.ts";

/** Removes from a repository's pool all that `heads` do not need, unless a pack was written since `cutoff`. */
export async function prunePool(host: SandboxHost, repositoryId: string, heads: ReadonlySet<string>, cutoff: number) {
  for (const format of ["sha1", "sha256"]) {
    const pool = join(poolFolder(host.home, repositoryId), format);
    const folder = join(pool, "objects/pack");
    const earlier = existsSync(folder) ? readdirSync(folder) : [];
    const isNew = (name: string) =>
      (statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? cutoff) >= cutoff;
    if (earlier.length === 0 || earlier.some(isNew)) continue;

    const git = untrustedGit(host, pool);
    const input = lineSeparated(await presentIn(git, heads));
    const pack = ["pack-objects", "--revs", "--local", "--non-empty", "--quiet", join(folder, "pack")];
    const { code, stdout } = await git.run(pack, { input, allow: "any" });
    // Packing fails if a repository that the pool borrows from is gone. The old packs then stay.
    if (code !== 0) continue;
    const written = stdout.toString().split("\n").filter(Boolean);
    for (const name of earlier)
      if (!written.some((hash) => name.includes(hash))) rmSync(join(folder, name), { force: true });
  }
}
