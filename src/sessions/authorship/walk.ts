// Follows each line of some files through a checkout's checkpoints.
import type { Entry } from "../../core/entries.ts";
import type { BytePath } from "../../core/files.ts";
import { keptEntries } from "../../store/conversation/changing-entries.ts";
import { type Edit, type Readers, readEdits } from "./edits.ts";
import { type HeadMove, headMovesOf } from "./head-moves.ts";
import type { Origin } from "./origins.ts";
import { noText, type Text } from "./texts.ts";
import type { Content, Moment, Timeline } from "./timeline.ts";

/** A file at one moment. */
export interface TracedText {
  readonly content: Content;
  readonly text: Text;
  readonly origins: readonly Origin[];
  /** The names that it has had. */
  readonly names: readonly BytePath[];
  /** The step that left it so. */
  readonly step?: Entry;
  /** In Unix milliseconds. */
  readonly madeAt: number;
}

export type TracedTexts = ReadonlyMap<BytePath, TracedText>;

export interface WalkedMoment extends Moment, HeadMove {
  /** Only the files that have changed since the base. */
  readonly before: TracedTexts;
  readonly after: TracedTexts;
  /** The files from which git took lines away in this moment, as they were until then. */
  readonly shelved: TracedTexts;
}

/** What the walk remembers of a path. */
interface Past {
  readonly versions: TracedText[];
  /** The versions that git replaced, each with the runs of its lines that went. */
  readonly shelf: { readonly file: TracedText; readonly runs: readonly number[][] }[];
}

export async function walk(readers: Readers, timeline: Timeline, paths: Iterable<BytePath>): Promise<WalkedMoment[]> {
  const moves = await headMovesOf(timeline);
  const edits = await readEdits(readers, timeline, moves, paths);
  const stepIds = new Set(edits.flat().flatMap(({ step }) => step?.id ?? []));
  const hasRewind = timeline.moments.some(({ author }) => author === "rewind");
  const kept = hasRewind ? await keptEntries(timeline.checkout.runtime.store.db, [...stepIds]) : stepIds;
  const pasts = new Map<BytePath, Past>();
  const pastOf = (path: BytePath) =>
    pasts.get(path) ?? (pasts.set(path, { versions: [], shelf: [] }).get(path) as Past);

  const walked: WalkedMoment[] = [];
  for (const [index, moment] of timeline.moments.entries()) {
    const before: TracedTexts = walked.at(-1)?.after ?? new Map();
    const [after, shelved] = [new Map(before), new Map<BytePath, TracedText>()];
    for (const edit of edits[index] ?? []) {
      const [old, past] = [before.get(edit.from) ?? inBase(moment, edit), pastOf(edit.path)];
      if (!before.has(edit.from)) pastOf(edit.from).versions.push(old);
      const file = await applyEdit(readers, moment, edit, old, past);
      after.set(edit.path, file);
      if (moment.author === "rewind") continue;
      past.versions.push(file);
      const runs = edit.isReplacedByGit ? removedRuns(old, edit) : [];
      if (runs.length === 0) continue;
      pastOf(edit.from).shelf.push({ file: old, runs });
      shelved.set(edit.from, old);
    }
    if (moment.author === "rewind")
      for (const [path, file] of after) after.set(path, rewoundTo(file, pastOf(path), kept));
    walked.push({ ...moment, made: [], sources: [], ...moves[index], before, after, shelved });
  }
  return walked;
}

function inBase({ state }: Moment, { from: path, old: text = noText }: Edit): TracedText {
  const source = state.base && { commit: state.base, path };
  const origins = Array.from({ length: text.lineCount }, (_, line) => (source ? { source, line } : null));
  return { content: "base", text, origins, names: [path], madeAt: 0 };
}

/** A line is the step's if the file did not have it before, and git did not bring it. */
async function applyEdit(readers: Readers, moment: Moment, edit: Edit, old: TracedText, past: Past) {
  const { path, step, text = noText, alignment, offers } = edit;
  const origins = Array.from({ length: text.lineCount }, (_, line) =>
    // What a file held while it was binary or too large is unknown, so none of its lines is known to be new.
    alignment ? old.origins[alignment[line] ?? -1] : null,
  );
  for (const { file, runs } of moment.hasGitRun ? past.shelf.toReversed() : []) {
    if (!origins.includes(undefined)) break;
    const returned = await readers.diff.align(file.text, text);
    const places = new Map(Array.from(returned, (from, line) => [from, line]));
    // Only whole runs count, or a brace in new code would pass for one that had been put aside.
    for (const from of runs.filter((run) => run.every((each) => places.has(each))).flat()) {
      const line = places.get(from) ?? 0;
      if (origins[line] === undefined) origins[line] = file.origins[from];
    }
  }
  for (const { alignment: offered, ...source } of offers)
    for (const [line, from] of offered.entries())
      if (origins[line] === undefined && from >= 0) origins[line] = { source, line: from };

  const source = step && { entryId: step.id, path };
  return {
    content: edit.after,
    text,
    origins: origins.map((origin, line) => (origin === undefined && source ? { source, line } : (origin ?? null))),
    names: edit.names,
    step,
    // A checkpoint's time is reset when a new session takes its local files, and a recorded entry is written late.
    madeAt: Math.min(moment.createdAt, step?.createdAt ?? Infinity),
  } satisfies TracedText;
}

function removedRuns({ text }: TracedText, { alignment }: Edit): number[][] {
  const [remaining, runs] = [new Set(alignment), [] as number[][]];
  for (let line = 0; line < text.lineCount; line++) {
    if (remaining.has(line)) continue;
    if (runs.at(-1)?.at(-1) === line - 1) runs.at(-1)?.push(line);
    else runs.push([line]);
  }
  return runs;
}

/** Several steps may have left the same text. A rewind goes back to one that is still in the conversation. */
function rewoundTo(file: TracedText, { versions }: Past, kept: ReadonlySet<string>): TracedText {
  const same = versions.filter(({ text }) => text.id === file.text.id);
  const earlier = same.findLast(({ step }) => !step || kept.has(step.id)) ?? same.at(-1);
  return earlier ? { ...earlier, content: file.content } : file;
}
