// Turns a thread into the history that an outside agent is given: its own rows where there are any, and else our entries.
import { contextOf, keptEntries } from "../core/context/context.ts";
import { type AssistantBody, type Attachment, callsOf, type Entry } from "../core/entries.ts";
import { hasChanges } from "../core/file-changes.ts";
import { type AttachmentPart, kindOf, show } from "../core/repair/attachments.ts";
import { CallIds, noIds } from "../core/repair/call-ids.ts";
import { replayedArguments } from "../core/repair/json.ts";
import { legalToolName } from "../core/repair/names.ts";
import { claimCallIds, isBlank, isSendable } from "../core/repair/reply.ts";
import * as wording from "../core/repair/wording.ts";
import type { AgentRows } from "../store/conversation/agent-rows.ts";
import type { Message } from "./native.ts";

export interface HistorySource {
  /** The agent's own rows, by the id of the last entry that they stand for. */
  readonly own: ReadonlyMap<string, Pick<AgentRows, "firstSeq" | "rows">>;
  readonly mediaTypes: readonly string[];
  readBlob(hash: string): Promise<Uint8Array>;
}

/** Both agents' providers take these ids. */
const legalCallId = /^[\w-]{1,64}$/;

/** The history is legal for any provider: each call has one result, and nothing comes between them. */
export async function historyOf(thread: readonly Entry[], source: HistorySource): Promise<Message[]> {
  const { opening, entries } = visiblePart(thread, source);
  const covered = coveredSeqs(entries, source);
  const unseen = unseenNotes(entries, covered);
  const callIds = new CallIds(legalCallId, noIds);
  const messages = [...opening];
  /** The last reply's calls that have no result yet, and the messages that wait for those results. */
  let open = new Map<number, Message & { kind: "result" }>();
  const waiting: Message[] = [];

  for (const entry of entries) {
    const { id: entryId, createdAt: time } = entry;
    const rows = covered.has(entry.seq) ? (source.own.get(entryId)?.rows ?? []) : undefined;
    const own: Message | undefined = rows && { entryId, time, kind: "own", rows };
    if (entry.kind === "assistant") {
      messages.push(...open.values(), ...waiting.splice(0));
      const ids = claimCallIds(entry, callIds);
      const sent = own ? callsOf(entry).map(({ id }) => id) : ids;
      const notRun = { entryId, time, kind: "result", failed: true, parts: [text(wording.notRun)] } as const;
      open = new Map(sent.map((callId, index) => [index, { ...notRun, callId }]));
      if (own || isSendable(entry)) messages.push(own ?? { entryId, time, kind: "reply", parts: partsOf(entry, ids) });
    } else if (entry.kind === "tool_result") {
      const result = open.get(entry.callIndex);
      open.delete(entry.callIndex);
      const parts = async () => [
        text(entry.text.trim() ? entry.text : wording.noOutput),
        ...(await filesOf(entry, source)),
      ];
      if (own) messages.push(own);
      else if (result) messages.push({ ...result, entryId, time, failed: entry.status !== "ok", parts: await parts() });
    } else if (!unseen.has(entry)) {
      const message = own ?? (await userMessageOf(entry, source));
      if (message) waiting.push(message);
    }
    if (open.size === 0) messages.push(...waiting.splice(0));
  }
  return [...messages, ...open.values(), ...waiting].filter((each) => each.kind !== "own" || each.rows.length > 0);
}

/** The agent applies its own compactions itself, from its rows. Any other replaces all that came before it. */
function visiblePart(thread: readonly Entry[], { own }: HistorySource) {
  const last = thread.findLastIndex((entry) => entry.kind === "compaction" && !own.has(entry.id)) + 1;
  const { compaction, prompts } = contextOf(thread.slice(0, last));
  const kept = keptEntries(thread.slice(0, last)).filter(({ kind }) => kind !== "compaction");
  const summary = compaction?.text && wording.summary(compaction.text, prompts.length > 0);
  const opening: Message[] = summary
    ? [{ entryId: compaction.id, time: compaction.createdAt, kind: "note", parts: [text(summary)] }]
    : [];
  return { opening, entries: [...prompts, ...kept, ...thread.slice(last)] };
}

/** The entries for which the agent's own rows stand. Rows are of use only if all of their entries are in view. */
function coveredSeqs(entries: readonly Entry[], { own }: HistorySource): Set<number> {
  const covered = new Set<number>();
  for (const [index, { id, seq }] of entries.entries()) {
    const firstSeq = own.get(id)?.firstSeq;
    if (firstSeq === undefined || own.get(id)?.rows.length === 0 || entries[index - (seq - firstSeq)]?.seq !== firstSeq)
      continue;
    for (let each = firstSeq; each <= seq; each++) covered.add(each);
  }
  return covered;
}

/** Notes about files that the agent replied past without being sent them. To add them now would spoil its cache. */
function unseenNotes(entries: readonly Entry[], covered: ReadonlySet<number>): Set<Entry> {
  const unseen = new Set<Entry>();
  let isBeforeOwnReply = false;
  for (const entry of entries.toReversed()) {
    if (entry.kind === "assistant") isBeforeOwnReply = covered.has(entry.seq);
    if (isBeforeOwnReply && entry.kind === "note" && hasChanges(entry) && !covered.has(entry.seq)) unseen.add(entry);
  }
  return unseen;
}

const text = (words: string): AttachmentPart => ({ type: "text", text: words });

function partsOf({ parts }: AssistantBody, callIds: readonly string[]) {
  const ids = [...callIds];
  return parts.flatMap((part): Extract<Message, { kind: "reply" }>["parts"] => {
    if (part.type !== "tool_call") return part.type === "text" && !isBlank(part.text) ? [part.text] : [];
    return [{ id: ids.shift() ?? part.id, name: legalToolName(part.name), input: replayedArguments(part.input) }];
  });
}

async function userMessageOf(entry: Entry, source: HistorySource): Promise<Message | undefined> {
  const head = { entryId: entry.id, time: entry.createdAt };
  if (entry.kind === "end" && entry.status === "stopped")
    return { ...head, kind: "note", parts: [text(wording.interrupted)] };
  if (entry.kind === "note" && !entry.repeated && !isBlank(entry.text))
    return { ...head, kind: "note", parts: [text(wording.fromOffshoot(entry.text))] };
  if (entry.kind !== "user") return undefined;
  const parts = [...(await filesOf(entry, source)), ...(isBlank(entry.text) ? [] : [text(entry.text)])];
  return { ...head, kind: "prompt", parts: parts.length > 0 ? parts : [text(wording.emptyMessage)] };
}

function filesOf({ attachments = [] }: { attachments?: readonly Attachment[] }, source: HistorySource) {
  return Promise.all(
    attachments.map(async (file) => {
      const isRead = kindOf(file) === "text" || source.mediaTypes.includes(file.mediaType);
      return show(file, isRead ? undefined : "this agent takes no such file", await source.readBlob(file.blob));
    }),
  );
}
