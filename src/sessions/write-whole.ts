import { closeSync, fsyncSync, openSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { OffshootError } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import type { Runtime } from "./runtime.ts";

/** Has `write` fill an empty file that only its owner can read, and then puts that at `path` all at once. */
export async function writeWhole(
  { store }: Runtime,
  path: string,
  write: (temporary: string) => Promise<void>,
): Promise<void> {
  const there = statSync(path, { throwIfNoEntry: false });
  if ((there && !there.isFile()) || !statSync(dirname(path), { throwIfNoEntry: false })?.isDirectory()) {
    const message = there ? `${path} is not a plain file.` : `There is no folder ${dirname(path)}.`;
    throw new OffshootError("bad_input", message, "Name a file in a folder that exists.");
  }
  const target = there ? realpathSync(path) : join(realpathSync(dirname(path)), basename(path));
  if (target === store.location || target.startsWith(`${store.location}-`))
    throw new OffshootError("refused", `${path} is the store itself.`, "Name another file.");
  const temporary = join(dirname(target), `.${basename(target).slice(0, 50)}.${newId()}.part`);
  const descriptor = openSync(temporary, "wx", 0o600);
  try {
    await write(temporary);
    fsyncSync(descriptor);
    renameSync(temporary, target);
  } finally {
    closeSync(descriptor);
    rmSync(temporary, { force: true });
  }
}
