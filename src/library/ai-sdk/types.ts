import type { UIMessage, UIMessageChunk } from "ai";
import type { Failure } from "../../core/errors.ts";

/** What an assistant message says of its run. */
export interface ChatMetadata {
  readonly status: "running" | "waiting" | "completed" | "stopped" | "failed" | "max_turns" | "max_cost";
  /** Its last entry, for `restore`, `readFile` or `fork`. */
  readonly seq: number;
  /** The work files that it changed. */
  readonly changed: readonly string[];
  /** In words that an end user may see. The `end` entry has the cause. */
  readonly error?: Failure;
}

export type ChatMessage = UIMessage<ChatMetadata>;
export type Chunk = UIMessageChunk<ChatMetadata>;
export type Part = ChatMessage["parts"][number];
export type ToolPart = Extract<Part, { type: `tool-${string}` }>;

export const isToolPart = (part: Part): part is ToolPart => part.type.startsWith("tool-");
