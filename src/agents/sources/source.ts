// Reads the files that people write for agents, from a checkpoint or from disk, by one set of rules.
import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import { badInput, OffshootError } from "../../core/errors.ts";
import { decodeText, encodingOf, formatBytes, looksBinary, printable } from "../../core/text/text.ts";
import {
  holdsSecretNotes,
  isMarkdown,
  isSample,
  looksSecret,
  withoutBackupSuffix,
} from "../../sandbox/local/classes.ts";

export interface FileEntry {
  readonly kind: "file";
  /** Undefined where only reading the file would tell. */
  readonly size?: number;
  /** Whether the file is only on the user's machine, and not part of the repository. */
  isLocal(): Promise<boolean>;
  /** Undefined if the content is not at hand. */
  read(): Promise<Uint8Array | undefined>;
}

export type SourceEntry =
  | FileEntry
  | { readonly kind: "folder"; names(): Promise<string[]> }
  | { readonly kind: "link"; readonly target: string }
  | { readonly kind: "unreadable"; readonly cause: string };

/** A tree of files. Its paths start from its root. */
export interface FileSource {
  /** Nothing in a repository may lead out of it. The user's own files may lead anywhere. */
  readonly isRepository: boolean;
  /** The user's home folder, if the source has it. */
  readonly userHome?: string;
  /** What is at a path that has no link above it. */
  entryAt(path: string): Promise<SourceEntry | undefined>;
  /** The path as people and models are shown it. */
  display(path: string): string;
}

export interface SourceFile {
  /** The name under which the file was asked for, to be shown. */
  readonly name: string;
  /** Its path in the source, with no link in it. */
  readonly real: string;
  readonly bytes: Uint8Array;
}

/** Is told why a file is passed over, in a line that names the file. */
export type Report = (problem: string) => void;

export const maxSourceFileBytes = 4 * 1024 * 1024;
const maxLinks = 16;
const maxListedPaths = 5000;

export const fileProblem = (where: string, cause: string, hint: string): OffshootError =>
  badInput(printable(`${where}: ${cause}.`), hint);

/** Gives what `work` gives, or else reports why its file cannot be used. */
export async function orReport<Value>(report: Report, work: () => Promise<Value>): Promise<Value | undefined> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof OffshootError) || error.code !== "bad_input") throw error;
    report(`${error.message} ${error.hint}`);
    return undefined;
  }
}

/** A path as it was written in a file, with `~` filled in where the source has that folder. */
export const fromHome = ({ userHome }: FileSource, path: string): string =>
  userHome && path.startsWith("~/") ? posix.join(userHome, path.slice(1)) : path;

/** Follows the links along `path`. Undefined if nothing is there. Throws for a link that leads nowhere, or out. */
export async function resolveIn(source: FileSource, path: string) {
  const steps = path.split("/");
  let [real, links] = ["", 0];
  /** How many of the next steps come from a link's target. */
  let fromLink = 0;
  let link = path;
  const refuse = (cause: string, hint: string) => fileProblem(source.display(link), cause, hint);
  const outside = () =>
    refuse(
      `this ${links > 0 ? "link" : "path"} leads out of the repository`,
      "Copy what it names into the repository.",
    );
  if (source.isRepository && /^(\/|~\/)/.test(path)) throw outside();

  for (let step = steps.shift(); step !== undefined; step = steps.shift()) {
    const isInTarget = fromLink > 0;
    if (isInTarget) fromLink--;
    if (step === ".." && !real && source.isRepository) throw outside();
    const next = posix.join("/", real, step).slice(1);
    const entry = step.includes("\0") ? undefined : await source.entryAt(next);
    if (!entry && isInTarget) throw refuse("this link leads to nothing", "Fix the link, or remove it.");
    if (!entry) return undefined;
    if (entry.kind !== "link") {
      real = next;
      if (steps.length === 0) return { real, entry };
      if (entry.kind !== "folder" && !isInTarget) return undefined;
      continue;
    }
    if (!isInTarget) link = next;
    if (++links > maxLinks) throw refuse("this link leads round in circles", "Fix the link, or remove it.");
    if (entry.target.startsWith("/") && source.isRepository) throw outside();
    if (entry.target.startsWith("/")) real = "";
    const target = entry.target.split("/");
    steps.unshift(...target);
    fromLink += target.length;
  }
  return undefined;
}

/**
 * Reads a text file. Undefined if nothing is there, and `bad_input` for anything else that cannot be used. With
 * `staysHere` the content is for no model, so it may hold secrets.
 */
export async function readIn(
  source: FileSource,
  path: string,
  { staysHere = false } = {},
): Promise<SourceFile | undefined> {
  const found = await resolveIn(source, path);
  if (!found) return undefined;
  const { real, entry } = found;
  const name = source.display(path);
  const refuse = (cause: string, hint = "Put a text file there, or remove it.") => fileProblem(name, cause, hint);
  if (entry.kind === "folder") throw refuse("this is a folder");
  if (entry.kind === "unreadable") throw refuse(entry.cause);
  if (!(staysHere && real === path) && (await mayHoldSecrets(real, entry))) {
    const subject = source.display(real) === name ? "this file" : `it leads to ${source.display(real)}, which`;
    throw refuse(`${subject} may hold secrets, so no model is sent it`, "Put what a model should read in Markdown.");
  }
  const tooLarge = () => refuse(`the file is over ${formatBytes(maxSourceFileBytes)}`, "Shorten it.");
  if ((entry.size ?? 0) > maxSourceFileBytes) throw tooLarge();
  const bytes = await entry.read();
  if (!bytes) throw refuse("its content cannot be read", "Check its size, its owner and its permissions.");
  if (bytes.length > maxSourceFileBytes) throw tooLarge();
  if (looksBinary(bytes)) throw refuse("this is not UTF-8 text", "Save the file as UTF-8.");
  return { name, real, bytes };
}

/** A local file's name says little, as with `config/database.yml`. So only Markdown counts as written for a model. */
async function mayHoldSecrets(real: string, entry: FileEntry): Promise<boolean> {
  if (/(^|\/)\.git\//i.test(real)) return true;
  if (isMarkdown(real)) return holdsSecretNotes(real) && entry.isLocal();
  return (looksSecret(withoutBackupSuffix(real)) && !isSample(real)) || entry.isLocal();
}

/** A file's text, with line feeds only and no byte order mark. */
export const textIn = (bytes: Uint8Array): string =>
  decodeText(bytes)
    .replace(/^\ufeff+/, "")
    .replace(/\r\n?/g, "\n");

/** U+FFFD in the text does not tell, since a valid file may hold that character. */
export const isGarbled = (bytes: Uint8Array): boolean => encodingOf(bytes) === "utf-8" && !isUtf8(bytes);

/** The names in a folder, sorted, but for the hidden ones that editors and macOS leave. */
export async function namesUnder(source: FileSource, folder: string, report: Report): Promise<string[]> {
  const { entry } = (await orReport(report, () => resolveIn(source, folder))) ?? {};
  if (entry?.kind === "unreadable") report(printable(`${source.display(folder)}: ${entry.cause}.`));
  return entry?.kind === "folder" ? (await entry.names()).filter((name) => !name.startsWith(".")).sort() : [];
}

/** The `.md` paths in a folder and below it, from that folder. A folder that several links lead to is entered once. */
export async function markdownUnder(source: FileSource, folder: string, report: Report): Promise<string[]> {
  const [queue, found, entered] = [[""], [] as string[], new Set<string>()];
  for (const inner of queue) {
    if (queue.length + found.length > maxListedPaths) {
      report(printable(`${source.display(folder)}: there are over ${maxListedPaths} paths, so some are passed over.`));
      break;
    }
    const path = posix.join(folder, inner);
    const { real } = (await orReport(report, () => resolveIn(source, path))) ?? {};
    if (real === undefined || entered.has(real)) continue;
    entered.add(real);
    for (const name of await namesUnder(source, path, report))
      (/\.md$/i.test(name) ? found : queue).push(posix.join(inner, name));
  }
  return found.slice(0, maxListedPaths);
}
