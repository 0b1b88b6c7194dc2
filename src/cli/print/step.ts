import { userCommandIn } from "../../core/user-command.ts";
import type { Step } from "../../sessions/history/steps.ts";
import { summarizeCall } from "./call-summary.ts";

export function describeStep({ entry, call }: Step): string {
  const { kind, text, tool = "", isError, byHand, cleared } = entry;
  const command = userCommandIn(entry)?.command;
  if (kind === "tool_result") return `${tool}${isError ? " (failed)" : ""} ${call ? summarizeCall(call) : ""}`;
  if (kind === "compaction") return cleared ? "/clear" : "/compact";
  return command ? `!${command}` : byHand ? "Edited by hand" : text;
}
