import { resolve } from "node:path";
import { literalPattern } from "../../core/text/text.ts";
import { forked } from "../../loop/notes/sandbox-notes.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { usedRoots } from "../../sandbox/system/location.ts";
import { getSandbox } from "../../store/files/sandboxes.ts";

/** What may come before a path. Calls are JSON, in which a line ends in `\n`. */
const pathStart = /(?<=^|[\s"'`=:,;([<>|&]|\\[nt]|file:\/\/)/.source;

/**
 * Returns a function that points the absolute paths in a history at the sandbox's folder. Outside agents name files by
 * such paths, and would otherwise follow them to the folder that the conversation was forked or imported from.
 */
export async function pathMover(
  { runtime, record, folder, checkouts }: Sandbox,
  importedFrom: string | undefined,
): Promise<(history: string) => string> {
  const roots = usedRoots(runtime);
  const moves = new Map([[folder, folder]]);
  for (const checkout of checkouts) moves.set(checkout.record.userFolder, checkout.folder);
  for (let id = record.sourceId; id; ) {
    const source = await getSandbox(runtime.store.db, id);
    if (source) for (const root of roots) moves.set(resolve(root, source.folder), folder);
    id = source?.sourceId ?? null;
  }
  // Longer paths go first, since one may lie in another. `anySandbox` matches sources that were removed, or are in
  // another home.
  const named = [...moves.keys()].sort((a, b) => b.length - a.length).map(literalPattern);
  const anySandbox = `(?:${roots.map(literalPattern).join("|")}|(?<![\\w./-])(?:/[\\w.-]+){1,20})/sandboxes/[\\p{L}\\p{N}._-]+-[a-f0-9]{6}`;
  // The imported root may be as short as `/app`, which must not match in `src/app`.
  const imported = importedFrom ? [pathStart + literalPattern(importedFrom)] : [];
  const pattern = new RegExp(`(?:${[anySandbox, ...named, ...imported].join("|")})(?![\\p{L}\\p{N}_-])`, "gu");
  return (history) => history.replace(pattern, (found) => moves.get(found) ?? folder);
}

/** Our own models are told to leave paths from before a fork alone. An outside agent gets those paths rewritten. */
export const withoutOldFolder = (note: string): string =>
  note.replaceAll(forked, "This conversation was forked here, with a copy of its files.");
