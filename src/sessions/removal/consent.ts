// Unmerged work is given up only with the user's consent, either to all of it or to a list that they have seen.
import { type ErrorCode, type Failure, OffshootError, phrasesOf } from "../../core/errors.ts";
import { type Phrase, phrase } from "../../core/hints/phrase.ts";
import { listSome, listWithReasons } from "../../core/text/text.ts";
import type { Unmerged } from "../../sandbox/merging/unmerged.ts";

export interface RemovalConsent {
  /** Gives up any unmerged work. Also removes a subagent that its parent is waiting for. */
  readonly force?: boolean;
  /** The ids of a refusal's `unmerged`, which the user has agreed to give up. No other work is, even with `force`. */
  readonly confirmed?: readonly string[];
}

export interface UnmergedWork {
  /** A name such as `fix-login` or `Task 3`. */
  readonly owner: string;
  readonly folder: string;
  /** How to keep the work, or give it up. */
  readonly hint: string | Phrase;
  readonly unmerged: readonly Unmerged[];
  /** Why the work cannot be listed. `unmerged` then has one item, which stands for all of it. */
  readonly failure?: Failure;
}

/** A removal was refused. A surface that can ask shows `unmerged`, and tries again with its ids as `confirmed`. */
export class UnmergedWorkError extends OffshootError {
  /** All the unmerged work, whether or not it had been confirmed. */
  readonly unmerged: readonly (Unmerged & { readonly owner: string })[];

  constructor(
    works: readonly UnmergedWork[],
    message: string | Phrase,
    hint: string | Phrase,
    code: ErrorCode = "refused",
  ) {
    super(code, message, hint);
    this.unmerged = works.flatMap(({ owner, unmerged }) => unmerged.map((item) => ({ ...item, owner })));
  }
}

export function checkConsent(works: readonly UnmergedWork[], { confirmed }: RemovalConsent): void {
  const agreed = new Set(confirmed);
  const refusing = works
    .map((work) => ({ ...work, unmerged: work.unmerged.filter(({ id }) => !agreed.has(id)) }))
    .filter(({ unmerged }) => unmerged.length > 0);
  const [first] = refusing;
  if (!first) return;
  if (first.failure) {
    const { message, hint } = phrasesOf(first.failure);
    throw new UnmergedWorkError(works, message, hint, first.failure.code);
  }
  const more = agreed.size > 0 ? "more " : "";
  const message = refusing.map(({ owner, unmerged }) => `${owner} holds ${more}unmerged work: ${namesOf(unmerged)}.`);
  const hint = more
    ? "It was not in the list that was agreed to. Look at the new list, then try again."
    : hintFor(first);
  throw new UnmergedWorkError(works, message.join(" "), hint);
}

/** Changes come last and are the first to be cut, since a diff lists them anyway. */
function namesOf(unmerged: readonly Unmerged[]): string {
  const byKind = [false, true].map((isChange) => unmerged.filter(({ kind }) => (kind === "change") === isChange));
  const [others = [], changes = []] = byKind.map((items) => items.map(({ name }) => name));
  return listSome([...new Set([...others, ...changes])], Math.min(others.length, 100) + 10);
}

function hintFor({ folder, hint, unmerged }: UnmergedWork): string | Phrase {
  const isInGit = unmerged.some(({ kind, reason }) => kind !== "change" && !reason);
  const keep = isInGit
    ? phrase`A merge lands only what is checked out, so first bring the rest in with git, or push it. ${hint}`
    : hint;
  const lost = unmerged.flatMap(({ name, reason }) => (reason ? { path: name, reason } : []));
  if (lost.length === 0) return keep;
  const rescue = `No checkpoint or merge takes ${listWithReasons(lost)}: move that out of ${folder}`;
  return unmerged.length > lost.length
    ? phrase`${rescue}. The rest can be kept. ${keep}`
    : `${rescue}, or force the removal.`;
}
