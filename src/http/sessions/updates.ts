// A session's events with its status over HTTP among them, and where a reader who comes back continues.
import { onAbort } from "../../core/async/abort.ts";
import type { Entry } from "../../core/entries.ts";
import { badInput } from "../../core/errors.ts";
import { clip, wellFormed } from "../../core/text/text.ts";
import type { Position } from "../../runs/events/broadcast.ts";
import { type SessionEvent, sessionEvents } from "../../runs/events/session-events.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { entryAt, getEntry, lastEntry } from "../../store/conversation/threads.ts";
import type { Db } from "../../store/db/schema.ts";
import type { RouteCall } from "../routing/route.ts";
import { presentQueued } from "./entries.ts";
import { presentSessions } from "./present.ts";
import type { QueuedPrompt } from "./wire/entries.ts";
import type { Session } from "./wire/sessions.ts";

export type Update =
  | Exclude<SessionEvent, { type: "result" | "status" }>
  | { readonly type: "session"; readonly session: Session; readonly queued: QueuedPrompt[] };

export interface StreamStart extends Position {
  /** The id of the first frame, so that a connection which is lost before any entry leaves no gap either. */
  readonly id: string;
  /** How many frames of the next entry the reader already has. */
  readonly skip: number;
}

/** The id for a reader that has `last` and all before it. Within an entry's frames, a colon and a count follow it. */
export const eventIdOf = (last: Entry | undefined): string => last?.id ?? "0";

export async function startOf(
  db: Db,
  { threadId }: SessionRecord,
  lastEventId?: string,
  after?: number,
): Promise<StreamStart> {
  if (!lastEventId) {
    const last = await lastEntry(db, threadId);
    const seq = after ?? last?.seq ?? 0;
    const had = last && seq < last.seq ? await entryAt(db, threadId, seq) : last;
    return { threadId, seq, id: eventIdOf(had), skip: 0 };
  }
  if (lastEventId === eventIdOf(undefined)) return { threadId, seq: 0, id: lastEventId, skip: 0 };
  const [, entryId = "", count = "0"] = /^([^:]+)(?::(\d{1,6}))?$/.exec(wellFormed(lastEventId)) ?? [];
  const entry = await getEntry(db, entryId);
  if (!entry) {
    const message = `Last-Event-ID '${clip(lastEventId, 80)}' is not one that this server gave.`;
    throw badInput(message, "Leave it out, and pass ?after=0 to have everything.");
  }
  const skip = Number(count);
  return { threadId: entry.threadId, seq: skip > 0 ? entry.seq - 1 : entry.seq, id: lastEventId, skip };
}

export async function* updatesOf(
  { server, hangUp }: Pick<RouteCall, "server" | "hangUp">,
  sessionId: string,
  start: Position,
  signal: AbortSignal,
): AsyncGenerator<Update[], void> {
  const { runtime } = server.scope;
  let restingSince: number | undefined;
  async function statusOf(record: SessionRecord, { isPoll }: { isPoll: boolean }) {
    // Hundreds of streams may watch sessions that are at rest, and a poll should cost them little.
    if (isPoll && record.updatedAt === restingSince) return undefined;
    const [session] = await presentSessions(runtime, [record]);
    const isHeld = session?.status === "running" || session?.claimed || session?.in_terminal;
    restingSince = isHeld ? undefined : record.updatedAt;
    return session && { session, inbox: await readInbox(runtime.store.db, sessionId) };
  }
  // A reader that is dropped loses no entry, since it comes back with the id of its last.
  using events = sessionEvents(runtime, sessionId, start, { statusOf, onOverflow: hangUp });
  using _ = onAbort(signal, () => events[Symbol.dispose]());
  for await (const batch of events) {
    yield batch.flatMap((event): Update | [] => {
      if (event.type !== "status") return event.type === "result" ? [] : event;
      const { session, inbox } = event.status;
      if (event.isStale && session.status !== "running") return [];
      const entries = batch.flatMap((each) => (each.type === "entry" ? each.entry : []));
      return { type: "session", session, queued: presentQueued(inbox, entries) };
    });
  }
}
