// Plans how near a folder can come to a checkpoint. Nothing here touches a file.
import { type BytePath, type Change, isLeaf, isWithin, type Node, type Skipped } from "../../../core/files.ts";
import type { RestoreScope } from "../../../store/files/sandboxes.ts";
import { type LocalChanges, localChanges } from "../../local/changes.ts";
import { withCompanions } from "../../local/classes.ts";
import type { LocalObjects } from "../../local/objects.ts";
import type { Files } from "../checkpoint.ts";
import { maxLocalSkipped, uniqueByPath, withUnwritten } from "../skipped.ts";

export interface RestorePlan {
  readonly files: Files;
  readonly scope: RestoreScope;
  /** The paths that may differ from the target, and will be left as they are. */
  readonly skipped: readonly Skipped[];
  /** Whether `files` are exactly what a scan once found, apart from caches. */
  readonly isExact: boolean;
}

/**
 * Plans the nearest that `now` may come to `target`. A path stays if either checkpoint skipped it or does not know its
 * content. So do `theirs`, which are somebody else's changes, and the local files in `gitDirs`.
 */
export function planRestore(
  now: Files,
  target: Files,
  theirs: readonly BytePath[] = [],
  gitDirs: readonly BytePath[] = [],
): RestorePlan {
  // A local path that was never written to the folder is known to be absent, so it can be restored exactly.
  const inexact = [...(target.state.skipped ?? []), ...(now.state.skipped ?? [])].filter(
    ({ local, unwritten }) => !(local && unwritten),
  );
  // An earlier log would be replayed into a database that stays, and so corrupt it.
  const left = new Set(inexact.flatMap(({ path, local }) => (local ? withCompanions(path) : path)));
  const isTheirs = new Set(theirs);
  const unknownNow = new Set(target.state.partial ? now.tree.ignored() : unknownIn(now));
  const unknownThen = new Set(unknownIn(target));
  const changes: Change[] = [];
  const skipped = uniqueByPath(inexact);
  const trackedAgain: Skipped[] = [];

  for (const [path, wanted] of now.tree.changesTo(target.tree)) {
    const was = now.tree.get(path);
    // Local files are spared one by one later. A file that has changed its class must be spared here, as work.
    const isOnlyLocal = (was?.kind === "local" || wanted?.kind === "local") && !isLeaf(was) && !isLeaf(wanted);
    if (isWithin(left, path) || (isTheirs.has(path) && !isOnlyLocal)) continue;
    // A cache that appeared later loses its newer files, and the rest of it must not turn into work.
    if (was?.kind === "ignored" && !wanted) continue;
    if (wanted?.kind === "local" && !(was?.kind === "ignored" && unknownNow.has(path))) changes.push([path, wanted]);
    else if (isWithin(unknownNow, path)) {
      if (!isLeaf(wanted)) continue;
      skipped.push({ path, reason: "ignored now" });
      if (target.tree.base.objects.has(path)) trackedAgain.push({ path, reason: "ignored before a rewind" });
    } else if (isWithin(unknownThen, path)) {
      if (isLeaf(was)) skipped.push({ path, reason: "ignored then" });
      else if (!was) changes.push([path, wanted]);
    } else changes.push([path, wanted]);
  }
  const tree = now.tree.with(changes);

  // The restore may remove an ignore rule. What the rule covered must not turn into work that a merge would land.
  const stillIgnored = [...tree.ignored()].filter((path) => now.tree.get(path) === tree.get(path));
  const state = {
    ...target.state,
    partial: now.state.partial && target.state.partial,
    // A target without git state keeps the current git directory, with HEAD moved and the index rebuilt.
    git: target.state.git ?? (now.state.git && { ...now.state.git, head: null }),
    keptLocal: [...new Set([...stillIgnored, ...(target.state.keptLocal ?? [])])],
    skipped: now.state.skipped,
    growth: now.state.growth,
  };
  // A path that git tracks again cannot be kept local. It stays as it was committed, until somebody changes it.
  const files = withUnwritten({ state, tree }, trackedAgain);
  const isMark = (node: Node | null | undefined) => !node || node.kind === "ignored";
  const isExact =
    !target.state.partial &&
    skipped.length + theirs.length + gitDirs.length === 0 &&
    tree.changesTo(target.tree).every(([path, node]) => isMark(node) && isMark(tree.get(path)));
  return { files, scope: { skipped: [...left, ...gitDirs], theirs }, skipped, isExact };
}

/**
 * The ignored marks that may stand for data. In a complete checkpoint that names all that it skipped, the other marks
 * are caches, which may replace or be replaced by what the path was at another time.
 */
function unknownIn({ state, tree }: Files): BytePath[] {
  return state.partial || (state.skipped?.length ?? 0) >= maxLocalSkipped ? tree.pathsOf("ignored") : [];
}

/** The changes that a restore makes to local files, with or without each nested `.git`. */
export async function localChangesOf(
  objects: LocalObjects,
  { from, to, scope }: { from: Files; to: Files; scope?: RestoreScope },
  { withNested = false } = {},
): Promise<LocalChanges> {
  const [before, after] = [from.tree.localRoots(), to.tree.localRoots()];
  for (const { path, unwritten } of from.state.skipped ?? []) if (unwritten) before.delete(path);
  if (withNested) {
    const wanted = to.tree.nestedGits();
    for (const [path, root] of wanted) after.set(path, root);
    // A repository of which the target has only HEAD keeps its current `.git`.
    for (const [path, root] of from.tree.nestedGits())
      if (wanted.has(path) || to.tree.get(path)?.kind !== "repository") before.set(path, root);
  }
  const [skipped, theirs] = [new Set(scope?.skipped), new Set(scope?.theirs)];
  const { changes, missing } = await localChanges(objects, before, after);
  return { changes: changes.filter(({ path }) => !theirs.has(path) && !isWithin(skipped, path)), missing };
}
