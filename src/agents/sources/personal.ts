import { isAbsolute, join, relative } from "node:path";
import type { Environment } from "../../core/environment.ts";
import { isInside } from "../../core/paths.ts";
import { expandHome } from "../../sandbox/system/disk.ts";
import { entryOnDisk } from "./disk.ts";
import type { FileSource } from "./source.ts";

/** The files that the user keeps for all their projects. The source's paths are absolute. */
export interface PersonalFiles {
  readonly source: FileSource;
  /** Offshoot's home. */
  readonly offshoot: string;
  /** The folders of Claude Code and Codex, and the one that agents share. Each is missing where `HOME` is not set. */
  readonly claude?: string;
  readonly codex?: string;
  readonly shared?: string;
}

export function personalFiles(home: string, env: Environment): PersonalFiles {
  const user = env.HOME || undefined;
  const folderOf = (name: string, given?: string) => {
    const path = given ? expandHome(given, env) : user && join(user, name);
    return path && isAbsolute(path) ? path : undefined;
  };
  const [claude, codex] = [folderOf(".claude", env.CLAUDE_CONFIG_DIR), folderOf(".codex", env.CODEX_HOME)];
  const source: FileSource = {
    isRepository: false,
    userHome: user,
    entryAt: async (path) => entryOnDisk(join("/", path), async () => false),
    display(path) {
      const absolute = join("/", path);
      return user && isInside(user, absolute) ? join("~", relative(user, absolute)) : absolute;
    },
  };
  return { source, offshoot: home, claude, codex, shared: folderOf(".agents") };
}

/** `name` in each of the folders that the user has. */
export const inEach = (folders: readonly (string | undefined)[], name: string): string[] =>
  folders.flatMap((folder) => (folder ? join(folder, name) : []));
