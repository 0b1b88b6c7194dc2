// In the user's own folder, a rewind undoes only what this session did. Each checkpoint records who made its changes.
import {
  type Author,
  ancestorsOf,
  type BytePath,
  type Change,
  isLeaf,
  isWithin,
  type Node,
  nameOf,
} from "../../../core/files.ts";
import { readCheckpointChain } from "../../../store/files/checkpoints.ts";
import { findLocal, orIfMissing } from "../../local/changes.ts";
import { databaseOf, withCompanions } from "../../local/classes.ts";
import type { LocalObjects } from "../../local/objects.ts";
import { type Checkpoint, type Files, filesOf, loadCheckpoint } from "../checkpoint.ts";
import type { Sandbox } from "../sandbox.ts";
import { localChangesOf, planRestore } from "./plan.ts";

/** Who changed the paths that a rewind would change. */
export interface Ownership {
  /** The paths that only somebody else has changed. */
  readonly theirs: readonly BytePath[];
  /** The files that both the session and somebody else have changed. */
  readonly contested: readonly BytePath[];
  /** Each `.git` in an ignored folder that must stay whole, since rewinding part of one would corrupt it. */
  readonly gitDirs: readonly BytePath[];
  /**
   * Files that somebody else created or changed after the target, and that a call then deleted or reverted. The target
   * lacks these versions, but undoing that call must bring them back.
   */
  readonly erased: readonly Change[];
}

/** `now` is the sandbox's latest checkpoint, or a later preview of the folder, whose changes are `unsavedBy`'s. */
export async function ownershipOf(
  sandbox: Sandbox,
  objects: LocalObjects,
  now: Checkpoint,
  target: Checkpoint,
  unsavedBy: Author = "outside",
): Promise<Ownership> {
  const files = (checkpoint: Checkpoint) => filesOf(checkpoint, sandbox.main);
  const [bySession, byOthers] = [new Set<BytePath>(), new Set<BytePath>()];
  const lastByOthers = new Map<BytePath, Files>();
  async function note(from: Checkpoint, to: Checkpoint, author: Author): Promise<void> {
    for (const path of (await differences(objects, files(to), files(from))).keys()) {
      if (author === "outside") lastByOthers.set(path, files(to));
      else if (author === "rewind") lastByOthers.delete(path); // The user chose that.
      // A database and its companions are rewound together or not at all.
      for (const each of databaseOf(path) ? withCompanions(path) : [path]) {
        if (author !== "outside") bySession.add(each);
        if (author === "outside" || author === "unknown") byOthers.add(each);
      }
    }
  }

  const chain = await readCheckpointChain(sandbox.runtime.store.db, now.id);
  const links = chain.slice(chain.findIndex(({ id }) => id === target.id) + 1);
  let last = target;
  for (const [index, { id, author }] of links.entries()) {
    if (links[index + 1]?.author === author) continue;
    const next = await loadCheckpoint(sandbox, id);
    await note(last, next, author);
    last = next;
  }
  await note(last, now, unsavedBy);

  const touched = (by: ReadonlySet<BytePath>, path: BytePath) => by.has(path) || by.has(databaseOf(path) ?? path);
  const changing = await differences(objects, files(now), files(target));
  // A rewind removes a repository only if the session created it, and nobody else has used it since.
  const usedByOthers = gitDirsOf(byOthers);
  const gitDirs = new Set<BytePath>();
  for (const path of gitDirsOf(changing.keys())) {
    const isUsers = usedByOthers.has(path) || (await holds(objects, files(target), path));
    if (isUsers && (await holds(objects, files(now), path))) gitDirs.add(path);
  }

  const erased: Change[] = [];
  for (const [path, version] of lastByOthers) {
    const isErased = bySession.has(path) && !changing.has(path) && !isWithin(gitDirs, path);
    const node = isErased && (await fileAt(objects, version, path));
    if (node) erased.push([path, node]);
  }

  const ownership = { theirs: [] as BytePath[], contested: [] as BytePath[], gitDirs: [...gitDirs], erased };
  for (const [path, isFile] of changing) {
    if (!touched(byOthers, path) || isWithin(gitDirs, path)) continue;
    (isFile && touched(bySession, path) ? ownership.contested : ownership.theirs).push(path);
  }
  return ownership;
}

/** The file or link at `path`, as a node that can stand by itself in a tree. */
async function fileAt(objects: LocalObjects, { tree }: Files, path: BytePath): Promise<Node | undefined> {
  const node = tree.get(path);
  if (isLeaf(node)) return node;
  const roots = [...ancestorsOf(path), path].flatMap((each) => {
    const root = tree.get(each);
    return root?.kind === "local" && objects.has(root) ? [[each, root] as const] : [];
  });
  const found = await findLocal(objects, new Map(roots), path);
  return found && found.entry.type !== "folder" ? { kind: "local", bytes: 0, ...found, fromUser: true } : undefined;
}

/** Each `.git` that any of `paths` is, or lies in. */
function gitDirsOf(paths: Iterable<BytePath>): Set<BytePath> {
  const inGit = [...paths].filter((path) => path.includes("/.git"));
  return new Set(inGit.flatMap((path) => [...ancestorsOf(path), path].find((each) => nameOf(each) === ".git") ?? []));
}

/** Whether the files have `path`. If this machine lacks the objects to find out, it counts as present. */
async function holds(objects: LocalObjects, { tree }: Files, path: BytePath): Promise<boolean> {
  return Boolean(tree.get(path) ?? (await findLocal(objects, tree.localRoots(), path).catch(orIfMissing(true))));
}

/** Maps each path that a restore from `from` to `to` would change to whether it is a file or a link on either side. */
async function differences(objects: LocalObjects, from: Files, to: Files): Promise<Map<BytePath, boolean>> {
  const { files, scope } = planRestore(from, to);
  const paths = new Map<BytePath, boolean>();
  for (const [path, node] of from.tree.changesTo(files.tree)) {
    const sides = [node, from.tree.get(path)];
    if (sides.some((side) => isLeaf(side) || side?.kind === "folder")) paths.set(path, sides.some(isLeaf));
  }
  for (const change of (await localChangesOf(objects, { from, to: files, scope })).changes) {
    const isFile = [change.from, change.to].some((entry) => entry && entry.type !== "folder");
    paths.set(change.path, isFile || paths.get(change.path) === true);
  }
  return paths;
}
