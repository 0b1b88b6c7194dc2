import { styleText } from "node:util";

export type Style = Parameters<typeof styleText>[0];

type Stream = typeof process.stdout | typeof process.stderr;

/** One output stream. It prints what it is given: text from elsewhere must have been made `printable`. */
export class Screen {
  readonly stream: Stream;
  readonly #colours: boolean;

  constructor(stream: Stream) {
    this.stream = stream;
    this.#colours = this.isTerminal && !process.env.NO_COLOR;
    stream.on("error", () => {}); // The reader has gone, as `head` does. The command still ends properly.
  }

  get isTerminal(): boolean {
    return this.stream.isTTY === true && process.env.TERM !== "dumb";
  }

  /** The width, which is unlimited unless the stream is a terminal. */
  get columns(): number {
    return (this.isTerminal && this.stream.columns) || Infinity;
  }

  paint(style: Style, text: string): string {
    return this.#colours && text ? styleText(style, text, { validateStream: false }) : text;
  }

  write(text: string): void {
    this.stream.write(text);
  }

  line(text = ""): void {
    this.write(`${text}\n`);
  }

  /** JSON escapes the classic control characters by itself, but not all that a terminal acts on. */
  json(value: unknown, { compact = false } = {}): void {
    const text = JSON.stringify(value, null, compact ? undefined : 2);
    const escaped = (char: string) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
    this.line(text.replace(/[\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g, escaped));
  }
}
