import { Lexer, type MarkedToken, type Token } from "marked";
import type { Style } from "../../print/screen.ts";
import { codeSpans, isHighlighted, mostHighlighted } from "./code.ts";
import { blank, quoteMark, type Row, row, type Span, widthOfSpans, wrap } from "./rows.ts";

/** A longer line is shown unstyled, because parsing it for every frame would be slow. */
const longestStyled = 4000;
const previewedLines = 60;

interface Fence {
  readonly marks: string;
  readonly indent: number;
  /** Undefined if the code is not highlighted. */
  readonly language: string | undefined;
}

/**
 * Markdown that arrives in pieces. It is read a line at a time, so that a line that is complete is final and can go to
 * the scrollback, however long its list turns out. A table waits for its end, and so does code that is highlighted,
 * since a string or a comment shows as one only once it is closed.
 */
export class Markdown {
  readonly #columns: () => number;
  #partial = "";
  #fence: Fence | undefined;
  #code: string[] = [];
  #codeChars = 0;
  #table: string[] = [];
  #hasStarted = false;
  #hasPendingBlank = false;

  constructor(columns: () => number) {
    this.#columns = columns;
  }

  /** The rows that this piece has made final. */
  add(piece: string): Row[] {
    const lines = (this.#partial + piece).split("\n");
    this.#partial = lines.pop() ?? "";
    return lines.flatMap((line) => this.#read(line.replace(/\r$/, "")));
  }

  end(): Row[] {
    return [...(this.#partial ? this.add("\n") : []), ...this.#endCode(), ...this.#endTable()];
  }

  /** The rows that are not yet final, as they would look if no more text came. */
  preview(): Row[] {
    const copy = new Markdown(this.#columns);
    copy.#partial = this.#partial.slice(-4 * longestStyled);
    copy.#fence = this.#fence;
    copy.#code = this.#code.slice(-previewedLines);
    copy.#table = this.#table.toSpliced(2, Math.max(0, this.#table.length - previewedLines));
    copy.#hasStarted = this.#hasStarted;
    copy.#hasPendingBlank = this.#hasPendingBlank;
    return copy.end();
  }

  #read(line: string): Row[] {
    const [, spaces = "", marks = "", info = ""] = /^(\s*)(`{3,}(?!.*`)|~{3,})(.*)$/.exec(line) ?? [];
    if (this.#fence) {
      if (!marks.startsWith(this.#fence.marks) || info.trim()) return this.#readCode(line, this.#fence);
      const code = this.#endCode();
      this.#fence = undefined;
      return code;
    }
    if (/^\s*\|/.test(line)) {
      this.#table.push(line);
      return [];
    }
    const table = this.#endTable();
    const [tag = ""] = /[\w+./-]+/.exec(info) ?? [];
    if (marks) this.#fence = { marks, indent: spaces.length, language: isHighlighted(tag) ? tag : undefined };
    else if (!line.trim()) this.#hasPendingBlank = this.#hasStarted;
    else return [...table, ...this.#emit([lineRow(line, this.#columns())])];
    return table;
  }

  #readCode(line: string, fence: Fence): Row[] {
    const fits = this.#codeChars + line.length < mostHighlighted;
    // The rest of a huge block is shown as it comes, and plain.
    const earlier = fits ? [] : this.#endCode();
    if (!fits) this.#fence = { ...fence, language: undefined };
    this.#code.push(line.replace(new RegExp(`^ {0,${fence.indent}}`), ""));
    this.#codeChars += line.length + 1;
    return this.#fence?.language ? [] : [...earlier, ...this.#endCode()];
  }

  #endCode(): Row[] {
    const lines = this.#code.splice(0);
    this.#codeChars = 0;
    if (!this.#fence || lines.length === 0) return [];
    const { indent, language } = this.#fence;
    const styled = language ? codeSpans(lines, language) : lines.map((line): Span[] => [[line, "cyan"]]);
    return this.#emit(styled.map((spans) => ({ mark: [" ".repeat(indent + 2)], spans, copyable: true })));
  }

  #endTable(): Row[] {
    const lines = this.#table.splice(0);
    return lines.length > 0 ? this.#emit(tableRows(lines, this.#columns())) : [];
  }

  #emit(rows: Row[]): Row[] {
    const gap = this.#hasPendingBlank ? [blank] : [];
    [this.#hasStarted, this.#hasPendingBlank] = [true, false];
    return [...gap, ...rows];
  }
}

function lineRow(line: string, columns: number): Row {
  if (/^ {0,3}([-*_])( *\1){2,} *$/.test(line)) return row(undefined, ["─".repeat(Math.min(columns, 40)), "dim"]);
  const [, hashes, heading = ""] = /^ {0,3}(#{1,6}) +(.*)$/.exec(line) ?? [];
  if (hashes) return { spans: inline(heading, hashes.length === 1 ? ["bold", "underline"] : ["bold"]) };
  const [, quoted] = /^\s*> ?(.*)$/.exec(line) ?? [];
  if (quoted !== undefined) return { mark: quoteMark, laterMark: quoteMark, spans: inline(quoted, ["italic"]) };
  const [, spaces = "", bullet = "", text = ""] = /^(\s*)([-*+] +|\d{1,9}[.)] +)?(.*)$/s.exec(line) ?? [];
  const mark = spaces.replaceAll("\t", "    ") + bullet.replace(/^[-*+]/, "•").replace(/ +$/, " ");
  return { mark: [mark], spans: inline(text) };
}

type Styles = Extract<Style, string>[];

const inline = (text: string, styles: Styles = []): Span[] =>
  text.length > longestStyled ? [[text]] : spansOf(Lexer.lexInline(text), styles);

function spansOf(tokens: readonly Token[], styles: Styles): Span[] {
  const span = (text: string, ...more: Styles): Span =>
    styles.length + more.length > 0 ? [text, [...styles, ...more]] : [text];
  return (tokens as readonly MarkedToken[]).flatMap((token): Span[] => {
    switch (token.type) {
      case "strong":
        return spansOf(token.tokens, [...styles, "bold"]);
      case "em":
        return spansOf(token.tokens, [...styles, "italic"]);
      case "del":
        // One tilde is more often "about", or a home folder.
        return token.raw.startsWith("~~") ? spansOf(token.tokens, [...styles, "strikethrough"]) : [span(token.raw)];
      case "codespan":
        return [span(token.text, "cyan")];
      case "escape":
        return [span(token.text)];
      case "link":
        // Where a link leads is always shown.
        if (!token.raw.startsWith("[") || token.text === token.href) return [span(token.text, "underline")];
        return [...spansOf(token.tokens, [...styles, "underline"]), span(` (${token.href})`, "dim")];
      default:
        return [span(token.raw)];
    }
  });
}

function tableRows(lines: readonly string[], columns: number): Row[] {
  const [table, ...after] = Lexer.lex(lines.map((line) => line.trim()).join("\n")) as MarkedToken[];
  if (table?.type !== "table" || after.length > 0) return lines.map((line) => row(undefined, [line]));
  const header = table.header.map(({ tokens }) => spansOf(tokens, ["bold"]));
  const body = table.rows.map((cells) => cells.map(({ tokens }) => spansOf(tokens, [])));
  const room = columns - 2 * (header.length - 1);
  if (room < 8 * header.length) {
    const fields = (cells: Span[][]) => cells.map((cell, at) => row(undefined, ...(header[at] ?? []), [": "], ...cell));
    return body.flatMap((cells, index) => (index > 0 ? [blank, ...fields(cells)] : fields(cells)));
  }

  const widths = header.map((_, at) =>
    [header, ...body].reduce((most, cells) => Math.max(most, Math.min(room, widthOfSpans(cells[at] ?? []))), 2),
  );
  for (let over = widths.reduce((sum, width) => sum + width) - room; over > 0; over -= 1)
    widths[widths.indexOf(Math.max(...widths))] = Math.max(...widths) - 1;
  const rowsOf = (cells: Span[][]): Row[] => {
    const wrapped = widths.map((width, at) => wrap(cells[at] ?? [], width));
    return Array.from({ length: Math.max(...wrapped.map((cell) => cell.length)) }, (_, line) => ({
      spans: widths.flatMap((width, at): Span[] => {
        const spans = wrapped[at]?.[line] ?? [];
        return at === widths.length - 1
          ? spans
          : [...spans, [" ".repeat(Math.max(0, width - widthOfSpans(spans)) + 2)]];
      }),
    }));
  };
  const rule = row(undefined, [widths.map((width) => "─".repeat(width)).join("  "), "dim"]);
  return [...rowsOf(header), rule, ...body.flatMap(rowsOf)];
}
