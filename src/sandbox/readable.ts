// What the file tools may read outside a sandbox's folder: no more than a confined command can.
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { isInside } from "../core/paths.ts";
import { privateHome, privateTemporaries } from "../exec/system-files.ts";
import { getSandbox } from "../store/files/sandboxes.ts";
import { Sandbox } from "./checkpoints/sandbox.ts";
import { isSample, looksSecret, withoutBackupSuffix } from "./local/classes.ts";
import { credentialAt, howToAllow } from "./secrets/credentials.ts";
import { credentialsFor } from "./secrets/hiding.ts";
import { expandHome, realPathOf } from "./system/disk.ts";
import { ownFolders, ownSkillsFolder } from "./system/location.ts";

export interface OutsideAccess {
  /** The folders for which `~` and `$TMPDIR` stand. */
  readonly home: string;
  readonly temporary: string;
  /** Where the absolute `path`, as a command would name it, is on this machine. */
  onHost(path: string): string;
  /** Why the real, absolute `path` cannot be read, as the end of a sentence. Undefined if it can. */
  refusalAt(path: string): string | undefined;
}

/** A confined command has a /proc and a /dev of its own. Ours hold the provider's key, in the environment. */
const systemFolders = ["/proc", "/dev", "/sys"];

/** With `only`, nothing can be read but what is in those folders. */
export async function outsideAccessOf(sandbox: Sandbox, only?: readonly string[]): Promise<OutsideAccess> {
  if (sandbox.isStrict) return strictAccess(sandbox, only);
  const { runtime } = sandbox;
  const { env } = runtime.caller;
  const [credentials, sources] = await Promise.all([credentialsFor(sandbox), sourceFolders(sandbox)]);
  const [ours, skills] = [ownFolders(runtime).map(realPathOf), ownSkillsFolder(runtime.home)];
  const allowed = (await sandbox.main.fileSettings()).allowRead.map((path) => realPathOf(expandHome(path, env)));
  return {
    home: env.HOME || homedir(),
    temporary: env.TMPDIR || "/tmp",
    onHost: (path) => path,
    refusalAt(path) {
      const isIn = (folders: readonly string[]) => folders.some((folder) => isInside(folder, path));
      if (only && !isIn(only)) return "outside the sandbox. Give a path inside its folder, relative to it.";
      if (isIn(systemFolders)) return "among the system's processes and devices, which only a command can look at.";
      if (isIn(sources))
        return "in the folder that this session was forked from. Your own copy is in the sandbox: give a path relative to it.";
      if (isIn(ours) && !isIn([skills]))
        return "in Offshoot's own folders or another session's, which are hidden. Give a path relative to your sandbox.";
      const hidden = credentialAt(credentials, path);
      if (hidden) return `among the user's credentials, which are hidden. ${howToAllow([hidden.name])}`;
      // Masks know only this project's secrets, so another's would reach the provider as they are.
      const isSecret = looksSecret(withoutBackupSuffix(path)) && !isSample(path) && !isIn(allowed);
      return isSecret
        ? `outside the sandbox, and its name says that it holds secrets. ${howToAllow([path])}`
        : undefined;
    },
  };
}

/** Only the sandbox's own home and temporary folder can be read. Every refusal is the same, and so tells nothing. */
function strictAccess({ privateFolders }: Sandbox, only: readonly string[] | undefined): OutsideAccess {
  const { home, temporary } = privateFolders;
  const places = [[privateHome, home], ...privateTemporaries.map((path) => [path, temporary] as const)] as const;
  return {
    home: privateHome,
    temporary: privateTemporaries[0],
    onHost(path) {
      const place = places.find(([seen]) => isInside(seen, path));
      return place ? join(place[1], relative(place[0], path)) : path;
    },
    refusalAt: (path) =>
      !only && [home, temporary].some((own) => isInside(own, path))
        ? undefined
        : "outside the sandbox. Give a path inside its folder, relative to it.",
  };
}

/** A source that worked in the user's own folder lies in none of our folders, so each is named. */
async function sourceFolders({ runtime, record }: Sandbox): Promise<string[]> {
  const folders: string[] = [];
  for (let id = record.sourceId; id; ) {
    const source = await getSandbox(runtime.store.db, id);
    if (source) folders.push(realPathOf(new Sandbox(runtime, source).folder));
    id = source?.sourceId ?? null;
  }
  return folders;
}
