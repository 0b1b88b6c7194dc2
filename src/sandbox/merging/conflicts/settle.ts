import { writeFileSync } from "node:fs";
import { join } from "node:path";
import type { BytePath, Conflict, GitVersion } from "../../../core/files.ts";
import type { Checkout } from "../../git/checkout.ts";
import { lineSeparated, nulSeparated } from "../../git/git.ts";
import { readObjects } from "../../git/objects.ts";
import { isFileMode, versionsIn } from "../../git/trees.ts";
import { type SideTexts, takeSide, textIn } from "./markers.ts";

export type Side = "session" | "base";

export const sideOf = ({ reversed }: Conflict, take: Side): "ours" | "theirs" =>
  (take === "session") === !reversed ? "ours" : "theirs";

const isFile = (version: GitVersion | undefined): version is GitVersion => isFileMode(version ?? "");
const idOf = (version: GitVersion) => version.slice("100644 ".length);

/** `base` is the file on the branch that the work started from. */
export async function sideTextsOf({ objects: git }: Checkout, { ours, theirs }: Conflict, base?: GitVersion) {
  const read = async (version: GitVersion | undefined) =>
    isFile(version) ? textIn((await git.run(["cat-file", "blob", idOf(version)])).stdout) : null;
  return { ours: await read(ours), theirs: await read(theirs), base: await read(base) } satisfies SideTexts;
}

/** The versions that settle the conflicts in `tree` for one side. In a text file, what git could merge is kept. */
export async function settle(checkout: Checkout, conflicts: readonly Conflict[], tree: string, take: Side) {
  const texts = await settleTexts(checkout, conflicts, tree, take);
  return conflicts.flatMap((conflict): [BytePath, GitVersion?][] => {
    const { path } = conflict;
    if (path === ".") return [];
    if (texts.has(path)) return [[path, texts.get(path)]];
    // If a folder or a link took a file's place, git moved the file aside and named it after its commit.
    const place = path.replace(/~([0-9a-f]{40,64}|HEAD)$/, "");
    const version = conflict[sideOf(conflict, take)];
    return version ? [[path], [place, version]] : [[path]];
  });
}

/** The versions that give the conflicted files of `tree` this text. Each keeps its mode. */
export async function settleWithText(
  { objects: git }: Checkout,
  conflicts: readonly Conflict[],
  tree: string,
  text: string,
) {
  const present = await versionsIn(git, tree);
  const id = await git.text(["hash-object", "-w", "--no-filters", "--stdin"], { input: text });
  return conflicts.map(({ path }): [BytePath, GitVersion?] => {
    const now = present.get(path);
    return [path, `${isFile(now) ? now.slice(0, "100644".length) : "100644"} ${id}`];
  });
}

/** Returns the new version of each file that git merges by lines. */
async function settleTexts(checkout: Checkout, conflicts: readonly Conflict[], tree: string, take: Side) {
  const { objects: git } = checkout;
  const present = await versionsIn(git, tree);
  const candidates = conflicts.flatMap((conflict) => {
    const { path, ours, theirs } = conflict;
    const now = [present.get(path), conflict[sideOf(conflict, take)]].find(isFile);
    return now && isFile(ours) && isFile(theirs) ? { conflict, now } : [];
  });
  using scratch = checkout.scratch();
  const settled: { path: BytePath; mode: string; file: string }[] = [];
  for await (const [{ conflict, now }, bytes] of readObjects(git, candidates, ({ now }) => idOf(now))) {
    const side = sideOf(conflict, take);
    // Following the markers also keeps what has been edited by hand.
    const sides = await sideTextsOf(checkout, conflict);
    const text = takeSide(bytes, side, sides) ?? (await mergeAgain(checkout, conflict, side));
    if (!text) continue;
    const file = join(scratch.path, `${settled.length}`);
    writeFileSync(file, text);
    settled.push({ path: conflict.path, mode: now.slice(0, "100644".length), file });
  }
  const input = lineSeparated(settled.map(({ file }) => file));
  const made = await git.lines(["hash-object", "-w", "--no-filters", "--stdin-paths"], { input });
  return new Map(settled.map(({ path, mode }, index) => [path, `${mode} ${made[index]}`]));
}

/** Merges a text again whose markers are partly gone, or in which a heading's line of `=` looks like one. */
async function mergeAgain(checkout: Checkout, { path, ours, ancestor, theirs }: Conflict, side: "ours" | "theirs") {
  const { objects: git } = checkout;
  const [, , driver = ""] = await git.fields(["check-attr", "-z", "--stdin", "merge"], { input: nulSeparated([path]) });
  if (!["unspecified", "set", "text"].includes(driver)) return undefined;
  using scratch = checkout.scratch();
  const files: string[] = [];
  for (const [name, version] of Object.entries({ ours, ancestor, theirs })) {
    const file = join(scratch.path, name);
    writeFileSync(file, isFile(version) ? (await git.run(["cat-file", "blob", idOf(version)])).stdout : "");
    files.push(file);
  }
  // `merge-file` fails on a binary file.
  const { code, stdout } = await git.run(["merge-file", "--stdout", `--${side}`, ...files], { allow: "any" });
  return code === 0 ? stdout : undefined;
}
