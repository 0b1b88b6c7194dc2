import { chmodSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { systemCode } from "../../core/errors.ts";
import { type BytePath, isLeaf, isWithin, parentOf, type Skipped, toText } from "../../core/files.ts";
import { listSome } from "../../core/text.ts";
import { applyFiles } from "../checkpoints/apply.ts";
import { resetIndex } from "../checkpoints/capture.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import { contentsOf, createLeaf, type PlacedLeaf, reconvert } from "../checkpoints/contents.ts";
import type { BlobBatch } from "../checkpoints/leaf-reader.ts";
import { markUnwritten, withUnwritten } from "../checkpoints/restore.ts";
import { scan } from "../checkpoints/scan.ts";
import { Tree } from "../checkpoints/tree.ts";
import { copyBack } from "../git/aside.ts";
import { type Checkout, wholeTree } from "../git/checkout.ts";
import { clearGitLocks, ensureGitDir, linkFolder } from "../git/git-dir.ts";
import { writeHead } from "../git/head.ts";
import { fillSubmodules, writeNested } from "../git/nested.ts";
import { locate, makeParents, Pace, statInside, statOf } from "../system/disk.ts";
import { carry } from "./carry.ts";
import type { IgnoredSource } from "./ignored-source.ts";

interface Filled {
  /** What the folder holds now. */
  readonly files: Files;
  /** What is missing from it, in sentences. */
  readonly notes: readonly string[];
}

/** Writes one checkout into the empty folder `root`: its checkpoint, then its ignored paths. */
export async function fillCheckout(
  checkout: Checkout,
  root: string,
  wanted: Files,
  { source, blobs }: { source: IgnoredSource; blobs: BlobBatch },
): Promise<Filled> {
  const remade = await ensureGitDir(checkout, wanted.state);
  clearGitLocks(checkout);
  if (!remade && checkout.record.repository.gitDir) await writeHead(checkout, wanted.state);
  const written = wanted.state.fresh
    ? await checkOut(checkout, root, wanted, blobs)
    : await writeRaw(checkout, root, wanted);
  if (!wanted.state.fresh || wanted.state.head !== wanted.state.base) await resetIndex(checkout, root, written.files);

  const { carried, leftOut } = await carryIgnored(checkout, root, written.files, source);
  setFolderModes(root, written.files);
  const { state, tree } = withUnwritten(written.files, wanted.state.skipped ?? []);
  // Whatever the rules of this checkpoint say, a copy of an ignored path is not work.
  const spared = [...(state.spared ?? []), ...carried];
  const singles = source.files ? [] : carried.filter((path) => !statOf(root, path)?.isDirectory());
  const kept = [...new Map([...singles.map((path) => [path, null] as const), ...(state.private ?? [])])];
  const scanned = await scan(
    checkout,
    root,
    { tree, state: { ...state, spared, private: kept } },
    { blobs, written: written.leaves },
  );
  // A rewind or a fork to a checkpoint that does not know a copy, as an imported one does not, must still have it.
  const known = new Set(state.private?.map(([path]) => path));
  const originals = scanned.state.private?.map(
    ([path, was]) => [path, known.has(path) ? was : (scanned.tree.get(path) ?? null)] as const,
  );
  const files = markUnwritten({ ...scanned, state: { ...scanned.state, private: originals } }, written.skipped);
  linkFolder(checkout, root, files.state);

  const sentence = (start: string, items: readonly Skipped[]) =>
    items.length > 0
      ? [`${start}: ${listSome(items.map(({ path, reason }) => `${checkout.display(path)} (${reason})`))}.`]
      : [];
  return {
    files,
    notes: [
      ...sentence("Missing from this folder, or older than they were", [
        ...(wanted.state.skipped ?? []),
        ...written.skipped,
      ]),
      ...sentence("Not copied into this folder", leftOut),
      ...written.notes,
    ],
  };
}

/** The first writing is git's, with line endings and filters. All later ones repeat the bytes that came out. */
async function checkOut(checkout: Checkout, root: string, wanted: Files, blobs: BlobBatch) {
  const { base } = wanted.tree;
  const state = { ...wanted.state, fresh: undefined };
  // The index is made apart, since the git of a holder that was killed may still be writing one. Objects that a
  // partial clone fetches go to the user's repository, where forks will find them.
  using scratch = checkout.scratch();
  const env = { GIT_WORK_TREE: root, GIT_INDEX_FILE: join(scratch.path, "index") };
  const git = checkout.user.with({ cwd: root, env, config: [...wholeTree, "checkout.workers=0"] });
  await git.run(["read-tree", "--reset", "-u", state.base ?? "--empty"], { plainModes: true });
  renameSync(env.GIT_INDEX_FILE, join(checkout.gitDir, "index"));
  const empty = await fillSubmodules(checkout, root, base.gitlinks);

  const pristine = await scan(checkout, root, { state, tree: new Tree(base) }, { blobs, isPristine: () => true });
  await blobs.flush();
  const files = withUnwritten({ state, tree: pristine.tree.with(wanted.tree.overlay) }, clashesIn(pristine.tree));
  const notes =
    empty.length > 0 ? [`Submodules left empty, since the repository has not fetched them: ${listSome(empty)}.`] : [];
  return { files, notes, leaves: [], skipped: await applyFiles(checkout, root, pristine, files) };
}

const nameTaken = "its name is taken on this file system";

/** Where names ignore case, git leaves a file out, or puts it in a folder of another spelling. Neither is work. */
function clashesIn({ base, overlay }: Tree): Skipped[] {
  return [...overlay]
    .filter(
      ([path, node]) =>
        (node ? isLeaf(node) && !base.objects.has(path) : base.objects.has(path)) && !isWithin(base.gitlinks, path),
    )
    .map(([path]) => ({ path, reason: nameTaken }));
}

/** Writes a checkpoint byte for byte. Private files wait for the ignored folders that they may lie in. */
async function writeRaw(checkout: Checkout, root: string, files: Files) {
  const kept = new Set(files.state.private?.map(([path]) => path));
  // A restore with no folder to look at can leave a skipped path without the folder that it lay in.
  const folders = new Set([""]);
  for (const [path] of foldersOf(files)) {
    if (!folders.has(parentOf(path))) continue;
    mkdirSync(locate(root, path), { recursive: true });
    folders.add(path);
  }
  const nodes = [...files.tree.entries()].filter(([path]) => !kept.has(path) && folders.has(parentOf(path)));

  const leaves = nodes.filter((entry): entry is [BytePath, PlacedLeaf[1]] => isLeaf(entry[1]));
  const skipped: Skipped[] = [];
  const pace = new Pace();
  const written: PlacedLeaf[] = [];
  const write = ([path, leaf]: PlacedLeaf, bytes: Buffer) => {
    try {
      createLeaf(root, path, leaf, bytes);
      written.push([path, leaf]);
    } catch (error) {
      // Where names ignore case, two paths can be one.
      if (systemCode(error) !== "EEXIST") throw error;
      skipped.push({ path, reason: nameTaken });
    }
  };
  for await (const [path, leaf, bytes] of contentsOf(checkout, files, leaves)) {
    write([path, leaf], bytes);
    if (pace.due) await pace.rest();
  }
  for (const placed of leaves.filter(([, leaf]) => leaf.unstored)) {
    const bytes = await reconvert(checkout, root, files, placed);
    if (bytes) write(placed, bytes);
    else skipped.push({ path: placed[0], reason: "too large to store, and git no longer writes it the same" });
  }
  for (const [path, node] of nodes) {
    if (node.kind !== "repository") continue;
    copyBack(checkout, root, path);
    if (!(await writeNested(checkout, join(root, toText(parentOf(path))), node)))
      skipped.push({ path, reason: "its commit is lost" });
  }
  return { files, notes: [], skipped, leaves: written };
}

/** Each folder with its mode, outermost first. */
function foldersOf({ tree }: Files): [BytePath, number][] {
  const folders: [BytePath, number][] = [];
  for (const [path, node] of tree.entries()) if (node.kind === "folder") folders.push([path, node.mode]);
  return folders.sort(([a], [b]) => (a < b ? -1 : 1));
}

/** The last step, since nothing more can be put in a folder that is read-only. */
function setFolderModes(root: string, files: Files): void {
  for (const [path, mode] of foldersOf(files).reverse()) {
    const stat = statInside(root, path);
    if (stat?.isDirectory() && stat.mode !== mode) chmodSync(locate(root, path), mode);
  }
}

/** Copies the source's ignored paths as they are now, but for private files, which are as of the checkpoint. */
async function carryIgnored(checkout: Checkout, root: string, { state, tree }: Files, source: IgnoredSource) {
  // One that the source touched only later is given as it was before that.
  const kept = new Map([...(source.files?.state.private ?? [])].filter(([path]) => !isLeaf(tree.get(path))));
  for (const [path] of state.private ?? []) kept.set(path, tree.get(path) ?? null);

  // A fork does not get what lay in a folder that was made after its moment.
  const hasPlace = (path: BytePath) =>
    source.files ? !parentOf(path) || statInside(root, parentOf(path))?.isDirectory() : makeParents(root, path);
  const paths = source.paths.filter((path) => !statInside(root, path) && hasPlace(path));
  const except = new Set(kept.keys());
  const result = await carry({ from: source.folder, to: root, finalFolder: checkout.folder, paths, except });

  const leaves = [...kept].filter((entry): entry is [BytePath, PlacedLeaf[1]] => isLeaf(entry[1]));
  for await (const [path, leaf, bytes] of contentsOf(checkout, { state, tree }, leaves)) {
    if (!statInside(root, path) && makeParents(root, path)) createLeaf(root, path, leaf, bytes);
    result.carried.push(path);
  }
  return result;
}
