// Tells the commits that were made between two checkpoints from those that git brought in.
import { inheritedBy } from "../../core/files.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { type Git, lineSeparated } from "../../sandbox/git/git.ts";
import { headFolderOf } from "../../sandbox/git/head.ts";
import { readInside } from "../../sandbox/system/disk.ts";
import type { Moment, Timeline } from "./timeline.ts";

export interface Commit {
  readonly id: string;
  readonly parents: readonly string[];
  /** The author's date, in Unix seconds, and address. */
  readonly authorship: string;
  /** The committer's address. */
  readonly committer: string;
}

export interface HeadMove {
  /** The commits that were made of the checkout's own files, oldest first. */
  readonly made: readonly Commit[];
  /** The commits that those stand on. What git wrote to the folder came from one of them. */
  readonly sources: readonly string[];
}

export const authorshipFormat = "%at %ae";

/** `range` is what `git rev-list` reads from its input. Parents come before their children. */
export async function listCommits(git: Git, range: readonly string[]): Promise<Commit[]> {
  const format = ["--no-commit-header", `--format=%H %P%x00${authorshipFormat}%x00%ce`];
  const args = ["rev-list", "--topo-order", "--reverse", ...format, "--ignore-missing", "--stdin"];
  return (await git.lines(args, { input: lineSeparated(range) })).map((line) => {
    const [ids = "", authorship = "", committer = ""] = line.split("\0");
    const [id = "", ...parents] = ids.trim().split(" ");
    return { id, parents, authorship, committer };
  });
}

/** One for each moment. */
export async function headMovesOf({ checkout, moments }: Timeline): Promise<HeadMove[]> {
  let reflog: ReflogLine[] | undefined;
  const moves: HeadMove[] = [];
  for (const moment of moments) {
    const { state, previous, author } = moment;
    const mayHaveCommitted = state.head !== previous.head && (author === "session" || !checkout.here);
    if (mayHaveCommitted) reflog ??= readReflog(checkout);
    const made = reflog && mayHaveCommitted && author !== "rewind" ? await madeIn(checkout, moment, reflog) : [];
    const known = new Set(inheritedBy(previous));
    const arrived = inheritedBy(state).filter((commit) => !known.has(commit));
    const all = [state.head, ...made.flatMap(({ parents }) => parents), state.merging?.head, ...arrived];
    const sources = all.flatMap((commit) => (commit && !made.some(({ id }) => id === commit) ? commit : []));
    // A sync that only moves on to others' commits is logged as if it had made them.
    if (state.head && !checkout.here && ![...moment.changes.values()].some(({ step }) => step))
      sources.push(state.head);
    moves.push({ made, sources: [...new Set(sources)] });
  }
  return moves;
}

async function madeIn(checkout: Checkout, { state, previous, createdAt }: Moment, reflog: readonly ReflogLine[]) {
  const known = [previous.head, ...inheritedBy(state)].flatMap((commit) => (commit ? `^${commit}` : []));
  const added = state.head ? await listCommits(checkout.user, [state.head, ...known]) : [];
  const logged = linesBetween(reflog, previous.head, state.head);
  if (logged) {
    const byGit = logged.filter(({ reason }) => madeHere.test(reason)).map(({ to }) => to);
    const made = new Set([...byGit, ...logged.flatMap(({ to, reason }) => (reason ? [] : chainTo(to, added)))]);
    return added.filter(({ id }) => made.has(id));
  }
  // The user's reflog expires, and nothing else says what their folder has pulled.
  const isOfThatTime = ({ authorship }: Commit) =>
    Math.abs(createdAt - Number.parseInt(authorship, 10) * 1000) < 60_000;
  return checkout.here ? added.filter(isOfThatTime) : added;
}

/** A move of ours is logged once, with no reason, although a sync makes several commits: the work's, then a merge or more. */
function chainTo(tip: string, added: readonly Commit[]): string[] {
  const chain: Commit[] = [];
  for (const commit of added.toReversed()) {
    const child = chain.at(-1);
    if (child ? commit.id === child.parents[0] && commit.committer === child.committer : commit.id === tip)
      chain.push(commit);
  }
  return chain.map(({ id }) => id);
}

/** The reasons that git logs for a commit of the folder's own work. A cherry-pick's lines may be anybody's. */
const madeHere =
  /^(?:commit\b|revert\b|[^:]*(?:\((?:pick|reword|edit|squash|fixup|continue|merge)\):|: Merge made by))/;

interface ReflogLine {
  readonly from: string | null;
  readonly to: string;
  readonly reason: string;
}

function readReflog(checkout: Checkout): ReflogLine[] {
  const lines = readInside(headFolderOf(checkout), "logs/HEAD").matchAll(/^(\w+) (\w+) [^\t\n]*\t?(.*)$/gm);
  return Array.from(lines, ([, from = "", to = "", reason = ""]) => ({
    from: /^0+$/.test(from) ? null : from,
    to,
    reason,
  }));
}

/** The lines for the first time that HEAD went from one commit to the other. Undefined if the log does not have it. */
function linesBetween(reflog: readonly ReflogLine[], from: string | null, to: string | null) {
  let start: number | undefined;
  for (const [index, line] of reflog.entries()) {
    if (line.from === from) start = index;
    if (start !== undefined && line.to === to) return reflog.slice(start, index + 1);
  }
  return undefined;
}
