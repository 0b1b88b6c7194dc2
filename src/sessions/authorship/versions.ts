// Picks the versions of a checkout's files that may have reached the user's history, with the origin of each line.
import { type BytePath, type Landed, landingsOf } from "../../core/files.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import type { FileVersion } from "../../store/files/traces.ts";
import type { Readers } from "./edits.ts";
import { type Commit, listCommits } from "./head-moves.ts";
import { type Origin, packOrigins } from "./origins.ts";
import { linesOf, noText, sumOfLines } from "./texts.ts";
import type { Timeline } from "./timeline.ts";
import { type TracedText, type WalkedMoment, walk } from "./walk.ts";

interface OwnCommit extends Commit {
  /** A merge made it of the work, so it may hold what the branch had and the checkout did not. */
  readonly landed?: Landed;
  /** The moment whose files it was made of. */
  readonly moment: WalkedMoment;
}

/** For each path, its versions, oldest first. */
export async function versionsOf(readers: Readers, timeline: Timeline, paths: readonly BytePath[]) {
  const { checkout } = timeline;
  const moments = await walk(readers, timeline, paths);
  const commits = await ownCommitsOf(checkout, moments);
  const merged = mergedAmong(commits.flat(), moments);
  const ofPath = async (path: BytePath) => {
    const found = moments.flatMap((moment, index) => [
      ...(checkout.here ? uncommittedAt(moment, path, index === moments.length - 1) : []).map(({ file, head }) =>
        uncommittedVersion(readers, path, file, head),
      ),
      ...(commits[index] ?? []).map((commit) => committedVersion(readers, path, commit, merged.has(commit.id))),
    ]);
    return [path, (await Promise.all(found)).filter((version) => version !== undefined)] as const;
  };
  return new Map<BytePath, FileVersion[]>(await Promise.all(paths.map(ofPath)));
}

/** For each moment, the commits that were made in it, in the checkout or by a merge. */
async function ownCommitsOf({ user }: Checkout, moments: readonly WalkedMoment[]): Promise<OwnCommit[][]> {
  const [seen, all] = [new Set<string>(), [] as OwnCommit[][]];
  for (const now of moments) {
    const commits = now.made.map((commit): OwnCommit => ({ ...commit, moment: now }));
    for (const { id } of now.made) seen.add(id);
    for (const landed of landingsOf(now.state).filter(({ as }) => !seen.has(as))) {
      // A forge merges what was pushed. A later step may have written a line that a reviewer also added there.
      const moment = landed.onForge ? moments.find((each) => hasCommitted(each, landed.commit)) : now;
      seen.add(landed.as);
      if (!moment) continue;
      // Store 10 did not record where the branch was, and always landed one commit.
      const range = [landed.as, `^${landed.commit}`, `^${landed.onto?.tip ?? `${landed.as}^`}`];
      for (const commit of await listCommits(user, range)) commits.push({ ...commit, landed, moment });
    }
    all.push(commits);
  }
  return all;
}

const hasCommitted = ({ made, state }: WalkedMoment, commit: string): boolean =>
  state.head === commit || made.some(({ id }) => id === commit);

/** The ids of those of `commits`, which are oldest first, that merges of ours have taken. */
function mergedAmong(commits: readonly Commit[], moments: readonly WalkedMoment[]): Set<string> {
  const landings = moments.flatMap(({ state }) => landingsOf(state)).filter(({ onForge }) => !onForge);
  const merged = new Set(landings.flatMap(({ commit, as }) => [commit, as]));
  for (const { id, parents } of commits.toReversed())
    if (merged.has(id)) for (const parent of parents) merged.add(parent);
  return merged;
}

async function committedVersion(readers: Readers, path: BytePath, commit: OwnCommit, isMerged: boolean) {
  const { texts, diff } = readers;
  const { id, parents, authorship, landed, moment } = commit;
  const files = [moment.after.get(path), moment.before.get(path)].filter((file) => file !== undefined);
  if (files.length === 0) return undefined;
  const [blob, ...earlier] = await Promise.all([id, ...parents].map((each) => texts.blobAt(each, path)));
  if (!blob || earlier.some((each) => each?.id === blob.id)) return undefined;
  const names = files.flatMap((file) => file.names);
  const [text, parentSums] = await Promise.all([texts.ofBlob(blob.id, path), sumsIn(readers, parents, path, names)]);
  if (!text) return undefined;

  // A commit need not hold a file as any checkpoint has it: part of it can be staged, or it can change afterwards.
  const alignments = await Promise.all(files.map((file) => diff.align(file.text, text)));
  const itself = { commit: id, path };
  const origins = Array.from({ length: text.lineCount }, (_, line): Origin => {
    const known = files.map((file, index) => file.origins[alignments[index]?.[line] ?? -1]);
    const origin = known.find((each) => each !== undefined);
    return origin === undefined ? { source: itself, line } : origin;
  });
  return {
    commit: id,
    authorship,
    blob: blob.id,
    over: landed?.staged && (earlier[0]?.id ?? ""),
    isMerged: isMerged || undefined,
    madeAt: Number.parseInt(authorship, 10) * 1000,
    sum: sumOfLines(linesOf(text)),
    parentSums,
    ...packOrigins(origins),
  } satisfies FileVersion;
}

/** In the user's own folder, they can commit a file as it was before HEAD moved, before a stash, or at the end. */
function uncommittedAt(moment: WalkedMoment, path: BytePath, isLast: boolean) {
  const { before, after, shelved, state, previous } = moment;
  const earlier = state.head !== previous.head ? before.get(path) : shelved.get(path);
  const last = isLast ? after.get(path) : undefined;
  return [
    ...(earlier ? [{ file: earlier, head: previous.head }] : []),
    ...(last ? [{ file: last, head: state.head }] : []),
  ];
}

async function uncommittedVersion(readers: Readers, path: BytePath, file: TracedText, head: string | null) {
  const { content, text, names, madeAt, origins } = file;
  if (typeof content !== "object" || (await readers.texts.atCommit(head, path))?.id === text.id) return undefined;
  return {
    stored: content.stored,
    over: (head && (await readers.texts.blobAt(head, path))?.id) ?? "",
    madeAt,
    sum: sumOfLines(linesOf(text)),
    parentSums: await sumsIn(readers, head ? [head] : [], path, names),
    ...packOrigins(origins),
  } satisfies FileVersion;
}

/** The sums of what a file may have been changed from in these commits, where it may have had another name. */
async function sumsIn({ texts }: Readers, commits: readonly string[], path: BytePath, names: readonly BytePath[]) {
  const found = commits.flatMap((commit) => [...new Set([path, ...names])].map((name) => texts.atCommit(commit, name)));
  const all = commits.length > 0 ? await Promise.all(found) : [noText];
  return [...new Set(all.flatMap((text) => (text ? sumOfLines(linesOf(text)) : [])))];
}
