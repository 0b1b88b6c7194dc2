import { refractor } from "refractor/core";
import type { Range } from "./pairs.ts";

export interface Token {
  readonly text: string;
  /** The grammar's name for the token, such as `keyword`. */
  readonly type?: string;
  /** The token is among the words that differ from the line opposite. */
  readonly edited?: boolean;
}

type Node = ReturnType<typeof refractor.highlight>["children"][number];

// Grammars are regular expressions, some of which take quadratic time over minified code.
const [longestLine, mostCharacters] = [1000, 100_000];

/** The tokens of each line. They are read together, because a comment or a string can span several. */
export function highlight(lines: readonly string[], language: string | undefined): Token[][] {
  const text = lines.map((line) => (line.length > longestLine ? "" : line)).join("\n");
  const plain = lines.map((line) => [{ text: line }]);
  if (!language || text.length > mostCharacters) return plain;

  const tokens: Token[][] = [[]];
  function add(node: Node, type?: string): void {
    if (node.type === "element") {
      const { className } = node.properties;
      for (const child of node.children) add(child, Array.isArray(className) ? className.slice(1).join(" ") : type);
    } else if (node.type === "text") {
      for (const [index, piece] of node.value.split("\n").entries()) {
        if (index > 0) tokens.push([]);
        if (piece) tokens.at(-1)?.push({ text: piece, type });
      }
    }
  }
  for (const node of refractor.highlight(text, language).children) add(node);
  return plain.map((whole, index) => (tokens[index]?.length ? tokens[index] : whole));
}

/** Cuts the tokens at the range's ends, and marks those inside it. */
export function markEdited(tokens: readonly Token[], [start, end]: Range): Token[] {
  let offset = 0;
  return tokens.flatMap(({ text, type }) => {
    const [from, to] = [Math.max(0, start - offset), Math.max(0, end - offset)];
    offset += text.length;
    return [
      { text: text.slice(0, from), type },
      { text: text.slice(from, to), type, edited: true },
      { text: text.slice(to), type },
    ].filter((piece) => piece.text);
  });
}
