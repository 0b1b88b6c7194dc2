// A nested `.git` may hold branches and stashes that no checkpoint does, so it is kept beside the folder when it leaves.
import { constants, cpSync, existsSync, lstatSync, mkdirSync, renameSync } from "node:fs";
import { dirname, join } from "node:path";
import { type BytePath, toText } from "../../core/files.ts";
import { newId } from "../../core/ids.ts";
import { hashOf } from "../../store/files/blobs.ts";
import { moveFolder, removeFolder } from "../system/disk.ts";
import type { Checkout } from "./checkout.ts";

const asideOf = (checkout: Checkout, path: BytePath) => join(checkout.stateFolder, "aside", hashOf(Buffer.from(path)));

/** Takes the `.git` at `path` out of the folder. */
export function setAside(checkout: Checkout, root: string, path: BytePath): void {
  const gitDir = join(root, toText(path));
  if (existsSync(gitDir)) moveTo(asideOf(checkout, path), gitDir);
}

/** As `setAside`, for a folder that must stay whole until it goes. */
export function copyAside(checkout: Checkout, path: BytePath): void {
  using scratch = checkout.scratch();
  const [gitDir, copied] = [join(checkout.folder, toText(path)), join(scratch.path, "git")];
  if (!existsSync(gitDir)) return;
  copy(gitDir, copied);
  moveTo(asideOf(checkout, path), copied);
}

/** Undoes `setAside`, if that was done at this path. */
export function bringBack(checkout: Checkout, root: string, path: BytePath): void {
  const [gitDir, aside] = [join(root, toText(path)), asideOf(checkout, path)];
  if (existsSync(aside) && !existsSync(gitDir)) moveFolder(aside, gitDir);
}

/** As `bringBack`, for a folder that a crash may yet take. `discardAside` follows once that is in place. */
export function copyBack(checkout: Checkout, root: string, path: BytePath): void {
  if (existsSync(asideOf(checkout, path))) copy(asideOf(checkout, path), join(root, toText(path)));
}

export const discardAside = (checkout: Checkout, path: BytePath): void => removeFolder(asideOf(checkout, path));

function moveTo(aside: string, gitDir: string): void {
  mkdirSync(dirname(aside), { recursive: true });
  if (existsSync(aside)) renameSync(aside, `${aside}-${newId()}`);
  moveFolder(gitDir, aside);
}

function copy(from: string, to: string): void {
  const filter = (path: string) => !lstatSync(path).isSocket() && !lstatSync(path).isFIFO();
  cpSync(from, to, { recursive: true, verbatimSymlinks: true, mode: constants.COPYFILE_FICLONE, filter });
}
