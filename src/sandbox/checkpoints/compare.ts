// A patch between two checkpoints of one sandbox, of the bytes that the folder had. It costs only what differs, where
// a diff of git's trees would first put all that either side has changed through git's filters.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { type BytePath, isLeaf, toBytePath } from "../../core/files.ts";
import { groupsOf } from "../../core/groups.ts";
import { newId } from "../../core/ids.ts";
import type { Checkout } from "../git/checkout.ts";
import { Git } from "../git/git.ts";
import { notStored } from "../local/reasons.ts";
import { makeParents } from "../system/disk.ts";
import { changedLeaves, changedRoots } from "./changes.ts";
import { type Checkpoint, type Files, filesOf } from "./checkpoint.ts";
import { createLeaf, type PlacedLeaf } from "./contents.ts";
import type { Sandbox } from "./sandbox.ts";
import { smallContentsOf } from "./small-contents.ts";

export interface ComparedFile {
  readonly path: string;
  readonly status: "added" | "modified" | "deleted";
  /** Why the patch lacks it. */
  readonly omitted?: string;
}

export interface Comparison {
  /** Every work file and link that differs. */
  readonly files: readonly ComparedFile[];
  readonly patch: string;
  /** The outermost local paths that differ. They are only named, since a local file may hold secrets. */
  readonly changedLocal: readonly string[];
  /** Paths that the later checkpoint is the first to skip. */
  readonly skipped: readonly { readonly path: string; readonly reason: string }[];
}

const mebibyte = 1024 * 1024;
const limits = { fileBytes: mebibyte, allBytes: 16 * mebibyte, files: 1000 };
const filesPerRead = 100;

export async function compareCheckpoints(sandbox: Sandbox, from: Checkpoint, to: Checkpoint): Promise<Comparison> {
  using scratch = sandbox.main.scratch();
  const sides = new Sides(scratch.path);
  const files: ComparedFile[] = [];
  const changedLocal: string[][] = [];
  const skipped: Comparison["skipped"][] = [];
  for (const checkout of sandbox.checkouts) {
    const [before, after] = [filesOf(from, checkout), filesOf(to, checkout)];
    for (const paths of groupsOf(changedLeaves(before, after), filesPerRead))
      files.push(...(await sides.add(checkout, before, after, paths)));
    changedLocal.push(changedRoots(before, after).map(checkout.display));
    const known = new Set(before.state.skipped?.map(({ path }) => path));
    const added = after.state.skipped?.filter(({ path }) => !known.has(path)) ?? [];
    skipped.push(added.map(({ path, reason }) => ({ path: checkout.display(path), reason })));
  }
  return { files, patch: await sides.diff(sandbox), changedLocal: changedLocal.flat(), skipped: skipped.flat() };
}

/** Counts the work files and links that differ. A rename is one, if the patch would show it. */
export async function countChangedFiles(sandbox: Sandbox, from: Checkpoint, to: Checkpoint): Promise<number> {
  using scratch = sandbox.main.scratch();
  const sides = new Sides(scratch.path);
  let count = 0;
  for (const checkout of sandbox.checkouts) {
    const [before, after] = [filesOf(from, checkout), filesOf(to, checkout)];
    const paths = changedLeaves(before, after);
    const missingIn = ({ tree }: Files) => paths.filter((path) => !isLeaf(tree.get(path)));
    const [added, deleted] = [missingIn(before), missingIn(after)];
    count += paths.length;
    if (added.length === 0 || deleted.length === 0) continue;
    for (const group of groupsOf([...deleted, ...added], filesPerRead)) await sides.add(checkout, before, after, group);
  }
  return count - ((await sides.diff(sandbox)).match(/\nrename from /g)?.length ?? 0);
}

/** Two scratch folders, which get the old and the new versions of files for as long as the limits allow. */
class Sides {
  readonly #root: string;
  /** No file holds these names, so they can be taken out of the patch wherever git has put them. */
  readonly #names = [newId(), newId()];
  #files = 0;
  #bytes = 0;

  constructor(root: string) {
    this.#root = root;
    for (const name of this.#names) mkdirSync(join(root, name));
  }

  get #isFull(): boolean {
    return this.#files >= limits.files || this.#bytes >= limits.allBytes;
  }

  async add(checkout: Checkout, before: Files, after: Files, paths: readonly BytePath[]): Promise<ComparedFile[]> {
    const read = (files: Files) =>
      smallContentsOf(checkout, files, this.#isFull ? [] : leavesAt(files, paths), limits.fileBytes);
    const contents = await Promise.all([read(before), read(after)]);
    return paths.map((path) => {
      const versions = [before, after].flatMap((files, side) =>
        leavesAt(files, [path]).map(([, leaf]) => ({ side, leaf, content: contents[side]?.get(path) })),
      );
      const status = versions.length === 2 ? "modified" : versions[0]?.side === 0 ? "deleted" : "added";
      const file = { path: checkout.display(path), status } as const;
      if (this.#isFull) return { ...file, omitted: "too much else has changed" };
      if (versions.some(({ content }) => content === "large")) return { ...file, omitted: "larger than 1 MiB" };
      if (versions.some(({ content }) => !content)) return { ...file, omitted: notStored };

      for (const { side, leaf, content } of versions) {
        const place = `${this.#names[side]}/${toBytePath(checkout.display(""))}${path}`;
        if (!Buffer.isBuffer(content) || !makeParents(this.#root, place)) continue;
        createLeaf(this.#root, place, { ...leaf, mode: leaf.mode | 0o600 }, content);
        this.#bytes += content.length;
      }
      this.#files++;
      return file;
    });
  }

  async diff({ runtime }: Sandbox): Promise<string> {
    if (this.#files === 0) return "";
    // With no repository and no config, nothing of the user's changes the format, or runs.
    const env = { GIT_DIR: "/dev/null", GIT_CONFIG_GLOBAL: "/dev/null", GIT_CONFIG_NOSYSTEM: "1" };
    const git = Git.in(this.#root, runtime.caller.env).with({ env });
    const args = ["diff", "--no-index", "--no-ext-diff", "--find-renames", "--", ...this.#names];
    const { stdout } = await git.run(args, { allow: [1] });
    return this.#names.reduce((patch, name) => patch.replaceAll(`${name}/`, ""), stdout.toString());
  }
}

const leavesAt = ({ tree }: Files, paths: readonly BytePath[]): PlacedLeaf[] =>
  paths.flatMap((path) => {
    const node = tree.get(path);
    return isLeaf(node) ? [[path, node] as const] : [];
  });
