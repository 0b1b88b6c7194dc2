// Sessions, entries and results as every surface shows them. These shapes are public: fields are added, never changed.

import { type Attachment, callsOf, type EndBody, type Entry, textOf, wordsIn } from "../core/entries.ts";
import type { Failure } from "../core/errors.ts";
import type { FileChanges } from "../core/file-changes.ts";
import { foldThread, questionOf, usageOf } from "../core/fold.ts";
import { jsonIn } from "../core/text/json-in.ts";
import type { Usage } from "../core/usage.ts";
import type { RunEvent } from "../loop/events.ts";
import { claimResource } from "../sandbox/users.ts";
import { readInbox, sessionsWithInput } from "../store/conversation/inbox.ts";
import { getSession, type SessionRecord } from "../store/conversation/sessions.ts";
import { readEntries } from "../store/conversation/threads.ts";
import { sessionResource } from "../store/coordination/leases.ts";
import { branchesBySandbox } from "../store/files/sandboxes.ts";
import type { Store } from "../store/store.ts";

export interface SessionView {
  readonly id: string;
  readonly name: string;
  readonly title: string;
  /** `interrupted`: there is work to do, and no live process is doing it. */
  readonly status: "idle" | "running" | "waiting" | "interrupted" | "failed";
  readonly agent: string;
  readonly model: string;
  readonly branch: string | null;
  readonly forkedFrom: SessionRecord["forkedFrom"];
  /** For a subagent, the session that started it. */
  readonly parentId: string | null;
  readonly threadId: string;
  readonly sandboxId: string | null;
  /** ISO 8601. */
  readonly createdAt: string;
  readonly updatedAt: string;
  readonly usage: Usage;
  /** A live MCP server has it. A message goes to the agent of that server's client, and no model is called. */
  readonly claimed?: true;
}

export async function viewSessions(
  { store }: { store: Store },
  sessions: readonly SessionRecord[],
): Promise<SessionView[]> {
  const [only] = sessions.length === 1 ? sessions : [];
  const held = new Set((await store.leases.live(only && sessionResource(only.id))).map(({ resource }) => resource));
  const claims = only ? await store.leases.live(claimResource(only.sandboxId ?? "")) : [];
  for (const { resource } of claims) held.add(resource);
  const withInput = await sessionsWithInput(store.db);
  const branches = await branchesBySandbox(store.db, only?.sandboxId ?? undefined);

  async function view(stale: SessionRecord): Promise<SessionView> {
    const isHeld = held.has(sessionResource(stale.id));
    const inbox = withInput.has(stale.id) ? await readInbox(store.db, stale.id) : [];
    // Since the record was read, its holder may have finished and left, or have opened a run with what was in the inbox.
    const mayBeStale = isHeld || withInput.has(stale.id) || stale.summary.phase === "open";
    const session = (mayBeStale && (await getSession(store.db, { id: stale.id }))) || stale;
    const { phase, usage } = session.summary;
    // Prompts stay queued behind a question; only an answer or a stop gives a waiting session work.
    const hasWork = inbox.some(({ input }) => (phase === "waiting") !== (input.kind === "prompt"));
    return {
      id: session.id,
      name: session.name,
      title: session.title,
      status: hasWork || phase === "open" ? (isHeld ? "running" : "interrupted") : phase,
      agent: session.settings.agent.name,
      model: session.settings.model,
      branch: branches.get(session.sandboxId ?? "") ?? null,
      forkedFrom: session.forkedFrom,
      parentId: session.parent?.sessionId ?? null,
      threadId: session.threadId,
      sandboxId: session.sandboxId,
      createdAt: new Date(session.createdAt).toISOString(),
      updatedAt: new Date(session.updatedAt).toISOString(),
      usage,
      ...(held.has(claimResource(session.sandboxId ?? "")) && { claimed: true }),
    };
  }
  return Promise.all(sessions.map(view));
}

/** The session as it is now, which may be later than the record. */
export async function viewSession(runtime: { store: Store }, session: SessionRecord): Promise<SessionView> {
  const [view] = await viewSessions(runtime, [(await getSession(runtime.store.db, { id: session.id })) ?? session]);
  return view as SessionView;
}

export interface CallView {
  readonly id: string;
  readonly name: string;
  /** The arguments as the model wrote them: JSON, unless it erred. */
  readonly input: string;
  /** What an outside agent says of its call. */
  readonly title?: string;
}

export interface EntryView extends FileChanges {
  readonly id: string;
  readonly seq: number;
  readonly runId: string | null;
  readonly kind: Entry["kind"];
  readonly text: string;
  readonly createdAt: string;
  readonly labels?: readonly string[];
  readonly attachments?: readonly Pick<Attachment, "name" | "mediaType" | "bytes">[];
  /** Of a reply or a compaction; `usage` also of a subagent's result. */
  readonly model?: string;
  readonly usage?: Usage;
  /** Of a reply. */
  readonly reasoning?: string;
  readonly toolCalls?: readonly CallView[];
  readonly finish?: string;
  /** Of an entry about a call: the tool, and the call's place in the reply before it. */
  readonly tool?: string;
  readonly callIndex?: number;
  /** Of a tool result or an early end. */
  readonly status?: string;
  readonly isError?: boolean;
  /** An outside agent did not wait for this entry's checkpoint, which may hold some of what it did next. */
  readonly approximate?: true;
  /** Of a note: it holds files that were changed while no call ran. */
  readonly byHand?: true;
  readonly customType?: string;
  /** What a tool returned for its program, or an extension appended. */
  readonly data?: unknown;
  readonly wants?: "approval" | "answer";
  readonly error?: Failure;
  readonly cancelled?: readonly string[];
}

export function viewEntry(entry: Entry): EntryView {
  const { id, seq, runId, kind, changed, changedLocal } = entry;
  const createdAt = new Date(entry.createdAt).toISOString();
  return { id, seq, runId, kind, text: textOf(entry), changed, changedLocal, createdAt, ...detailsOf(entry) };
}

const viewAttachments = ({ attachments }: { attachments?: readonly Attachment[] }) =>
  attachments?.map(({ name, mediaType, bytes }) => ({ name, mediaType, bytes }));

function detailsOf(entry: Entry): Partial<EntryView> {
  switch (entry.kind) {
    case "user":
      return { attachments: viewAttachments(entry) };
    case "assistant": {
      const toolCalls = callsOf(entry).map(({ id, name, input, title }) => ({ id, name, input, title }));
      const { model, usage, finish } = entry;
      return { model, usage, finish, reasoning: wordsIn(entry, "reasoning") || undefined, toolCalls };
    }
    case "tool_result": {
      const { tool, callIndex, status, data, usage, approximate } = entry;
      const isError = status !== "ok";
      return { tool, callIndex, status, data, usage, approximate, isError, attachments: viewAttachments(entry) };
    }
    case "question":
      return { tool: entry.tool, callIndex: entry.callIndex, wants: entry.wants };
    case "approval":
      return { tool: entry.tool, callIndex: entry.callIndex };
    case "compaction":
      return { model: entry.model, usage: entry.usage };
    case "end":
      return { status: entry.status, error: entry.error, cancelled: entry.cancelled };
    case "custom":
      return { customType: entry.customType, data: entry.data };
    case "note":
      return { usage: entry.usage, approximate: entry.approximate, byHand: entry.byHand };
  }
}

export type EventView = Exclude<RunEvent, { type: "entry" }> | { readonly type: "entry"; readonly entry: EntryView };

export const viewEvent = (event: RunEvent): EventView =>
  event.type === "entry" ? { type: "entry", entry: viewEntry(event.entry) } : event;

export interface RunResult {
  readonly session: SessionView;
  /** Null for a session that has never run. */
  readonly runId: string | null;
  readonly status: "completed" | "waiting" | EndBody["status"];
  /** The run's last reply. */
  readonly text: string;
  readonly usage: Usage;
  readonly error?: Failure;
  /** The last reply as JSON, if the prompt asked for that and the run completed. */
  readonly output?: unknown;
  /** What it waits for. */
  readonly question?: EntryView;
  /** Queued prompts that a stop has handed back. */
  readonly cancelled?: readonly string[];
}

/** How a run that is no longer being advanced came out. Without `runId`, the last one. */
export async function resultOf(
  runtime: { store: Store },
  record: SessionRecord,
  givenRunId?: string,
): Promise<RunResult> {
  const { db } = runtime.store;
  const session = (await getSession(db, { id: record.id })) ?? record;
  const all = await readEntries(db, session.threadId);
  const runId = givenRunId ?? all.findLast((entry) => entry.runId)?.runId ?? null;
  const entries = all.filter((entry) => runId && entry.runId === runId);
  const reply = entries.findLast((entry) => entry.kind === "assistant");
  const result = {
    session: await viewSession(runtime, session),
    runId,
    text: reply ? textOf(reply) : "",
    usage: usageOf(entries),
  };

  const question = questionOf(foldThread(session.threadId, all));
  const isQueued = (await readInbox(db, session.id)).some((row) => row.runId === runId);
  if (question && (question.runId === runId || isQueued))
    return { ...result, status: "waiting", question: viewEntry(question) };
  const last = entries.findLast((entry) => entry.kind === "user" || entry.kind === "assistant" || entry.kind === "end");
  if (last?.kind === "end") return { ...result, status: last.status, error: last.error, cancelled: last.cancelled };
  // Anything else was cancelled in the queue, or cut short by a fork.
  const isReply = last?.kind === "assistant" && (last.byClient || callsOf(last).length === 0);
  const isComplete = runId === null || isReply || (last?.kind === "user" && last.forClient);
  const json =
    isComplete && entries.some((entry) => entry.kind === "user" && entry.output) ? jsonIn(result.text) : undefined;
  return {
    ...result,
    status: isComplete ? "completed" : "stopped",
    output: json && "value" in json ? json.value : undefined,
  };
}
