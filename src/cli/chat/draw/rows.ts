// All that the chat shows is made of rows, and becomes lines here. So this is the one place that makes text printable.
import { printable } from "../../../core/text/text.ts";
import { widthOf } from "../../print/layout.ts";
import type { Screen, Style } from "../../print/screen.ts";

export { widthOf };

export type Span = readonly [text: string, style?: Style];

export interface Row {
  readonly spans: readonly Span[];
  /** The mark goes before the first line. Later lines are indented to match, or get `laterMark`, which is as wide. */
  readonly mark?: Span;
  readonly laterMark?: Span;
  /** In the scrollback it is left for the terminal to wrap, so that it is copied, or opened, in one piece. */
  readonly copyable?: boolean;
  /** A row that is too wide is cut off instead of wrapped. */
  readonly cut?: boolean;
}

export type Painter = Pick<Screen, "paint">;

export const blank: Row = { spans: [] };
export const row = (mark: Span | undefined, ...spans: Span[]): Row => ({ mark, spans });
export const cutRow = (mark: Span | undefined, ...spans: Span[]): Row => ({ mark, spans, cut: true });
export const indent: Span = ["  "];
export const quoteMark: Span = ["│ ", "dim"];

const segmenter = new Intl.Segmenter();
const isAscii = (text: string) => /^[ -~]*$/.test(text);

export const graphemes = (text: string): string[] =>
  isAscii(text) ? [...text] : Array.from(segmenter.segment(text), ({ segment }) => segment);

export const widthOfSpans = (spans: readonly Span[]): number => spans.reduce((sum, [text]) => sum + widthOf(text), 0);

/** The lines of a row, none of them wider than `columns`. */
export function linesOf({ spans, mark = [""], laterMark, cut }: Row, columns: number, painter: Painter): string[] {
  // A list that is nested deeply must leave room for its text.
  const start: Span = [printable(mark[0]).slice(-Math.max(2, Math.floor(columns / 2))), mark[1]];
  const room = Math.max(2, columns - widthOf(start[0]));
  const clean = spans.map(([text, style]): Span => [printable(text).replaceAll("\t", "    "), style]);
  const paint = ([text, style]: Span) => (style ? painter.paint(style, text) : text);
  const later = laterMark ? paint(laterMark) : " ".repeat(widthOf(start[0]));
  return (cut ? [cutTo(clean, room)] : wrap(clean, room)).map((line, index) =>
    ((index === 0 ? paint(start) : later) + line.map(paint).join("")).trimEnd(),
  );
}

export function cutTo(spans: readonly Span[], columns: number): Span[] {
  const flat = spans.map(([text, style]): Span => [text.slice(0, columns * 16).replace(/\s*\n\s*/g, " "), style]);
  if (widthOfSpans(flat) <= columns) return flat;
  const line: Span[] = [];
  let used = 1;
  for (const [text, style] of flat) {
    for (const character of graphemes(text)) {
      used += widthOf(character);
      if (used > columns) return append(line, "…", style);
      append(line, character, style);
    }
  }
  return line;
}

/** Wraps between words, and inside one that is wider than a line. */
export function wrap(spans: readonly Span[], columns: number): Span[][] {
  let line: Span[] = [];
  const lines = [line];
  let used = 0;
  const newLine = () => {
    line = [];
    lines.push(line);
    used = 0;
  };
  for (const word of wordsOf(spans)) {
    const first = word[0]?.[0] ?? "";
    const width = widthOfSpans(word);
    const overflows = used + width > columns;
    if (first === "\n" || (overflows && first.startsWith(" "))) {
      newLine();
      continue;
    }
    if (overflows && width <= columns) newLine();
    for (const [text, style] of word) {
      for (const piece of width > columns ? graphemes(text) : [text]) {
        const pieceWidth = widthOf(piece);
        if (used + pieceWidth > columns) newLine();
        append(line, piece, style);
        used += pieceWidth;
      }
    }
  }
  return lines;
}

/** Words, runs of spaces, and line ends. A word may change style part way, as `code`, with its comma, does. */
function wordsOf(spans: readonly Span[]): Span[][] {
  const words: Span[][] = [];
  let isInWord = false;
  for (const [text, style] of spans) {
    for (const piece of text.match(/\n| +|[^ \n]+/g) ?? []) {
      const isWord = !/^[ \n]/.test(piece);
      if (isWord && isInWord) words.at(-1)?.push([piece, style]);
      else words.push([[piece, style]]);
      isInWord = isWord;
    }
  }
  return words;
}

function append(line: Span[], text: string, style: Style | undefined): Span[] {
  const last = line.at(-1);
  if (last && last[1] === style) line[line.length - 1] = [last[0] + text, style];
  else line.push([text, style]);
  return line;
}
