// Only one of these formats is documented, and all of them drift, so a field that is missing or odd reads as empty.
import type { EndBody, ToolCall } from "../core/entries.ts";
import { isObject } from "../core/text/json.ts";
import type { Usage } from "../core/usage.ts";
import type { Block } from "./format.ts";
import type { Json } from "./source.ts";

export const string = (value: unknown): string => (typeof value === "string" ? value : "");
export const object = (value: unknown): Json => (isObject(value) ? value : {});
export const objects = (value: unknown): Json[] => (Array.isArray(value) ? value.filter(isObject) : []);

export function count(value: unknown): number {
  const number = typeof value === "string" ? Number(value) : value;
  return Number.isSafeInteger(number) ? Math.max(0, Number(number)) : 0;
}

export const isContent = (value: unknown): boolean => typeof value === "string" || Array.isArray(value);

/** Content that is a list of blocks, or a string that stands for one block of text. */
export const contentOf = (value: unknown): Json[] =>
  typeof value === "string" ? [{ type: "text", text: value }] : objects(value);

export const wordsIn = (blocks: readonly Block[]): string =>
  blocks.filter((block) => typeof block === "string" && block).join("\n");

/** A file that is in the URL itself. Any other is only named: a transcript never makes us read a path or an address. */
export function fileAt(url: string, name?: string): Block {
  const start = /^data:[^,]{0,200};base64,/.exec(url)?.[0].length;
  return start
    ? { base64: url.slice(start), name }
    : `(${name || "A file"} was attached, and is not in the transcript.)`;
}

export function toolCall(id: unknown, name: unknown, args: unknown): ToolCall {
  const call = { type: "tool_call", id: string(id), name: string(name) || "unknown" } as const;
  try {
    return { ...call, input: typeof args === "string" ? args : JSON.stringify(args ?? {}) };
  } catch {
    return { ...call, input: "(nested too deeply to keep)" };
  }
}

/** Usage for the programs whose input count leaves out cached tokens. Their own costs are not imported. */
export const usageFrom = (input: unknown, output: unknown, cacheRead: unknown, cacheWrite: unknown): Usage => ({
  inputTokens: count(input) + count(cacheRead) + count(cacheWrite),
  outputTokens: count(output),
  cacheReadTokens: count(cacheRead),
  cacheWriteTokens: count(cacheWrite),
  costUsd: null,
});

export const stopped: EndBody = { kind: "end", status: "stopped" };

export const failed = (message: string): EndBody => ({
  kind: "end",
  status: "failed",
  error: { code: "model_failed", message: message || "The model failed.", hint: "This was before the import." },
});

/** A summary without the line in which its program introduces it. */
export const withoutPreamble = (summary: string): string =>
  summary.replace(/^(?!Summary|Analysis).*\n+(?=(?:Summary|Analysis)\b)/, "").trim();
