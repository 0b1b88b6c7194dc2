// Images in a message. A mark stands for each in the text, and deleting the mark leaves the image out.
import { readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { badInput, messageOf, orUndefined, systemCode } from "../../../core/errors.ts";
import { clip, formatBytes } from "../../../core/text/text.ts";
import type { NamedBytes } from "../../../sessions/files/mentions.ts";
import { maxAttachmentBytes, mediaTypeOf } from "../../../tools/media/media-type.ts";
import { oneLine } from "../../print/layout.ts";

export const imageMark = /\[image \d+: [^\]\n]{1,40}\]/g;

/** The images of this chat. They are kept after sending, since a message may be recalled or handed back. */
export class Images {
  readonly #byMark = new Map<string, Uint8Array>();

  /** Returns the image's mark. */
  add({ name, bytes }: NamedBytes): string {
    const mark = `[image ${this.#byMark.size + 1}: ${clip(oneLine(name).replace(/[[\]]/g, "") || "pasted", 40)}]`;
    this.#byMark.set(mark, bytes);
    return mark;
  }

  /** The images whose marks are in `text`, each named by its mark, and the marks that stand for none. */
  in(text: string): { found: NamedBytes[]; missing: string[] } {
    const marks = [...new Set(text.match(imageMark))];
    const found = marks.flatMap((mark) => {
      const bytes = this.#byMark.get(mark);
      return bytes ? { name: mark.slice(1, -1), bytes } : [];
    });
    return { found, missing: marks.filter((mark) => !this.#byMark.has(mark)) };
  }

  /** A stored prompt's text, with new marks for its images. The old ones may stand for others in this chat. */
  restore(text: string, images: readonly NamedBytes[]): string {
    return text.replace(imageMark, (mark) => {
      const image = images.find(({ name }) => `[${name}]` === mark);
      return image ? this.add({ ...image, name: image.name.replace(/^image \d+: /, "") }) : mark;
    });
  }
}

const longestPaths = 20_000;
const shellWords = /(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s'"\\])+/gs;
const quoted = /'([^']*)'|"((?:[^"\\]|\\.)*)"|\\(.)/gs;

/**
 * The images' paths, if `text` holds nothing else. Terminals write a dragged file as it is, in quotes, with backslashes,
 * or as a URL. A relative path is left as text, since it more likely names a file of the session's.
 */
export function imagePathsIn(text: string): string[] {
  if (text.length > longestPaths) return [];
  const unquote = (word: string) =>
    word.replace(quoted, (_, single, double, escaped) => single ?? escaped ?? double.replace(/\\(["\\$`])/g, "$1"));
  const asWords = (text.match(shellWords) ?? []).map(unquote);
  const asLines = text.trim().split(/\s*\n\s*/);
  const readings = [asWords, asLines].map((words) => words.map(imagePathOf));
  const whole = readings.filter((paths): paths is string[] => !paths.includes(undefined));
  return whole.find((paths) => paths.every((path) => orUndefined(() => statSync(path)))) ?? whole[0] ?? [];
}

function imagePathOf(word: string): string | undefined {
  const path = word.startsWith("file://")
    ? orUndefined(() => fileURLToPath(word))
    : word.startsWith("~/")
      ? join(homedir(), word.slice(2))
      : word;
  return path && /^\/.*\.(png|jpe?g|gif|webp)$/i.test(path) ? path : undefined;
}

/** The file is read at once, since a screenshot that is dragged from its preview is soon deleted. */
export function readImage(path: string): NamedBytes {
  const name = basename(path);
  const refusal = (reason: string) => badInput(`${name} is not attached: ${reason}.`, "Its path is left as text.");
  const unreadable = (error: unknown) =>
    refusal(systemCode(error) === "ENOENT" ? "there is no such file on this machine" : messageOf(error));
  let bytes: Buffer | undefined;
  try {
    const stats = statSync(path);
    bytes = stats.size > maxAttachmentBytes ? undefined : stats.isFile() ? readFileSync(path) : Buffer.alloc(0);
  } catch (error) {
    throw unreadable(error);
  }
  if (!bytes) throw refusal(`it is over ${formatBytes(maxAttachmentBytes)}`);
  if (!mediaTypeOf(bytes)?.startsWith("image/")) throw refusal("it is not a PNG, JPEG, GIF or WebP image");
  return { name, bytes };
}
