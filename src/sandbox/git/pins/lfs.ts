// A commit holds only pointers to LFS files. The agent's git keeps their content in the checkout's own git directory.
import { createHash } from "node:crypto";
import { constants, createReadStream, existsSync } from "node:fs";
import { copyFile, mkdir, rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";
import { nameOf } from "../../../core/files.ts";
import { newId } from "../../../core/ids.ts";
import { syncFile } from "../../../store/files/home-folder.ts";
import { leavesAt, statInside } from "../../system/disk.ts";
import type { Checkout } from "../checkout.ts";

const objectPath = /^lfs\/objects\/\w\w\/\w\w\/[0-9a-f]{64}$/;

/** Copies the LFS objects that only the checkout has to the user's repository, so that they can check out and push. */
export async function copyLfsObjects({ gitDir, user, record }: Checkout): Promise<void> {
  const source = record.repository.gitDir;
  if (!source || !statInside(gitDir, "lfs/objects")?.isDirectory()) return;
  const storage = resolve(source, (await user.maybe(["config", "--type=path", "lfs.storage"])) ?? "lfs");
  for (const path of leavesAt(gitDir, "lfs/objects")) {
    const to = join(storage, path.slice("lfs/".length));
    if (!objectPath.test(path) || existsSync(to) || !statInside(gitDir, path)?.isFile()) continue;
    const temporary = join(storage, "tmp", `${nameOf(path)}-${newId()}`);
    for (const file of [to, temporary]) await mkdir(dirname(file), { recursive: true });
    try {
      await copyFile(join(gitDir, path), temporary, constants.COPYFILE_FICLONE);
      // An agent can write anything under that name, and git-lfs trusts what it finds in its store.
      if ((await sha256Of(temporary)) !== nameOf(path)) continue;
      await syncFile(temporary);
      await rename(temporary, to);
    } finally {
      await rm(temporary, { force: true });
    }
  }
}

async function sha256Of(file: string): Promise<string> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(file), hash);
  return hash.digest("hex");
}
