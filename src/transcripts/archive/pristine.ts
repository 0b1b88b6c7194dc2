import { existsSync } from "node:fs";
import { join } from "node:path";
import { type BytePath, childOf, isWithin, type Leaf, parentOf, toText } from "../../core/files.ts";
import { problemWithName } from "../../core/plain-paths.ts";
import { type Base, readBase } from "../../sandbox/checkpoints/tree.ts";
import type { Git } from "../../sandbox/git/git.ts";
import { gitHash, hasObject } from "../../sandbox/git/objects.ts";
import type { StagedImport } from "../stage.ts";

/**
 * Verifies an export's `pristine` marks. `diff` and `merge` skip a pristine file, so a false mark could hide a change.
 * A file that loses its mark goes through the importer's filters, which gives the base's content if the mark was true.
 * `folder` is the importer's work tree, and `user` is git there.
 */
export async function pristineCheck(base: Base, stage: StagedImport, user: Git, folder: string) {
  /** Git's id for each file of the base and of its submodules. */
  const objects = new Map<BytePath, string>();
  /** Submodules that the importer has no copy of to compare with. Nothing in one is ever merged. */
  const unfetched = new Set<BytePath>();
  const queue = [{ root: "", base }];
  for (const { root, base } of queue) {
    for (const [path, object] of base.objects) objects.set(childOf(root, path), object);
    for (const [inner, commit] of base.gitlinks) {
      const path = childOf(root, inner);
      const cwd = join(folder, toText(path));
      const git = user.with({ cwd });
      const isFetched = !problemWithName(path) && existsSync(join(cwd, ".git")) && (await hasObject(git, commit));
      if (isFetched) queue.push({ root: path, base: await readBase(git, commit) });
      else unfetched.add(path);
    }
  }

  const verdicts = new Map<string, boolean>();
  /** Whether a blob is git's `object` but for line endings. That comparison needs no filter to be set up here. */
  async function isAlike(blob: string, object: string): Promise<boolean> {
    const known = verdicts.get(blob + object);
    if (known !== undefined) return known;
    const bytes = await stage.readBlob(blob);
    const withLf = Buffer.from(bytes.toString("latin1").replaceAll("\r\n", "\n"), "latin1");
    const verdict = [bytes, withLf].some((each) => gitHash(object, each.length).update(each).digest("hex") === object);
    verdicts.set(blob + object, verdict);
    return verdict;
  }

  /** The paths that have lost the mark. */
  const unverified = new Set<BytePath>();
  /** `leaf`, with its mark only if that is true. */
  async function checked(path: BytePath, leaf: Leaf): Promise<Leaf> {
    const { pristine, ...unmarked } = leaf;
    // Git itself writes a file that has no stored content.
    if (!pristine || leaf.blob === null || leaf.unstored) return leaf;
    const object = objects.get(path);
    if (object ? await isAlike(leaf.blob, object) : isWithin(unfetched, parentOf(path))) return leaf;
    unverified.add(path);
    return unmarked;
  }
  return { checked, unverified };
}

export type PristineCheck = Awaited<ReturnType<typeof pristineCheck>>;
