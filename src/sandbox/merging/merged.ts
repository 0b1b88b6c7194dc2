// Whether sandboxes' work is merged, at a cost in git calls that does not grow with their number.
import { groupBy } from "../../core/groups.ts";
import { currentMerges, type MergedInto } from "../../store/files/merges.ts";
import { getRepository } from "../../store/files/repositories.ts";
import type { Landing, SandboxRecord } from "../../store/files/sandboxes.ts";
import { Git, lineSeparated } from "../git/git.ts";
import type { SandboxRuntime } from "../system/runtime.ts";

export const mergedInto = ({ checkouts }: SandboxRecord, landings: readonly Landing[]): MergedInto[] =>
  landings.map(({ position, branch, to }) => ({
    repositoryId: checkouts[position]?.repository.id ?? "",
    branch,
    commit: to,
  }));

/** Those of the sandboxes that have done no work since a merge which its branches still have. */
export async function mergedSandboxes(runtime: SandboxRuntime, sandboxIds: ReadonlySet<string>): Promise<Set<string>> {
  const merges = await currentMerges(runtime.store.db, sandboxIds);
  const byBranch = groupBy([...merges.values()].flat(), ({ repositoryId, branch }) => `${repositoryId} ${branch}`);
  const kept = new Set<MergedInto>();
  for (const group of byBranch.values()) for (const into of await stillOnBranch(runtime, group)) kept.add(into);
  return new Set([...merges].flatMap(([id, all]) => (all.every((into) => kept.has(into)) ? id : [])));
}

/** The user may have thrown a merge away since. All of `merges` went into one branch. */
async function stillOnBranch({ caller, store }: SandboxRuntime, merges: readonly MergedInto[]) {
  const { repositoryId, branch } = merges[0] as MergedInto;
  const gitDir = (await getRepository(store.db, { id: repositoryId }))?.gitDir;
  if (!gitDir) return [];
  const git = Git.in(gitDir, caller.env);
  const commits = merges.map(({ commit }) => commit);
  const list = async (revisions: readonly string[], ...options: string[]) => {
    const args = ["rev-list", "--ignore-missing", ...options, "--stdin"];
    return new Set(await git.lines(args, { input: lineSeparated(revisions), allow: "any" }));
  };
  const [existing, lost] = await Promise.all([list(commits, "--no-walk"), list([...commits, `^refs/heads/${branch}`])]);
  return merges.filter(({ commit }) => existing.has(commit) && !lost.has(commit));
}
