// Reads what each checkpoint did to some files, under whatever names they had.
import type { BytePath } from "../../core/files.ts";
import type { HeadMove } from "./head-moves.ts";
import type { Alignment, LineDiff } from "./line-diff.ts";
import { noText, type Text, type Texts } from "./texts.ts";
import type { Change, Content, Moment, Timeline } from "./timeline.ts";

export interface Readers {
  readonly texts: Texts;
  readonly diff: LineDiff;
}

export interface Edit extends Change {
  readonly path: BytePath;
  /** The file's name before, which differs if it was renamed. */
  readonly from: BytePath;
  /** All the names that it has had, the present one first. Other branches may still know it by any of them. */
  readonly names: readonly BytePath[];
  /** Undefined where the file was, or is, no text. */
  readonly old: Text | undefined;
  readonly text: Text | undefined;
  readonly alignment: Alignment | undefined;
  /** The file in each commit that git may have taken lines from. */
  readonly offers: readonly Offer[];
  /** Whether git put the file back as a commit has it, as a stash does, so that what it removed may return. */
  readonly isReplacedByGit: boolean;
}

interface Offer {
  readonly commit: string;
  readonly path: BytePath;
  readonly alignment: Alignment;
}

export const readContent = ({ texts }: Readers, { state }: Moment, path: BytePath, content: Content) =>
  content === "none" ? noText : content === "base" ? texts.atCommit(state.base, path) : texts.stored(content.stored);

/** For each moment, its edits to `paths` and to the files that were renamed to them. */
export async function readEdits(
  readers: Readers,
  timeline: Timeline,
  moves: readonly HeadMove[],
  paths: Iterable<BytePath>,
): Promise<Edit[][]> {
  const wanted = new Set(paths);
  const renames: Map<BytePath, BytePath>[] = [];
  for (const moment of timeline.moments.toReversed()) {
    const found = await renamesIn(readers, moment, wanted);
    for (const from of found.values()) wanted.add(from);
    renames.unshift(found);
  }
  const names = new Map<BytePath, readonly BytePath[]>();
  const editsOf = (moment: Moment, index: number) =>
    [...moment.changes].flatMap(([path, change]) => {
      if (!wanted.has(path)) return [];
      const from = renames[index]?.get(path) ?? path;
      const all = [...new Set([path, ...(names.get(from) ?? [from])])];
      names.set(path, all);
      return readEdit(readers, moment, moves[index], { ...change, path, from, names: all });
    });
  return Promise.all(timeline.moments.map((moment, index) => Promise.all(editsOf(moment, index))));
}

/** Maps each of the `wanted` paths that a moment renamed a file to, to that file's earlier name. */
async function renamesIn(readers: Readers, moment: Moment, wanted: ReadonlySet<BytePath>) {
  const isStored = (content: Content) => typeof content === "object";
  const all = [...moment.changes];
  const mayBeAdded = all.filter(
    ([path, { before, after }]) => wanted.has(path) && !isStored(before) && after !== "none",
  );
  const mayBeDeleted = all.filter(([, { after }]) => !isStored(after));
  if (mayBeAdded.length === 0 || mayBeDeleted.length === 0) return new Map<BytePath, BytePath>();

  // Only the base commit knows whether a path that is as in the base holds a file.
  const filesOf = async (changes: typeof all, has: "before" | "after", lacks: "before" | "after") => {
    const read = async ([path, change]: (typeof all)[number]) => {
      const isAbsent = (await readContent(readers, moment, path, change[lacks])) === noText;
      const text = isAbsent ? await readContent(readers, moment, path, change[has]) : undefined;
      return text?.lineCount ? [{ path, text }] : [];
    };
    return (await Promise.all(changes.map(read))).flat();
  };
  const added = await filesOf(mayBeAdded, "after", "before");
  const deleted = added.length > 0 ? await filesOf(mayBeDeleted, "before", "after") : [];
  const textsOf = (files: typeof added) => files.map(({ text }) => text);
  const found = deleted.length > 0 ? await readers.diff.renames(textsOf(deleted), textsOf(added)) : [];
  return new Map(Array.from(found, ([to, from]) => [added[to]?.path ?? "", deleted[from]?.path ?? ""]));
}

async function readEdit(
  readers: Readers,
  moment: Moment,
  move: HeadMove | undefined,
  change: Change & Pick<Edit, "path" | "from" | "names">,
): Promise<Edit> {
  const { path, from, names, after, step } = change;
  const { state, previous, hasGitRun } = moment;
  const before = moment.changes.get(from)?.before ?? change.before;
  const sources = hasGitRun ? (move?.sources ?? []) : [];
  const inSources = sources.flatMap((commit) => names.map((name) => ({ commit, path: name })));
  const [old, text, ...offered] = await Promise.all([
    readContent(readers, moment, from, before),
    readContent(readers, moment, path, after),
    ...inSources.map((source) => readers.texts.atCommit(source.commit, source.path)),
  ]);
  const [alignment, ...alignments] = await Promise.all(
    [old, ...offered].map((other) => other && text && readers.diff.align(other, text)),
  );
  const offers = inSources.flatMap((source, index) => {
    const each = alignments[index];
    return each ? { ...source, alignment: each } : [];
  });
  const atHead = offered[inSources.findIndex(({ commit }) => commit === state.head)];
  // A commit that was made by hand in the user's folder looks like one that was checked out.
  const isAsAtHead =
    atHead !== undefined && atHead.id === text?.id && (step !== undefined || state.head === previous.head);
  const isReplacedByGit = hasGitRun && (isAsAtHead || state.operation !== undefined);
  return { ...change, before, old, text, alignment, offers, isReplacedByGit };
}
