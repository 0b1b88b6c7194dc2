import { highlight, type Token as SyntaxToken } from "../../../src/highlight/tokens.ts";
import type { Range } from "./pairs.ts";

export { highlight };

export interface Token extends SyntaxToken {
  /** The token is among the words that differ from the line opposite. */
  readonly edited?: boolean;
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
