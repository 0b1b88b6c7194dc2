import { homedir } from "node:os";
import { join } from "node:path";
import type { Environment } from "../core/environment.ts";
import { decodeText } from "../core/text/text.ts";
import { realPathOf } from "../sandbox/system/disk.ts";
import { configIn, readSettingsFile } from "./settings-files.ts";

/**
 * Finds where new sandboxes' folders go. The function that it gives throws if the config cannot tell, so that a mistake
 * there stops only the commands that need a folder.
 */
export async function findFoldersRoot(home: string, env: Environment): Promise<() => string> {
  const user = env.HOME || homedir();
  try {
    // The default is not in `~/.offshoot`, since Express and many globs refuse a path that has a dot folder in it.
    const given = (await configured(home)) ?? (env.OFFSHOOT_HOME ? home : "~/offshoot-sessions");
    const root = realPathOf(given.startsWith("~") ? join(user, given.slice(1)) : given);
    return () => root;
  } catch (error) {
    return () => {
      throw error;
    };
  }
}

async function configured(home: string): Promise<string | undefined> {
  const path = configIn(home);
  const file = path && (await readSettingsFile(path));
  // Every command comes through here, and the parser is slow to load.
  if (!file || !decodeText(file.bytes).includes("folders")) return undefined;
  return (await import("./formats.ts")).parseConfig(file).folders;
}
