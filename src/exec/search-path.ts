import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import type { Environment } from "../core/environment.ts";

/** The folders on `PATH`, less the relative ones, which would lie in the sandbox. */
export const searchPath = (env: Environment): string[] =>
  (env.PATH ?? "/usr/bin:/bin").split(delimiter).filter((folder) => isAbsolute(folder));

export const findProgram = (name: string, folders: readonly string[]): string | undefined =>
  folders.map((folder) => join(folder, name)).find(isProgram);

function isProgram(path: string): boolean {
  try {
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return false;
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
