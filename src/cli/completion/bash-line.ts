// Bash, unlike the others, neither splits the line into a command's words nor quotes what it inserts.

export interface BashLine {
  /** Without their quotes. The last is the one being typed, and may be empty. */
  readonly words: readonly string[];
  /** The quote that the last word has left open. */
  readonly quote: string | undefined;
}

export function splitLine(line: string): BashLine {
  const words: string[] = [];
  let word: string | undefined;
  let quote: string | undefined;
  const characters = line[Symbol.iterator]();
  for (const character of characters) {
    if (character === quote) quote = undefined;
    else if (character === "\\" && quote !== "'") word = (word ?? "") + (characters.next().value ?? "");
    else if (!quote && /['"]/.test(character)) [quote, word] = [character, word ?? ""];
    else if (quote || !/\s/.test(character)) word = (word ?? "") + character;
    else if (word !== undefined) {
      words.push(word);
      word = undefined;
    }
  }
  return { words: [...words, word ?? ""], quote };
}

/** What to put in place of `tail`, the end of the line that bash replaces. That starts after any `=`, `:` or open quote. */
export function replacementFor(word: string, line: string, tail: string): string {
  const { words, quote } = splitLine(line.slice(0, line.length - tail.length));
  const rest = word.slice(words.at(-1)?.length);
  if (quote === "'") return rest.replaceAll("'", "'\\''");
  // Between double quotes a backslash would stay before `!`, and without one the history is expanded.
  if (quote === '"') return rest.replace(/["$`\\]/g, "\\$&").replaceAll("!", '"\\!"');
  return rest.replace(/[^\w./+,%\-\u0080-\uffff]/g, "\\$&");
}
