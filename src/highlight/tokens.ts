import { refractor } from "refractor/core";

export interface Token {
  readonly text: string;
  /** The grammar's name for the token, such as `keyword`. */
  readonly type?: string;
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
