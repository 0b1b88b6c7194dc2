import type { Attempt, SessionTree } from "../../sessions/history/tree.ts";
import type { SessionView } from "../../views/session.ts";

/** A session, or an attempt that a rewind left, with the branches that lead to it. */
export type TreeLine = { readonly twig: string } & ({ readonly session: SessionView } | { readonly attempt: Attempt });

/** `twig` goes before the session's own line, and `stem` before those of all below it. */
export function treeLines({ session, attempts, forks }: SessionTree, twig = "", stem = ""): TreeLine[] {
  const below = [
    ...attempts.map((attempt) => ({ seq: attempt.fromSeq - 1, attempt, fork: undefined })),
    ...forks.map((fork) => ({ seq: fork.session.forkedFrom?.seq ?? 0, attempt: undefined, fork })),
  ].sort((a, b) => a.seq - b.seq);
  const lines = below.flatMap(({ seq, attempt, fork }, index): TreeLine[] => {
    const isLast = index === below.length - 1;
    const next = `${stem}${isLast ? "└─" : "├─"} ${fork?.session.parentId ? "subagent" : `at ${seq}`}: `;
    return fork ? treeLines(fork, next, stem + (isLast ? "   " : "│  ")) : [{ twig: next, attempt }];
  });
  return [{ twig, session }, ...lines];
}
