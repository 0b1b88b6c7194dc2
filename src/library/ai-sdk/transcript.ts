// Entries as the AI SDK's messages. History and streams are both made from this, so they cannot disagree.
import type { FileUIPart, TextUIPart } from "ai";
import { orUndefined } from "../../core/errors.ts";
import type { EntryView } from "../../views/entry.ts";
import { callErrorText, forEndUser } from "./failures.ts";
import type { ChatMessage, ChatMetadata, Part, ToolPart } from "./types.ts";

type Of<Kind extends EntryView["kind"]> = Extract<EntryView, { kind: Kind }>;

/** A session's entries as messages for `useChat`: each prompt, under the id that the client gave it, and a reply for each run. */
export function toUIMessages(entries: readonly EntryView[]): ChatMessage[] {
  return new Transcript(entries).exchanges.flatMap(({ prompt, runId, steps, metadata }) => {
    const messages: ChatMessage[] = [];
    if (prompt) messages.push({ id: messageIdOf(prompt), role: "user", parts: contentOf(prompt) });
    const parts = steps.flatMap((step): Part[] => [{ type: "step-start" }, ...partsOf(step)]);
    if (parts.length > 0) messages.push({ id: runId, role: "assistant", parts, metadata });
    return messages;
  });
}

export const messageIdOf = (prompt: { readonly id: string; readonly messageId?: string }): string =>
  prompt.messageId ?? prompt.id;

/** Names an attachment whose content was not read. */
export const attachmentScheme = "offshoot-attachment:";

/** A reply of the model, a message that steered the run, or the run's early end. */
export interface Step {
  readonly content: readonly Part[];
  readonly calls: ToolPart[];
  hasAsked?: true;
}

/** A prompt and its run. */
export interface Exchange {
  readonly runId: string;
  readonly prompt?: Of<"user">;
  readonly steps: Step[];
  metadata: ChatMetadata;
}

/**
 * The client sends an approval only when no other call of the step is open, and we ask about one call at a time. So from a
 * step's first question on, each call is shown when its turn comes.
 */
export function partsOf({ content, calls, hasAsked }: Step): Part[] {
  const current = calls.find(isAsking) ?? calls.find((call) => !isSettled(call));
  return [...content, ...calls.filter((call) => !hasAsked || isSettled(call) || call === current)];
}

const isAsking = (call: ToolPart) => call.state === "approval-requested" || !call.providerExecuted;

export const isSettled = ({ state }: ToolPart): boolean => state.startsWith("output-");

export class Transcript {
  readonly exchanges: Exchange[] = [];
  readonly #callIds = new Set<string>();

  constructor(entries: readonly EntryView[]) {
    for (const entry of entries) this.add(entry);
  }

  exchangeOf(runId: string): Exchange | undefined {
    return this.exchanges.findLast((exchange) => exchange.runId === runId);
  }

  /** The provider's id for a call of the next reply, unless that is taken: the client finds calls by their ids alone. */
  callId(given: string, callIndex: number): string {
    return given && !this.#callIds.has(given) ? given : `${given || "call"}-${this.#callIds.size + callIndex}`;
  }

  add(entry: EntryView): void {
    if (entry.kind === "note" || entry.kind === "compaction" || entry.kind === "custom") return;
    const exchange = this.#exchangeFor(entry);
    if (!exchange) return;
    const { changed } = exchange.metadata;
    exchange.metadata = {
      status: entry === exchange.prompt ? "running" : this.#apply(exchange.steps, entry),
      seq: entry.seq,
      changed: entry.changed.length > 0 ? [...new Set([...changed, ...entry.changed])] : changed,
      ...(entry.error && { error: forEndUser(entry.error.code) }),
    };
  }

  #exchangeFor(entry: EntryView): Exchange | undefined {
    const last = this.exchanges.at(-1);
    if (entry.runId === null ? entry.kind !== "user" && last : entry.runId === last?.runId) return last;
    if (entry.kind !== "user" && entry.kind !== "assistant") return undefined;
    if (last) abandon(last);
    this.exchanges.push({
      runId: entry.runId ?? `reply-${entry.id}`,
      prompt: entry.kind === "user" ? entry : undefined,
      steps: [],
      metadata: { status: "running", seq: entry.seq, changed: [] },
    });
    return this.exchanges.at(-1);
  }

  /** Returns the run's status after the entry. */
  #apply(steps: Step[], entry: Exclude<EntryView, Of<"note" | "compaction" | "custom">>): ChatMetadata["status"] {
    switch (entry.kind) {
      case "user":
        steps.push({ content: [{ type: "steering-message", id: entry.id, parts: contentOf(entry) }], calls: [] });
        return "running";
      case "assistant":
        steps.push({ content: wordsOf(entry.text, entry.reasoning, steps.length + 1), calls: this.#callsOf(entry) });
        return entry.toolCalls.length > 0 ? "running" : "completed";
      case "end":
        // It is a step even with no words, since a client cannot take back the start of the reply that was cut short.
        steps.push({ content: wordsOf(entry.partialReply), calls: [] });
        return entry.status as ChatMetadata["status"];
      case "question":
      case "approval":
      case "tool_result": {
        const step = steps.at(-1);
        const call = step?.calls[entry.callIndex];
        if (step && call) step.calls[entry.callIndex] = callAfter(call, entry);
        if (step && entry.kind === "question") step.hasAsked = true;
        return step?.calls.some(isAsking) ? "waiting" : "running";
      }
    }
  }

  #callsOf({ toolCalls }: Of<"assistant">): ToolPart[] {
    return toolCalls.map(({ id, name, input }) => {
      const toolCallId = this.callId(id, 0);
      this.#callIds.add(toolCallId);
      const parsed: unknown = orUndefined(() => JSON.parse(input)) ?? {};
      // `providerExecuted` tells the client that the call is not its own to run, nor its result one to send.
      return { type: `tool-${name}`, toolCallId, state: "input-available", input: parsed, providerExecuted: true };
    });
  }
}

export const reasoningId = (step: number): string => `reasoning-${step}`;

function wordsOf(text: string | undefined, reasoning?: string, step = 0): Part[] {
  const parts: Part[] = [];
  if (reasoning) parts.push({ type: "reasoning", id: reasoningId(step), text: reasoning, state: "done" });
  if (text) parts.push({ type: "text", text, state: "done" });
  return parts;
}

function contentOf({ id, text, attachments = [] }: Of<"user">): (FileUIPart | TextUIPart)[] {
  const files = attachments.map(({ name, mediaType, url }, index): FileUIPart => {
    return { type: "file", mediaType, filename: name, url: url ?? `${attachmentScheme}${id}/${index}` };
  });
  return text ? [...files, { type: "text", text }] : files;
}

function callAfter(call: ToolPart, entry: Of<"question" | "approval" | "tool_result">): ToolPart {
  const { type, toolCallId, input, toolMetadata, approval } = call;
  const base = { type, toolCallId, input, providerExecuted: true, ...(toolMetadata && { toolMetadata }) };
  if (entry.kind === "question") {
    const { id, text } = entry;
    if (entry.wants === "approval")
      return { ...base, state: "approval-requested", approval: { id, requestReason: text } };
    return { ...base, state: "input-available", providerExecuted: false, toolMetadata: { questionId: id, text } };
  }
  if (entry.kind === "approval") {
    // What was passed on to a subagent, yes or no, was about a call of its own.
    if (!approval || entry.passedOn) return { ...base, state: "input-available" };
    return { ...base, state: "approval-responded", approval: { ...approval, approved: true } };
  }
  if (entry.denial && approval)
    return { ...base, state: "output-denied", approval: { ...approval, approved: false, ...entry.denial } };
  const ran = { ...base, ...(approval?.approved && { approval: { ...approval, approved: true as const } }) };
  if (entry.isError) return { ...ran, state: "output-error", errorText: callErrorText(entry.status) };
  return { ...ran, state: "output-available", output: entry.dataIsOutput ? (entry.data ?? null) : entry.text };
}

/** A fork or a rewind can leave a run with no end. */
function abandon(exchange: Exchange): void {
  if (exchange.metadata.status !== "running" && exchange.metadata.status !== "waiting") return;
  exchange.metadata = { ...exchange.metadata, status: "stopped" };
  const calls = exchange.steps.at(-1)?.calls ?? [];
  for (const [index, call] of calls.entries()) {
    const { type, toolCallId, input } = call;
    const errorText = callErrorText("not_run");
    if (!isSettled(call))
      calls[index] = { type, toolCallId, input, providerExecuted: true, state: "output-error", errorText };
  }
}
