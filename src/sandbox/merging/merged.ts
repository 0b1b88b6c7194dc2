// Whether sandboxes' work is merged, at a cost in git calls that does not grow with their number.
import { inheritedBy } from "../../core/files.ts";
import { groupBy } from "../../core/groups.ts";
import { readChainCheckouts } from "../../store/files/checkpoints.ts";
import { type MergedInto, type MergeState, putMerge, readMergeStates } from "../../store/files/merges.ts";
import { getRepository } from "../../store/files/repositories.ts";
import { getSandbox } from "../../store/files/sandboxes.ts";
import { loadCheckpoint } from "../checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../checkpoints/sandbox.ts";
import { Git, lineSeparated } from "../git/git.ts";
import type { SandboxRuntime } from "../system/runtime.ts";
import { unmergedIn } from "./unmerged.ts";

/** A merge that has no record takes a dozen git calls to confirm, once. Any beyond these are left for the next time. */
const maxConfirmations = 20;

/** Those of the sandboxes whose work a branch of the user's has, and that have done none since. */
export async function mergedSandboxes(runtime: SandboxRuntime, sandboxIds: readonly string[]): Promise<Set<string>> {
  const states = await readMergeStates(runtime.store.db, sandboxIds);
  const sandboxes = states.flatMap((state) => (state.record === null ? [] : { state, signs: signsOfMerge(state) }));
  const sought = sandboxes.flatMap(({ state, signs }) => [...(state.record ?? []), ...signs.flat()]);
  const found = await onTheirBranches(runtime, sought);
  const isFound = (into: MergedInto) => found.has(into);

  const merged = new Set<string>();
  let confirmations = 0;
  for (const { state, signs } of sandboxes) {
    const into = signs.flatMap((each) => each.find(isFound) ?? []);
    if (state.record?.every(isFound)) merged.add(state.sandboxId);
    else if (into.length > 0 && into.length === signs.length && confirmations++ < maxConfirmations) {
      // A list must work although a sandbox is damaged, or is being removed.
      if (await confirm(runtime, state, into).catch(() => false)) merged.add(state.sandboxId);
    }
  }
  return merged;
}

/** For each checkout that has commits of its own, the commits of which a branch has one if those are merged. */
function signsOfMerge({ checkouts }: MergeState): MergedInto[][] {
  return checkouts.flatMap(({ state, repositoryId, baseBranch }) => {
    const { head, landed } = state;
    if (!head || inheritedBy(state).includes(head)) return [];
    const sign = (branch: string | null, commit: string) => (branch ? [{ repositoryId, branch, commit }] : []);
    const landing = landed?.commit === head && !landed.staged ? sign(landed.onto?.branch ?? baseBranch, landed.as) : [];
    return [[...landing, ...sign(baseBranch, head)]];
  });
}

/** The commits are merged, but there may be work beside them. The answer is recorded, and holds until the work changes. */
async function confirm(runtime: SandboxRuntime, state: MergeState, into: readonly MergedInto[]): Promise<boolean> {
  const sandbox = await openSandbox(runtime, state.sandboxId);
  if (sandbox.record.pending || sandbox.record.checkpointId !== state.checkpointId) return false;
  const isMerged =
    !(await hasOnlySourcesCommits(sandbox, state)) &&
    (await unmergedIn(sandbox, await loadCheckpoint(sandbox, state.checkpointId))).length === 0;
  await runtime.store.transaction((tx) => putMerge(tx, state.sandboxId, isMerged ? into : null, state.checkpointId));
  return isMerged;
}

/** A fork that has committed nothing is not merged just because its source is. */
async function hasOnlySourcesCommits({ runtime, record }: Sandbox, { checkouts }: MergeState): Promise<boolean> {
  const { db } = runtime.store;
  const source = record.sourceId && (await getSandbox(db, record.sourceId));
  if (!source) return false;
  const heads = new Set((await readChainCheckouts(db, source.checkpointId)).map(({ state }) => state.head));
  return checkouts.every(({ state }) => heads.has(state.head));
}

/** The user may have thrown a merge away since it was recorded, so each branch is asked every time. */
async function onTheirBranches(runtime: SandboxRuntime, sought: readonly MergedInto[]): Promise<Set<MergedInto>> {
  const found = new Set<MergedInto>();
  for (const group of groupBy(sought, ({ repositoryId, branch }) => `${repositoryId} ${branch}`).values())
    for (const into of await onOneBranch(runtime, group)) found.add(into);
  return found;
}

async function onOneBranch({ caller, store }: SandboxRuntime, sought: readonly MergedInto[]) {
  const { repositoryId, branch } = sought[0] as MergedInto;
  const gitDir = (await getRepository(store.db, { id: repositoryId }))?.gitDir;
  if (!gitDir) return [];
  const git = Git.in(gitDir, caller.env);
  const commits = sought.map(({ commit }) => commit);
  const list = async (revisions: readonly string[], ...options: string[]) => {
    const args = ["rev-list", "--ignore-missing", ...options, "--stdin"];
    return new Set(await git.lines(args, { input: lineSeparated(revisions), allow: "any" }));
  };
  const [existing, lost] = await Promise.all([list(commits, "--no-walk"), list([...commits, `^refs/heads/${branch}`])]);
  return sought.filter(({ commit }) => existing.has(commit) && !lost.has(commit));
}
