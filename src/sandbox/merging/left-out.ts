import { mkdirSync, writeFileSync } from "node:fs";
import { ancestorsOf, type BytePath, childOf, type LocalRoot, toText } from "../../core/files.ts";
import { groupsOf } from "../../core/groups.ts";
import { listWithReasons } from "../../core/text/text.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import { contentsOf, type PlacedLeaf } from "../checkpoints/contents.ts";
import { hiddenEdits } from "../checkpoints/git/git-index.ts";
import { isDependencyFolder } from "../folders/fill/needed-to-run.ts";
import type { Unsaved } from "../folders/unsaved.ts";
import type { Checkout } from "../git/checkout.ts";
import { nulSeparated } from "../git/git.ts";
import { childrenOf } from "../local/changes.ts";
import { LocalObjects } from "../local/objects.ts";
import { locate, makeParents } from "../system/disk.ts";
import type { Work } from "./commits.ts";

export type LeftOut = Unsaved;

export async function leftOutOf(checkout: Checkout, files: Files, work: Work): Promise<LeftOut[]> {
  const all = [
    ...work.inSubmodules.map((path) => ({ path, reason: "belongs to a submodule" })),
    ...(files.state.skipped ?? []),
    ...hiddenEdits(files).map((path) => ({ path, reason: "marked skip-worktree" })),
    ...(await ignoredOfSession(checkout, files)),
  ];
  return all.map(({ path, reason }) => ({ path: checkout.display(path), reason }));
}

export const describeLeftOut = (paths: readonly LeftOut[]): string[] =>
  paths.length > 0 ? [`Left out: ${listWithReasons(paths, { most: 20 })}.`] : [];

/** The ignored paths that the session created itself. A rule such as `build/` can catch a source file. */
async function ignoredOfSession(checkout: Checkout, files: Files): Promise<LeftOut[]> {
  const made = [...files.tree.localRoots()].filter(([path, { fromUser }]) => !fromUser && !isDependencyFolder(path));
  if (made.length === 0) return [];
  const [objects, rules] = [await LocalObjects.open(checkout.runtime), await rulesFor(checkout, files, made)];
  const found: LeftOut[] = [];
  for (const [path, root] of made) {
    const reason = rules.get(path) ?? "kept out of git, as an environment or since it was ignored";
    for (const each of (await fewFilesIn(objects, path, root)) ?? [`${path}/`]) found.push({ path: each, reason });
  }
  return found;
}

/** A folder that holds more files is named as a whole. */
const maxNamed = 3;

async function fewFilesIn(objects: LocalObjects, path: BytePath, root: LocalRoot): Promise<BytePath[] | undefined> {
  if (root.entry.type !== "folder") return [path];
  if (!objects.has(root)) return undefined;
  const found: BytePath[] = [];
  for (const [name, entry] of await childrenOf(objects, root)) {
    const inner = await fewFilesIn(objects, `${path}/${name}`, { ...root, entry });
    if (!inner || found.push(...inner) > maxNamed) return undefined;
  }
  return found;
}

/** Asks git which rule ignores each root, in a scratch folder with only the roots and the `.gitignore` files. */
async function rulesFor(checkout: Checkout, files: Files, roots: readonly [BytePath, LocalRoot][]) {
  using scratch = checkout.scratchWorkTree();
  const { folder, git } = scratch;
  const above = new Set(["", ...roots.flatMap(([path]) => ancestorsOf(path))]);
  const leaves = [...above].flatMap((parent): PlacedLeaf[] => {
    const path = childOf(parent, ".gitignore");
    const node = files.tree.get(path);
    return node?.kind === "file" ? [[path, node]] : [];
  });
  for await (const [path, , bytes] of contentsOf(checkout, files, leaves))
    if (makeParents(folder, path)) writeFileSync(locate(folder, path), bytes);
  for (const [path, { entry }] of roots)
    if (entry.type === "folder") mkdirSync(locate(folder, path), { recursive: true });

  const input = nulSeparated(roots.map(([path]) => `./${path}`));
  const ask = ["check-ignore", "--no-index", "--verbose", "-z", "--stdin"];
  const fields = await git.fields(ask, { input, allow: [1] });
  const reasons = new Map<BytePath, string>();
  for (const [source = "", line, pattern = "", path = ""] of groupsOf(fields, 4)) {
    const reason = `ignored by '${toText(pattern)}' in ${toText(source)}:${line}`;
    if (!pattern.startsWith("!")) reasons.set(path.slice("./".length), reason);
  }
  return reasons;
}
