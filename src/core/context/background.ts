import type { Background, Entry } from "../entries.ts";
import { contextOf } from "./context.ts";

/** The background that a model is sent with `entries`, oldest first. */
export function backgroundIn(entries: readonly Entry[]): Background[] {
  const { compaction, prompts, start } = contextOf(entries);
  const kept = entries.slice(start).filter((entry) => entry.kind === "user" || entry.kind === "note");
  const sent = [...prompts, ...kept, ...(compaction ? [compaction] : [])];
  return sent
    .filter(({ background }) => background)
    .sort((a, b) => a.seq - b.seq)
    .flatMap(({ background = [] }) => background);
}
