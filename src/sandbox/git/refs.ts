import { existsSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { namesIn, readIfThere, readInside, statInside } from "../system/disk.ts";
import { cachePerStore } from "../system/runtime.ts";
import type { Checkout } from "./checkout.ts";
import { ensureFile } from "./ensure-file.ts";
import { lineSeparated } from "./git.ts";
import { commitOf } from "./repository.ts";

/** Holds the copies as they were made, out of reach of the agent's git. */
const copiesFile = (checkout: Checkout) => join(checkout.stateFolder, "copied-refs");

/** Maps each ref to its object, from a file in the format of `packed-refs`. */
export const refsListedIn = (file: string) =>
  new Map(Array.from(readIfThere(file)?.matchAll(/^([0-9a-f]+) (.+)$/gm) ?? [], ([, id = "", ref = ""]) => [ref, id]));

export const copiedRefs = (checkout: Checkout): Map<string, string> => refsListedIn(copiesFile(checkout));

export async function copyRefs(checkout: Checkout, gitDir: string): Promise<void> {
  // Any other ref may be another session's. No branch is named by a space, so without a base none is listed.
  const which = checkout.isStrict
    ? [`refs/heads/${checkout.record.baseBranch ?? " "}`]
    : ["refs/heads", "refs/tags", "refs/remotes"];
  const list = ["for-each-ref", "--format=%(objectname) %(refname)", ...which];
  const { stdout } = await checkout.user.run(list);
  for (const file of [join(gitDir, "packed-refs"), copiesFile(checkout)]) writeFileSync(file, stdout);
}

/**
 * Writes a loose ref for each branch that another worktree of the agent's has checked out, and returns those files and
 * their logs. A restore that skips them leaves the branch alone, whatever it does to `packed-refs`.
 */
export function unpackWorktreeBranches({ gitDir }: Checkout): string[] {
  if (!statInside(gitDir, "worktrees")?.isDirectory()) return [];
  const read = (path: string) => readInside(gitDir, path).trim();
  const packed = refsListedIn(join(gitDir, "packed-refs"));
  return namesIn(gitDir, "worktrees").flatMap((name) => {
    const ref = read(`worktrees/${name}/HEAD`).match(/^ref: (refs\/heads(?:\/[^./][^/]*)+)$/)?.[1];
    const link = read(`worktrees/${name}/gitdir`);
    if (!ref || !link || !existsSync(resolve(gitDir, "worktrees", name, link))) return [];
    if (packed.has(ref) && !existsSync(join(gitDir, ref))) ensureFile(gitDir, ref, `${packed.get(ref)}\n`);
    return [ref, `logs/${ref}`];
  });
}

const checked = cachePerStore<true>(64);

/** Deletes the copied refs whose commits the user has pruned, once in each process. */
export async function dropDeadRefs(checkout: Checkout): Promise<void> {
  const { gitDir, runtime, refs } = checkout;
  if (checkout.here || checked(runtime).has(gitDir)) return;
  checked(runtime).set(gitDir, true);
  const packed = [...refsListedIn(join(gitDir, "packed-refs"))].filter(([ref]) => !existsSync(join(gitDir, ref)));
  if (packed.length === 0) return;
  const input = lineSeparated(packed.map(([, id]) => id));
  const answers = (await refs.text(["cat-file", "--batch-check"], { input, allow: "any" })).split("\n");
  // Nothing pins these commits, and a dead ref makes the agent's `git log --all` and `git fetch` fail.
  const dead = packed.filter((_, index) => answers[index]?.endsWith(" missing")).map(([ref]) => `delete ${ref}\n`);
  if (dead.length > 0) await refs.run(["update-ref", "--stdin"], { input: dead.join(""), allow: "any" });
}

/** Gives the checkout's own branch its new name, and touches nothing else. This is safe to repeat. */
export async function renameOwnBranch({ refs, gitDir, record }: Checkout, earlier: string): Promise<void> {
  const [from, to] = [`refs/heads/${earlier}`, `refs/heads/${record.branch}`];
  const tip = await commitOf(refs, from);
  if (tip) await refs.run(["update-ref", to, tip]);
  renameMentions(gitDir, earlier, `${record.branch}`);
  await refs.run(["update-ref", "-d", from]);
}

/** The files in which git notes the branch that it is on, will move when it is done, or will go back to. */
const filesNamingBranches = ["HEAD", "logs/HEAD", "BISECT_START", "rebase-merge/head-name", "rebase-apply/head-name"];

export function renameMentions(gitDir: string, from: string, to: string): void {
  const names = new Map(["", "refs/heads/"].map((prefix) => [prefix + from, prefix + to]));
  for (const path of filesNamingBranches.filter((each) => statInside(gitDir, each)?.isFile())) {
    const renamed = readIfThere(join(gitDir, path))?.replace(/\S+/g, (word) => names.get(word) ?? word);
    ensureFile(gitDir, path, renamed ?? "");
  }
}
