import { listSome, plural } from "./text/text.ts";

/** The paths that an entry, a turn or a rewind changed. */
export interface FileChanges {
  /** Work files: those that git would commit. */
  readonly changed: readonly string[];
  /** The outermost local paths, such as `node_modules`. They are forked and rewound, and never merged. */
  readonly changedLocal: readonly string[];
}

export const noChanges: FileChanges = { changed: [], changedLocal: [] };

export const hasChanges = ({ changed, changedLocal }: FileChanges): boolean =>
  changed.length > 0 || changedLocal.length > 0;

/** Work files come first, so that a list which is cut short keeps them. */
export const allChanged = ({ changed, changedLocal }: FileChanges): string[] => [...changed, ...changedLocal];

/** Each path once, in the order in which they first changed. */
export const combineChanges = (all: readonly Partial<FileChanges>[]): FileChanges => ({
  changed: [...new Set(all.flatMap(({ changed = [] }) => changed))],
  changedLocal: [...new Set(all.flatMap(({ changedLocal = [] }) => changedLocal))],
});

/** `a.ts, b.ts; local: node_modules`, with at most `most` of each class named. */
export const listChanges = ({ changed, changedLocal }: FileChanges, most?: number): string =>
  [listSome(changed, most), changedLocal.length > 0 && `local: ${listSome(changedLocal, most)}`]
    .filter(Boolean)
    .join("; ");

/** `2 files and 1 local path`. Empty if nothing changed. */
export const countChanges = ({ changed, changedLocal }: FileChanges): string =>
  [
    changed.length > 0 && plural(changed.length, "file"),
    changedLocal.length > 0 && plural(changedLocal.length, "local path"),
  ]
    .filter(Boolean)
    .join(" and ");
