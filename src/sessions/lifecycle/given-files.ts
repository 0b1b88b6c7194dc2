import { isAnyArrayBuffer, isUint8Array } from "node:util/types";
import { badInput } from "../../core/errors.ts";
import { ancestorsOf, type BytePath, toText } from "../../core/files.ts";
import { badPath, isGitName, plainPathOf } from "../../core/plain-paths.ts";
import { isPlainObject } from "../../core/text/json.ts";
import { formatBytes, plural } from "../../core/text/text.ts";
import type { GivenFiles } from "../../sandbox/standalone.ts";

/** The text or the bytes of each file, by its path from the top of the session's folder. */
export type FileContents = Readonly<Record<string, string | Uint8Array | ArrayBuffer>>;

const maxFiles = 50_000;
const maxBytes = 1024 ** 3;
/** This leaves room for the folder's own path, of which the system allows 1,024 bytes in all on macOS. */
const maxPathBytes = 768;

/** Refuses whatever could not be written just so, inside a folder. */
export function checkGivenFiles(contents: FileContents): GivenFiles {
  if (!isPlainObject(contents))
    throw badInput("files is not a plain object.", 'Pass one such as { "index.html": "<h1>Hello</h1>" }.');
  const entries = Object.entries(contents);
  if (entries.length > maxFiles) throw tooMuch(plural(maxFiles, "file"));
  const files = new Map<BytePath, Uint8Array>();
  let total = 0;
  for (const [given, content] of entries) {
    const path = plainPathOf(given);
    if (path.length > maxPathBytes) throw badPath(given, `is over ${maxPathBytes} bytes long`);
    if (path.split("/").some(isGitName)) throw badPath(given, "reaches into a git directory");
    if (files.has(path)) throw badInput(`files has '${toText(path)}' twice.`, "Leave one of them out.");
    const bytes = bytesOf(given, content);
    total += bytes.length;
    if (total > maxBytes) throw tooMuch(formatBytes(maxBytes));
    files.set(path, bytes);
  }
  for (const path of files.keys()) {
    const file = ancestorsOf(path).find((each) => files.has(each));
    if (file) throw badInput(`'${toText(file)}' is both a file and a folder of '${toText(path)}'.`, "Rename one.");
  }
  return files;
}

function bytesOf(path: string, content: unknown): Uint8Array {
  if (typeof content === "string") return Buffer.from(content);
  if (isUint8Array(content)) return content;
  if (isAnyArrayBuffer(content)) return new Uint8Array(content);
  const hint = "Pass a string or a Uint8Array. A file in a folder has a path such as src/app.ts.";
  throw badInput(`The content of '${path}' is neither text nor bytes.`, hint);
}

const tooMuch = (limit: string) =>
  badInput(`files holds more than ${limit}.`, "Leave out what a command can install, or pass a repository as repo.");
