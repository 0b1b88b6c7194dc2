// Finds the versions of sessions' files that a commit may have been made of, where it is not one of their own commits.
import { groupBy } from "../../core/groups.ts";
import { writtenLines } from "../../sessions/authorship/origins.ts";
import { linesOf, noText, sumOfLines, type Text, type Texts } from "../../sessions/authorship/texts.ts";
import type { FileVersion } from "../../store/files/traces.ts";
import type { FileChange } from "./git-history.ts";
import type { KnownFile } from "./known-versions.ts";

export interface Version extends FileVersion {
  readonly file: KnownFile;
}

/**
 * Why a change is taken to have been made of a version, from the weakest reason to the strongest.
 *
 * - `contained`: it has the lines that the version's steps wrote, among other changes.
 * - `continued`: the version lay uncommitted in the user's folder, and this is the next change that was made there.
 * - `rewritten`: it has the author and date of the version's own commit.
 * - `exact`: it leaves the same file, or adds and removes the very same lines.
 */
export const evidences = ["contained", "continued", "rewritten", "exact"] as const;

export interface Candidate {
  readonly version: Version;
  readonly evidence: (typeof evidences)[number];
}

/** Blank lines and braces are in every file, so they alone never show that one text came from another. */
export const saysSomething = (line: string): boolean => /[\w\x80-\xff]/.test(line);

export const textAfter = (texts: Texts, { after, path }: FileChange): Promise<Text | undefined> | Text =>
  typeof after === "string" ? texts.ofBlob(after, path) : after;

export const textOfVersion = (texts: Texts, { blob, stored = "", file }: Version): Promise<Text | undefined> =>
  blob ? texts.ofBlob(blob, file.path) : texts.stored(stored);

/** Whether something other than its lines says that a change may be a squash of the version. */
const isExpectedIn = ({ isMerged, file }: Version, { pullNumber }: FileChange): boolean =>
  isMerged || (pullNumber !== undefined && pullNumber === file.pullNumber);

/** A reviewer may have changed some lines. Without a pull request, nothing tells a squash of pushed work from others. */
export function isContained(version: Version, change: FileChange, present: number, lacked: number): boolean {
  const { isPushed, pullNumber } = version.file;
  const mayBeReviewed = isExpectedIn(version, change) || (isPushed && pullNumber === undefined);
  return lacked === 0 || (mayBeReviewed && present > lacked);
}

export class Candidates {
  readonly #texts: Texts;
  readonly #unplaced: readonly Version[];
  readonly #byAuthorship: Map<string | undefined, Version[]>;
  readonly #byBlob: Map<string | undefined, Version[]>;
  readonly #byChange: Map<number, { version: Version }[]>;
  /** The versions that lay uncommitted in the user's folder, by the blob that they lay over. */
  readonly #byBase: Map<string | undefined, Version[]>;
  readonly #earliest: number;
  #byLine: Promise<Map<string, { version: Version; written: readonly string[] }[]>> | undefined;

  /** `unplaced` are those of `all` that have lines which no commit of theirs has brought into this history. */
  constructor(texts: Texts, all: readonly Version[], unplaced: readonly Version[]) {
    [this.#texts, this.#unplaced] = [texts, unplaced];
    this.#byAuthorship = groupBy(all, ({ authorship }) => authorship);
    this.#byBlob = groupBy(unplaced, ({ blob }) => blob);
    this.#byBase = groupBy(unplaced, ({ over }) => over);
    const changes = unplaced.flatMap((version) => changesTo(version).map((sum) => ({ version, sum })));
    this.#byChange = groupBy(changes, ({ sum }) => sum);
    this.#earliest = unplaced.reduce((earliest, { madeAt }) => Math.min(earliest, madeAt), Infinity);
  }

  async copiedIn(change: FileChange): Promise<Candidate[]> {
    const rewritten = (change.authorship && this.#byAuthorship.get(change.authorship)) || [];
    return [...(await this.#byContent(change)), ...as("rewritten", rewritten)].filter(
      ({ version }) => version.commit !== change.commit && version.madeAt <= change.madeAt,
    );
  }

  /** `drafts` are the commits that `change` was before the user rebased it. */
  continuedBy(change: FileChange, drafts: readonly FileChange[]): Candidate[] {
    const versions = [change, ...drafts].flatMap(({ before, path, madeAt }) =>
      (this.#byBase.get(before?.path === path ? before.blob : "") ?? []).filter(
        (version) => version.file.path === path && version.madeAt <= madeAt,
      ),
    );
    return as("continued", [...new Set(versions)]);
  }

  /** The user has committed some of an uncommitted version, so the rest now lies over that commit. */
  carryOver(version: Version, { after }: FileChange): void {
    if (typeof after === "string") this.#byBase.set(after, [...(this.#byBase.get(after) ?? []), version]);
  }

  async #byContent(change: FileChange): Promise<Candidate[]> {
    if (change.madeAt < this.#earliest) return [];
    const same = typeof change.after === "string" && this.#byBlob.get(change.after);
    if (same) return as("exact", same);
    const { before } = change;
    const [from, to] = await Promise.all([
      before ? this.#texts.ofBlob(before.blob, before.path) : noText,
      textAfter(this.#texts, change),
    ]);
    if (!from || !to) return [];
    const [removed, added] = differingParts(from, to);
    const sum = sumOfLines(added) - sumOfLines(removed);
    const exact = sum !== 0 && this.#byChange.get(sum)?.map(({ version }) => version);
    return exact ? as("exact", exact) : as("contained", await this.#containedIn(change, to, removed, added));
  }

  async #containedIn(
    change: FileChange,
    text: Text,
    removed: readonly string[],
    added: readonly string[],
  ): Promise<Version[]> {
    this.#byLine ??= this.#indexLines();
    const [byLine, old] = [await this.#byLine, new Set(removed)];
    const hits = [...new Set(added)].flatMap((line) => (old.has(line) ? [] : (byLine.get(line) ?? [])));
    const all = new Set(hits.length > 0 ? linesOf(text) : []);
    return [...groupBy(hits, ({ version }) => version)].flatMap(([version, found]) => {
      const written = found[0]?.written ?? [];
      const lacked = written.filter((line) => !all.has(line)).length;
      // Anybody may write one line that a session wrote too, such as an import.
      const isEnough = found.length > 1 || (lacked === 0 && isExpectedIn(version, change));
      return isEnough && isContained(version, change, written.length - lacked, lacked) ? version : [];
    });
  }

  async #indexLines() {
    const entriesOf = async (version: Version) => {
      const lines = linesOf((await textOfVersion(this.#texts, version)) ?? noText);
      const written = [...new Set(Array.from(writtenLines(version), ([place]) => lines[place] ?? ""))];
      return written.filter(saysSomething).map((line) => ({ line, version, written }));
    };
    return groupBy((await Promise.all(this.#unplaced.map(entriesOf))).flat(), ({ line }) => line);
  }
}

const as = (evidence: Candidate["evidence"], versions: readonly Version[]): Candidate[] =>
  versions.map((version) => ({ version, evidence }));

/** Any run of a checkout's commits can be squashed, so a change may start before any of the earlier ones. */
function changesTo({ file: { versions }, commit, sum, parentSums }: Version): number[] {
  const upTo = commit ? versions.slice(0, versions.findIndex((each) => each.commit === commit) + 1) : [];
  return [...new Set([...parentSums, ...upTo.flatMap((each) => each.parentSums)])].map((start) => sum - start);
}

/** Leaves out the lines that both texts start and end with, which are most of a file. */
function differingParts(from: Text, to: Text): [string[], string[]] {
  const [before, after] = [linesOf(from), linesOf(to)];
  let start = 0;
  while (start < before.length && before[start] === after[start]) start++;
  while (before.length > start && after.length > start && before.at(-1) === after.at(-1)) {
    before.pop();
    after.pop();
  }
  return [before.slice(start), after.slice(start)];
}
