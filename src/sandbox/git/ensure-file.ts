import { mkdirSync, readlinkSync, renameSync, rmSync, symlinkSync, unlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ancestorsOf, toBytePath } from "../../core/files.ts";
import { readIfThere, statInside, statOf } from "../system/disk.ts";

/** Writes a small file unless it is already right. A link at or above it is replaced, and never followed. */
export function ensureFile(root: string, path: string, text: string, { executable = false } = {}): void {
  const stat = statInside(root, toBytePath(path));
  const hasMode = stat?.isFile() && Boolean(stat.mode & 0o100) === executable;
  if (hasMode && readIfThere(join(root, path)) === text) return;
  replace(root, path, (file) => writeFileSync(file, text, { flag: "wx", mode: executable ? 0o777 : 0o666 }));
}

/** As `ensureFile`, for a link. */
export function ensureLink(root: string, path: string, target: string): void {
  if (statInside(root, toBytePath(path))?.isSymbolicLink() && readlinkSync(join(root, path)) === target) return;
  replace(root, path, (file) => symlinkSync(target, file));
}

function replace(root: string, path: string, create: (file: string) => void): void {
  const file = join(root, path);
  for (const folder of ancestorsOf(path))
    if (statOf(root, toBytePath(folder))?.isDirectory() === false) unlinkSync(join(root, folder));
  if (statOf(root, toBytePath(path))?.isDirectory()) rmSync(file, { recursive: true });
  mkdirSync(dirname(file), { recursive: true });
  const temporary = `${file}.${process.pid}.tmp`;
  rmSync(temporary, { force: true });
  create(temporary);
  renameSync(temporary, file);
}
