// Content in the conventions' formats, for a user who has asked for it. Attachments are always left out.
import type { Attributes } from "@opentelemetry/api";
import { type AssistantBody, callsOf, type Entry, type ReplyPart } from "../core/entries.ts";
import { clip } from "../core/text/text.ts";

/** A collector refuses a whole batch that is too large. */
const maxTextChars = 20_000;

export const clipped = (text: string): string => clip(text, maxTextChars);

const textPart = (text: string) => ({ type: "text", content: clipped(text) });

export const systemContent = (system: string): Attributes => ({
  "gen_ai.system_instructions": JSON.stringify([textPart(system)]),
});

/** Only what follows the last reply. With the whole history in each span, a trace would grow with its square. */
export function inputContent(entries: readonly Entry[]): Attributes {
  const replyAt = entries.findLastIndex(({ kind }) => kind === "assistant");
  const reply = entries[replyAt];
  const calls = reply?.kind === "assistant" ? callsOf(reply) : [];
  const messages = entries.slice(replyAt + 1).flatMap((entry): object[] => {
    if (entry.kind === "user" || entry.kind === "note") return [{ role: "user", parts: [textPart(entry.text)] }];
    if (entry.kind !== "tool_result") return [];
    const part = { type: "tool_call_response", id: calls[entry.callIndex]?.id, response: clipped(entry.text) };
    return [{ role: "tool", parts: [part] }];
  });
  return { "gen_ai.input.messages": JSON.stringify(messages) };
}

export const outputContent = ({ parts }: AssistantBody): Attributes => ({
  "gen_ai.output.messages": JSON.stringify([{ role: "assistant", parts: parts.map(replyPart) }]),
});

const replyPart = (part: ReplyPart) =>
  part.type === "tool_call"
    ? { type: part.type, id: part.id, name: part.name, arguments: clipped(part.input) }
    : { type: part.type, content: clipped(part.text) };
