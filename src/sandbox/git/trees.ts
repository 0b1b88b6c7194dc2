// Reads, compares and edits git trees.
import type { BytePath, Conflict, GitVersion } from "../../core/files.ts";
import type { Checkout } from "./checkout.ts";
import { type Git, nulSeparated } from "./git.ts";

/** One path that differs between two git trees. A mode of zeros means that it is absent on that side. */
export interface TreeChange {
  readonly path: BytePath;
  readonly status: string;
  readonly oldMode: string;
  readonly oldId: string;
  readonly mode: string;
  readonly id: string;
}

const diffTree = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none"];

function changeOf(line: string, path = ""): TreeChange {
  const [oldMode = "", mode = "", oldId = "", id = "", status = ""] = line.slice(":".length).split(" ");
  return { path, status, oldMode, oldId, mode, id };
}

/** Parses the raw `-z` output of `diff-tree` or `diff-index`, without renames. */
export const changesIn = (fields: readonly string[]): TreeChange[] =>
  fields.flatMap((field, index) => (index % 2 === 0 ? changeOf(field, fields[index + 1]) : []));

export const treeChanges = async (git: Git, from: string, to: string): Promise<TreeChange[]> =>
  changesIn(await git.fields([...diffTree, from, to]));

export const differingPaths = async (git: Git, from: string, to: string): Promise<BytePath[]> =>
  (await treeChanges(git, from, to)).map(({ path }) => path);

/** `treeChanges` for each pair of commits, in one process. */
export async function changesOfEach(git: Git, pairs: readonly (readonly [from: string, to: string])[]) {
  const input = pairs.map(([from, to]) => `${to} ${from}\n`).join("");
  const fields = (input ? await git.fields([...diffTree, "--stdin", "--always"], { input }) : []).values();
  const all: TreeChange[][] = [];
  for (const field of fields) {
    if (field.startsWith(":")) all.at(-1)?.push(changeOf(field, fields.next().value));
    else all.push([]);
  }
  return all;
}

const sides: Readonly<Record<string, "ancestor" | "ours" | "theirs">> = { 1: "ancestor", 2: "ours", 3: "theirs" };

/** Reads the unmerged entries that `ls-files` and `merge-tree` print: a mode, an id, a stage, a tab and a path. */
export function conflictsIn(entries: readonly string[]): Conflict[] {
  const conflicts = new Map<BytePath, Conflict>();
  for (const entry of entries) {
    const tab = entry.indexOf("\t");
    const [version, path] = [entry.slice(0, tab - " 1".length), entry.slice(tab + 1)];
    const side = sides[entry.charAt(tab - 1)];
    conflicts.set(path, { ...conflicts.get(path), path, ...(side && { [side]: version }) });
  }
  return [...conflicts.values()];
}

/** Maps each file of a tree to its mode and id. */
export async function versionsIn(git: Git, tree: string): Promise<Map<BytePath, GitVersion>> {
  const lines = await git.fields(["ls-tree", "-r", "-z", "--full-tree", tree]);
  return new Map(lines.map((line) => [line.slice(line.indexOf("\t") + 1), line.replace(/ \w+( \w+)\t.*/s, "$1")]));
}

/** Returns `tree` with each of these paths set to its version, or removed if it has none. */
export async function withVersions(checkout: Checkout, tree: string, versions: Iterable<[BytePath, GitVersion?]>) {
  using scratch = checkout.scratchWorkTree();
  const { git } = scratch;
  const removed = `0 ${"0".repeat(tree.length)}`;
  const entries = Array.from(versions, ([path, version = removed]) => `${version}\t${path}`);
  await git.run(["read-tree", tree]);
  await git.run(["update-index", "-z", "--index-info"], { input: nulSeparated(entries) });
  return await git.text(["write-tree"]);
}

/** Whether a mode, or a version that starts with one, is that of a regular file. */
export const isFileMode = (mode: string): boolean => mode.startsWith("100");
