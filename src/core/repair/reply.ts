import type { LanguageModelV3Message, SharedV3ProviderMetadata } from "@ai-sdk/provider";
import { type AssistantBody, callsOf, type Entry } from "../entries.ts";
import { wellFormed } from "../text/text.ts";
import type { CallIds } from "./call-ids.ts";
import { replayedArguments } from "./json.ts";
import { legalToolName } from "./names.ts";
import type { ModelTarget } from "./target.ts";
import { callAsText } from "./wording.ts";

export type AssistantMessage = Extract<LanguageModelV3Message, { role: "assistant" }>;

/** A call as its result must name it. */
export interface Call {
  readonly id: string;
  readonly name: string;
}

export const isBlank = (text: string): boolean => !/\S/.test(text);

/** Whether a reply has anything to send. Providers refuse blank text, and reasoning that leads to nothing. */
export const isSendable = (reply: AssistantBody): boolean =>
  reply.parts.some((part) => part.type === "tool_call" || (part.type === "text" && !isBlank(part.text)));

/** The id to send for each call of a reply, in order. */
export const claimCallIds = (reply: Entry<AssistantBody>, callIds: CallIds): string[] =>
  callsOf(reply).map((call, index) => callIds.claim(call.id, `${reply.seq}.${index}`));

export function repairReply(
  reply: Entry<AssistantBody>,
  target: ModelTarget,
  callIds: CallIds,
): { message: AssistantMessage; calls: Call[] } {
  const ids = claimCallIds(reply, callIds);
  const rewritten = ids.length > 0 && !target.hasTools;
  const isOwn = reply.model === target.model && reply.seq >= target.reasoningFrom && !rewritten;
  const signed = (metadata: SharedV3ProviderMetadata | undefined) =>
    isOwn && metadata ? { providerOptions: metadata } : {};

  const content: AssistantMessage["content"] = [];
  const calls: Call[] = [];
  for (const part of reply.parts) {
    if (part.type === "tool_call") {
      const call = { id: ids[calls.length] ?? part.id, name: legalToolName(part.name) };
      const input = replayedArguments(part.input);
      calls.push(call);
      if (target.hasTools)
        content.push({ type: "tool-call", toolCallId: call.id, toolName: call.name, input, ...signed(part.metadata) });
      else content.push({ type: "text", text: callAsText(call.name, JSON.stringify(input)) });
    } else if (part.type === "text" ? !isBlank(part.text) : isOwn) {
      content.push({ type: part.type, text: wellFormed(part.text), ...signed(part.metadata) });
    }
  }
  while (content.at(-1)?.type === "reasoning") content.pop();
  return { message: { role: "assistant", content, ...signed(reply.metadata) }, calls };
}
