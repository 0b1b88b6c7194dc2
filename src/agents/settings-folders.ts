import { realpathSync } from "node:fs";
import { resolve } from "node:path";
import type { Caller } from "../core/caller.ts";
import { findWorkTree } from "../sandbox/git/repository.ts";
import { expandHome } from "../sandbox/system/disk.ts";

type Where = Pick<Caller, "env" | "cwd">;

export function homeOf({ env, cwd }: Where): string {
  // A quoted `~` reaches us unexpanded, and would make a folder of that name.
  return resolve(cwd, expandHome(env.OFFSHOOT_HOME || "~/.offshoot", env));
}

/** The two folders that settings come from. Finding them opens no store. */
export async function settingsFolders(where: Where): Promise<{ home: string; repository: string }> {
  const workTree = await findWorkTree(where.cwd, where.env).catch(() => undefined);
  return { home: homeOf(where), repository: workTree?.repository.path ?? realpathSync(where.cwd) };
}
