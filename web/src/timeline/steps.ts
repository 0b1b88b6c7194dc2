// A session's entries as the steps of a timeline: each prompt, call, reply in words and note.
import { FoldVertical, Info, type LucideIcon, MessageSquare, PencilLine, User } from "lucide-react";
import type { Entry } from "offshoot/client";
import { summaryOf } from "../session/call.tsx";
import { type Call, messagesOf } from "../session/messages.ts";

export interface Step {
  readonly entry: Entry;
  /** The call that the entry is the result of. */
  readonly call?: Call;
}

export const stepsOf = (entries: readonly Entry[]): Step[] =>
  messagesOf(entries)
    .flatMap(({ entry, calls }): Step[] => [
      ...(entry.kind === "assistant" && !entry.text.trim() && changeCountOf({ entry }) === 0 ? [] : [{ entry }]),
      ...calls.flatMap((call) => (call.result ? { entry: call.result, call } : [])),
    ])
    .sort((a, b) => a.entry.seq - b.entry.seq);

/** The step whose files the entry `seq` has: its own, or else the one before. */
export const indexAt = (steps: readonly Step[], seq: number): number =>
  Math.max(
    0,
    steps.findLastIndex(({ entry }) => entry.seq <= seq),
  );

export const changeCountOf = ({ entry }: Step): number => entry.changed.length + entry.changed_local.length;

const kinds: Partial<Record<Entry["kind"], [LucideIcon, string]>> = {
  user: [User, "You"],
  assistant: [MessageSquare, "Reply"],
  compaction: [FoldVertical, "Compaction"],
  end: [Info, "Ended"],
};

export function describeStep({ entry, call }: Step): { Icon: LucideIcon; label: string; gist: string } {
  const [Icon, label] = kinds[entry.kind] ?? (entry.by_hand ? [PencilLine, "Edited by hand"] : [Info, "Note"]);
  const summary = call ? summaryOf(call) : { Icon, label, gist: entry.text.slice(0, 300).replaceAll("**", "") };
  return { ...summary, gist: String(summary.gist).slice(0, 300) };
}
