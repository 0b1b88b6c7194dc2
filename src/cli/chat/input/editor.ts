import { plural, printable } from "../../../core/text/text.ts";
import { graphemes, widthOf } from "../draw/rows.ts";
import { imageMark } from "./images.ts";
import type { Key } from "./keys.ts";

const pasteMark = /\[paste \d+: [\d,]+ \w+\]/g;
const undoSteps = 100;

/** One row of the editor on the screen, and where in the text it starts. */
interface EditorRow {
  readonly start: number;
  readonly text: string;
}

export const withSpaces = (text: string): string => text.replaceAll("\t", "  ");

/** Text being written, with a cursor that moves by whole characters as a reader sees them. */
export class Editor {
  text = "";
  cursor = 0;
  /** The width at which the editor was last drawn, which Up and Down follow. */
  columns = 80;
  #killed = "";
  #before: { text: string; cursor: number }[] = [];
  /** Long pastes, by the mark that stands for each in the text. */
  readonly #pastes = new Map<string, string>();

  /** The text, with its pastes in full. */
  get value(): string {
    return this.text.replace(pasteMark, (mark) => this.#pastes.get(mark) ?? mark);
  }

  set(value: string): void {
    this.#replace(0, this.text.length, this.#folded(printable(value), 100));
  }

  /** Puts `text` in place of what lies between `from` and the cursor. */
  replaceFrom(from: number, text: string): void {
    this.#replace(from, this.cursor, printable(text));
  }

  /** False if the key means nothing here, or the cursor can go no further up or down. */
  press({ name, text = "" }: Key): boolean {
    const { cursor } = this;
    const [head, tail] = [this.text.slice(0, cursor), this.text.slice(cursor)];
    const lineStart = head.lastIndexOf("\n") + 1;
    const lineEnd = cursor + `${tail}\n`.indexOf("\n");
    const marks = [...this.#pastes.keys(), ...(this.text.match(imageMark) ?? [])];
    const back = () => cursor - (marks.find((mark) => head.endsWith(mark)) ?? graphemes(head).at(-1) ?? "").length;
    const ahead = () => cursor + (marks.find((mark) => tail.startsWith(mark)) ?? graphemes(tail)[0] ?? "").length;
    const markBack = () => marks.flatMap((mark) => (head.trimEnd().endsWith(mark) ? head.lastIndexOf(mark) : []))[0];
    const wordBack = () => head.search(/[\p{L}\p{M}\p{N}_]*[^\p{L}\p{M}\p{N}_]*$/u);
    const wordAhead = () => cursor + (/^[^\p{L}\p{M}\p{N}_]*[\p{L}\p{M}\p{N}_]*/u.exec(tail)?.[0].length ?? 0);
    const is = (...names: string[]) => names.includes(name);

    if (is("text")) this.#replace(cursor, cursor, printable(text));
    else if (is("paste")) this.#replace(cursor, cursor, this.#folded(printable(text), 10));
    else if (is("alt+enter", "shift+enter", "ctrl+j")) this.#replace(cursor, cursor, "\n");
    else if (is("backspace", "shift+backspace")) this.#replace(back(), cursor);
    else if (is("delete", "ctrl+d")) this.#replace(cursor, ahead());
    else if (is("left", "ctrl+b")) this.cursor = back();
    else if (is("right", "ctrl+f")) this.cursor = ahead();
    else if (is("alt+left", "ctrl+left", "alt+b")) this.cursor = wordBack();
    else if (is("alt+right", "ctrl+right", "alt+f")) this.cursor = wordAhead();
    else if (is("home", "ctrl+a")) this.cursor = lineStart;
    else if (is("end", "ctrl+e")) this.cursor = lineEnd;
    else if (is("ctrl+w")) this.#kill(markBack() ?? head.search(/\S*\s*$/), cursor);
    else if (is("alt+backspace", "ctrl+backspace")) this.#kill(markBack() ?? wordBack(), cursor);
    else if (is("alt+d", "ctrl+delete")) this.#kill(cursor, wordAhead());
    else if (is("ctrl+u")) this.#kill(lineStart === cursor ? back() : lineStart, cursor);
    else if (is("ctrl+k")) this.#kill(cursor, lineEnd === cursor ? ahead() : lineEnd);
    else if (is("ctrl+y")) this.#replace(cursor, cursor, this.#killed);
    else if (is("ctrl+_")) Object.assign(this, this.#before.pop());
    else if (is("up", "ctrl+p")) return this.#moveRow(-1);
    else if (is("down", "ctrl+n")) return this.#moveRow(1);
    else if (is("enter") && head.endsWith("\\")) this.#replace(cursor - 1, cursor, "\n");
    else return false;
    return true;
  }

  /** The text wrapped between words, and the cursor's place in it. */
  layout(): { rows: EditorRow[]; x: number; y: number } {
    const rows: EditorRow[] = [];
    let start = 0;
    for (const line of this.text.split("\n")) {
      let [text, used] = ["", 0];
      for (const character of graphemes(line)) {
        const width = widthOf(withSpaces(character));
        if (text && used + width > this.columns) {
          const cut = text.lastIndexOf(" ") + 1 || text.length;
          rows.push({ start, text: text.slice(0, cut) });
          start += cut;
          text = text.slice(cut);
          used = widthOf(withSpaces(text));
        }
        text += character;
        used += width;
      }
      rows.push({ start, text });
      start += text.length + 1;
    }
    const y = rows.findLastIndex((row) => row.start <= this.cursor);
    return { rows, x: widthOf(withSpaces(this.text.slice(rows[y]?.start, this.cursor))), y };
  }

  #moveRow(by: number): boolean {
    const { rows, x, y } = this.layout();
    const row = rows[y + by];
    if (!row) return false;
    // The end of a wrapped row is the start of the next, so the cursor stops short of it.
    const isWrapped = rows[y + by + 1]?.start === row.start + row.text.length;
    let passed = "";
    for (const character of graphemes(row.text).slice(0, isWrapped ? -1 : undefined)) {
      if (widthOf(withSpaces(passed + character)) > x) break;
      passed += character;
    }
    this.cursor = row.start + passed.length;
    return true;
  }

  #folded(text: string, mostLines: number): string {
    const lines = text.trimEnd().split("\n").length;
    if (lines <= mostLines && text.length <= mostLines * 100) return text;
    const size = lines > 1 ? plural(lines, "line") : plural(text.length, "character");
    const mark = `[paste ${this.#pastes.size + 1}: ${size}]`;
    this.#pastes.set(mark, text);
    return mark;
  }

  #kill(from: number, to: number): void {
    if (from < to) this.#killed = this.text.slice(from, to);
    this.#replace(from, to);
  }

  #replace(from: number, to: number, text = ""): void {
    // A word that is typed is undone as one.
    if (from < to || !/^\S$/u.test(text) || !this.text)
      this.#before = [...this.#before.slice(-undoSteps), { text: this.text, cursor: this.cursor }];
    this.text = this.text.slice(0, from) + text + this.text.slice(to);
    this.cursor = from + text.length;
  }
}
