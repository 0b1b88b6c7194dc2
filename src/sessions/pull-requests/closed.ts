import type { Caller } from "../../core/caller.ts";
import { refused } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import type { PullRequestLink } from "../../core/pull-requests.ts";

/** A task goes on in its other repositories after one's pull request was closed. With no other, this refuses. */
export function withoutClosed<Each>(
  caller: Caller,
  all: readonly Each[],
  pullOf: (each: Each) => PullRequestLink | undefined,
): Each[] {
  const live = all.filter((each) => pullOf(each)?.state !== "closed");
  for (const pull of all.map(pullOf)) {
    if (pull?.state !== "closed") continue;
    const message = `The pull request ${pull.url} was closed without being merged.`;
    if (live.length === 0)
      throw refused(message, phrase`Reopen it there, or open a new one from another branch, with ${option("branch")}.`);
    caller.notify(`${message} Its repository is left out until it is reopened.`);
  }
  return live;
}
