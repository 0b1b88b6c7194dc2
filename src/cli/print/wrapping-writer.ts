import { printable } from "../../core/text/text.ts";
import { widthOf } from "./layout.ts";
import type { Screen, Style } from "./screen.ts";

/** Prints text as it arrives, indented, and on a terminal wrapped between words. */
export class WrappingWriter {
  readonly #screen: Screen;
  readonly #indent: number;
  readonly #style: Style | undefined;
  #column: number;
  /** Text that is held back because it may still grow: white space, and the word after it. */
  #held = "";
  #isEmpty = true;

  /** The cursor must be at column `indent` already. */
  constructor(screen: Screen, indent: number, style?: Style) {
    this.#screen = screen;
    this.#indent = indent;
    this.#style = style;
    this.#column = indent;
  }

  add(text: string): void {
    const pieces = (this.#held + printable(text)).match(/\s*\S+|\s+/g) ?? [];
    const last = pieces.pop() ?? "";
    // On a terminal, a word is held until it is whole, to see whether it fits. A word wider than a line never fits.
    const waits = !last.trim() || (this.#screen.isTerminal && last.length < this.#screen.columns);
    this.#held = waits ? last : "";
    this.#screen.write([...pieces, ...(waits ? [] : [last])].map((piece) => this.#place(piece)).join(""));
  }

  end(): void {
    this.#screen.line(this.#held.trim() ? this.#place(this.#held) : "");
  }

  #place(piece: string): string {
    const word = piece.trimStart();
    const lines = this.#isEmpty ? [""] : piece.slice(0, piece.length - word.length).split("\n");
    let space = lines.at(-1)?.replaceAll("\t", "    ") ?? "";
    let breaks = lines.length - 1;
    if (breaks === 0 && space && this.#column + space.length + widthOf(word) > this.#screen.columns)
      [breaks, space] = [1, ""];
    this.#isEmpty = false;
    this.#column = (breaks > 0 ? this.#indent : this.#column) + space.length + widthOf(word);
    const start = breaks > 0 ? "\n".repeat(breaks) + " ".repeat(this.#indent) : "";
    return start + space + (this.#style ? this.#screen.paint(this.#style, word) : word);
  }
}
