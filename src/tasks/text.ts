// The words that people put on the board, and their limits.
import { badInput } from "../core/errors.ts";
import { plural, printable, wellFormed } from "../core/text/text.ts";

const maxTitleChars = 200;
/** The limit for a description, a plan, a comment or a step's prompt. */
export const maxTextChars = 100_000;

export function checkTitle(given: string): string {
  const title = given.length > maxTextChars ? given : printable(wellFormed(given)).replace(/\s+/g, " ").trim();
  if (title && title.length <= maxTitleChars) return title;
  const message = title ? `A title has at most ${maxTitleChars} characters.` : "The title is empty.";
  throw badInput(message, "Name the task in a few words, and put the rest in its description.");
}

export function checkText(what: string, given: string): string {
  if (given.length <= maxTextChars) return wellFormed(given);
  const message = `The ${what} is over ${plural(maxTextChars, "character")}.`;
  throw badInput(message, "Keep long text in a file of the repository, and name that file.");
}

/** The text in a form that is safe in a branch, a folder or a shell. The result may be empty. */
export function slugOf(text: string): string {
  const dashed = text.toLowerCase().replace(/[^\p{L}\p{M}\p{N}]+/gu, "-");
  return [...dashed].slice(0, 32).join("").replace(/^-|-$/g, "");
}
