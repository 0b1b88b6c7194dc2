// Decides which version of a session's file each commit was made of, and so where the lines that it added came from.
import type { BytePath } from "../../core/files.ts";
import { groupBy } from "../../core/groups.ts";
import type { Readers } from "../../sessions/authorship/edits.ts";
import { entryIdOf, type Origin, unpackOrigins, writtenLines } from "../../sessions/authorship/origins.ts";
import { linesOf, type Text } from "../../sessions/authorship/texts.ts";
import {
  type Candidate,
  Candidates,
  evidences,
  isContained,
  saysSomething,
  textAfter,
  textOfVersion,
  type Version,
} from "./candidates.ts";
import type { AddedLine, FileChange, FileHistory } from "./git-history.ts";
import type { KnownFile } from "./known-versions.ts";

/** What a version says of the lines of a commit. Undefined for a line that it does not have. */
interface Claim {
  readonly version: Version;
  /** The stronger the evidence, the higher. */
  readonly rank: number;
  originOf(line: number): Origin | undefined;
}

const ownCommitRank = 2 * evidences.length;

/** Of two sessions that made the same change, the one whose work has left it is the author. */
const rankOf = ({ version, evidence }: Candidate): number =>
  2 * evidences.indexOf(evidence) + Number(version.file.isDelivered || version.over !== undefined);

const keyOf = ({ commit, path }: { commit?: string; path: BytePath }): string => `${commit}:${path}`;

/** The origin of each of the `added` lines: a step, a commit that a session took it from, or none. */
export async function originsOf(
  readers: Readers,
  added: readonly AddedLine[],
  history: FileHistory,
  files: readonly KnownFile[],
): Promise<Origin[]> {
  const versions = files.flatMap((file) => file.versions.map((version): Version => ({ ...version, file })));
  const claims = new Map<string, Claim[]>();
  const placed = new PlacedLines(history);
  for (const [key, own] of groupBy(versions, ({ commit, file }) => keyOf({ commit, path: file.path }))) {
    const commit = own[0]?.commit;
    if (!commit) continue;
    claims.set(key, own.map(ownClaim));
    if (history.parents.has(commit))
      for (const version of own) for (const [, line] of writtenLines(version)) placed.add(line, commit);
  }
  const originOf = (line: AddedLine) => strongest(claims.get(keyOf(line)) ?? [], line.line);

  const unplaced = versions.filter((version) => [...writtenLines(version)].some(([, line]) => !placed.has(line)));
  const candidates = new Candidates(readers.texts, versions, unplaced);
  // A session's own commit is settled, unless it took lines from elsewhere, as a cherry-pick does.
  const borrowing = new Set(added.filter((line) => isBorrowed(originOf(line))).map(keyOf));
  const drafts = groupBy(history.drafts ?? [], ({ authorship }) => authorship);
  const continuedBy = (change: FileChange) => candidates.continuedBy(change, drafts.get(change.authorship) ?? []);
  const copiesIn = async (change: FileChange) => {
    const copies = claims.has(keyOf(change)) && !borrowing.has(keyOf(change)) ? [] : await candidates.copiedIn(change);
    // All comparisons are asked for at once here, so that one run of git makes them.
    await Promise.all([...copies, ...continuedBy(change)].map((each) => compare(readers, each, change)));
    return copies;
  };
  const copies = await Promise.all(history.changes.map(copiesIn));

  for (const [index, change] of history.changes.entries()) {
    for (const candidate of [...(copies[index] ?? []), ...continuedBy(change)]) {
      const claim = await claimOf(readers, candidate, change, placed);
      if (!claim) continue;
      claims.set(keyOf(change), [...(claims.get(keyOf(change)) ?? []), claim]);
      if (candidate.version.over !== undefined) candidates.carryOver(candidate.version, change);
    }
  }
  return added.map(originOf);
}

const isBorrowed = (origin: Origin): boolean => origin !== null && "commit" in origin.source;

const ownClaim = (version: Version): Claim => ({
  version,
  rank: ownCommitRank + Number(version.file.isDelivered),
  originOf: unpackOrigins(version),
});

/** Maps each line of the change's file to its place in the version. It needs no reading where the two are one blob. */
async function compare({ texts, diff }: Readers, { version, evidence }: Candidate, change: FileChange) {
  if (evidence === "exact" && version.blob === change.after) return { placeOf: (line: number) => line };
  const [from, to] = await Promise.all([textOfVersion(texts, version), textAfter(texts, change)]);
  if (!from || !to) return undefined;
  const alignment = await diff.align(from, to);
  return { placeOf: (line: number) => alignment[line] ?? -1, kept: new Set(alignment), text: from };
}

/** Undefined unless the change has lines that the version's steps wrote, and that no earlier commit has brought. */
async function claimOf(readers: Readers, candidate: Candidate, change: FileChange, placed: PlacedLines) {
  const { version, evidence } = candidate;
  const compared = await compare(readers, candidate, change);
  if (!compared) return undefined;
  const { placeOf, kept, text } = compared;
  const awaited = [...writtenLines(version)].filter(([, line]) => !placed.isBefore(line, change.commit));
  const brought = awaited.filter(([place]) => kept?.has(place) ?? true);
  const places = new Set(brought.map(([place]) => place));
  if (places.size === 0 || (evidence !== "exact" && wordyAt(text, places) === 0)) return undefined;
  const lacked = new Set(awaited.flatMap(([place]) => (places.has(place) ? [] : place)));
  if (evidence === "contained" && !isContained(version, change, wordyAt(text, places), wordyAt(text, lacked)))
    return undefined;
  for (const [, line] of brought) placed.add(line, change.commit);
  const inVersion = unpackOrigins(version);
  const originOf = (line: number) => {
    const origin = placeOf(line) < 0 ? undefined : inVersion(placeOf(line));
    return entryIdOf(origin) && !places.has(placeOf(line)) ? undefined : origin;
  };
  return { version, rank: rankOf(candidate), originOf } satisfies Claim;
}

/** How many of the lines at these places say something. */
const wordyAt = (text: Text | undefined, places: ReadonlySet<number>): number =>
  text ? linesOf(text).filter((line, place) => places.has(place) && saysSomething(line)).length : 0;

/** The step that the best evidence names. If equal evidence names two, the line has none. */
function strongest(claims: readonly Claim[], line: number): Origin {
  const answers = claims
    .map((claim) => ({ ...claim, origin: claim.originOf(line) }))
    .sort((a, b) => b.rank - a.rank || b.version.madeAt - a.version.madeAt);
  const isByHand = answers.some(({ rank, origin }) => rank >= ownCommitRank && origin === null);
  // What one session found in the user's folder may be what an earlier one left there.
  const steps = answers.filter(({ origin, version }) => entryIdOf(origin) && (!isByHand || version.stored));
  const [best] = steps;
  if (!best) return isByHand ? null : (answers.find(({ origin }) => origin)?.origin ?? null);
  // In one folder, or in one checkout, the later version has replaced the earlier.
  const isRival = ({ rank, version, origin }: (typeof steps)[number]) =>
    rank === best.rank &&
    entryIdOf(origin) !== entryIdOf(best.origin) &&
    version.file !== best.version.file &&
    (version.over === undefined || best.version.over === undefined);
  return steps.some(isRival) ? null : (best.origin ?? null);
}

/** The commits that have brought each written line into a history. Whoever adds it again after that has written it anew. */
class PlacedLines {
  readonly #parents: FileHistory["parents"];
  readonly #order: Map<string, number>;
  readonly #commits = new Map<string, string[]>();
  readonly #isAncestor = new Map<string, boolean>();

  constructor({ parents }: FileHistory) {
    this.#parents = parents;
    this.#order = new Map(Array.from(parents.keys(), (commit, index) => [commit, index]));
  }

  add(line: string, commit: string): void {
    const commits = this.#commits.get(line);
    if (commits) commits.push(commit);
    else this.#commits.set(line, [commit]);
  }

  has(line: string): boolean {
    return this.#commits.has(line);
  }

  isBefore(line: string, commit: string): boolean {
    return this.#commits.get(line)?.some((earlier) => this.#leadsTo(earlier, commit)) ?? false;
  }

  #leadsTo(earlier: string, commit: string): boolean {
    const known = this.#isAncestor.get(earlier + commit);
    if (known !== undefined) return known;
    const [reached, floor] = [new Set(this.#parents.get(commit)), this.#order.get(earlier) ?? Infinity];
    // A set's loop also visits what is added to it.
    for (const each of reached)
      if ((this.#order.get(each) ?? -1) > floor)
        for (const parent of this.#parents.get(each) ?? []) reached.add(parent);
    this.#isAncestor.set(earlier + commit, reached.has(earlier));
    return reached.has(earlier);
  }
}
