// An amend, a rebase or a commit of staged work keeps changes under a new commit. Only their content then shows that.
import type { BytePath } from "../../core/files.ts";
import { type TreeChange, treeChanges } from "../checkpoints/git-tree.ts";
import type { Checkout } from "../git/checkout.ts";
import { linesOfBlobs } from "../git/objects.ts";

/** Two commits or trees. */
export type Step = readonly [from: string, to: string];

/** The paths that `step` changes: those in which one of `others` has at least a part of that change, and the rest. */
export async function sharedChanges(checkout: Checkout, step: Step, others: readonly Step[]) {
  const { objects: git } = checkout;
  const changes = new Map((await treeChanges(git, ...step)).map((change) => [change.path, change]));
  const theirs = (await Promise.all(others.map((other) => treeChanges(git, ...other)))).flat();
  const pairs = theirs.flatMap((other) => {
    const change = changes.get(other.path);
    return change ? [{ change, other }] : [];
  });
  const shared = new Set<BytePath>(pairs.flatMap(({ change, other }) => (change.id === other.id ? change.path : [])));

  const unsure = pairs.filter(({ change }) => !shared.has(change.path));
  const lines = await linesOfBlobs(
    git,
    unsure.flatMap(({ change, other }) => [...blobsOf(change), ...blobsOf(other)]),
  );
  /** A blank line or a lone brace says nothing of where it came from. */
  const onlyIn = (blob: string, beside: string) => {
    const had = new Set(lines.get(beside));
    return (lines.get(blob) ?? []).filter((line) => /[\w\x80-\xff]/.test(line) && !had.has(line));
  };
  for (const { change, other } of unsure) {
    const added = onlyIn(change.id, change.oldId);
    const [ours, theirLines] =
      added.length > 0
        ? [added, new Set(onlyIn(other.id, other.oldId))]
        : [onlyIn(change.oldId, change.id), new Set(onlyIn(other.oldId, other.id))];
    if (ours.some((line) => theirLines.has(line))) shared.add(change.path);
  }
  return { shared: [...shared], rest: [...changes.keys()].filter((path) => !shared.has(path)) };
}

const isBlob = (mode: string) => /^1[02]/.test(mode);

export const blobsOf = ({ oldMode, oldId, mode, id }: TreeChange): string[] => [
  ...(isBlob(oldMode) ? [oldId] : []),
  ...(isBlob(mode) ? [id] : []),
];
