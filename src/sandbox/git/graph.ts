import { type Git, type GitOptions, lineSeparated } from "./git.ts";

/** Maps each commit to its parents. */
export type Graph = ReadonlyMap<string, readonly string[]>;

/** Reads the commits that lead up to `tips` and not to `without`. Those that git lacks are ignored. */
export async function readGraph(
  git: Git,
  tips: Iterable<string>,
  without: readonly string[],
  { flags, allow }: { flags: readonly string[] } & Pick<GitOptions, "allow">,
): Promise<Graph> {
  const input = lineSeparated([...tips, ...without.map((commit) => `^${commit}`)]);
  const lines = await git.lines(["rev-list", "--parents", "--ignore-missing", ...flags, "--stdin"], { input, allow });
  return new Map(lines.map((line) => line.split(" ")).map(([commit = "", ...parents]) => [commit, parents]));
}

/** Returns the `commits` that are not a parent of another of them. */
export function newestOf(graph: Graph, commits: readonly string[]): string[] {
  const parents = new Set(commits.flatMap((commit) => graph.get(commit) ?? []));
  return commits.filter((commit) => !parents.has(commit));
}
