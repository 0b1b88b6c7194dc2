// Reads sessions. Nothing here takes a lease or changes one.
import type { Entry } from "../../core/entries.ts";
import { badInput } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { isKind } from "../../core/inbox.ts";
import type { SandboxRuntime, StoreRuntime } from "../../sandbox/system/runtime.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import { readBlobs } from "../../store/files/blobs.ts";
import { getSandbox } from "../../store/files/sandboxes.ts";
import { type EntryView, viewEntry } from "../../views/entry.ts";
import { type SessionView, viewSession, viewSessions } from "../../views/session.ts";
import { type EntryRef, findEntry, recentSessions, visibleLabels } from "../find.ts";

/** The session that `resume` means when none is named, and the names of any others that are interrupted too. */
export async function sessionToResume(
  runtime: SandboxRuntime,
): Promise<{ session: SessionRecord | undefined; others: string[] }> {
  const sessions = await recentSessions(runtime);
  const views = await viewSessions(runtime, sessions);
  const [session = sessions[0], ...others] = sessions.filter((_, index) => views[index]?.status === "interrupted");
  return { session, others: others.map(({ name }) => name) };
}

/** Refuses a session that has a checkout of its own, for a caller who expects it to work in their folder. */
export async function checkWorksHere({ store }: StoreRuntime, { name, sandboxId }: SessionRecord): Promise<void> {
  if (sandboxId && (await getSandbox(store.db, sandboxId))?.here) return;
  throw badInput(`${name} does not work in your own folder.`, phrase`Leave out ${option("here")} to continue it.`);
}

export interface Conversation {
  readonly session: SessionView;
  readonly entries: readonly EntryView[];
  /** Prompts that have been accepted, and have not reached the thread yet. */
  readonly queued: readonly { readonly id: string; readonly runId: string; readonly text: string }[];
}

/** Shows the conversation, or with `at`, what led up to that entry, which may be in an attempt that a rewind left. */
export async function showSession(runtime: StoreRuntime, session: SessionRecord, at?: EntryRef): Promise<Conversation> {
  const { db } = runtime.store;
  const last = at === undefined ? undefined : await findEntry(runtime, session, at);
  // The inbox is read first, so that a prompt on its way to the thread is seen twice rather than never.
  const inbox = last ? [] : (await readInbox(db, session.id)).filter(isKind("prompt"));
  const stored = await readEntries(db, last?.threadId ?? session.threadId, { upTo: last?.seq });
  const entries = await labelled(runtime, session, stored);
  return {
    session: await viewSession(runtime, session),
    entries,
    queued: inbox
      .filter(({ entryId }) => !entries.some(({ id }) => id === entryId))
      .map(({ entryId, runId, input }) => ({ id: entryId, runId, text: input.message.text })),
  };
}

/** Shows the entries after the `seq` `after`: the first `limit` of them, or the last `last` of those. */
export async function entryViews(
  runtime: StoreRuntime,
  session: SessionRecord,
  range: { after?: number; limit?: number; last?: number; dataUrls?: boolean },
): Promise<EntryView[]> {
  const { after = 0, limit, last } = range;
  const upTo = limit === undefined ? undefined : after + limit;
  const entries = await readEntries(runtime.store.db, session.threadId, { after, upTo, last });
  const views = await labelled(runtime, session, entries);
  return range.dataUrls ? withDataUrls(runtime, entries, views) : views;
}

/** Gives the attachments of prompts their content. */
async function withDataUrls({ store }: StoreRuntime, entries: Entry[], views: EntryView[]): Promise<EntryView[]> {
  const attached = entries.map((entry) => (entry.kind === "user" && entry.attachments) || []);
  const blobs = await readBlobs(
    store.db,
    attached.flat().map(({ blob }) => blob),
  );
  return views.map((view, index) => {
    if (view.kind !== "user" || !view.attachments) return view;
    const attachments = attached[index]?.map(({ name, mediaType, bytes, blob }) => {
      return { name, mediaType, bytes, url: `data:${mediaType};base64,${blobs.get(blob)?.toString("base64")}` };
    });
    return { ...view, attachments };
  });
}

async function labelled(runtime: StoreRuntime, session: SessionRecord, entries: Entry[]): Promise<EntryView[]> {
  const labels = new Map<string, string[]>();
  for (const [name, id] of await visibleLabels(runtime.store.db, session))
    labels.set(id, [...(labels.get(id) ?? []), name]);
  return entries.map((entry) => ({
    ...viewEntry(entry, runtime.caller),
    ...(labels.has(entry.id) && { labels: labels.get(entry.id) }),
  }));
}
