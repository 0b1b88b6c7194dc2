// An entry as every surface shows it. These shapes are public: fields are added, never changed.
import { type Attachment, callsOf, type Entry, textOf, wordsIn } from "../core/entries.ts";
import type { Failure } from "../core/errors.ts";
import type { FileChanges } from "../core/file-changes.ts";
import type { Usage } from "../core/usage.ts";
import type { RunEvent } from "../loop/events.ts";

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
