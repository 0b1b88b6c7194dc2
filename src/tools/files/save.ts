import { constants, type Stats } from "node:fs";
import { access, mkdir, open, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { newId } from "../../core/ids.ts";
import type { SandboxAccess } from "../../sandbox/access.ts";

/** Gives the file at `real` new contents, whole or not at all. `before` describes the file that is there. */
export async function saveFile(sandbox: SandboxAccess, real: string, bytes: Uint8Array, before?: Stats): Promise<void> {
  if (before) await access(real, constants.W_OK); // A rename would not ask.
  await sandbox.willWrite(real);
  await mkdir(dirname(real), { recursive: true });
  // A draft that a crash leaves in the sandbox would be taken for the agent's work, so it is made there only when it
  // cannot come from the output folder, which may be on another file system.
  await viaDraft(sandbox.outputFolder, real, bytes, before).catch(() => viaDraft(dirname(real), real, bytes, before));
}

async function viaDraft(folder: string, real: string, bytes: Uint8Array, before?: Stats): Promise<void> {
  const draft = join(folder, `.offshoot-${newId()}.tmp`);
  const file = await open(draft, "wx", before ? 0o600 : 0o666);
  try {
    await file.writeFile(bytes);
    if (before) {
      await file.chown(before.uid, before.gid).catch(() => {}); // Only root may give a file away.
      await file.chmod(before.mode & 0o7777);
    }
    await file.datasync();
    await rename(draft, real);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  } finally {
    await file.close();
  }
}
