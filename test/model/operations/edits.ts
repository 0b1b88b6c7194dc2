// Changes to files, as shell commands, for the user and the agent alike.

import { quote } from "../../support/shells.ts";
import { newLine, splitLines } from "../model.ts";
import type { Step } from "../step.ts";
import type { Files } from "../world.ts";

/** Few, so that operations meet. The first four are there from the start. */
export const paths = ["one", "lib/three", "web/four", "picture", "two", "lib/five"];

/** Adds, replaces or deletes a line in one file. A file goes with its last line. */
export function edit(
  { model, random }: Step,
  author: string,
  files: Files,
  path = random.pick([...paths, "one", "one"]),
) {
  const lines = splitLines(files[path]);
  const kind = lines.length === 0 ? "add" : random.pick(["add", "add", "replace", "delete"]);
  const cut = kind === "add" ? 0 : 1;
  // Most edits are at one end or the other, so that two in one file often merge without a conflict.
  const at = random.pick([0, lines.length - cut, random.below(lines.length + 1 - cut)]);
  lines.splice(at, cut, ...(kind === "delete" ? [] : [newLine(model, author, path)]));
  return { path, text: lines.length > 0 ? `${lines.join("\n")}\n` : undefined };
}

export function scriptOf({ path, text }): string {
  if (text === undefined) return `rm -f ${path}`;
  const write = `printf ${quote(text.replaceAll("\n", "\\n").replaceAll("\0", "\\000"))} >${path}`;
  const [folder, name] = path.split("/");
  return name ? `{ test -d ${folder} || mkdir ${folder}; } && ${write}` : write;
}

export const present = (files: Files) => paths.filter((path) => path in files);
const absent = (files: Files) => paths.filter((path) => !(path in files));

export function rename({ random }: Step, files: Files): string {
  const [from, to] = [random.pick(present(files)), random.pick(absent(files))];
  return `mkdir -p lib web && mv ${from} ${to}`;
}
export const canRename = (files: Files) => present(files).length > 0 && absent(files).length > 0;

export const commitAll = "git add -A && git commit -qm Change";
