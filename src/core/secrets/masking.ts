// Masks: what stands for a secret in all that we store or send.
import { hash } from "node:crypto";
import { mapStrings } from "../text/json.ts";
import { minSecretChars, type Secret } from "./values.ts";

/**
 * A mask ends in a checksum of its name. So any process can tell a mask, without knowing the secret, from text that
 * only has the same form, such as a page about masks. It says nothing of the value.
 */
export function maskOf(variable: string): string {
  const name = variable.replace(/[^\w.-]/g, "_");
  return `[secret:${name}:${hash("sha256", name).slice(0, 4)}]`;
}

/** Each mask in `text`, as often as it is there. */
export const masksIn = (text: string): string[] =>
  Array.from(text.matchAll(/\[secret:([\w.-]+):[0-9a-f]{4}\]/g)).flatMap(([mask, name = ""]) =>
    mask === maskOf(name) ? mask : [],
  );

/** The masks that `after` has more often than `before`. */
export function masksAdded(before: string, after: string): string[] {
  const now = masksIn(after);
  const counts = new Map<string, number>();
  for (const mask of now) counts.set(mask, (counts.get(mask) ?? 0) + 1);
  for (const mask of now.length > 0 ? masksIn(before) : []) counts.set(mask, (counts.get(mask) ?? 0) - 1);
  return [...counts].flatMap(([mask, count]) => (count > 0 ? mask : []));
}

/** The ways in which a value is commonly printed. */
function formsOf(value: string): string[] {
  const json = JSON.stringify(value).slice(1, -1);
  const query = new URLSearchParams({ "": value }).toString().slice(1);
  const url = query.replaceAll("+", "%20").replace(/%(21|27|28|29|7E)/g, decodeURIComponent);
  // Tools number and select lines, so each line of a key counts by itself. Its armour is the same in every key.
  const lines = value.split(/\r?\n|\\n/).flatMap((line) => (/^-----.*-----$/.test(line) ? [] : line.trim()));
  const asBytes = Buffer.from(value).toString("latin1");
  // A `.env` that PowerShell wrote is in UTF-16. Without the outer zero, this fits either byte order.
  const wide = [value, ...lines.filter((line) => line.length >= minSecretChars)].map((text) =>
    Buffer.from(text, "utf16le").toString("latin1").replace(/\0$/, ""),
  );
  // As `export -p` quotes it, and as `set` and `set -x` do.
  const inShell = [value.replace(/["$`\\]/g, "\\$&"), value.replaceAll("'", "'\\''")];
  const forms = [value, json, json.replaceAll("/", "\\/"), query, url, asBytes, ...wide, ...inShell, ...lines];
  return forms.filter((form) => form.length >= minSecretChars);
}

interface Span {
  readonly start: number;
  end: number;
  readonly name: string;
}

/** A set of secrets. Immutable. A text may also be bytes, with one character for each, as `latin1` decodes them. */
export class Secrets {
  static readonly none = new Secrets([]);

  readonly all: readonly Secret[];
  /** Each form's variable. Of two variables with one value, the first names it. */
  readonly #names = new Map<string, string>();

  constructor(secrets: Iterable<Secret>) {
    this.all = [...secrets];
    for (const { name, value } of this.all)
      for (const form of formsOf(value)) if (!this.#names.has(form)) this.#names.set(form, name);
  }

  /** A set that also has `more`. If `more` has nothing new, this same set is returned. */
  with(more: readonly Secret[]): Secrets {
    const added = more.filter(({ value }) => !this.#names.has(value));
    return added.length > 0 ? new Secrets([...this.all, ...added]) : this;
  }

  mask(text: string): string {
    let [masked, copied] = ["", 0];
    for (const { start, end, name } of this.#spansIn(text)) {
      masked += text.slice(copied, start) + maskOf(name);
      copied = end;
    }
    return masked + text.slice(copied);
  }

  /** Puts back each value that its mask names beyond doubt. A mask can also stand for one line of a longer value. */
  unmask(text: string): string {
    return [...new Set(masksIn(text))].reduce((rest, mask) => {
      const [value, ...others] = new Set(
        this.all.filter(({ name }) => maskOf(name) === mask).map(({ value }) => value),
      );
      // A value that needs no escaping reads the same in JSON, a URL and a shell, so it is right whatever was masked.
      return value !== undefined && others.length === 0 && /^[\w.~-]+$/.test(value)
        ? rest.replaceAll(mask, value)
        : rest;
    }, text);
  }

  maskBytes(bytes: Uint8Array): Buffer {
    return Buffer.from(this.mask(Buffer.from(bytes).toString("latin1")), "latin1");
  }

  /** Masks each string in a value that JSON can hold, keys too. */
  maskJson<Value>(value: Value): Value {
    return this.#names.size === 0 ? value : mapStrings(value, (text) => this.mask(text));
  }

  /** The secrets that `text` holds, each in the form that it has there. */
  foundIn(text: string | Buffer): Secret[] {
    return [...this.#names].flatMap(([value, name]) => (text.includes(value) ? { name, value } : []));
  }

  /** What each of the masks that `mask` would put in `text` stands for, in order. */
  valuesIn(text: string): Secret[] {
    return this.#spansIn(text).map(({ start, end, name }) => ({ name, value: text.slice(start, end) }));
  }

  /** How much of `text` can be masked already, whatever follows it. */
  settledLength(text: string): number {
    let length = text.length;
    for (const form of this.#names.keys()) {
      const first = form.charAt(0);
      let at = text.indexOf(first, text.length - form.length + 1);
      while (at >= 0 && at < length && !form.startsWith(text.slice(at))) at = text.indexOf(first, at + 1);
      if (at >= 0 && at < length) length = at;
    }
    if (length === text.length) return length;
    return this.#spansIn(text).find(({ start, end }) => start < length && length < end)?.start ?? length;
  }

  /** The secrets' spans, in order. Secrets that overlap make one span, so that no part of either is left. */
  #spansIn(text: string): Span[] {
    const found: Span[] = [];
    for (const [form, name] of this.#names)
      for (let start = text.indexOf(form); start >= 0; start = text.indexOf(form, start + form.length))
        found.push({ start, end: start + form.length, name });
    const spans: Span[] = [];
    for (const span of found.sort((a, b) => a.start - b.start || b.end - a.end)) {
      const last = spans.at(-1);
      if (last && span.start < last.end) last.end = Math.max(last.end, span.end);
      else spans.push(span);
    }
    return spans;
  }
}

/** Masks text that comes in pieces. It holds back only an end that could be the start of a secret. */
export class MaskingStream {
  readonly #secrets: () => Secrets;
  #held = "";

  /** `secrets` is asked for each piece, since the program that prints may also be writing a `.env`. */
  constructor(secrets: () => Secrets) {
    this.#secrets = secrets;
  }

  write(piece: string): string {
    const [secrets, text] = [this.#secrets(), this.#held + piece];
    const length = secrets.settledLength(text);
    this.#held = text.slice(length);
    return secrets.mask(text.slice(0, length));
  }

  /** Returns the text that was held back. */
  flush(): string {
    const text = this.#held;
    this.#held = "";
    return text && this.#secrets().mask(text);
  }
}
