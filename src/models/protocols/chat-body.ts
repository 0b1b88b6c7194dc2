import { getString } from "../../core/text/json.ts";
import { geminiVersionOf } from "./google.ts";
import { isOpenAiReasoner } from "./openai.ts";

export const sendReasoningModes = ["own", "always", "never"] as const;

/** Which replies carry their reasoning: those that this model reasoned in, all of them, or none. */
export type SendReasoning = (typeof sendReasoningModes)[number];

interface ChatMessage {
  readonly role: string;
  readonly content: string | readonly object[] | null;
  readonly reasoning_content?: string | undefined;
  /** It comes as `true` on a reply whose reasoning was streamed under this name. */
  readonly reasoning?: string | true | undefined;
  readonly reasoning_details?: unknown;
  readonly tool_calls?: readonly { readonly extra_content?: object }[];
}

/** The fields of a chat-completions request that some server wants otherwise. */
export type ChatBody = {
  readonly model: string;
  readonly messages: readonly ChatMessage[];
  readonly max_tokens?: number | undefined;
  readonly reasoning_effort?: string | undefined;
};

/** Makes the changes that the adapter has no option for. */
export function fitChatBody(
  body: ChatBody,
  { provider, sendReasoning }: { provider: string; sendReasoning: SendReasoning },
): Record<string, unknown> {
  const { model, max_tokens, reasoning_effort: effort } = body;
  let messages = body.messages.map((message) => withReasoning(withTextJoined(message), sendReasoning, provider));
  if (provider === "openrouter") {
    if (/claude/i.test(model)) messages = withBreakpoints(messages);
    return { ...body, messages, reasoning_effort: undefined, reasoning: effort && { effort } };
  }
  if (geminiVersionOf(model) >= 3) messages = messages.map(withSignature);
  if (isOpenAiReasoner(model)) return { ...body, messages, max_tokens: undefined, max_completion_tokens: max_tokens };
  return { ...body, messages };
}

/** Some servers take only a string. A part that holds more than its type and text, such as a cache marker, must stay. */
function withTextJoined(message: ChatMessage): ChatMessage {
  const { content } = message;
  if (content === null || typeof content === "string") return message;
  const texts = content.map((part) => (Object.keys(part).length === 2 ? getString(part, "text") : undefined));
  return texts.includes(undefined) ? message : { ...message, content: texts.join("\n\n") };
}

function withReasoning(message: ChatMessage, mode: SendReasoning, provider: string): ChatMessage {
  if (message.role !== "assistant") return message;
  const { reasoning, reasoning_content: own, ...rest } = message;
  if (mode === "never") return rest;
  const text = mode === "always" ? (own ?? "") : own;
  if (provider === "ollama") return { ...rest, reasoning: text };
  if (!reasoning) return { ...rest, reasoning_content: text };
  return { ...rest, reasoning: text, reasoning_content: mode === "always" ? text : undefined };
}

/** Gemini refuses an unsigned call, such as another model's, unless it carries this word. */
function withSignature(message: ChatMessage): ChatMessage {
  const [first, ...rest] = message.tool_calls ?? [];
  if (!first || first.extra_content || message.reasoning_details) return message;
  const extra_content = { google: { thought_signature: "skip_thought_signature_validator" } };
  return { ...message, tool_calls: [{ ...first, extra_content }, ...rest] };
}

/** Claude caches only up to a marked part: here the system prompt, and the end of the request. */
function withBreakpoints(messages: readonly ChatMessage[]): ChatMessage[] {
  return messages.map((message, index) => {
    if (!message.content || (message.role !== "system" && index < messages.length - 1)) return message;
    const parts = typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content;
    return { ...message, content: parts.with(-1, { ...parts.at(-1), cache_control: { type: "ephemeral" } }) };
  });
}
