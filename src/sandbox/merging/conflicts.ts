// Conflicts are kept in a checkout's state until they are settled: by a change to the file, or by taking a side. That
// the agent has committed does not settle one, since `git add -A` would keep its picture over the branch's unseen.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { BytePath, CheckoutState, Conflict, GitVersion } from "../../core/files.ts";
import type { Files } from "../checkpoints/checkpoint.ts";
import { gitTreeOf, versionsIn } from "../checkpoints/git-tree.ts";
import type { Checkout } from "../git/checkout.ts";
import { nulSeparated } from "../git/git.ts";
import type { Work } from "./commits.ts";
import { isAncestor } from "./history.ts";
import { takeSide } from "./markers.ts";
import { mergeCommits } from "./merge-trees.ts";

/** `files` as a sync with the commit `syncing` has left them, with a record of its conflicts. */
export async function withConflicts(checkout: Checkout, files: Files, conflicts: readonly Conflict[], syncing: string) {
  // What git merged may come out of a filter as something else, as the markers in an LFS pointer do.
  const left = await versionsIn(checkout.objects, (await gitTreeOf(checkout, files)).id);
  const openConflicts = conflicts.map((conflict) => ({ ...conflict, left: left.get(conflict.path), syncing }));
  return { ...files, state: { ...files.state, conflicts: conflicts.map(({ path }) => path), openConflicts } };
}

/** The conflicts on record, less those of a sync that the agent has aborted. */
export async function recordedConflicts(
  checkout: Checkout,
  state: CheckoutState,
  work: Work,
): Promise<readonly Conflict[]> {
  const recorded = state.openConflicts ?? (await conflictsOfStore10(checkout, state));
  const syncing = recorded.find((conflict) => conflict.syncing)?.syncing;
  if (!syncing) return recorded;
  for (const parent of work.parents) if (await isAncestor(checkout, syncing, parent)) return recorded;
  return recorded.filter((conflict) => !conflict.syncing);
}

/** That store kept only their paths. */
async function conflictsOfStore10(checkout: Checkout, { head, merging, conflicts }: CheckoutState) {
  if (!head || !merging?.result || !conflicts) return [];
  const left = await versionsIn(checkout.objects, merging.result);
  return (await mergeCommits(checkout, head, merging.head)).conflicts
    .filter(({ path }) => conflicts.includes(path))
    .map((conflict): Conflict => ({ ...conflict, left: left.get(conflict.path), syncing: merging.head }));
}

/** Those whose file is still as git left it. */
export async function untouched(checkout: Checkout, conflicts: readonly Conflict[], work: Work): Promise<Conflict[]> {
  if (conflicts.length === 0) return [];
  const now = await versionsIn(checkout.objects, work.tree);
  return conflicts.filter(({ path, left }) => path === "." || (left && now.get(path) === left));
}

export type Side = "session" | "base";

/** The versions that settle a conflict for one side. Of a text, what git could merge is kept. */
export async function settle(
  checkout: Checkout,
  conflict: Conflict,
  now: GitVersion | undefined,
  take: Side,
): Promise<[BytePath, GitVersion?][]> {
  const { path } = conflict;
  if (path === ".") return [];
  const side = (take === "session") === !conflict.reversed ? "ours" : "theirs";
  const merged = await mergedText(checkout, conflict, now, side);
  if (merged) {
    const id = await checkout.objects.text(["hash-object", "-w", "--stdin"], { input: merged });
    return [[path, `${(isFile(now) ? now : conflict[side])?.split(" ")[0]} ${id}`]];
  }

  // Where a folder or a link has taken a file's place, git has moved the file aside, and named it after its commit.
  const place = path.replace(/~([0-9a-f]{40,64}|HEAD)$/, "");
  return conflict[side] ? [[path], [place, conflict[side]]] : [[path]];
}

const isFile = (version: GitVersion | undefined): version is GitVersion => version?.startsWith("100") ?? false;

/** Undefined unless git merges the file by its lines. */
async function mergedText(
  checkout: Checkout,
  conflict: Conflict,
  now: GitVersion | undefined,
  side: "ours" | "theirs",
) {
  const { objects: git } = checkout;
  const { path, ours, ancestor, theirs } = conflict;
  if (!isFile(ours) || !isFile(theirs)) return undefined;
  const read = async (version: GitVersion | undefined) =>
    isFile(version) ? (await git.run(["cat-file", "blob", version.slice("100644 ".length)])).stdout : Buffer.alloc(0);
  // That keeps what has been edited by hand, too.
  const taken = takeSide(await read(now), side);
  if (taken) return taken;

  // The markers are gone in part, or a heading's line of `=` passes for one. So the three versions are merged again.
  const [, , driver = ""] = await git.fields(["check-attr", "-z", "--stdin", "merge"], { input: nulSeparated([path]) });
  if (!["unspecified", "set", "text"].includes(driver)) return undefined;
  using scratch = checkout.scratch();
  const files: string[] = [];
  for (const [name, version] of Object.entries({ ours, ancestor, theirs })) {
    files.push(join(scratch.path, name));
    writeFileSync(join(scratch.path, name), await read(version));
  }
  // It fails on a binary file.
  const { code, stdout } = await git.run(["merge-file", "--stdout", `--${side}`, ...files], { allow: "any" });
  return code === 0 ? stdout : undefined;
}
