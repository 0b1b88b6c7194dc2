// A diff as one flat list of blocks, of which only those near the screen are drawn. A block is at most a screenful, so
// one long file costs no more to scroll through than many short ones.
import { fillGap, fits, sizeOfGap } from "./gaps.ts";
import { type Pair, pairsOf } from "./pairs.ts";
import type { ChangedFile, Hunk, Line } from "./patch.ts";

export type Layout = "unified" | "split";

export type Block = { readonly file: ChangedFile; readonly key: string } & (
  | { readonly kind: "head" }
  /** Why a file shows no lines. If they are `hidden`, it offers to show them. */
  | { readonly kind: "notice"; readonly text: string; readonly hidden?: true }
  /** Stands for the lines left out above a hunk, or below the last. */
  | { readonly kind: "gap"; readonly gap: number; readonly size: number | undefined; readonly heading: string }
  | { readonly kind: "lines"; readonly hunk: Hunk; readonly first: boolean; readonly rows: readonly (Line | Pair)[] }
  | { readonly kind: "foot" }
);

/** What the reader has chosen for a file. */
export interface Choices {
  /** By default the file is open, unless it is large or generated. */
  readonly fold?: "closed" | "open";
  /** The gaps to show, and the whole file from which to fill them. */
  readonly filled?: { readonly gaps: readonly number[]; readonly whole: readonly string[] };
}

const rowsInBlock = 20;
const [mostLines, mostCharacters] = [1500, 300_000];
const generated = /(^|\/)(package-lock\.json|pnpm-lock\.yaml|go\.sum)$|\.(lock|min\.js|min\.css|js\.map)$/;

export function blocksOf(file: ChangedFile, wanted: Layout, choices: Choices = {}): Block[] {
  // A file that has only one side gets the whole width.
  const layout = file.status === "added" || file.status === "deleted" ? "unified" : wanted;
  const { fold } = choices;
  const filled = choices.filled && fits(file, choices.filled.whole) ? choices.filled : undefined;
  const at = (name: string) => ({ file, key: `${file.path}\0${name}` });

  function ofHunk(hunk: Hunk, name: string): Block[] {
    const all = layout === "split" ? pairsOf(hunk.lines) : hunk.lines;
    return Array.from({ length: Math.ceil(all.length / rowsInBlock) }, (_, index) => {
      const rows = all.slice(index * rowsInBlock, (index + 1) * rowsInBlock);
      return { ...at(`${layout} ${name} ${index}`), kind: "lines", hunk, first: index === 0, rows };
    });
  }
  function ofGap(gap: number): Block[] {
    if (filled?.gaps.includes(gap)) return ofHunk(fillGap(file, gap, filled.whole), `gap ${gap}`);
    const size = sizeOfGap(file, gap, filled?.whole);
    return size === 0 ? [] : [{ ...at(`gap ${gap}`), kind: "gap", gap, size, heading: file.hunks[gap]?.heading ?? "" }];
  }
  function body(): Block[] {
    const { hunks } = file;
    if (hunks.length === 0) return [{ ...at("empty"), kind: "notice", text: whyNoLines(file) }];
    const text = fold === "open" ? undefined : whyHidden(file);
    if (text) return [{ ...at("hidden"), kind: "notice", text, hidden: true }];
    return [...hunks.flatMap((hunk, index) => [...ofGap(index), ...ofHunk(hunk, `${index}`)]), ...ofGap(hunks.length)];
  }

  const head: Block = { ...at("head"), kind: "head" };
  return fold === "closed" ? [head] : [head, ...body(), { ...at("foot"), kind: "foot" }];
}

function whyNoLines({ binary, status }: ChangedFile): string {
  if (binary) return "This is a binary file.";
  if (status === "renamed") return "Renamed, with no change to its contents.";
  return status === "modified" ? "Only its permissions changed." : "This file is empty.";
}

function whyHidden({ path, hunks, additions, deletions }: ChangedFile): string | undefined {
  if (generated.test(path)) return "This file is generated.";
  const characters = hunks.flatMap(({ lines }) => lines).reduce((sum, { text }) => sum + text.length, 0);
  return additions + deletions > mostLines || characters > mostCharacters ? "This diff is large." : undefined;
}
