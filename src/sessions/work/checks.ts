import { conflict, OffshootError, refused } from "../../core/errors.ts";
import { type BytePath, type Skipped, toText } from "../../core/files.ts";
import { action, option, phrase } from "../../core/hints/phrase.ts";
import { listSome, listWithReasons } from "../../core/text/text.ts";
import { hiddenIn } from "../../sandbox/checkpoints/git/git-index.ts";
import { skippedData } from "../../sandbox/folders/unsaved.ts";
import { treeChanges, versionsIn } from "../../sandbox/git/trees.ts";
import { headNotCopied, otherWorktree } from "../../sandbox/local/reasons.ts";
import { emptyTree } from "../../sandbox/merging/commits.ts";
import { pathsGainingMarkers } from "../../sandbox/merging/conflicts/markers.ts";
import { untouchedConflicts } from "../../sandbox/merging/conflicts/records.ts";
import type { Owner } from "./owner.ts";
import type { CheckedWork, SavedWork } from "./saved-work.ts";

const named = ({ checkout }: SavedWork, paths: readonly BytePath[]) => listSome(paths.map(checkout.display), 50);

/** During a git operation, the files and HEAD are not the work. A sync's merge is allowed, since our commit ends it. */
export function checkNoOperation({ name, sessionName }: Owner, work: SavedWork): void {
  const { operation: other, merging, openConflicts = [] } = work.files.state;
  const operation = other ?? (merging && !merging.result ? "merge" : undefined);
  if (!operation) return;
  const conflicted = openConflicts.map(({ path }) => path);
  const paths = named(work, conflicted);
  const { dir } = work.checkout.record;
  const git = (rest: string) => action("exec", sessionName, `git ${dir && `-C ${dir} `}${operation} ${rest}`);
  const byHand =
    operation === "bisect" ? phrase`Or end it: ${git("reset")}` : phrase`Or run ${git("--continue")}, or '--abort'.`;
  throw conflict(
    `A 'git ${operation}' is in progress in ${name}${paths && `, with conflicts in ${paths}`}.`,
    phrase`Have the agent finish it: ${action("prompt", sessionName, `finish the git ${operation}`)}. ${byHand}`,
  );
}

/** With `allowMarkers`, only a conflict that nobody has touched is refused. */
export async function checkSettled(owner: Owner, work: CheckedWork, allowMarkers = false): Promise<void> {
  const name = owner.sessionName;
  const { checkout, files, changes } = work;
  const open = await untouchedConflicts(checkout, files.state, work);
  const marked = allowMarkers ? [] : await pathsGainingMarkers(checkout, files, changes);
  const isMarked = new Set(marked);
  const unmarked = open.map(({ path }) => path).filter((path) => !isMarked.has(path));
  if (marked.length + unmarked.length === 0) return;

  const message = [
    marked.length > 0 && `Conflict markers are still in ${named(work, marked)}.`,
    unmarked.length > 0 && `Nobody has settled the conflicts in ${named(work, unmarked)}.`,
  ];
  const otherwise =
    open.length > 0
      ? phrase`Or take one side: ${action("resolve", name)}`
      : phrase`If the markers are meant to be there, use ${option("allowMarkers")}.`;
  const hint = phrase`Have the agent settle them: ${action("prompt", name, "resolve the conflicts")}. Or edit them in ${action("path", name)}. ${otherwise}`;
  throw conflict(message.filter(Boolean).join(" "), hint);
}

/** The paths that have had a conflict, and for which `checkSettled` would refuse. */
export async function conflictedPaths(work: SavedWork): Promise<string[]> {
  const { checkout, files } = work;
  const had = new Set(files.state.conflicts);
  if (had.size === 0) return [];
  const open = await untouchedConflicts(checkout, files.state, work);
  const changes = await treeChanges(checkout.objects, files.state.base ?? (await emptyTree(checkout)), work.tree);
  const suspect = changes.filter(({ path }) => had.has(path));
  const marked = await pathsGainingMarkers(checkout, files, suspect);
  return [...new Set([...open.map(({ path }) => path), ...marked])].sort().map(checkout.display);
}

/** If HEAD could not be pinned, checkpoints stay on an older commit, and all since would count as the session's work. */
export function checkHeadKept({ name, sessionName }: Owner, { checkout, files }: SavedWork): void {
  if (!files.state.skipped?.some(({ reason }) => reason === headNotCopied)) return;
  throw new OffshootError(
    "git_failed",
    `The commit that ${name} is on could not be copied to ${checkout.record.repository.path}.`,
    phrase`After a shallow fetch its history is not whole: run 'git fetch' in your repository, or 'git fetch --unshallow' in ${action("path", sessionName)}. Otherwise see what 'git fsck' says in each.`,
  );
}

/** Work is taken from the folder, which lacks what was staged in a part that git hides. */
export async function checkNothingHidden({ sessionName }: Owner, work: SavedWork): Promise<void> {
  const { checkout, files, tree } = work;
  const { skipWorktree, git, head, merging } = files.state;
  // The index of a session that has no folder can be older than a commit or a sync of ours.
  if (!skipWorktree || git?.head !== head || git.mergeHead !== merging?.head) return;
  const compare = ["diff-index", "--cached", "--name-only", "--no-renames", "-z", tree];
  const staged = (await checkout.workTree(checkout.stateFolder).fields(compare)).filter(hiddenIn(files));
  if (staged.length === 0) return;
  throw refused(
    `Changes to ${named(work, staged)} are staged, but hidden by a sparse checkout or by skip-worktree.`,
    phrase`In ${action("path", sessionName)}, commit them with git, or drop them with 'git restore --staged'.`,
  );
}

/** A commit without a skipped file would hold half of the work: for a moved file, only its deletion. */
export async function checkNothingSkipped({ sessionName }: Owner, work: SavedWork): Promise<void> {
  const { checkout, files } = work;
  const candidates = skippedData(checkout, files.state).filter(
    ({ local, reason }) => !local && reason !== otherWorktree,
  );
  const skipped = await uncommitted(work, candidates);
  if (skipped.length === 0) return;
  throw refused(
    `The work is not whole, since checkpoints skip ${listWithReasons(skipped, { display: checkout.display, most: 50 })}.`,
    phrase`In ${action("path", sessionName)}, ignore or delete that, or commit it with git. For a large file, you can raise limits.file in the config.`,
  );
}

/** A file that the agent's own git has committed is in the work, however large it is. */
async function uncommitted({ checkout, tree }: SavedWork, skipped: readonly Skipped[]): Promise<Skipped[]> {
  if (skipped.length === 0) return [];
  const committed = await versionsIn(checkout.objects, tree);
  const git = checkout.workTree(checkout.folder);
  const found: Skipped[] = [];
  for (const each of skipped) {
    const id = committed.get(each.path)?.split(" ")[1];
    if (!id || id !== (await git.maybe(["hash-object", "--", toText(each.path)]))) found.push(each);
  }
  return found;
}
