import { mkdirSync, renameSync, rmSync, unlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ancestorsOf } from "../../core/files.ts";
import { readIfThere, statInside, statOf } from "../system/disk.ts";

/** Writes a small file unless it is right already. It replaces a link there or on the way, and never writes through one. */
export function keep(root: string, path: string, text: string): void {
  const file = join(root, path);
  if (statInside(root, path)?.isFile() && readIfThere(file) === text) return;
  for (const folder of ancestorsOf(path))
    if (statOf(root, folder)?.isDirectory() === false) unlinkSync(join(root, folder));
  mkdirSync(dirname(file), { recursive: true });
  const temporary = `${file}.${process.pid}.tmp`;
  rmSync(temporary, { force: true });
  writeFileSync(temporary, text, { flag: "wx" });
  renameSync(temporary, file);
}
