// The moments at which a session needs its user, or has finished.
import { type Entry, isFinalReply, textOf } from "../../core/entries.ts";
import { badInput } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { tailOf } from "../../sessions/history/tail.ts";
import { activeSince } from "../../store/conversation/session-details.ts";
import type { Db } from "../../store/db/schema.ts";
import type { StreamMessage } from "../routing/sse.ts";
import { presentSessionsById } from "../sessions/present.ts";
import type { Session } from "../sessions/wire/sessions.ts";
import { changeFrames } from "./changes.ts";
import type { NotificationFrame } from "./wire.ts";

const maxTextChars = 200;
/** A session's time is taken before its transaction commits, by up to this much. */
const commitMs = 10_000;

export function sinceOf(lastEventId: string | null): number {
  if (!lastEventId) return Date.now();
  if (/^\d{1,15}$/.test(lastEventId)) return Number(lastEventId);
  const message = `Last-Event-ID '${clip(lastEventId, 80)}' is not one that this server gave.`;
  throw badInput(message, "Leave it out, to be told of what happens from now on.");
}

/** Tells of what happens after `since`, which is in ms. A message's id is the `since` that leaves it out. */
export async function* notificationFrames(
  runtime: EngineRuntime,
  since: number,
  signal: AbortSignal,
): AsyncGenerator<StreamMessage<NotificationFrame>[], void> {
  const { db } = runtime.store;
  const [toldEntries, running] = [new Set<string>(), new Set<string>()];
  let [latest, listedAt] = [since, since];

  async function messageOf(session: Session): Promise<StreamMessage<NotificationFrame>[]> {
    const { id, name, title, task_id, status, interrupted, parent_session_id } = session;
    const wasRunning = running.delete(id);
    if (status === "running") running.add(id);
    // A subagent's question is asked by its parent too, and its reply is for the parent.
    if (status === "running" || parent_session_id) return [];
    const about = { type: "notification", session_id: id, task_id, title: title || name } as const;
    // A process that dies writes no entry.
    if (interrupted) return wasRunning ? [{ frame: { ...about, reason: "interrupted", text: "" } }] : [];

    const cause = await causeOf(db, session);
    if (!cause || cause.createdAt <= since || toldEntries.has(cause.id)) return [];
    toldEntries.add(cause.id);
    latest = Math.max(latest, cause.createdAt);
    const reason = status === "idle" ? "finished" : status;
    return [{ frame: { ...about, reason, text: clip(textOf(cause), maxTextChars) }, id: String(latest) }];
  }

  /** After a lapse, any session may have changed. One that was seen running may be marked idle before its lease is free. */
  async function mayHaveChanged(): Promise<string[]> {
    const from = listedAt;
    listedAt = Date.now() - commitMs;
    return [...new Set([...running, ...(await activeSince(db, from))])];
  }

  for await (const changes of changeFrames(runtime.store, signal)) {
    for (const { frame } of changes) {
      const ids = frame.type === "changed" ? frame.session_ids : await mayHaveChanged();
      const sessions = await presentSessionsById(
        runtime,
        ids.map((id) => ({ id })),
      );
      yield (await Promise.all(sessions.map(messageOf))).flat();
    }
  }
}

/** The entry that has brought the session to rest. A stop is the user's own doing, and what a fork inherits is old news. */
async function causeOf(db: Db, { thread_id, status, pending_elicitations }: Session): Promise<Entry | undefined> {
  const tail = (await tailOf(db, thread_id)).filter(({ threadId }) => threadId === thread_id);
  if (status === "waiting") return tail.find(({ id }) => id === pending_elicitations[0]?.elicitation_id);
  const last = tail.findLast(({ kind }) => kind === "user" || kind === "assistant" || kind === "end");
  const hasEnded = last?.kind === "end" ? last.status !== "stopped" : last?.kind === "assistant" && isFinalReply(last);
  return hasEnded ? last : undefined;
}
