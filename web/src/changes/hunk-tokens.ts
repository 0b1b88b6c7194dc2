import { highlight, markEdited, type Token } from "./highlight.ts";
import { editedRanges, pairsOf } from "./pairs.ts";
import type { Hunk, Line } from "./patch.ts";

const cache = new WeakMap<Hunk, { language: string | undefined; tokens: Map<Line, Token[]> }>();

/** Each line's tokens. A hunk is read when it first comes into view, and once for all its blocks. */
export function tokensOf(hunk: Hunk, language: string | undefined): ReadonlyMap<Line, Token[]> {
  const known = cache.get(hunk);
  if (known && known.language === language) return known.tokens;

  const tokens = new Map<Line, Token[]>();
  for (const side of ["old", "new"] as const) {
    const lines = hunk.lines.filter((line) => line[side] !== undefined);
    if (side === "old" && lines.every(({ kind }) => kind === "same")) continue;
    const highlighted = highlight(lines.map(shown), language);
    for (const [index, line] of lines.entries()) tokens.set(line, highlighted[index] ?? []);
  }
  for (const { old: before, new: after } of pairsOf(hunk.lines)) {
    const ranges = before && after && before !== after && editedRanges(shown(before), shown(after));
    if (!ranges) continue;
    tokens.set(before, markEdited(tokens.get(before) ?? [], ranges[0]));
    tokens.set(after, markEdited(tokens.get(after) ?? [], ranges[1]));
  }
  cache.set(hunk, { language, tokens });
  return tokens;
}

const longestLine = 5000;

/** Characters that change the direction of text can make code read as other than it runs, so they are spelled out. */
export function shown({ text }: Pick<Line, "text">): string {
  const cut = text.length > longestLine ? `${text.slice(0, longestLine)}… (${text.length} characters in all)` : text;
  return cut
    .replace(/\r$/, "")
    .replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `<U+${mark.charCodeAt(0).toString(16).toUpperCase()}>`);
}
