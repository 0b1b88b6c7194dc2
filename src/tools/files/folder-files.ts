import type { SandboxAccess } from "../../sandbox/access.ts";
import { type Listed, listFiles } from "./list.ts";
import { listOutside } from "./list-outside.ts";
import type { ResolvedPath } from "./paths.ts";

export interface FolderFile extends Listed {
  /** The path from the folder that was listed. */
  readonly inner: string;
}

/** The files that `grep` and `glob` look at in a folder, inside the sandbox or outside it. */
export async function filesIn(
  sandbox: SandboxAccess,
  folder: ResolvedPath,
  signal: AbortSignal,
): Promise<FolderFile[]> {
  const { real, isOutside } = folder;
  const files = isOutside ? await listOutside(folder, await sandbox.outside(), signal) : await listFiles(sandbox, real);
  const start = Buffer.byteLength(real.endsWith("/") ? real : `${real}/`);
  return files.map((file) => ({ ...file, inner: file.path.toString("utf8", start) }));
}
