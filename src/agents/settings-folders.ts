import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { Caller } from "../core/caller.ts";
import { findWorkTree } from "../sandbox/git/repository.ts";

type Where = Pick<Caller, "env" | "cwd">;

export function homeOf({ env, cwd }: Where): string {
  const user = env.HOME || homedir();
  // A quoted `~` reaches us unexpanded, and would make a folder of that name.
  return resolve(cwd, env.OFFSHOOT_HOME?.replace(/^~(?=\/|$)/, user) || join(user, ".offshoot"));
}

/** The two folders that settings come from. Finding them opens no store. */
export async function settingsFolders(where: Where): Promise<{ home: string; repository: string }> {
  const workTree = await findWorkTree(where.cwd, where.env).catch(() => undefined);
  return { home: homeOf(where), repository: workTree?.repository.path ?? realpathSync(where.cwd) };
}
