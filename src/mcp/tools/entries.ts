import { hasChanges, listChanges } from "../../core/file-changes.ts";
import { clip } from "../../core/text/text.ts";
import type { EntryView } from "../../views/entry.ts";

/** Formats an entry under its number, with each text cut to `maxChars`. */
export function formatEntry(entry: EntryView, maxChars: number): string {
  const { seq, kind, text, toolCalls = [], tool, status, labels } = entry;
  const cut = (whole: string) => clip(whole.trim(), maxChars).replace(/\r?\n/g, "\n    ");
  const calls = toolCalls.map(({ name, input }) => `call ${name} ${cut(input)}`);
  const head = kind === "tool_result" ? `result of ${tool}${status === "ok" ? "" : ` (${status})`}` : kind;
  const parts = [
    ...(text.trim() || calls.length === 0 ? [`${head}: ${cut(text)}`] : []),
    ...calls,
    ...(hasChanges(entry) ? [`changed ${listChanges(entry)}`] : []),
    ...(labels ? [`label ${labels.join(", ")}`] : []),
  ];
  return `${seq} ${parts.join("\n    ")}`;
}
