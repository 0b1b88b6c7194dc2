import { Writable } from "node:stream";
import { stripVTControlCharacters } from "node:util";
import type { Instance } from "ink";
import type { Frame } from "./frame.ts";
import { widthOf } from "./rows.ts";

type View = typeof import("./view.tsx");

const [beginUpdate, endUpdate] = ["\x1b[?2026h", "\x1b[?2026l"];
const [wrapOff, wrapOn] = ["\x1b[?7l", "\x1b[?7h"];

/** Ink and React read these as they load. They are put back, since agents' commands get our environment. */
export async function loadView(): Promise<View> {
  // With CI set Ink draws nothing, and outside production React keeps a record of every frame.
  const wanted = { CI: "false", CONTINUOUS_INTEGRATION: "false", DEV: "false", NODE_ENV: "production" };
  const before = Object.keys(wanted).map((name) => [name, process.env[name]] as const);
  Object.assign(process.env, wanted);
  try {
    return await import("./view.tsx");
  } finally {
    for (const [name, value] of before) {
      if (value === undefined) delete process.env[name];
      else process.env[name] = value;
    }
  }
}

/**
 * Keeps a frame at the bottom of the terminal, and lets finished lines go by above it. Ink draws on a stand-in for the
 * terminal: that makes each update one write, and keeps Ink from wiping the scrollback when the window shrinks.
 */
export class Display {
  readonly #view: View;
  #ink: Instance | undefined;
  #standIn: (Writable & { columns: number }) | undefined;
  #frame: Frame | undefined;
  #printAbove = (_text: string) => {};
  #batch: string[] | undefined;

  constructor(view: View) {
    this.#view = view;
  }

  draw(finished: readonly string[], frame: Frame): void {
    this.#batch = [];
    const element = this.#view.element(frame, (write) => {
      this.#printAbove = write;
    });
    if (this.#ink) this.#ink.rerender(element);
    else this.#ink = this.#view.mount(element, this.#newStandIn());
    this.#frame = frame;
    if (finished.length > 0) this.#printAbove(`${wrapOn}${finished.join("\n")}\n${wrapOff}`);
    const text = this.#batch.join("");
    this.#batch = undefined;
    this.#write(text);
  }

  /** Takes the frame off the screen. The next `draw` begins afresh, at the size that the terminal has then. */
  erase(): void {
    const [ink, frame] = [this.#ink, this.#frame];
    [this.#ink, this.#frame, this.#standIn] = [undefined, undefined, undefined];
    ink?.unmount();
    if (!frame) return;
    // If the window has become narrower, the terminal has wrapped the frame's lines.
    const columns = process.stdout.columns || 80;
    const heightOf = (line: string) => Math.max(1, Math.ceil(widthOf(stripVTControlCharacters(line)) / columns));
    const { x, y } = frame.cursor;
    const up = frame.lines.slice(0, y).reduce((sum, line) => sum + heightOf(line), Math.floor(x / columns));
    // Erasing down from the top left corner makes some terminals save the screen, so the first line goes by itself.
    process.stdout.write(`\r${up > 0 ? `\x1b[${up}A` : ""}\x1b[2K\x1b[C\x1b[J\r\x1b[?25h`);
  }

  #newStandIn(): NodeJS.WriteStream {
    const stream = new Writable({
      decodeStrings: false,
      write: (text: string, _encoding, done) => {
        if (stream === this.#standIn) this.#batch ? this.#batch.push(text) : this.#write(text);
        done();
      },
    });
    // Lines come fitted already. The spare columns keep Ink from wrapping one that it measures otherwise.
    this.#standIn = Object.assign(stream, { columns: (process.stdout.columns || 80) + 20, rows: Infinity });
    return stream as NodeJS.WriteStream;
  }

  /** With wrapping off, a character that this terminal draws wider than we think cannot push the frame down. */
  #write(text: string): void {
    if (text) process.stdout.write(beginUpdate + wrapOff + text + wrapOn + endUpdate);
  }
}
