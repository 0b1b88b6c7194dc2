// Set-ups name folders with an editor's placeholders, and several clients pass those on as they were written.
import { homedir } from "node:os";
import { resolve } from "node:path";
import type { Caller } from "../core/caller.ts";
import { badInput } from "../core/errors.ts";
import { clip } from "../core/text/text.ts";
import { expandHome } from "../sandbox/system/disk.ts";

const placeholder = /\$\{([^{}]+)\}/g;

export const hasPlaceholder = (path: string): boolean => path.search(placeholder) >= 0;

/** The absolute path that a client meant. */
export function resolveClientPath(path: string, { env, cwd }: Pick<Caller, "env" | "cwd">): string {
  // Cursor and Claude Code name the project in a variable. Other clients start a server in it.
  const project = env.WORKSPACE_FOLDER_PATHS?.split(",")[0] || env.CLAUDE_PROJECT_DIR || cwd;
  const filled = path.replace(placeholder, (whole, name: string) => {
    if (/^(workspace(Folder|Root)|CLAUDE_PROJECT_DIR)$/.test(name)) return project;
    const value = name === "userHome" ? env.HOME || homedir() : env[name.replace(/^env:/, "")];
    if (typeof value === "string" && value) return value;
    throw badInput(`The client has not filled in ${clip(whole, 80)}.`, "Write the path itself in the client's set-up.");
  });
  return resolve(cwd, expandHome(filled, env));
}
