import { chmodSync, mkdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { systemCode } from "../../core/errors.ts";
import { type BytePath, isLeaf, isWithin, parentOf, type Skipped } from "../../core/files.ts";
import { listSome } from "../../core/text.ts";
import type { BlobBatch } from "../../store/files/batch.ts";
import { applyFiles } from "../checkpoints/apply.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import { contentsOf, createLeaf, type PlacedLeaf, reconvert } from "../checkpoints/contents.ts";
import { readGitState, restoreGitState } from "../checkpoints/git-state.ts";
import { restoreNested } from "../checkpoints/nested.ts";
import { markUnwritten, withUnwritten } from "../checkpoints/plan-restore.ts";
import type { Sandbox } from "../checkpoints/sandbox.ts";
import { scan } from "../checkpoints/scan.ts";
import { Tree } from "../checkpoints/tree.ts";
import { keptLocalIn } from "../checkpoints/walk.ts";
import { type Checkout, wholeTree } from "../git/checkout.ts";
import { clearGitLocks, ensureGitDir, linkFolder, markRestored } from "../git/git-dir.ts";
import { writeHead } from "../git/head.ts";
import { fillSubmodules } from "../git/nested.ts";
import { nameTaken, notStored } from "../local/jobs/write.ts";
import { LocalObjects } from "../local/objects.ts";
import { locate, Pace, statInside } from "../system/disk.ts";
import { fillLocal } from "./fill-local.ts";
import { type StartingFiles, startingFiles } from "./starting-files.ts";

interface Filled {
  /** What the folder holds now. */
  readonly files: Files;
  /** It has all the local files of its checkpoint, so it needs no setup. */
  readonly isExact: boolean;
  /** What is missing from it, in sentences. */
  readonly notes: readonly string[];
}

const notOfThatMoment =
  "Its checkpoint does not hold all ignored files, such as installed packages, so those in this folder are not of that moment.";

/** Writes one checkout into the empty folder `root`: its work files, its local files and its git state. */
export async function fillCheckout(
  sandbox: Sandbox,
  checkout: Checkout,
  root: string,
  wanted: Files,
  blobs: BlobBatch,
): Promise<Filled> {
  const { fresh, partial, head, base } = wanted.state;
  const objects = await LocalObjects.open(checkout.host, blobs);
  await ensureGitDir(checkout, wanted.state);
  clearGitLocks(checkout);
  const findStarting = async () => (partial ? startingFiles(sandbox, checkout, wanted, objects) : undefined);
  const writeLocal = async (files: Files, starting: StartingFiles | undefined) => {
    await blobs.flush();
    return {
      ...(await fillLocal(checkout, root, files, { objects, starting: starting?.roots ?? new Map() })),
      starting,
    };
  };

  // Work files are written by git or by this thread, so the other threads can be at the local files meanwhile.
  const fromGit = async () => {
    const [checkedOut, found] = await both(checkOut(checkout, root, wanted, blobs), findStarting());
    return [checkedOut, await writeLocal(checkedOut.files, found)] as const;
  };
  const fromStore = () => {
    const folders = makeFolders(root, wanted);
    return both(
      writeRaw(checkout, root, wanted, folders),
      findStarting().then((found) => writeLocal(wanted, found)),
    );
  };
  const [work, { starting, ...local }] = await (fresh ? fromGit() : fromStore());
  if (fresh && head === base && checkout.record.repository.gitDir) {
    await writeHead(checkout, wanted.state);
    markRestored(checkout);
  } else await restoreGitState(checkout, root, work.files);
  const lost = fresh ? [] : await restoreNested(checkout, root, work.files.tree);
  setFolderModes(root, work.files);

  const written = withUnwritten(local.files, wanted.state.skipped ?? []);
  const scanned = await scan(checkout, root, written, { blobs, objects, written: work.leaves });
  const state = { ...scanned.state, git: await readGitState(checkout, scanned.state, objects) };
  const files = markUnwritten({ tree: scanned.tree, state }, [...work.skipped, ...lost]);
  linkFolder(checkout, root, keptLocalIn(checkout, files));

  const sentence = (start: string, items: readonly Skipped[] = []) => {
    const reasons = new Map(items.map(({ path, reason }) => [checkout.display(path), reason]));
    const names = Array.from(reasons, ([path, reason]) => `${path} (${reason})`);
    return names.length > 0 ? [`${start}: ${listSome(names)}.`] : [];
  };
  // A local path that an earlier folder lacked may have been written this time.
  const inexact = wanted.state.skipped?.filter(({ reason }) => reason !== notStored) ?? [];
  const absent = [...local.missing, ...inexact.filter(({ local, limit }) => local && limit)];
  return {
    files,
    isExact: !partial && absent.length === 0,
    notes: [
      ...sentence("Missing from this folder, or older than they were", [
        ...inexact,
        ...work.skipped,
        ...local.missing,
        ...lost,
      ]),
      ...sentence("Not copied into this folder", starting?.skipped),
      ...(!fresh && starting?.roots.size ? [notOfThatMoment] : []),
      ...work.notes,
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

  const asCheckedOut = { blobs, isPristine: () => true, workOnly: true };
  const pristine = await scan(checkout, root, { state, tree: new Tree(base) }, asCheckedOut);
  await blobs.flush();
  const files = withUnwritten({ state, tree: pristine.tree.with(wanted.tree.overlay) }, clashesIn(pristine.tree));
  const notes =
    empty.length > 0 ? [`Submodules left empty, since the repository has not fetched them: ${listSome(empty)}.`] : [];
  const skipped = await applyFiles(checkout, root, pristine, files);
  skipped.push(...(await restoreNested(checkout, root, files.tree, pristine.tree)));
  return { files, notes, leaves: [], skipped };
}

/** Where names ignore case, git leaves a file out, or puts it in a folder of another spelling. Neither is work. */
function clashesIn({ base, overlay }: Tree): Skipped[] {
  return [...overlay]
    .filter(
      ([path, node]) =>
        (node ? isLeaf(node) && !base.objects.has(path) : base.objects.has(path)) && !isWithin(base.gitlinks, path),
    )
    .map(([path]) => ({ path, reason: nameTaken }));
}

/** As `Promise.all`, but after a failure it waits for the other, which must not go on writing into a deleted folder. */
async function both<One, Other>(one: Promise<One>, other: Promise<Other>): Promise<[One, Other]> {
  await Promise.allSettled([one, other]);
  return Promise.all([one, other]);
}

/** Gives those that it has made. */
function makeFolders(root: string, files: Files): Set<BytePath> {
  // A restore with no folder to look at can leave a skipped path without the folder that it lay in.
  const folders = new Set([""]);
  for (const [path] of foldersOf(files)) {
    if (!folders.has(parentOf(path))) continue;
    mkdirSync(locate(root, path), { recursive: true });
    folders.add(path);
  }
  return folders;
}

/** Writes a checkpoint's work files byte for byte, into `folders`. */
async function writeRaw(checkout: Checkout, root: string, files: Files, folders: ReadonlySet<BytePath>) {
  const nodes = [...files.tree.entries()].filter(([path]) => folders.has(parentOf(path)));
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
