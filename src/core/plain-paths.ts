// Checks of paths that come from outside: from an export, a program or a request.
import { badInput, type OffshootError } from "./errors.ts";
import { type BytePath, toBytePath, toText } from "./files.ts";
import { clip } from "./text/text.ts";

const longestPath = 4000;
const longestName = 255;
const deepest = 200;

/** Some file systems take other spellings for `.git`: any case, NTFS's short name and endings, and what HFS+ skips. */
export const isGitName = (name: BytePath): boolean =>
  /^(?:\.git|git~1)[. ]*(?:[:\\].*)?$/is.test(
    toText(name).replace(/[\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff]/g, ""),
  );

/** What is wrong with a path that is only named, and never written. */
export function problemWithName(path: BytePath): string | undefined {
  const names = path.split("/");
  if (path.startsWith("/") || names.includes("..")) return "leaves the sandbox";
  if (path.length > longestPath || names.length > deepest || names.some((name) => name.length > longestName))
    return "is too long";
  // A character that is no byte would be cut to one on the disk, which could be a dot or a slash.
  const isBytes = !path.includes("\0") && Buffer.from(path, "latin1").toString("latin1") === path;
  return isBytes && !names.some((name) => name === "" || name === ".") ? undefined : "is not a plain path";
}

export const badPath = (given: string, problem: string): OffshootError =>
  badInput(
    `The path ${JSON.stringify(clip(given, 200))} ${problem}.`,
    "Give a path from the top of the session's folder, such as src/app.ts.",
  );

/** A caller's path from the top of a sandbox, without any `./` before it. */
export function plainPathOf(given: string): BytePath {
  if (typeof given !== "string") throw badPath(String(given), "is not a string");
  const path = toBytePath(given.replace(/^(\.\/)+/, ""));
  const problem = path === "" ? "is empty" : given.isWellFormed() ? problemWithName(path) : "is not valid Unicode";
  if (problem) throw badPath(given, problem);
  return path;
}
