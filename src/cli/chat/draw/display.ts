import type { Frame } from "./frame.ts";
import { widthOf } from "./rows.ts";

/** A terminal that knows synchronized output shows an update all at once. In others, hiding the cursor limits flicker. */
const [startUpdate, endUpdate] = ["\x1b[?2026h\x1b[?25l", "\x1b[?25h\x1b[?2026l"];
const [wrapOff, wrapOn] = ["\x1b[?7l", "\x1b[?7h"];

const cursorUp = (lines: number) => (lines > 0 ? `\x1b[${lines}A` : "");

/** Keeps a frame at the bottom of the terminal, and prints finished lines above it, into the scrollback. */
export class Display {
  #frame: Frame | undefined;

  draw(finished: readonly string[], frame: Frame): void {
    if (finished.length === 0 && JSON.stringify(frame) === JSON.stringify(this.#frame)) return;
    const { lines, cursor } = frame;
    const above = finished.map((line) => `${line}\n`).join("");
    // With wrapping off, a character that this terminal draws wider than we measure it cannot push the frame down.
    const body = wrapOff + lines.join("\n") + wrapOn;
    const toCursor = `${cursorUp(lines.length - 1 - cursor.y)}\x1b[${cursor.x + 1}G`;
    process.stdout.write(startUpdate + this.#erasure() + above + body + toCursor + endUpdate);
    this.#frame = frame;
  }

  erase(): void {
    process.stdout.write(this.#erasure());
    this.#frame = undefined;
  }

  /** The escape codes that remove the frame and leave the cursor where it started. */
  #erasure(): string {
    if (!this.#frame) return "";
    // If the window has become narrower, the terminal has wrapped the frame's lines.
    const columns = process.stdout.columns || 80;
    const heightOf = (line: string) => Math.max(1, Math.ceil(widthOf(line) / columns));
    const { lines, cursor } = this.#frame;
    const up = lines.slice(0, cursor.y).reduce((sum, line) => sum + heightOf(line), Math.floor(cursor.x / columns));
    // Erasing down from the top left corner makes some terminals save the screen, so the first line is erased alone.
    return `\r${cursorUp(up)}\x1b[2K\x1b[C\x1b[J\r`;
  }
}
