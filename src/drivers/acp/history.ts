// A conversation as text, for an outside agent that was not there.
import { cutResult } from "../../core/context/context.ts";
import { transcriptOf } from "../../core/context/transcript.ts";
import type { Entry } from "../../core/entries.ts";
import { clip, plural } from "../../core/text/text.ts";

/** About 25,000 tokens, which leaves any agent most of its window. */
export const maxHistoryChars = 100_000;
const maxSectionChars = 16_000;
const maxCallChars = 2000;

type ReadBlob = Parameters<typeof transcriptOf>[2];

/**
 * If the history is too long, this keeps the summary, the first and last prompts, and the newest entries that fit. Only
 * kept entries are formatted, so a long thread costs no more than a short one.
 */
export async function historyOf(summary: string | undefined, entries: readonly Entry[], readBlob: ReadBlob) {
  const format = async (entry: Entry) =>
    clip(await transcriptOf(undefined, [shortened(entry)], readBlob), maxSectionChars);
  const opening = clip(await transcriptOf(summary, [], readBlob), 2 * maxSectionChars);
  const prompts = [entries.findIndex(isPrompt), entries.findLastIndex(isPrompt)].filter((index) => index >= 0);
  const kept = new Map<number, string>();
  // The last 200 characters are for the marks of the gaps.
  let room = maxHistoryChars - opening.length - 200;
  for (const index of new Set([...prompts, ...[...entries.keys()].reverse()])) {
    const section = await format(entries[index] as Entry);
    room -= section.length + 2;
    if (room < 0) break;
    kept.set(index, section);
  }

  const sections = [opening];
  let next = 0;
  for (const [index, section] of [...kept].sort(([a], [b]) => a - b)) {
    if (index > next) sections.push(`[${plural(index - next, "entry", "entries")} left out]`);
    sections.push(section);
    next = index + 1;
  }
  return sections.filter(Boolean).join("\n\n");
}

const isPrompt = ({ kind }: Entry) => kind === "user";

/** What calls wrote and read is in the files, where the agent can look for itself. */
function shortened(entry: Entry): Entry {
  if (entry.kind !== "assistant") return cutResult(entry, maxCallChars);
  const parts = entry.parts.map((part) =>
    part.type === "tool_call" ? { ...part, input: clip(part.input, maxCallChars) } : part,
  );
  return { ...entry, parts };
}
