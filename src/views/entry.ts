import { suggestRule } from "../core/allow/rules.ts";
import { type Attachment, callsOf, type Entry, textOf, wordsIn } from "../core/entries.ts";
import { failureFor } from "../core/errors.ts";
import type { Reader } from "../core/hints/phrase.ts";
import { addUsage } from "../core/usage.ts";
import type { RunEvent } from "../loop/events.ts";
import type { CallView, EntryView } from "./entry-fields.ts";

export type { CallView, EntryView };

export function viewEntry(entry: Entry, reader: Reader = {}): EntryView {
  const { id, seq, runId, kind, changed, changedLocal } = entry;
  const createdAt = new Date(entry.createdAt).toISOString();
  const common = { id, seq, runId, kind, text: textOf(entry), changed, changedLocal, createdAt };
  switch (kind) {
    case "user":
      return { ...common, kind, attachments: viewAttachments(entry.attachments), messageId: entry.messageId };
    case "assistant": {
      const toolCalls = callsOf(entry).map(({ id, name, input, title }) => ({ id, name, input, title }));
      const { model, finish } = entry;
      const usage = entry.retryUsage ? addUsage(entry.usage, entry.retryUsage) : entry.usage;
      return { ...common, kind, model, usage, finish, reasoning: wordsIn(entry, "reasoning") || undefined, toolCalls };
    }
    case "tool_result": {
      const { tool, callIndex, status, data, dataIsOutput, denial, usage, approximate } = entry;
      const [isError, attachments] = [status !== "ok", viewAttachments(entry.attachments)];
      const outcome = { status, data, dataIsOutput, denial, usage, approximate, isError, attachments };
      return { ...common, kind, tool, callIndex, ...outcome };
    }
    case "question": {
      const { tool, callIndex, wants, target } = entry;
      return { ...common, kind, tool, callIndex, wants, suggestedRule: target && suggestRule(target) };
    }
    case "approval": {
      const { tool, callIndex, always, byRule, passedOn } = entry;
      return { ...common, kind, tool, callIndex, always, byRule, passedOn };
    }
    case "compaction":
      return { ...common, kind, model: entry.model, usage: entry.usage, cleared: entry.cleared };
    case "end": {
      const { status, error, cancelled, partialReply, usage } = entry;
      return { ...common, kind, status, error: error && failureFor(reader, error), cancelled, partialReply, usage };
    }
    case "custom":
      return { ...common, kind, customType: entry.customType, data: entry.data };
    case "note":
      return { ...common, kind, usage: entry.usage, approximate: entry.approximate, byHand: entry.byHand };
  }
}

const viewAttachments = (attachments: readonly Attachment[] | undefined) =>
  attachments?.map(({ name, mediaType, bytes }) => ({ name, mediaType, bytes }));

export type EventView =
  | Exclude<RunEvent, { type: "entry" }>
  | { readonly type: "entry"; readonly runId: string | null; readonly entry: EntryView };

export const viewEvent = (event: RunEvent, reader?: Reader): EventView =>
  event.type === "entry" ? { type: "entry", runId: event.entry.runId, entry: viewEntry(event.entry, reader) } : event;
