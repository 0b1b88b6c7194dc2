// Makes a checkout's git behave as the user's does. None of what this writes is in a checkpoint: it is this machine's.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { statInside } from "../system/disk.ts";
import type { Checkout } from "./checkout.ts";
import { configText } from "./config.ts";
import { borrow, overridesFile } from "./git-dir.ts";
import { shareHooks } from "./hooks.ts";
import { keep, keepLink } from "./keep.ts";
import { userConfigOf } from "./user-config.ts";

/** Called before each command, since the user may have changed a hook or a setting, or moved their repository. */
export async function followUserGit(checkout: Checkout): Promise<void> {
  const { gitDir, here, record } = checkout;
  const source = record.repository.gitDir;
  if (!source || !existsSync(join(gitDir, "HEAD"))) return;
  borrow(checkout);
  if (here || !existsSync(source)) return;
  const { config, overrides } = await userConfigOf(checkout);
  keep(gitDir, overridesFile, configText([...overrides, ...shareHooks(checkout, config)]));
  linkFilterKeys(gitDir, source);
}

/** Where git-crypt and transcrypt look for their keys and scripts. */
const filterFolders = ["git-crypt/keys", "crypt"];

/** Each file has a link of its own, so that `git-crypt lock` in the sandbox deletes only that. */
function linkFilterKeys(gitDir: string, source: string): void {
  for (const folder of filterFolders.filter((each) => statInside(source, each)?.isDirectory())) {
    for (const name of readdirSync(join(source, folder))) {
      const path = `${folder}/${name}`;
      if (!statInside(gitDir, path)?.isFile()) keepLink(gitDir, path, join(source, path));
    }
  }
}
