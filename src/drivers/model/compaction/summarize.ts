import { contextOf, cutResult, keptEntries, promptsOf } from "../../../core/context/context.ts";
import { contextTokens, estimateEntries, estimatePreamble, estimateTokens } from "../../../core/context/size.ts";
import { transcriptOf } from "../../../core/context/transcript.ts";
import type { CompactionBody, Entry } from "../../../core/entries.ts";
import { OffshootError } from "../../../core/errors.ts";
import { wellFormed } from "../../../core/text/text.ts";
import { noUsage } from "../../../core/usage.ts";
import type { Model, ModelRequest, ToolDefinition } from "../../../models/model.ts";
import { windowOf } from "../../../models/window.ts";
import { chooseCut } from "./cut.ts";
import { longestSummary, summarizeInPieces } from "./pieces.ts";
import { fitUnanswered } from "./unanswered.ts";

/** The share of the window that counts as full. The rest is for the reply, and for what an estimate misses. */
const fullShare = 0.8;
const keptShare = 0.25;
const mostKeptTokens = 20_000;
/** Results that the model has yet to see get more of the room than other recent turns. */
const unansweredShare = 0.5;
const mostTokensInUnknownRoom = 2_000;

/** Whether the next request nearly fills the window. A window that is not known is never near. */
export function isNearWindow(
  entries: readonly Entry[],
  system: string,
  tools: readonly ToolDefinition[],
  contextWindow: number | undefined,
): boolean {
  return contextWindow !== undefined && contextTokens(entries, system, tools) > contextWindow * fullShare;
}

/**
 * Where it is the system prompt, the tools and the prompt that fill the window, a compaction would free next to
 * nothing, and be due again at the next turn. So one is due only when it can free well more than is still free.
 */
export function isCompactionDue(model: Model, request: ModelRequest): boolean {
  const { entries, system, tools } = request;
  const window = windowOf(model, request);
  if (window === undefined || !isNearWindow(entries, system, tools, window)) return false;
  const context = keptEntries(entries);
  const replaceable = estimateEntries(context) - estimateEntries(promptsOf(context, latestRunId(entries)));
  return replaceable > 2 * (window - contextTokens(entries, system, tools));
}

const latestRunId = (entries: readonly Entry[]): string | null =>
  entries.findLast((entry) => entry.runId !== null)?.runId ?? null;

export interface SummaryRequest extends ModelRequest {
  /**
   * `near_window`, the default, and `too_long` come just before a model call, in the run of the last entry. The
   * compaction is then stored with that run's id, so that its prompt is still sent. `command` means that a person
   * asked.
   */
  readonly reason?: "near_window" | "too_long" | "command";
  /** Called once it is known which entries would be replaced. It can cancel, or supply the summary. */
  checkVeto?(
    replaced: readonly Entry[],
    previousSummary: string | undefined,
  ): Promise<{ cancelled: boolean; summary?: string }>;
}

/**
 * Writes the compaction for a thread, or nothing if there is nothing to replace. Rejects with `context_too_long` if
 * no compaction can make the request fit.
 */
export async function summarize(model: Model, request: SummaryRequest): Promise<CompactionBody | undefined> {
  const { entries, system, tools, reason = "near_window" } = request;
  const { compaction, start } = contextOf(entries);
  const context = entries.slice(start);
  const window = windowOf(model, request);
  const runId = reason === "command" ? null : latestRunId(entries);
  const prompts = promptsOf(entries, runId);

  const fixed = estimatePreamble(system, tools) + estimateEntries(prompts);
  if (reason !== "command" && window !== undefined && fixed >= window) throw cannotFit(model, fixed, window);
  const room = (window ?? Infinity) - fixed;

  // If the provider refused a request that seemed to fit, the real room is unknown and there is only one more try.
  const isRoomUnknown = reason === "too_long" && contextTokens(entries, system, tools) < (window ?? Infinity);
  const keptTokens = isRoomUnknown ? 0 : Math.min(room * keptShare, mostKeptTokens, estimateEntries(context) / 2);
  const sentTokens = estimateEntries(keptEntries(entries));
  const unansweredTokens = isRoomUnknown
    ? Math.min((room * keptShare) / 2, mostTokensInUnknownRoom, sentTokens / 2)
    : room * unansweredShare;
  const unanswered = reason === "command" ? undefined : fitUnanswered(context, unansweredTokens);
  const cut = Math.min(
    chooseCut(context, keptTokens, { onCommand: reason === "command" }),
    unanswered?.index ?? Infinity,
  );
  const replaced = context.slice(0, cut);
  const resultBytes = unanswered?.resultBytes;

  const freed = estimateEntries(replaced) - estimateEntries(promptsOf(replaced, runId));
  const summaryTokens = longestSummary(room);
  const earlier = compaction?.text || undefined;
  const needsSummary = freed > 0 || estimateTokens(earlier ?? "") > summaryTokens;
  if (
    !needsSummary &&
    estimateEntries(context.map((entry) => cutResult(entry, resultBytes ?? Infinity))) >= sentTokens
  ) {
    if (reason === "too_long") throw cannotFit(model, fixed, window);
    return undefined;
  }

  const keptFrom = context[cut]?.seq ?? (entries.at(-1)?.seq ?? 0) + 1;
  const body = { kind: "compaction", keptFrom, ...(resultBytes !== undefined && { resultBytes }) } as const;
  const { cancelled, summary } = (await request.checkVeto?.(replaced, earlier)) ?? {};
  if (cancelled) return undefined;
  if (summary) return { ...body, text: wellFormed(summary), model: "extension", usage: noUsage };
  if (!needsSummary) return { ...body, text: earlier ?? "", model: model.id, usage: noUsage };

  const transcript = await transcriptOf(earlier, replaced, (hash) => request.readBlob(hash));
  const { text, usage } = await summarizeInPieces(model, request, transcript, summaryTokens);
  return { ...body, text, model: model.id, usage };
}

function cannotFit(model: Model, tokens: number, window: number | undefined): OffshootError {
  const count = (number: number) => number.toLocaleString("en-US");
  const limit = window !== undefined && tokens >= window ? `, whose window is ${count(window)} tokens` : "";
  const larger =
    model.endpoint?.provider === "ollama"
      ? "start Ollama with a larger OLLAMA_CONTEXT_LENGTH"
      : "choose a model with a larger context window";
  return new OffshootError(
    "context_too_long",
    `The system prompt, the tools and the prompt alone, about ${count(tokens)} tokens, are too long for ${model.id}${limit}.`,
    `Shorten the prompt, its attachments or the agent's instructions, or ${larger}.`,
  );
}
