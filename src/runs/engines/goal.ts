import { type InboxRow, isKind } from "../../core/inbox.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { readSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import type { Db } from "../../store/db/schema.ts";

/** What a caller waits for. */
export type Goal =
  /** This run has ended, or the session waits for a person. */
  | { readonly kind: "run"; readonly runId: string }
  /** This stop has been carried out. */
  | { readonly kind: "stop"; readonly entryId: string }
  /** Nothing is left to do. The caller has taken the session's lease for it, which the engine may release. */
  | { readonly kind: "rest"; readonly lease: Lease };

export interface SessionSnapshot {
  readonly inbox: readonly InboxRow[];
  readonly session: SessionRecord;
}

export async function readSessionSnapshot(db: Db, sessionId: string): Promise<SessionSnapshot> {
  // The inbox is read first: a row leaves it in the transaction that opens its run.
  const inbox = await readInbox(db, sessionId);
  return { inbox, session: await readSession(db, sessionId) };
}

export function isReached(goal: Goal, { inbox, session: { summary, closing } }: SessionSnapshot): boolean {
  switch (goal.kind) {
    case "stop":
      return !inbox.some(({ entryId }) => entryId === goal.entryId);
    case "run":
      // Any row of the run counts, because a steering prompt reopens a run that seems to be over.
      if (inbox.some(({ runId }) => runId === goal.runId)) return false;
      if (summary.runId !== goal.runId || summary.phase === "waiting") return true;
      // A run includes its last hook and its sandbox's shutdown, which a holder that died may have left undone.
      return summary.phase !== "open" && !closing;
    case "rest":
      return false; // Only the holder knows.
  }
}

/** Prompts stay queued behind a question; only an answer or a stop gives a waiting session work. */
export const hasMoreWork = ({ inbox, session: { summary } }: SessionSnapshot): boolean =>
  summary.phase === "open" || inbox.some(({ input }) => summary.phase !== "waiting" || input.kind !== "prompt");

/** The prompt or answer with which the next holder would start work, unless other steps come first. */
export function nextInput({ inbox, session: { summary, closing } }: SessionSnapshot): InboxRow | undefined {
  if (inbox.some(isKind("stop"))) return undefined;
  if (summary.phase === "waiting") return inbox.find(isKind("answer"));
  const isRunOver = summary.phase !== "open" && !closing && !inbox.some(({ runId }) => runId === summary.runId);
  return isRunOver ? inbox[0] : undefined;
}
