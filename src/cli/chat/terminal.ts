import { format } from "node:util";
import type { Screen } from "../print/screen.ts";
import type { Controller } from "./controller.ts";
import { Display } from "./draw/display.ts";
import { frameOf } from "./draw/frame.ts";
import { noteRow } from "./draw/reports.ts";
import { linesOf } from "./draw/rows.ts";
import { type Key, KeyDecoder } from "./input/keys.ts";

/** The least time between frames: after a key, after anything else, and for the spinner alone. */
const keyMs = 10;
const frameMs = 50;
const spinnerMs = 100;
/** How long the rest of an escape sequence may take to come. */
const escapeMs = 40;
const consoleMethods = ["log", "info", "debug", "warn", "error"] as const;

/** The last column is left empty: terminals differ on where the cursor is after writing in it. */
export const usableColumns = (): number => Math.max(8, (process.stdout.columns || 80) - 1);

/** Holds the terminal for the chat: keys go in and frames come out, between `take` and `restore`. */
export class Terminal {
  readonly #chat: Controller;
  readonly #display = new Display();
  readonly #screen: Screen;
  readonly #decoder = new KeyDecoder();
  readonly #console = { ...console };
  #isHeld = false;
  #borrowers = 0;
  #takesBack = false;
  #next: { readonly at: number; readonly timer: NodeJS.Timeout } | undefined;
  #drawnAt = 0;
  #busySince: number | undefined;
  #escapeTimer: NodeJS.Timeout | undefined;

  constructor(chat: Controller, screen: Screen) {
    this.#chat = chat;
    this.#screen = screen;
  }

  take(): void {
    if (this.#isHeld) return;
    this.#isHeld = true;
    process.stdin.setRawMode(true).setEncoding("utf8").on("data", this.#onData).resume();
    process.stdout.on("resize", this.#onResize).write("\x1b[?2004h");
    process.on("exit", this.restore);
    // What an extension logs would land in the middle of the frame.
    for (const method of consoleMethods)
      console[method] = (...values: unknown[]) => this.#chat.transcript.print([noteRow(format(...values), "dim")]);
    this.#draw();
  }

  /** Restores the terminal's modes, and prints any pending lines. This also works on a terminal that has hung up. */
  readonly restore = (): void => {
    this.#takesBack = false;
    if (this.#isHeld) {
      this.#isHeld = false;
      clearTimeout(this.#next?.timer);
      clearTimeout(this.#escapeTimer);
      this.#next = undefined;
      for (const method of consoleMethods) console[method] = this.#console[method];
      process.off("exit", this.restore);
      this.#display.erase();
      process.stdout.off("resize", this.#onResize).write("\x1b[?2004l");
      process.stdin.off("data", this.#onData).setRawMode(false).pause();
    }
    for (const line of this.#finishedLines()) this.#screen.line(line);
  };

  get isLent(): boolean {
    return this.#borrowers > 0;
  }

  /** While the chat holds the terminal it draws over another program's prompt, and may take a password for a message. */
  readonly lend = async <Result>(work: () => Promise<Result>): Promise<Result> => {
    this.#borrowers++;
    if (this.#isHeld) {
      this.restore();
      this.#takesBack = true;
    }
    try {
      return await work();
    } finally {
      if (--this.#borrowers === 0 && this.#takesBack) {
        // A prompt that was interrupted leaves the cursor on its line. These spaces reach the next only from there.
        process.stdout.write(`${" ".repeat(process.stdout.columns)}\r`);
        this.take();
      }
    }
  };

  /** Schedules one draw for any number of changes. */
  redraw(gapMs = frameMs): void {
    const at = this.#drawnAt + gapMs;
    if (!this.#isHeld || (this.#next && this.#next.at <= at)) return;
    clearTimeout(this.#next?.timer);
    this.#next = { at, timer: setTimeout(() => this.#draw(), Math.max(0, at - performance.now())) };
  }

  #draw(): void {
    const { conversation, command, dialogs } = this.#chat;
    const now = performance.now();
    clearTimeout(this.#next?.timer);
    const isBusy = (conversation?.isRunning || command !== undefined) && !dialogs.current;
    this.#next = undefined;
    this.#busySince = isBusy ? (this.#busySince ?? now) : undefined;
    const frame = frameOf(this.#chat, {
      columns: usableColumns(),
      rows: Math.max(1, (process.stdout.rows || 24) - 1),
      painter: this.#screen,
      busyMs: this.#busySince === undefined ? undefined : now - this.#busySince,
    });
    this.#display.draw(this.#finishedLines(), frame);
    this.#drawnAt = performance.now();
    if (isBusy) this.redraw(spinnerMs);
  }

  #finishedLines(): string[] {
    const rows = this.#chat.transcript.take();
    return rows.flatMap((row) => linesOf(row, row.copyable ? Infinity : usableColumns(), this.#screen));
  }

  readonly #onData = (chunk: string): void => {
    clearTimeout(this.#escapeTimer);
    this.#press(this.#decoder.feed(chunk));
    if (this.#decoder.isUndecided) this.#escapeTimer = setTimeout(() => this.#press(this.#decoder.flush()), escapeMs);
  };

  #press(keys: readonly Key[]): void {
    for (const key of keys) {
      if (key.name === "ctrl+z") this.#suspend();
      else if (key.name === "ctrl+l") {
        this.#display.erase();
        process.stdout.write("\x1b[H\x1b[2J");
        this.redraw();
      } else this.#chat.press(key);
    }
    this.redraw(keyMs);
  }

  /** Stops the whole job, as the terminal would. If no shell could resume the job, the signal is ignored. */
  #suspend(): void {
    this.restore();
    process.kill(0, "SIGTSTP");
    this.take();
  }

  readonly #onResize = (): void => {
    this.#display.erase();
    this.redraw();
  };
}
