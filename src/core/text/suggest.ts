import { distance } from "fastest-levenshtein";

const plain = (word: string): string => word.toLowerCase().replace(/[-_\s]/g, "");
const letters = (word: string): string => [...plain(word)].sort().join("");

/** The known word that `word` is most likely a typo of. Case and separators do not count. */
export function closest(word: string, known: readonly string[]): string | undefined {
  // In a short word, two edits make another word, unless they only swap its letters.
  const mostEdits = (candidate: string) => (word.length >= 4 || letters(word) === letters(candidate) ? 2 : 1);
  const ranked = known.map((candidate) => ({ candidate, edits: distance(plain(word), plain(candidate)) }));
  return ranked.filter(({ candidate, edits }) => edits <= mostEdits(candidate)).sort((a, b) => a.edits - b.edits)[0]
    ?.candidate;
}

/** A hint for an unknown word: the likely one, or else all the choices. */
export function didYouMean(word: string, known: readonly string[]): string {
  const likely = closest(word, known);
  return likely === undefined ? `Use one of: ${known.join(", ")}.` : `Did you mean '${likely}'?`;
}
