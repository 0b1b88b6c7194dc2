// What `git diff` prints, as the board shows it.
import { parsePatch as parseUnified, type StructuredPatch, type StructuredPatchHunk } from "diff";

export type Side = "old" | "new";

export interface Line {
  readonly kind: "same" | "added" | "deleted";
  readonly text: string;
  /** The line's number on each side that has it. */
  readonly old?: number;
  readonly new?: number;
  /** The file ends here, with no newline. */
  unended?: true;
}

export interface Hunk {
  /** The function that git takes the hunk to be in. */
  readonly heading: string;
  readonly lines: Line[];
}

export interface ChangedFile {
  path: string;
  /** Set if the file was renamed. */
  oldPath?: string;
  status: "added" | "modified" | "deleted" | "renamed";
  binary: boolean;
  oldMode?: string;
  newMode?: string;
  additions: number;
  deletions: number;
  readonly hunks: Hunk[];
}

export function parsePatch(patch: string): ChangedFile[] {
  // The library drops each hunk's heading, and trims the paths in `---` and `+++` lines, which `diff --git` has too.
  const headings = Array.from(patch.matchAll(/\n@@ [^@]*@@ ?([^\n]*)/g), ([, heading = ""]) => heading).values();
  const files: ChangedFile[] = [];
  for (const part of parseUnified(patch.replace(/(\nindex [^\n]*)\n--- [^\n]*\n\+\+\+ [^\n]*/g, "$1"))) {
    const hunks = part.hunks.map((hunk) => ({ heading: headings.next().value ?? "", lines: linesOf(hunk) }));
    const last = files.at(-1);
    // A file that became a link, or the reverse, is printed as a deletion and then an addition.
    if (last?.status === "deleted" && last.path === pathOf(part.newFileName)) {
      const both = { isCreate: false, oldMode: last.oldMode, isBinary: last.binary || part.isBinary };
      files[files.length - 1] = fileOf({ ...part, ...both }, [...last.hunks, ...hunks]);
    } else if (part.isGit) files.push(fileOf(part, hunks));
  }
  return files;
}

const pathOf = (name = "") => name.slice("a/".length);

function fileOf(part: StructuredPatch, hunks: Hunk[]): ChangedFile {
  const count = (kind: Line["kind"]) => hunks.flatMap(({ lines }) => lines).filter((line) => line.kind === kind).length;
  return {
    path: pathOf(part.newFileName),
    oldPath: part.isRename ? pathOf(part.oldFileName) : undefined,
    status: part.isRename ? "renamed" : part.isCreate ? "added" : part.isDelete ? "deleted" : "modified",
    binary: part.isBinary ?? false,
    oldMode: part.oldMode,
    newMode: part.newMode,
    additions: count("added"),
    deletions: count("deleted"),
    hunks,
  };
}

function linesOf({ lines, oldStart, newStart }: StructuredPatchHunk): Line[] {
  const next = { old: oldStart, new: newStart };
  return lines.flatMap((row, index): Line | [] => {
    const line = { text: row.slice(1), ...(lines[index + 1]?.startsWith("\\") && { unended: true as const }) };
    if (row[0] === "+") return { ...line, kind: "added", new: next.new++ };
    if (row[0] === "-") return { ...line, kind: "deleted", old: next.old++ };
    return row[0] === "\\" ? [] : { ...line, kind: "same", old: next.old++, new: next.new++ };
  });
}
