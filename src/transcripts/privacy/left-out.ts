// The work files that an export leaves out, because git would never have shared what they held.
import { ancestorsOf, type BytePath, isLeaf, isWithin, toText } from "../../core/files.ts";
import { listSome } from "../../core/text/text.ts";
import type { Files } from "../../sandbox/checkpoints/checkpoint.ts";
import { type Base, emptyBase, readBase } from "../../sandbox/checkpoints/tree.ts";
import type { Checkout } from "../../sandbox/git/checkout.ts";
import { ensureGitDir } from "../../sandbox/git/git-dir.ts";
import { Attributes } from "./decrypted.ts";
import { skipWorktreeReader } from "./skip-worktree.ts";

export type Reason = "ignored" | "once ignored" | "skip-worktree" | "decrypted by a filter" | "a copy of a secret file";

export interface Withheld {
  readonly reason: Reason;
  /** Each version of its content. */
  readonly blobs: ReadonlySet<string>;
}

export interface LeftOut {
  readonly files: ReadonlyMap<BytePath, Withheld>;
  /** The files of the last checkpoint's HEAD. */
  readonly committed: Base;
  /** Why a path of any kind counts as local, if it does. */
  localReason(path: BytePath): Reason | undefined;
}

/** `history` is every checkpoint of a checkout, and ends with `last`. One step's ignore rules or attributes prove nothing. */
export async function findLeftOut(checkout: Checkout, history: AsyncIterable<Files>, last: Files): Promise<LeftOut> {
  // A fork or an import whose folder has never been written has none yet.
  await ensureGitDir(checkout, last.state);
  const versions = new Map<BytePath, Set<string>>();
  const everLocal = new Set<BytePath>();
  const keptInHome = new Set<BytePath>();
  const attributes = new Attributes(checkout, last);
  const flagged = new Set<BytePath>();
  const flaggedIn = skipWorktreeReader(checkout);
  for await (const files of history) {
    for (const [path, node] of files.tree.overlay) {
      if (node?.kind === "local" || node?.kind === "ignored") everLocal.add(path);
      if (isLeaf(node) && node.place) keptInHome.add(path);
      if (isLeaf(node) && node.blob) versions.set(path, (versions.get(path) ?? new Set<string>()).add(node.blob));
    }
    // These stayed local when their ignore rule went, so git alone would have taken them for work.
    for (const path of files.state.keptLocal ?? []) versions.set(path, versions.get(path) ?? new Set());
    attributes.add(files);
    for (const path of await flaggedIn(files)) flagged.add(path);
  }

  const { head } = last.state;
  const committed = head ? await readBase(checkout.user, head) : emptyBase;
  const endsLocal = last.tree.ignored();
  function localReason(path: BytePath): Reason | undefined {
    if (isWithin(endsLocal, path) && !isLeaf(last.tree.get(path))) return "ignored";
    const isCommitted = [committed, last.tree.base].some(
      ({ nodes, gitlinks }) => nodes.has(path) || isWithin(gitlinks, path),
    );
    return isWithin(everLocal, path) && !isCommitted ? "once ignored" : undefined;
  }
  const decrypted = await attributes.decryptedAmong([...versions.keys()]);
  function reasonFor(path: BytePath): Reason | undefined {
    if (decrypted.has(path)) return "decrypted by a filter";
    if (keptInHome.has(path)) return "a copy of a secret file";
    return flagged.has(path) ? "skip-worktree" : localReason(path);
  }

  const files = new Map<BytePath, Withheld>();
  for (const [path, blobs] of versions) {
    const reason = reasonFor(path);
    if (reason) files.set(path, { reason, blobs });
  }
  return { files, committed, localReason };
}

/** A folder that is local as a whole stands for all in it. */
export function leftOutWarnings({ files, localReason }: LeftOut): string[] {
  const names = Array.from(
    files,
    ([path, { reason }]) => `${toText(ancestorsOf(path).find(localReason) ?? path)} (${reason})`,
  );
  return names.length > 0 ? [`Left out of the export: ${listSome([...new Set(names)], 30)}.`] : [];
}
