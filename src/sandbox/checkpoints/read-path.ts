// Reads what a folder that was written from a checkpoint would have at a path.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { notFound } from "../../core/errors.ts";
import { type BytePath, childOf, type Leaf, type LocalEntry, parentOf } from "../../core/files.ts";
import { hashOf } from "../../store/files/blobs.ts";
import { type Checkout, fullTreeSettings } from "../git/checkout.ts";
import { nulSeparated } from "../git/git.ts";
import { childrenOf, findLocal, orIfMissing } from "../local/changes.ts";
import { LocalObjects } from "../local/objects.ts";
import { notStored } from "../local/reasons.ts";
import { locate } from "../system/disk.ts";
import type { Files } from "./checkpoint.ts";
import { anyContent, contentOf, localContentOf, notReconverted } from "./contents.ts";

/** As many as Linux follows. */
const maxLinks = 40;

/**
 * Undefined if no file is there. Links are followed within the checkout, but one that is work never leads to a local file:
 * whoever opens `README.md` must not be given `.env`.
 */
export async function readPath(checkout: Checkout, files: Files, start: BytePath): Promise<Buffer | undefined> {
  const names = start.split("/");
  let [path, links, isThroughWork] = ["", 0, false];
  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    if (name === "" || name === ".") continue;
    if (name === ".." && path === "") return undefined;
    path = name === ".." ? parentOf(path) : childOf(path, name);
    const target = await targetAt(checkout, files, path);
    if (target === undefined) continue;
    if (target.startsWith("/") || ++links > maxLinks) return undefined;
    isThroughWork ||= files.tree.get(path)?.kind === "link";
    names.unshift(...target.split("/"));
    path = parentOf(path);
  }
  const node = files.tree.get(path);
  if (node?.kind === "file") return readWorkFile(checkout, files, path, node);
  if (isThroughWork || (await localAt(checkout, files, path))?.entry.type !== "file") return undefined;
  return (await localContentOf(checkout, files, path)) ?? throwNotStored(checkout, path);
}

/** What the local folder at `path` holds, by name. Empty if that is no local folder. */
export async function readLocalFolder(checkout: Checkout, files: Files, path: BytePath) {
  const objects = await LocalObjects.open(checkout.runtime);
  const children = childrenOf(objects, await localAt(checkout, files, path));
  return (await children.catch(orIfMissing(undefined))) ?? throwNotStored(checkout, path);
}

async function targetAt(checkout: Checkout, files: Files, path: BytePath): Promise<BytePath | undefined> {
  const kind = files.tree.get(path)?.kind;
  if (kind === "link") return (await contentOf(checkout, files, path))?.toString("latin1");
  if (kind === "file" || kind === "folder") return undefined;
  const entry: LocalEntry | undefined = (await localAt(checkout, files, path))?.entry;
  return entry?.type === "link" ? entry.target : undefined;
}

export async function localAt(checkout: Checkout, { tree }: Files, path: BytePath) {
  const objects = await LocalObjects.open(checkout.runtime);
  const found = await findLocal(objects, tree.localRoots(), path).catch(orIfMissing(null));
  return found === null ? throwNotStored(checkout, parentOf(path)) : found;
}

async function readWorkFile(checkout: Checkout, files: Files, path: BytePath, leaf: Leaf): Promise<Buffer> {
  // Before the first folder, it is not known which files git converts on their way out, as it does LFS's pointers.
  if (!leaf.unstored && !(files.state.fresh && leaf.blob === null))
    return (await contentOf(checkout, files, path)) ?? throwNotStored(checkout, path);
  const bytes = await checkOutOne(checkout, `${files.state.base}`, path);
  if (!leaf.blob || leaf.blob === anyContent || leaf.blob === hashOf(bytes)) return bytes;
  const hint = "Set git's filters up as they were when the session started.";
  throw notFound(`${checkout.display(path)} was ${notReconverted}.`, hint);
}

async function checkOutOne(checkout: Checkout, commit: string, path: BytePath): Promise<Buffer> {
  using scratch = checkout.scratchWorkTree();
  await checkOut(checkout, commit, [path], scratch.folder);
  return readFileSync(locate(scratch.folder, path));
}

/** Writes files of a commit to a scratch work tree, after the filters and line endings that its own attributes ask for. */
export async function checkOut(checkout: Checkout, commit: string, paths: readonly BytePath[], folder: string) {
  const env = { GIT_WORK_TREE: folder, GIT_INDEX_FILE: join(folder, "../index") };
  const git = checkout.user.with({ cwd: folder, env, config: fullTreeSettings });
  await git.run(["read-tree", commit]);
  await git.run(["checkout-index", "-z", "--stdin"], { input: nulSeparated(paths) });
}

function throwNotStored(checkout: Checkout, path: BytePath): never {
  const hint = "Large and secret ignored files stay in the home of the machine that wrote them. Read it there.";
  throw notFound(`The checkpoint has ${checkout.display(path)}, but ${notStored}.`, hint);
}
