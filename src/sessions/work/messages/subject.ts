// From the words in which work was asked for to the one line that names it.
import { clip, printable } from "../../../core/text/text.ts";

const maxSubjectChars = 72;
/** A clause that is shorter than this says too little to stand for its sentence. */
const minClauseChars = 30;
/** Only the start of a prompt can give a subject, and patterns are not run over a pasted log. */
const readChars = 2000;

const greeting = /(?:hi|hey|hello)(?: there)?|ok(?:ay)?|yes|yeah|yep|sure|great|good|nice|thanks|thank you|also|now/;
const request =
  /please|pls|kindly|(?:can|could|would|will) (?:you|we)|i(?:['’]d| would) like (?:you )?to|i (?:want|need) (?:you )?to|we (?:need to|should)|let['’]?s|go ahead and|help me(?: to)?/;
/** A greeting needs its punctuation, since "Hello world" and "Good defaults" are titles. */
const preamble = new RegExp(
  `^(?:(?:${greeting.source})(?:[,.!]+(?: |$)|$| (?=(?:${request.source}) ))|(?:now|also) |(?:${request.source})(?:,? |:?$))+`,
  "i",
);
const courtesy = /(?:,? (?:please|for me)|, (?:thanks|thank you))+$/i;
const assent =
  /^(?:y|yes|ok|okay|sure|go (?:ahead|on)|do (?:it|that|so)|continue|proceed|carry on|(?:sounds|looks) good|lgtm|try again|please)$/i;

/**
 * The first sentence of a title or a prompt, without its courtesies, and cut at a word. It is empty if the text names no
 * work, as "Yes, go ahead" does. Mask the text first, since half a secret would not be found.
 */
export function subjectOf(text: string): string {
  for (const line of printable(text.slice(0, readChars)).split("\n")) {
    const words = line.replace(/\s+/g, " ").trim();
    if (words.startsWith("```")) break;
    const unmarked = words.replace(/^(?:#+|[-*>]|\d+\.) /, "");
    const asked = unmarked.replace(preamble, "");
    const sentence = withoutStop(withoutStop(firstSentence(asked)).replace(courtesy, ""));
    if (!/[\p{L}\p{N}]/u.test(sentence) || assent.test(sentence)) continue;
    // The user's own case is kept, as `fix: …` and `iOS` need, unless their sentence has lost its start.
    return cutAtWord(
      asked === unmarked ? sentence : sentence.replace(/^\p{Ll}(?=\p{Ll}* )/u, (first) => first.toUpperCase()),
    );
  }
  return "";
}

const firstSentence = (line: string): string =>
  line.split(/(?<!\b(?:e\.g|i\.e|vs|etc|\p{L}))[.?!] (?=\p{Lu})|。/u, 1)[0] ?? "";

/** A dot that stands by itself, or ends a path such as `./...`, is part of a command. */
const withoutStop = (sentence: string): string => sentence.replace(/(?<![\s./])[.?!:,;…？！]+$/, "");

function cutAtWord(sentence: string): string {
  if (sentence.length <= maxSubjectChars) return sentence;
  const start = sentence.slice(0, maxSubjectChars);
  const clauseEnd = Array.from(start.matchAll(/[,;] | [-–—] | \(| (?:because|so that) /g)).at(-1)?.index ?? 0;
  if (clauseEnd >= minClauseChars) return start.slice(0, clauseEnd);
  const wordEnd = start.lastIndexOf(" ");
  return wordEnd > 0 ? `${withoutStop(start.slice(0, wordEnd))}…` : clip(sentence, maxSubjectChars);
}
