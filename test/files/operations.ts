// Random things that can be done to a folder, for property tests.
import * as fs from "node:fs";
import fc from "fast-check";
import { onDisk, snapshot } from "./disk.ts";

// Few names, so that operations meet. Each character is one byte: the last two are UTF-8 and not UTF-8.
const names = ["a", "d", "x", "-n *", ':q"\\\n', "caf\xc3\xa9", "\xff\xfe"];
const path = fc.array(fc.constantFrom(...names), { minLength: 1, maxLength: 3 }).map((parts) => parts.join("/"));
const bytes = fc.oneof(fc.uint8Array({ maxLength: 40 }), fc.constantFrom("", "0\n", "a\r\nb\n"));
/** Stands for one of the paths that are there when the operation's turn comes. */
const existing = fc.nat();

export const operation = fc.oneof(
  fc.record({ kind: fc.constantFrom("write", "folder", "link"), at: fc.oneof(path, existing), bytes, to: path }),
  fc.record({ kind: fc.constantFrom("append", "disguise", "delete"), at: existing, bytes }),
  fc.record({ kind: fc.constant("rename"), at: existing, to: path }),
  fc.record({ kind: fc.constant("chmod"), at: existing, mode: fc.integer({ min: 0, max: 0o177 }) }),
);

export function perform(root, { kind, at, bytes, to, mode }) {
  const there = Object.keys(snapshot(root)).sort();
  const path = typeof at === "string" ? at : (there[at % there.length] ?? "a");
  const file = onDisk(root, path);
  const stat = there.includes(path) ? fs.lstatSync(file) : undefined;
  switch (kind) {
    case "write":
      return fs.writeFileSync(stat?.isFile() ? file : clear(root, path), bytes);
    case "folder":
      return fs.mkdirSync(clear(root, path));
    case "link":
      return fs.symlinkSync(Buffer.from(to, "latin1"), clear(root, path));
    case "append":
      return stat?.isFile() && fs.appendFileSync(file, bytes);
    case "disguise": {
      // Other bytes, with the same size, inode and modification time.
      if (!stat?.isFile()) return;
      const other = fs.readFileSync(file).map((byte) => byte ^ 1);
      fs.writeFileSync(file, other);
      return fs.utimesSync(file, stat.atime, stat.mtime);
    }
    case "delete":
      return stat && fs.rmSync(file, { recursive: true });
    case "rename":
      return (
        stat && !`${to}/`.startsWith(`${path}/`) && !path.startsWith(`${to}/`) && fs.renameSync(file, clear(root, to))
      );
    case "chmod":
      // The owner keeps the rights that the next operations need.
      return stat && !stat.isSymbolicLink() && fs.chmodSync(file, mode | (stat.isDirectory() ? 0o700 : 0o600));
  }
}

/** Makes room at `path`: folders above it, and nothing in its place. */
function clear(root, path) {
  const parts = path.split("/");
  for (let depth = 1; depth < parts.length; depth++) {
    const above = onDisk(root, parts.slice(0, depth).join("/"));
    if (fs.lstatSync(above, { throwIfNoEntry: false })?.isDirectory()) continue;
    if (fs.lstatSync(above, { throwIfNoEntry: false })) fs.unlinkSync(above);
    fs.mkdirSync(above);
  }
  if (fs.lstatSync(onDisk(root, path), { throwIfNoEntry: false })) fs.rmSync(onDisk(root, path), { recursive: true });
  return onDisk(root, path);
}
