// In the user's own folder, a rewind needs their agreement before it replaces what they may have written.
import { OffshootError, refused } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";

export interface Consent {
  /** In the user's own folder, also rewinds what both they and the session changed. Without `confirmed`, asks nothing. */
  readonly force?: boolean;
  /** The `overwrites` of a preview that the user has agreed to. Nothing else is overwritten, even with `force`. */
  readonly confirmed?: readonly string[];
}

/** A rewind takes back the conversation and the files, and a restore only the files. */
export type Operation = "rewind" | "restore";

export const reversalOf = (operation: Operation) => (operation === "rewind" ? option("undo") : "another restore");

/** The user has not been asked yet. A surface that can ask shows `overwrites`, and retries with them as `confirmed`. */
export class Unconfirmed extends OffshootError {
  readonly overwrites: readonly string[];

  constructor(overwrites: readonly string[], operation: Operation) {
    super(
      "refused",
      wouldOverwrite(overwrites),
      phrase`They changed while the session's tools ran. If that was not your doing, add ${option("overwrite")}, which ${reversalOf(operation)} reverses.`,
    );
    this.overwrites = overwrites;
  }
}

export function checkConfirmed(
  { force, confirmed, operation }: Consent & { readonly operation: Operation },
  overwrites: readonly string[],
): void {
  if (!confirmed) {
    if (!force && overwrites.length > 0) throw new Unconfirmed(overwrites, operation);
    return;
  }
  const agreed = new Set(confirmed);
  const unasked = overwrites.filter((path) => !agreed.has(path));
  if (unasked.length === 0) return;
  const hint = `They were not in the list that was agreed to. Look at the new list, then ${operation} again.`;
  throw refused(wouldOverwrite(unasked), hint);
}

const wouldOverwrite = (paths: readonly string[]) =>
  `This would overwrite or delete ignored files in your own folder: ${listSome(paths)}. Nothing was changed.`;
