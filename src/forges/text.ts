import { badInput } from "../core/errors.ts";
import type { PullRequestText } from "./forge.ts";

/** GitHub refuses a title past 256 characters. Gitea cuts one at about 255, and a draft's prefix counts. */
export const maxTitleChars = 240;
/** GitHub's limit. It holds for every forge, so that a text which one takes, all take. */
export const maxBodyChars = 65_536;

/** Refuses what a forge would refuse or cut. `open` and `update` call it; call it sooner to refuse before a push. */
export function checkText({ title, body }: Partial<PullRequestText>): void {
  if (title?.trim() === "") throw badInput("A pull request's title cannot be empty.", "Give it a title.");
  // Gitea counts each character past Latin-1 as two.
  if (title && title.replace(/[\u0100-\u{10ffff}]/gu, "..").length > maxTitleChars) {
    const message = `A pull request's title can have at most ${maxTitleChars} characters, or half as many outside Latin-1.`;
    throw badInput(message, "Shorten it.");
  }
  // GitHub counts code points, each of which is one or two of a string's units.
  if (body && (body.length > 2 * maxBodyChars || [...body].length > maxBodyChars))
    throw badInput(`A pull request's description can have at most ${maxBodyChars} characters.`, "Shorten it.");
}
