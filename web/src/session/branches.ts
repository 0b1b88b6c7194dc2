// A family of sessions, laid out as a graph: a row for each, with time running to the right.
import type { Session, Tree } from "offshoot/client";

export interface Branch {
  /** For an attempt, the session that left it behind. */
  readonly session: Session;
  readonly attempt?: Tree["attempts"][number];
  /** The column in which the branch leaves its source's line. */
  readonly column: number;
  readonly from?: { readonly row: number; readonly seq: number | undefined };
}

/** Later branches go nearer to their source, so no lines cross. A column is a place in the order, not a count. */
export function branchesOf(root: Tree): Branch[] {
  const rows: Branch[] = [];
  function add({ session, attempts, forks }: Tree, column: number, from?: Branch["from"]): void {
    const row = rows.push({ session, column, from }) - 1;
    const below = [
      ...attempts.map((attempt) => ({ seq: attempt.from_seq - 1, attempt, fork: undefined })),
      ...forks.map((fork) => ({ seq: fork.session.forked_from?.seq, attempt: undefined, fork })),
    ].sort((a, b) => (b.seq ?? -1) - (a.seq ?? -1));
    const seqs = [...new Set(below.map(({ seq }) => seq))].reverse();
    for (const { seq, attempt, fork } of below) {
      const at = column + 1 + seqs.indexOf(seq);
      if (fork) add(fork, at, { row, seq });
      else rows.push({ session, attempt, column: at, from: { row, seq } });
    }
  }
  add(root, 0);
  return rows;
}
