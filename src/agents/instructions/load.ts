// Instruction files, such as AGENTS.md, with the files that they import.
import { posix } from "node:path";
import { type Mention, mentionsIn } from "../../core/text/markdown-mentions.ts";
import { clip, printable } from "../../core/text/text.ts";
import {
  type FileSource,
  fromHome,
  isGarbled,
  orReport,
  type Report,
  readIn,
  resolveIn,
  type SourceFile,
  textIn,
} from "../sources/source.ts";

export interface Instructions {
  readonly file: string;
  readonly text: string;
  /** The user's own, for all their projects. */
  readonly isPersonal?: true;
}

export const maxInstructionChars = 40_000;
export const maxTotalInstructionChars = 160_000;
export const maxImportDepth = 5;
const maxImportsOfFile = 200;

/** Collects instructions in the order in which they are added. Each file, and each text, is taken once. */
export class InstructionSet {
  readonly all: Instructions[] = [];
  readonly #report: Report;
  readonly #seen = new Set<string>();
  #room = maxTotalInstructionChars;

  constructor(report: Report) {
    this.#report = report;
  }

  /** Adds the file at `path`, and after it what it imports. Returns whether it has any text. */
  async add(source: FileSource, path: string): Promise<boolean> {
    const file = await orReport(this.#report, () => readIn(source, path));
    if (file) await this.addFile(source, file);
    return file !== undefined && textIn(file.bytes).trim() !== "";
  }

  async addFile(source: FileSource, file: SourceFile, whole = textIn(file.bytes), depth = 0): Promise<void> {
    const { name, real } = file;
    if (this.#seen.has(source.display(real))) return;
    this.#seen.add(source.display(real));
    const text = this.#bounded(name, whole.trim());
    if (!text) return;
    if (isGarbled(file.bytes)) this.#tell(name, "some of it is not UTF-8 text, and is garbled. Save it as UTF-8");
    // Many repositories have one text under two names, and two branches of one repository mostly say the same.
    if (!this.all.some((earlier) => earlier.text === text)) {
      this.all.push({ file: name, text, ...(!source.isRepository && { isPersonal: true }) });
      this.#room -= text.length;
    }

    const mentions = mentionsIn(text);
    if (mentions.length > maxImportsOfFile) this.#tell(name, `only its first ${maxImportsOfFile} imports are read`);
    const reading = mentions.slice(0, maxImportsOfFile).map((mention) => this.#imported(source, file, mention));
    for (const imported of await Promise.all(reading)) {
      if (!imported || this.#seen.has(source.display(imported.real))) continue;
      if (depth < maxImportDepth) await this.addFile(source, imported, undefined, depth + 1);
      else this.#tell(name, `${imported.name} is left out, since imports nest only ${maxImportDepth} deep`);
    }
  }

  #bounded(name: string, text: string): string {
    const most = Math.min(maxInstructionChars, this.#room);
    if (text.length <= most) return text;
    const count = (chars: number) => `${chars.toLocaleString("en-US")} characters`;
    const limit =
      most === maxInstructionChars
        ? `it is over ${count(most)}`
        : `all instructions together are over ${count(maxTotalInstructionChars)}`;
    this.#tell(name, `the file is ${most > 0 ? "cut short" : "left out"}, since ${limit}`);
    return most > 0 ? `${clip(text, most)}\n\n[Cut short here. Read ${name} for the rest.]` : "";
  }

  #imported(source: FileSource, from: SourceFile, { paths, isSurelyFile }: Mention): Promise<SourceFile | undefined> {
    const report = (problem: string) => this.#report(printable(`${from.name}: an import is left out. ${problem}`));
    return orReport(report, async () => {
      for (const written of paths) {
        const path = importedPath(source, from, written);
        const { entry } = (await resolveIn(source, path)) ?? {};
        // A folder is only being pointed at, as in `@src/components`.
        if (entry) return entry.kind === "folder" && !isSurelyFile ? undefined : readIn(source, path);
      }
      if (isSurelyFile) report(`${paths.at(-1)} does not exist.`);
      return undefined;
    });
  }

  #tell(name: string, cause: string): void {
    this.#report(printable(`${name}: ${cause}.`));
  }
}

function importedPath(source: FileSource, { real }: SourceFile, written: string): string {
  // In a repository, `@/lib` is an alias in TypeScript far more often than a file at the machine's root.
  const isAbsolute = written.startsWith("/") && (!source.isRepository || posix.extname(written));
  return isAbsolute || written.startsWith("~/") ? fromHome(source, written) : posix.join(posix.dirname(real), written);
}
