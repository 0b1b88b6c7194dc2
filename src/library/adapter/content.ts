// The caller's values, in the forms that entries hold.
import { noUsage, type Usage } from "../../core/usage.ts";
import type { TokenUsage } from "./types.ts";

/** What `offshoot show` prints for a message, whose form only the caller knows. */
export function wordsOf(content: unknown): string {
  if (typeof content === "string") return content;
  if (Array.isArray(content)) return content.map(wordsOf).join("\n\n");
  if (typeof content !== "object" || content === null) return String(content ?? "");
  if ("text" in content && typeof content.text === "string") return content.text;
  if ("content" in content && (typeof content.content === "string" || Array.isArray(content.content)))
    return wordsOf(content.content);
  return `[${"type" in content ? String(content.type) : "object"}]`;
}

export const toUsage = (given: TokenUsage | undefined): Usage => ({
  ...noUsage,
  inputTokens: given?.inputTokens ?? 0,
  outputTokens: given?.outputTokens ?? 0,
});
