// An amend, a rebase or a commit of staged work keeps changes under a new commit, so only their content can match them.
import type { BytePath } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { linesOfBlobs } from "../../git/objects.ts";
import { type TreeChange, treeChanges } from "../../git/trees.ts";

export type TreeRange = readonly [from: string, to: string];

/** For each path that one range changes, the share of that change which the other range has too, from 0 to 1. */
export type Overlap = ReadonlyMap<BytePath, number>;

/** Returns the overlap of each range with the other. */
export async function overlapOf(checkout: Checkout, ours: TreeRange, theirs: TreeRange): Promise<[Overlap, Overlap]> {
  const git = checkout.objects;
  const [changes, others] = await Promise.all([treeChanges(git, ...ours), treeChanges(git, ...theirs)]);
  const ofOurs = new Map(changes.map(({ path }) => [path, 0]));
  const ofTheirs = new Map(others.map(({ path }) => [path, 0]));
  const otherAt = new Map(others.map((other) => [other.path, other]));
  const unsure: [TreeChange, TreeChange][] = [];
  for (const change of changes) {
    const other = otherAt.get(change.path);
    if (other?.id === change.id) for (const shares of [ofOurs, ofTheirs]) shares.set(change.path, 1);
    else if (other) unsure.push([change, other]);
  }

  const lines = await linesOfBlobs(git, unsure.flat().flatMap(blobsOf));
  /** Lines without a word are left out, since a blank line or a lone brace could come from anywhere. */
  const onlyIn = (blob: string, beside: string) => {
    const had = new Set(lines.get(beside));
    return new Set(lines.get(blob)?.filter((line) => /[\w\x80-\xff]/.test(line) && !had.has(line)));
  };
  for (const [change, other] of unsure) {
    const added = onlyIn(change.id, change.oldId);
    const [ourLines, theirLines] =
      added.size > 0
        ? [added, onlyIn(other.id, other.oldId)]
        : [onlyIn(change.oldId, change.id), onlyIn(other.oldId, other.id)];
    const common = [...ourLines].filter((line) => theirLines.has(line)).length;
    ofOurs.set(change.path, common && common / ourLines.size);
    ofTheirs.set(change.path, common && common / theirLines.size);
  }
  return [ofOurs, ofTheirs];
}

/** A smaller overlap may be chance: two unrelated changes can add the same import. */
export const minOverlap = 0.5;

/** Each file counts the same, so that a lock file does not outweigh the rest. */
export const mostlyOverlaps = (shares: Overlap): boolean =>
  shares.size > 0 && [...shares.values()].reduce((sum, share) => sum + share) >= minOverlap * shares.size;

export const partlyOverlaps = (shares: Overlap): boolean => [...shares.values()].some((share) => share > 0);

const isBlob = (mode: string) => /^1[02]/.test(mode);

const blobsOf = ({ oldMode, oldId, mode, id }: TreeChange): string[] => [
  ...(isBlob(oldMode) ? [oldId] : []),
  ...(isBlob(mode) ? [id] : []),
];
