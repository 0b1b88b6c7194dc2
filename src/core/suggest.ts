import { distance } from "fastest-levenshtein";

const plain = (word: string): string => word.toLowerCase().replace(/[-_\s]/g, "");

/** The known word that `word` is most likely a slip for. Case and separators do not count. */
export function closest(word: string, known: readonly string[]): string | undefined {
  const mostEdits = word.length < 4 ? 1 : 2;
  const ranked = known.map((candidate) => ({ candidate, edits: distance(plain(word), plain(candidate)) }));
  return ranked.filter(({ edits }) => edits <= mostEdits).sort((a, b) => a.edits - b.edits)[0]?.candidate;
}

/** A hint for an unknown word: the likely one, or else all the choices. */
export function didYouMean(word: string, known: readonly string[]): string {
  const likely = closest(word, known);
  return likely === undefined ? `Use one of: ${known.join(", ")}.` : `Did you mean '${likely}'?`;
}
