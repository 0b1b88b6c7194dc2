import type { BytePath, Conflict } from "../../core/files.ts";

const sides: Readonly<Record<string, "ancestor" | "ours" | "theirs">> = { 1: "ancestor", 2: "ours", 3: "theirs" };

/** Reads the unmerged entries that `ls-files` and `merge-tree` print: a mode, an id, a stage, a tab and a path. */
export function conflictsIn(entries: readonly string[]): Conflict[] {
  const conflicts = new Map<BytePath, Conflict>();
  for (const entry of entries) {
    const tab = entry.indexOf("\t");
    const [version, path] = [entry.slice(0, tab - " 1".length), entry.slice(tab + 1)];
    const side = sides[entry.charAt(tab - 1)];
    conflicts.set(path, { ...conflicts.get(path), path, ...(side && { [side]: version }) });
  }
  return [...conflicts.values()];
}
