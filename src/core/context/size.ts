import type { Attachment, Entry } from "../entries.ts";
import { kindOf } from "../repair/attachments.ts";
import { type Bookmark, bookmarkOf, contextOf, hasOnlyGrown, keptEntries } from "./context.ts";

export const bytesPerToken = 4;
const tokensPerEntry = 8;
const tokensPerImage = 1_600;
const tokensPerPage = 2_000;
/** Tokenizers differ, but not by this much: a lower count leaves out cached input, or is made up. */
const leastCredibleShare = 0.6;

/** Counts bytes and not characters, because scripts that take more bytes also take more tokens. */
export const estimateTokens = (text: string): number => Math.ceil(Buffer.byteLength(text) / bytesPerToken);

const sum = (numbers: readonly number[]): number => numbers.reduce((a, b) => a + b, 0);

function attachmentTokens(attachment: Attachment): number {
  switch (kindOf(attachment)) {
    case "image":
      return tokensPerImage;
    case "pdf":
      return tokensPerPage * (attachment.pages ?? 1);
    case "text":
      return Math.ceil(attachment.bytes / bytesPerToken);
  }
}

const backgroundTokens = (entry: Entry | undefined): number =>
  entry && "background" in entry ? sum((entry.background ?? []).map(({ text }) => estimateTokens(text))) : 0;

/** A compaction counts only while it is the latest, so `startTally` adds that one. */
const entryTokens = (entry: Entry): number =>
  entry.kind === "compaction" ? 0 : ownTokens(entry) + backgroundTokens(entry);

function ownTokens(entry: Entry): number {
  switch (entry.kind) {
    case "user":
    case "tool_result":
      return tokensPerEntry + estimateTokens(entry.text) + sum((entry.attachments ?? []).map(attachmentTokens));
    case "assistant":
      return tokensPerEntry + sum(entry.parts.map((part) => estimateTokens("text" in part ? part.text : part.input)));
    case "note":
      return tokensPerEntry + estimateTokens(entry.text);
    case "compaction":
    case "question":
    case "approval":
    case "custom":
    case "end":
      return 0;
  }
}

/** About how much of a window these entries take, when they are sent as they are. */
export const estimateEntries = (entries: readonly Entry[]): number => sum(entries.map(entryTokens));

/** About how much every request takes before its first message. */
export const estimatePreamble = (system: string, tools: readonly object[]): number =>
  estimateTokens(system) + (tools.length > 0 ? estimateTokens(JSON.stringify(tools)) : 0);

interface Tally extends Bookmark {
  readonly estimate: number;
  /** The provider's count as of the latest reply, plus an estimate of what came after. */
  readonly reported: number | undefined;
}

const tallies = new WeakMap<readonly Entry[], Tally>();

function tallyOf(entries: readonly Entry[]): Tally {
  const previous = tallies.get(entries);
  const resumable = previous && hasOnlyGrown(entries, previous) ? previous : undefined;
  let { estimate, reported } = resumable ?? startTally(entries);
  for (const entry of resumable ? entries.slice(resumable.count) : keptEntries(entries)) {
    const tokens = entryTokens(entry);
    estimate += tokens;
    if (entry.kind === "assistant") reported = entry.usage.inputTokens + entry.usage.outputTokens;
    // Replies that a compaction kept were counted with what it replaced.
    else if (entry.kind === "compaction") reported = undefined;
    else if (reported !== undefined) reported += tokens;
  }
  const tally = { ...bookmarkOf(entries), estimate, reported };
  tallies.set(entries, tally);
  return tally;
}

function startTally(entries: readonly Entry[]): Omit<Tally, keyof Bookmark> {
  const { compaction, prompts } = contextOf(entries);
  return {
    estimate: estimateTokens(compaction?.text ?? "") + backgroundTokens(compaction) + estimateEntries(prompts),
    reported: undefined,
  };
}

/** About how many tokens the next request holds. Asked again about the same array, it reads only the new entries. */
export function contextTokens(entries: readonly Entry[], system: string, tools: readonly object[]): number {
  const tally = tallyOf(entries);
  const estimate = tally.estimate + estimatePreamble(system, tools);
  return tally.reported !== undefined && tally.reported >= estimate * leastCredibleShare ? tally.reported : estimate;
}
