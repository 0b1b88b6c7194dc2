// Reads what `git diff` prints. The `diff` package's `parsePatch` drops each hunk's heading, which the board shows.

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

const opening = "diff --git ";

export function parsePatch(patch: string): ChangedFile[] {
  const files: ChangedFile[] = [];
  let file: ChangedFile | undefined;
  let hunk: Hunk | undefined;
  const next = { old: 0, new: 0 };

  for (const row of patch.split("\n")) {
    if (row.startsWith(opening)) {
      const path = pathIn(row.slice(opening.length));
      hunk = undefined;
      // A file that became a link, or the reverse, is printed as a deletion and then an addition.
      if (file?.path === path && file.status === "deleted") continue;
      file = { path, status: "modified", binary: false, additions: 0, deletions: 0, hunks: [] };
      files.push(file);
    } else if (!file) continue;
    else if (row.startsWith("@@ ")) {
      const [, oldStart, newStart, heading = ""] = /^@@ -(\d+)\S* \+(\d+)\S* @@ ?(.*)/.exec(row) ?? [];
      Object.assign(next, { old: Number(oldStart), new: Number(newStart) });
      hunk = { heading, lines: [] };
      file.hunks.push(hunk);
    } else if (!hunk) readHeader(file, row);
    else if (row[0] === " ") hunk.lines.push({ kind: "same", text: row.slice(1), old: next.old++, new: next.new++ });
    else if (row[0] === "+") {
      hunk.lines.push({ kind: "added", text: row.slice(1), new: next.new++ });
      file.additions++;
    } else if (row[0] === "-") {
      hunk.lines.push({ kind: "deleted", text: row.slice(1), old: next.old++ });
      file.deletions++;
    } else if (row[0] === "\\") {
      const last = hunk.lines.at(-1);
      if (last) last.unended = true;
    }
  }
  return files;
}

function readHeader(file: ChangedFile, row: string): void {
  const [, key, value = ""] =
    /^((?:new|deleted) file mode|(?:old|new) mode|rename (?:from|to)|Binary files) (.*)/s.exec(row) ?? [];
  if (key === "new file mode") {
    file.status = file.status === "deleted" ? "modified" : "added";
    file.newMode = value;
  } else if (key === "deleted file mode") {
    file.status = "deleted";
    file.oldMode = value;
  } else if (key === "rename from") {
    file.status = "renamed";
    file.oldPath = unquote(value);
  } else if (key === "rename to") file.path = unquote(value);
  else if (key === "old mode") file.oldMode = value;
  else if (key === "new mode") file.newMode = value;
  else if (key === "Binary files") file.binary = true;
}

/** `a/PATH b/PATH` is split in the middle, since PATH may itself hold ` b/`. A rename names its paths later. */
const pathIn = (both: string): string => unquote(both.slice((both.length + 1) / 2)).slice("b/".length);

const escapes: Readonly<Record<string, number>> = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13, '"': 34, "\\": 92 };

/** Git quotes an unusual path as C would, with its UTF-8 bytes in octal. */
function unquote(text: string): string {
  if (!text.startsWith('"')) return text;
  const bytes = [...text.slice(1, -1).matchAll(/\\([0-7]{3})|\\(.)|[^\\]+/gs)].flatMap(([plain, octal, letter]) => {
    if (octal) return [Number.parseInt(octal, 8)];
    return letter ? [escapes[letter] ?? 63] : [...new TextEncoder().encode(plain)];
  });
  return new TextDecoder().decode(new Uint8Array(bytes));
}
