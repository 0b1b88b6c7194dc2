/** Text that every store and provider accepts: no lone surrogate, and a visible symbol in place of each NUL. */
export const wellFormed = (text: string): string => text.toWellFormed().replaceAll("\0", "␀");

const terminalSequences =
  // biome-ignore lint/suspicious/noControlCharactersInRegex: they are what is being removed
  /\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)|\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g;

/** Text that cannot drive a terminal: no escapes, no controls but tab and newline, no reordering marks. */
export const printable = (text: string): string => text.replace(terminalSequences, "");

/** At most `maxChars` of `text`, with an ellipsis where it was cut, and never half a character. */
export function clip(text: string, maxChars: number): string {
  if (text.length <= maxChars) return text;
  return `${text.slice(0, maxChars - 1).replace(/[\ud800-\udbff]$/, "")}…`;
}

/** The first of `lines`, as many as fit in `maxChars` with a newline each. */
export function linesWithin(lines: readonly string[], maxChars: number): string[] {
  let room = maxChars;
  return lines.filter((line) => {
    room -= line.length + 1;
    return room >= 0;
  });
}

export const firstLine = (text: string): string => text.trimStart().split(/\r?\n/, 1)[0]?.trim() ?? "";

export const plural = (count: number, noun: string, nouns = `${noun}s`): string =>
  `${count.toLocaleString("en-US")} ${count === 1 ? noun : nouns}`;

/** `a, b, c and 12 more`. */
export function listSome(items: readonly string[], most = 10): string {
  const rest = items.length - most;
  return rest > 0 ? `${items.slice(0, most).join(", ")} and ${rest} more` : items.join(", ");
}

/** `a (why), b (why) and 12 more`. */
export function listWithReasons(
  items: readonly { readonly path: string; readonly reason: string }[],
  { display = (path: string) => path, most = 10 } = {},
): string {
  return listSome(
    items.map(({ path, reason }) => `${display(path)} (${reason})`),
    most,
  );
}

export function formatBytes(bytes: number): string {
  if (bytes < 1024) return `${bytes} B`;
  const power = Math.min(3, Math.floor(Math.log2(bytes) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["KiB", "MiB", "GiB"][power - 1]}`;
}

/** Reads a size such as `4096`, `500MB` or `1.5 GiB`. `GB` counts in thousands; `GiB` and `G` count in 1024s, as for `du`. */
export function parseBytes(text: string): number | undefined {
  const match = /^(\d+(?:\.\d+)?) *(?:([kmgt])(b|ib)?|b)?$/.exec(text.trim().toLowerCase());
  if (!match) return undefined;
  const [, number, prefix, suffix] = match;
  const bytes = Number(number) * (suffix === "b" ? 1000 : 1024) ** (prefix ? "kmgt".indexOf(prefix) + 1 : 0);
  // A fraction of a byte is a size whose unit was forgotten.
  const whole = prefix ? Math.round(bytes) : bytes;
  return Number.isSafeInteger(whole) ? whole : undefined;
}

/** A regular expression that matches just `text`. */
export const literalPattern = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** A run of at least `least` backticks that `text` cannot close. */
export const backticksAround = (text: string, least: number): string =>
  "`".repeat((text.match(/`+/g) ?? []).reduce((most, { length }) => Math.max(most, length + 1), least));

/** `text` as a block of code in Markdown. */
export function fenced(text: string, language = ""): string {
  const fence = backticksAround(text, 3);
  return `${fence}${language}\n${text}\n${fence}`;
}

export const titleOf = (prompt: string): string => clip(printable(firstLine(prompt)), 200);

export type TextEncoding = "utf-8" | "utf-16le" | "utf-16be";

/** UTF-8, unless a byte order mark says UTF-16, as in the files that PowerShell's `>` writes. */
export function encodingOf([first, second]: Uint8Array): TextEncoding {
  if (first === 0xff && second === 0xfe) return "utf-16le";
  return first === 0xfe && second === 0xff ? "utf-16be" : "utf-8";
}

/** A text file's contents without its BOM. Bytes that are not valid become U+FFFD. */
export const decodeText = (bytes: Uint8Array): string => new TextDecoder(encodingOf(bytes)).decode(bytes);

/** Git's test, a NUL near the start, with UTF-16 allowed for. */
export const looksBinary = (bytes: Uint8Array): boolean => decodeText(bytes.subarray(0, 8000)).includes("\0");
