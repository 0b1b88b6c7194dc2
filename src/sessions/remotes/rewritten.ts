// Recognises pushed commits that a reviewer has since amended, rebased or squashed.
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { commitOf } from "../../sandbox/git/repository.ts";
import { commitsUpTo } from "../../sandbox/merging/commits.ts";

/**
 * The newest commit up to `pushed` of which `tip` has a later version: one with the same author, author's date and
 * subject. Git's own fork point would count a commit that was only lost, to a careless force-push, and so drop its work.
 */
export async function lastRewritten(checkout: Checkout, pushed: string | undefined, tip: string) {
  if (!pushed || pushed === tip || !(await commitOf(checkout.objects, pushed))) return undefined;
  const theirs = await commitsOnlyIn(checkout, tip, pushed);
  let last: string | undefined;
  for (const { commit, committedAt, origin } of await commitsOnlyIn(checkout, pushed, tip)) {
    const index = theirs.findIndex((each) => each.origin === origin && each.committedAt > committedAt);
    if (index === -1) continue;
    theirs.splice(index, 1);
    last = commit;
  }
  return last;
}

/** Oldest first. */
async function commitsOnlyIn(checkout: Checkout, tip: string, other: string) {
  const options = ["--topo-order", "--no-commit-header", "--format=%H %ct %at %ae %s"];
  return (await commitsUpTo(checkout, [tip], [other], ...options)).map((line) => {
    const [commit = "", committedAt, ...origin] = line.split(" ");
    return { commit, committedAt: Number(committedAt), origin: origin.join(" ") };
  });
}
