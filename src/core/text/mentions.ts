// How a prompt names a file: `@src/a.ts`, `@src/a.ts:10-20`, or as a JSON string, `@"my notes.md"`.
import { getString, tryParseJson } from "./json.ts";

export interface Mention {
  /** What it may mean, the most literal first. Punctuation at its end may belong to the sentence instead. */
  readonly readings: readonly MentionedFile[];
  /** Otherwise it may well be a person, a decorator or an npm scope. */
  readonly looksLikePath: boolean;
}

export interface MentionedFile {
  readonly path: string;
  readonly lines?: { readonly first: number; readonly last: number };
}

/** An `@` inside a word, as in an email address, is no mention. */
const mentions = /(?<=^|[\s([])@(?:("(?:[^"\\\n]|\\.){1,1000}")(\S{0,30})|(\S{1,1000}))/g;
const closing = /[.,;:!?)\]}'"]{1,8}$/;
const lineRange = /(?::|#L)([1-9]\d{0,8})(?:-L?([1-9]\d{0,8}))?$/;

export function mentionsIn(text: string): Mention[] {
  return Array.from(text.matchAll(mentions), ([, quoted, after = "", bare = ""]) => {
    const name = quoted && (getString(tryParseJson(quoted)) ?? quoted.slice(1, -1));
    const trimmed = (name ? after : bare).replace(closing, "");
    const [range = "", first, last = first] = lineRange.exec(trimmed) ?? [];
    const path = name || trimmed.slice(0, trimmed.length - range.length);
    const lines = first && Number(last) >= Number(first) ? { first: Number(first), last: Number(last) } : undefined;
    const literal = !name && bare !== path ? [{ path: bare }] : [];
    return { readings: [...literal, { path, lines }], looksLikePath: Boolean(name) || /[./]/.test(path) };
  }).filter(({ readings }) => readings.every(({ path }) => path));
}

export const mentionOf = (path: string): string => `@${/^"|[\s\p{Cc}]/u.test(path) ? JSON.stringify(path) : path}`;

/** The mention that is being typed at the end of `text`: where it starts, and the path so far. */
export function openMention(text: string): { start: number; typed: string } | undefined {
  const tail = text.slice(-1000);
  const [whole, quoted, bare] = /(?<=^|[\s([])@(?:"([^"\n]*)|([^\s"]*))$/.exec(tail) ?? [];
  return whole === undefined ? undefined : { start: text.length - whole.length, typed: quoted ?? bare ?? "" };
}
