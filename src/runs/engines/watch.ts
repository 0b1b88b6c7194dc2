// What both engines know of a caller who sees input through.
import type { InboxRow } from "../../core/inbox.ts";
import type { OnEvent } from "../../loop/events.ts";
import { sessionGone } from "../../loop/journal.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import type { Feed } from "./live.ts";

export interface Watch {
  readonly onEvent?: OnEvent;
  /** Aborting it stops the run; or, if the prompt is queued behind one that another advances, withdraws the prompt. */
  readonly signal?: AbortSignal;
  /** The input has been acknowledged, and the run is not its sender's. Aborting `signal` only ends the watching. */
  readonly isGuest?: boolean;
}

export interface Following {
  readonly feed: Feed;
  readonly signal?: AbortSignal;
  /** Stop watching another process at this time, in Unix milliseconds. */
  readonly deadline: number;
}

export interface Standing {
  readonly inbox: readonly InboxRow[];
  readonly session: SessionRecord;
}

export async function standingOf(db: Db, sessionId: string): Promise<Standing> {
  // The inbox is read first: a row leaves it in the transaction that opens its run.
  const inbox = await readInbox(db, sessionId);
  const session = await getSession(db, { id: sessionId });
  if (!session) throw sessionGone();
  return { inbox, session };
}

/** Whether a stop has been carried out, or the run of any other input has ended or waits. */
export function isSeenThrough(row: InboxRow, { inbox, session: { summary, closing } }: Standing): boolean {
  if (row.input.kind === "stop") return !inbox.some(({ entryId }) => entryId === row.entryId);
  // Not just this row: a steering prompt takes up again a run that seems to be over.
  if (inbox.some(({ runId }) => runId === row.runId)) return false;
  if (summary.runId !== row.runId || summary.phase === "waiting") return true;
  // Its last hook and its sandbox's shutdown are part of it, and a holder that died may have left them undone.
  return summary.phase !== "open" && !closing;
}
