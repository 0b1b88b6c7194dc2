// Finds the files that a Markdown text names with `@`.

export interface Mention {
  /** The ways to read it, the likeliest first: a full stop after a path may or may not belong to it. */
  readonly paths: readonly string[];
  /** False for what may as well be a person or a package, such as `@alice` or `@types/node`. */
  readonly isSurelyFile: boolean;
}

/** An `@` starts a mention only at the start of a word, which an e-mail address's does not. */
const mention = /(?<=^|[\s([])[*_]{0,2}@((?:\\ |[^\s`])+)/g;

export function mentionsIn(markdown: string): Mention[] {
  return Array.from(proseOf(markdown).matchAll(mention), ([, word = ""]) => mentionOf(word));
}

export function mentionOf(word: string): Mention {
  const written = word.slice(0, 1024).replaceAll("\\ ", " ");
  const bare = written.replace(/(#|\]\().*/, "").replace(/[.,;:!?)\]*_"'。，]+$/, "");
  const isSurelyFile = /^(\.{1,2}|~)\/|\.(md|mdx|txt|json|ya?ml|toml)$/i.test(bare);
  return { paths: [...new Set([written, bare])].filter(Boolean), isSurelyFile };
}

/** The text with its code blocks, code spans and comments blanked out, so that every offset stays the same. */
export function proseOf(markdown: string): string {
  const blank = (text: string) => text.replace(/[^\n]/g, "`");
  let fence: string | undefined;
  const lines = markdown.split("\n").map((line) => {
    const [, marks, rest = ""] = /^[\s>]*(?:[-*+] |\d+[.)] )?(`{3,}|~{3,})(.*)$/.exec(line) ?? [];
    const wasInside = fence !== undefined;
    if (fence === undefined) fence = marks && !rest.includes("`") ? marks : undefined;
    else if (marks?.startsWith(fence) && !rest.trim()) fence = undefined;
    return wasInside || fence !== undefined ? " ".repeat(line.length) : line;
  });
  const spanOrComment = /(?<!`)(`{1,8})(?!`)(?:[^\n]|\n(?![ \t]*\n)){1,2000}?(?<!`)\1(?!`)|<!--[\s\S]*?(?:-->|$)/g;
  return lines.join("\n").replace(spanOrComment, blank);
}
