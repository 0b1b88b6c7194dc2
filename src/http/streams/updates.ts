// One reader's view of a session: entries from the store, whoever wrote them, with the run's deltas between them.
import type { Entry } from "../../core/entries.ts";
import { OffshootError } from "../../core/errors.ts";
import { clip, wellFormed } from "../../core/text/text.ts";
import type { SessionEvent } from "../../library/events.ts";
import { watchSession } from "../../runs/engines/live.ts";
import { lastShared } from "../../sessions/history/last-shared.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { entryAt, getEntry, lastEntry, readEntries } from "../../store/conversation/threads.ts";
import { sessionTopic } from "../../store/coordination/changes.ts";
import type { Db } from "../../store/db/schema.ts";
import { viewEvent } from "../../views/entry.ts";
import { presentQueued } from "../present/entries.ts";
import { presentSessions } from "../present/sessions.ts";
import type { LiveEvent } from "../progress.ts";
import type { Call } from "../route.ts";
import type { QueuedPrompt } from "../wire/entries.ts";
import type { Session } from "../wire/sessions.ts";
import { Bell } from "./sse.ts";

export type Update =
  | LiveEvent
  | { readonly type: "entry"; readonly entry: Entry }
  | { readonly type: "session"; readonly session: Session; readonly queued: QueuedPrompt[] }
  /** `last` is the last entry that is still the session's. */
  | { readonly type: "rewound"; readonly last: Entry | undefined }
  | { readonly type: "removed" };

/** What a reader has had: a thread up to a `seq`. */
export interface Position {
  readonly threadId: string;
  readonly seq: number;
}

export interface Start extends Position {
  /** For the first frame, so that a connection which is lost before any entry leaves no gap either. */
  readonly id: string;
  /** So many frames of the next entry have been had. */
  readonly skip: number;
}

const entriesAtOnce = 200;
const maxLagMs = 500;
/** A reader with more than this waiting is dropped. It loses nothing: entries are replayed. */
export const maxBacklogChars = 4 * 1024 * 1024;

/** The id for one who has had `last` and all before it. Within an entry's frames, a colon and a count follow it. */
export const eventIdOf = (last: Entry | undefined): string => last?.id ?? "0";

export async function startOf(
  db: Db,
  { threadId }: SessionRecord,
  lastEventId?: string,
  after?: number,
): Promise<Start> {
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
    throw new OffshootError("bad_input", message, "Leave it out, and pass ?after=0 to have everything.");
  }
  const skip = Number(count);
  return { threadId: entry.threadId, seq: skip > 0 ? entry.seq - 1 : entry.seq, id: lastEventId, skip };
}

export async function* updatesOf(
  { server, hangUp }: Pick<Call, "server" | "hangUp">,
  sessionId: string,
  start: Position,
  signal: AbortSignal,
): AsyncGenerator<Update[], void> {
  const { events, runtime } = server.scope;
  const { store } = runtime;
  const { db, changes } = store;
  const bell = new Bell(signal);
  /** Deltas, and between them the `seq` of each entry that this process has heard of. */
  const backlog: (LiveEvent | number)[] = server.runs.progressOf(sessionId);
  /** Each watcher in this process tells of an entry, and only the first does so at its place among the deltas. */
  const heardOf = new Set<string>();
  let restingSince: number | undefined;
  let [position, backlogChars] = [start, 0];
  let [hasChanged, isBehind, isFirst] = [true, true, true];

  const onEvent = (event: SessionEvent) => {
    if (event.type === "result" || (event.type === "entry" && heardOf.has(event.entry.id))) return;
    if (event.type === "entry") heardOf.add(event.entry.id);
    backlogChars += 64 + ("delta" in event ? event.delta.length : 0);
    if (backlogChars > maxBacklogChars) return hangUp();
    backlog.push(event.type === "entry" ? event.entry.seq : event);
    bell.ring();
  };
  events.on(sessionId, onEvent);
  using _events = { [Symbol.dispose]: () => void events.off(sessionId, onEvent) };
  using _changes = changes.subscribe(sessionTopic(sessionId), async (topic) => {
    // With no topic it is only time to look again, which for a session at rest need not cost a whole reading.
    if (topic === undefined && restingSince !== undefined) {
      const record = await getSession(db, { id: sessionId }).catch(() => undefined);
      if (record?.updatedAt === restingSince) return;
    }
    hasChanged = true;
    bell.ring();
  });

  if (store.isShared) {
    const watching = watchSession(store, sessionId, (event) => events.emit(sessionId, viewEvent(event)), signal);
    server.scope.track(watching).catch(() => {}); // If the store fails, so will `read`.
  }

  /** From another machine, an entry can be stored before its last deltas have arrived. */
  async function untilHeardOf({ id }: Entry): Promise<void> {
    const patience = AbortSignal.timeout(maxLagMs);
    patience.addEventListener("abort", bell.ring);
    while (!heardOf.has(id) && !patience.aborted && !signal.aborted) await bell.rung();
  }

  /** The session is read before its entries, so that no status is shown ahead of the output that led to it. */
  async function read(): Promise<Update[]> {
    hasChanged = false;
    const record = await getSession(db, { id: sessionId });
    if (!record) return [{ type: "removed" }];
    const { threadId } = record;
    const [session] = await presentSessions(runtime, [record]);
    const inbox = await readInbox(db, sessionId);
    const updates: Update[] = [];
    const isLive = !isBehind && threadId === position.threadId;
    if (isFirst || threadId !== position.threadId) {
      const last = await lastShared(db, position, threadId);
      if ((last?.seq ?? 0) < position.seq) updates.push({ type: "rewound", last });
      position = { threadId, seq: last?.seq ?? 0 };
    }

    const stored = await readEntries(db, threadId, { after: position.seq, upTo: position.seq + entriesAtOnce });
    const newest = stored.at(-1);
    if (store.isShared && isLive && newest) await untilHeardOf(newest);
    // An entry waits for the deltas that led up to it.
    const firstDelta = backlog.findIndex((each) => typeof each !== "number");
    const held = backlog.find((each, index) => firstDelta >= 0 && index > firstDelta && typeof each === "number");
    const entries = typeof held === "number" ? stored.filter(({ seq }) => seq < held) : stored;
    updates.push(...entries.map((entry) => ({ type: "entry" as const, entry })));
    position = { threadId, seq: position.seq + entries.length };
    isBehind = entries.length === entriesAtOnce;

    // If it has changed meanwhile, the entries may be those of a run that began after the status was read.
    const isCurrent = !isBehind && entries.length === stored.length && (!hasChanged || session?.status === "running");
    if (session && isCurrent) updates.push({ type: "session", session, queued: presentQueued(inbox, entries) });
    else hasChanged = true;
    restingSince = session?.status === "running" || session?.claimed ? undefined : record.updatedAt;
    isFirst = false;
    return updates;
  }

  while (!signal.aborted) {
    const isEntry = typeof backlog[0] === "number";
    const count = isBehind ? 0 : backlog.findIndex((each) => (typeof each === "number") !== isEntry);
    const taken = backlog.splice(0, count < 0 ? backlog.length : count);
    if (backlog.length === 0) backlogChars = 0;
    if (taken.length > 0 && !isEntry) yield taken.filter((each) => typeof each !== "number");
    else if (taken.some((seq) => Number(seq) > position.seq) || isBehind || hasChanged) {
      const updates = await read().catch(async (error: unknown): Promise<Update[]> => {
        // Its thread may have gone in the middle of the reading.
        if (await getSession(db, { id: sessionId })) throw error;
        return [{ type: "removed" }];
      });
      yield updates;
      if (updates[0]?.type === "removed") return;
    } else if (backlog.length === 0) await bell.rung();
  }
}
