import { spawn } from "node:child_process";
import { fsyncSync, mkdirSync, realpathSync, renameSync, rmSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { badInput, refused } from "../core/errors.ts";
import { newId } from "../core/ids.ts";
import type { StoreRuntime } from "../sandbox/system/runtime.ts";
import { readWhole } from "../store/files/chunks.ts";
import { openFile } from "../store/files/open-file.ts";

/** What is being written. It may replace an earlier one of its kind, and no other file that holds anything. */
export interface FileKind {
  readonly noun: string;
  recognizes(head: Buffer): boolean;
}

const headBytes = 4096;

/** Has `write` fill an empty file that only its owner can read, and then puts that at `path` all at once. */
export async function writeWhole(
  { store, caller }: StoreRuntime,
  path: string,
  kind: FileKind,
  write: (temporary: string) => Promise<void>,
): Promise<void> {
  const there = statSync(path, { throwIfNoEntry: false });
  if ((there && !there.isFile()) || !statSync(dirname(path), { throwIfNoEntry: false })?.isDirectory()) {
    const message = there ? `${path} is not a plain file.` : `There is no folder ${dirname(path)}.`;
    throw badInput(message, "Name a file in a folder that exists.");
  }
  const target = there ? realpathSync(path) : join(realpathSync(dirname(path)), basename(path));
  if (target === store.location || target.startsWith(`${store.location}-`))
    throw refused(`${path} is the store itself.`, "Name another file.");
  if (there?.size && !kind.recognizes(headOf(target))) {
    const message = `${path} exists, and is not an earlier ${kind.noun}.`;
    throw refused(message, "Name another file, or remove that one first.");
  }

  using folder = folderBeside(target);
  const temporary = join(folder.path, "file");
  using file = openFile(temporary, "wx", 0o600);
  await write(temporary);
  fsyncSync(file.descriptor);
  renameSync(temporary, target);
  if (there?.size) caller.notify(`It has replaced the earlier ${kind.noun} of that name.`);
}

function headOf(path: string): Buffer {
  using file = openFile(path, "r");
  return readWhole(file.descriptor, headBytes);
}

/** It is removed at the end of the scope. If we are killed first, a shell that waits on a pipe from us does that. */
function folderBeside(file: string): { readonly path: string } & Disposable {
  const path = join(dirname(file), `.offshoot-${newId()}.part`);
  mkdirSync(path, 0o700);
  const sweeper = spawn("/bin/sh", ["-c", 'read -r _; command -p rm -rf -- "$1"', "sh", path], {
    env: {},
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  sweeper.on("error", () => {}); // It only matters after a kill.
  return {
    path,
    [Symbol.dispose]() {
      rmSync(path, { recursive: true, force: true });
      sweeper.stdin.destroy();
    },
  };
}
