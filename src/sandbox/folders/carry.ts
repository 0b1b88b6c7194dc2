// Ignored paths are in no checkpoint, yet a sandbox needs them to run, so they are copied into each new folder.

import { chmodSync, constants, copyFileSync, mkdirSync, readlinkSync, symlinkSync, utimesSync } from "node:fs";
import { systemCode } from "../../core/errors.ts";
import { type BytePath, nameOf, type Skipped, toBytePath } from "../../core/files.ts";
import { formatBytes, plural } from "../../core/text.ts";
import { isMissing, locate, namesIn, Pace, statOf } from "../system/disk.ts";
import type { Stat } from "../system/stat.ts";

export const maxCarriedBytes = 4 * 1024 ** 3;
export const maxCarriedFiles = 500_000;

/** A folder with one of these holds its own path, so a copy would go on using the original. */
const tiedToTheirPath = new Map([
  ["pyvenv.cfg", "a Python virtual environment, which cannot be moved"],
  ["CMakeCache.txt", "a CMake build folder, which cannot be moved"],
]);

export interface Carriage {
  readonly from: string;
  readonly to: string;
  /** Where `to` will be in the end. Absolute links into `from` are pointed there. */
  readonly finalFolder: string;
  readonly paths: readonly BytePath[];
  /** Files that are not to be copied, because a checkpoint has them. */
  readonly except: ReadonlySet<BytePath>;
}

type Item = readonly [BytePath, Stat];

/** Copies each path whole or not at all. The copies share nothing with the originals that a write could reach. */
export async function carry(carriage: Carriage): Promise<{ carried: BytePath[]; leftOut: Skipped[] }> {
  const carried: BytePath[] = [];
  const leftOut: Skipped[] = [];
  const room = { bytes: maxCarriedBytes, files: maxCarriedFiles };
  // Dependencies have the first claim on the room.
  const rank = (path: BytePath) => Number(nameOf(path) !== "node_modules");
  for (const path of carriage.paths.toSorted((a, b) => rank(a) - rank(b))) {
    const plan = await measure(carriage, path, room);
    if (!plan) {
      const budget = `${formatBytes(maxCarriedBytes)} or ${plural(maxCarriedFiles, "file")}`;
      leftOut.push({ path, reason: `past the budget of ${budget}` });
      continue;
    }
    room.bytes -= plan.bytes;
    room.files -= plan.items.length;
    leftOut.push(...plan.leftOut, ...(await copy(carriage, plan.items)));
    if (plan.items.length > 0) carried.push(path);
  }
  return { carried, leftOut };
}

/** What is under `top`, folders first. Undefined as soon as it is clear that it does not fit. */
async function measure({ from, except }: Carriage, top: BytePath, room: { bytes: number; files: number }) {
  const plan = { items: [] as Item[], leftOut: [] as Skipped[], bytes: 0 };
  const pace = new Pace();
  const stack = [top];
  for (let path = stack.pop(); path !== undefined; path = stack.pop()) {
    if (pace.due) await pace.rest();
    try {
      const stat = statOf(from, path);
      // A `.git` that is not a folder points at a git directory that belongs to the source.
      if (!stat || except.has(path) || (nameOf(path) === ".git" && !stat.isDirectory())) continue;
      const names = stat.isDirectory() ? namesIn(from, path) : [];
      const reason = names.map((name) => tiedToTheirPath.get(name)).find(Boolean);
      if (reason) {
        plan.leftOut.push({ path, reason });
        continue;
      }
      plan.items.push([path, stat]);
      plan.bytes += stat.size;
      if (plan.bytes > room.bytes || plan.items.length > room.files) return undefined;
      for (const name of names) stack.push(`${path}/${name}`);
    } catch (error) {
      plan.leftOut.push(...unreadable(path, error));
    }
  }
  return plan;
}

async function copy({ from, to, finalFolder }: Carriage, items: readonly Item[]): Promise<Skipped[]> {
  const leftOut: Skipped[] = [];
  const pace = new Pace();
  const source = `${toBytePath(from)}/`;
  for (const [path, stat] of items) {
    if (pace.due) await pace.rest();
    const [original, copied] = [locate(from, path), locate(to, path)];
    try {
      if (stat.isDirectory()) mkdirSync(copied);
      else if (stat.isSymbolicLink()) {
        const target = readlinkSync(original, "latin1");
        const inside = `${target}/`.startsWith(source);
        symlinkSync(
          Buffer.from(inside ? toBytePath(finalFolder) + target.slice(source.length - 1) : target, "latin1"),
          copied,
        );
      } else if (stat.isFile()) {
        copyFileSync(original, copied, constants.COPYFILE_FICLONE | constants.COPYFILE_EXCL);
        // Build outputs keep their age. Were they newer than the sources beside them, `make` would trust them.
        utimesSync(copied, stat.mtimeMs / 1000, stat.mtimeMs / 1000);
      }
    } catch (error) {
      leftOut.push(...unreadable(path, error));
    }
  }
  for (const [path, stat] of items.toReversed()) {
    if (stat.isDirectory() && statOf(to, path)?.isDirectory()) chmodSync(locate(to, path), stat.mode);
  }
  return leftOut;
}

/** The source may be at work, so things can vanish as we go. */
function unreadable(path: BytePath, error: unknown): Skipped[] {
  if (isMissing(error)) return [];
  if (systemCode(error) === "EACCES" || systemCode(error) === "EPERM") return [{ path, reason: "unreadable" }];
  throw error;
}
