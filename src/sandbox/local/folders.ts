import { chmodSync, mkdirSync, rmdirSync } from "node:fs";
import { systemCode } from "../../core/errors.ts";
import { type BytePath, parentOf } from "../../core/files.ts";
import { locate, statOf } from "../system/disk.ts";

/**
 * The folders in which local files are written. Each is checked once to be a real folder, so that nothing is written
 * through a link. A read-only folder is made writable until disposal.
 */
export class Folders implements Disposable {
  readonly #root: string;
  readonly #isOpen = new Map<BytePath, boolean>([["", true]]);
  readonly #finalModes = new Map<BytePath, number>();

  constructor(root: string) {
    this.#root = root;
  }

  /** Returns false if there is no folder at `path`. */
  open(path: BytePath): boolean {
    const known = this.#isOpen.get(path);
    if (known !== undefined) return known;
    const stat = this.open(parentOf(path)) ? statOf(this.#root, path) : undefined;
    const isFolder = stat?.isDirectory() ?? false;
    if (stat && isFolder && (stat.mode & 0o700) !== 0o700) {
      chmodSync(locate(this.#root, path), stat.mode | 0o700);
      this.#finalModes.set(path, stat.mode);
    }
    this.#isOpen.set(path, isFolder);
    return isFolder;
  }

  /** Creates the folder and those above it, unless they are there. Returns false if something else is in the way. */
  make(path: BytePath, mode?: number): boolean {
    if (!this.open(path)) {
      if (!this.make(parentOf(path)) || statOf(this.#root, path)) return false;
      mkdirSync(locate(this.#root, path));
      this.#isOpen.set(path, true);
    }
    if (mode !== undefined) this.#finalModes.set(path, mode);
    return true;
  }

  /** A folder that still holds anything stays. */
  removeIfEmpty(path: BytePath): void {
    if (!this.open(path)) return;
    try {
      rmdirSync(locate(this.#root, path));
      this.#isOpen.set(path, false);
      this.#finalModes.delete(path);
    } catch (error) {
      if (!["ENOTEMPTY", "EEXIST", "EBUSY"].includes(systemCode(error) ?? "")) throw error;
    }
  }

  [Symbol.dispose](): void {
    const innermostFirst = [...this.#finalModes].sort(([a], [b]) => b.length - a.length);
    for (const [path, mode] of innermostFirst) chmodSync(locate(this.#root, path), mode);
  }
}
