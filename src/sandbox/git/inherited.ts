// Distinguishes the commits that an agent made from those that its git brought in, as by `git pull`. This is decided
// when HEAD moves, since the session's own commits may later be on the user's branches and remotes too.
import { type Author, type CheckoutState, type Inherited, inheritedBy, landingsOf } from "../../core/files.ts";
import { isOurBranch } from "../../core/names.ts";
import { leavesAt, readInside, statInside } from "../system/disk.ts";
import type { Checkout } from "./checkout.ts";
import { type Graph, newestOf, readGraph } from "./graph.ts";
import { copiedRefs } from "./refs.ts";

/** What the checkout has inherited, now that `author` has moved its HEAD. */
export async function inheritedAfter(checkout: Checkout, before: CheckoutState, now: CheckoutState, author: Author) {
  const inherited = await withoutAbortedSync(checkout, before, now);
  const heads = [now.head, now.merging?.head].flatMap((head) => head ?? []);
  if (heads.every((head) => head === before.head || head === before.merging?.head)) return inherited;
  // In the user's own folder, a commit that none of the session's calls made is theirs.
  if (checkout.here) return author === "outside" && now.head ? [{ commit: now.head }] : inherited;

  const known = [...inheritedBy(before), ...landingsOf(before).flatMap(({ commit, as }) => [commit, as])];
  const graph = await graphOf(checkout, [...heads, ...(before.head ? [before.head] : [])], known);
  const own = ownCommits(checkout, graph, before.head);
  const unsure = [...graph.keys()].filter((commit) => !own?.has(commit));
  if (!own || unsure.length === 0) return inherited;

  const nowhereElse = await graphOf(checkout, unsure, [...known, ...(await othersTips(checkout))]);
  const theirs = unsure.filter((commit) => !nowhereElse.has(commit));
  const newest = newestOf(graph, theirs).map((commit): Inherited => ({ commit }));
  return newest.length > 0 ? [...(inherited ?? []), ...newest] : inherited;
}

/** The session never built on an aborted sync's commit, so none of its own commits can be an amend of that one. */
async function withoutAbortedSync(checkout: Checkout, { merging, inherited }: CheckoutState, now: CheckoutState) {
  if (!merging?.result || now.merging?.head === merging.head || !now.head) return inherited;
  if ((await graphOf(checkout, [merging.head], [now.head])).size === 0) return inherited;
  return inherited?.map((each) => (each.commit === merging.head ? { commit: each.commit } : each));
}

/** Parents come before their children. */
const graphOf = ({ objects }: Checkout, tips: readonly string[], without: readonly string[]) =>
  readGraph(objects, tips, without, { flags: ["--topo-order", "--reverse"] });

/** Matches a reflog line in which git created the commit, and did not only move to it. */
const madeCommit =
  /^\w+ (\w+) [^\t\n]*\t(?:(?:commit|cherry-pick|revert|am)\b|[^:\n]*(?:\((?:pick|reword|edit|squash|fixup|continue|merge)\):|: Merge made by))/gm;

/** Matches a reflog line with no reason, which is how we move HEAD. */
const setByUs = /^\w+ (\w+) [^\t\n]*$/gm;

/** The commits that HEAD had before or that were made here, and their descendants. Undefined without a reflog. */
function ownCommits({ gitDir }: Checkout, graph: Graph, earlierHead: string | null): Set<string> | undefined {
  if (!statInside(gitDir, "logs/HEAD")) return undefined;
  const set = Array.from(readInside(gitDir, "logs/HEAD").matchAll(setByUs), ([, commit]) => commit);
  const own = new Set([earlierHead, ...set].flatMap((commit) => (commit && graph.has(commit) ? commit : [])));
  for (const commit of own) for (const parent of graph.get(commit) ?? []) if (graph.has(parent)) own.add(parent);
  for (const log of leavesAt(gitDir, "logs"))
    for (const [, commit = ""] of readInside(gitDir, log).matchAll(madeCommit)) if (graph.has(commit)) own.add(commit);
  for (const [commit, parents] of graph) if (parents.some((parent) => own.has(parent))) own.add(commit);
  return own;
}

/** Matches a reset to a branch by name, but not one that goes back by `HEAD~` or by a commit's id. */
const resetToBranch = /\t(?:reset: moving|branch: Reset) to (?!(?:ORIG_)?HEAD$|[0-9a-f]{4,}$)[^\s~^@]+$/m;

/** The last merge, marked if the agent has restarted from a branch: its copy of `main` predates that merge. */
export function landedAfter({ gitDir, record }: Checkout, before: CheckoutState, now: CheckoutState) {
  const { landed } = before;
  if (!landed || landed.restarted || now.head === before.head) return landed;
  const since = (log: string) => readInside(gitDir, log).split(` ${landed.commit} `).slice(1).at(-1) ?? "";
  const logs = ["logs/HEAD", `logs/refs/heads/${record.branch}`];
  return logs.some((log) => resetToBranch.test(since(log))) ? { ...landed, restarted: true as const } : landed;
}

/** The user's branches and tags, and what was fetched. Sessions' branches are left out, since an agent may adopt them. */
async function othersTips(checkout: Checkout): Promise<string[]> {
  const remote = await checkout.refs.maybe(["for-each-ref", "--format=%(refname) %(objectname)", "refs/remotes"]);
  const refs = [...copiedRefs(checkout), ...(remote?.split("\n").map((line) => line.split(" ")) ?? [])];
  const fetched = readInside(checkout.gitDir, "FETCH_HEAD").matchAll(/^(\w+)\t[^'\n]*'?([^'\n]*)/gm);
  return [
    ...refs.map(([ref = "", commit = ""]) => ({ commit, name: ref.replace(/^refs\/(heads|remotes\/[^/]+)\//, "") })),
    ...Array.from(fetched, ([, commit = "", name = ""]) => ({ commit, name })),
  ].flatMap(({ commit, name }) => (isOurBranch(name) ? [] : commit));
}
