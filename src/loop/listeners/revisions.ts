// The points at which listeners may change what passes through a run.
import type { LanguageModelV3Prompt } from "@ai-sdk/provider";
import { type Failure, messageOf, toFailure } from "../../core/errors.ts";
import type { OpenCall } from "../../core/fold.ts";
import type { PromptInput } from "../../core/inbox.ts";
import { wellFormed } from "../../core/text/text.ts";
import type { ToolOutput } from "../../tools/tool.ts";
import type { StepContext } from "../context.ts";
import { type Listeners, revise } from "./listeners.ts";
import type { AboutCall } from "./points.ts";

/**
 * Returns the prompt as it will be stored, or none if an extension has handled it. A listener that throws may have
 * meant to hide something, and what is stored is sent with every later prompt, so the prompt is then withheld.
 */
export async function reviseInput(
  listeners: Listeners,
  input: PromptInput,
): Promise<{ input?: PromptInput; error?: Failure }> {
  try {
    return { input: await passInput(listeners, input) };
  } catch (error) {
    if (listeners.signal?.aborted) throw error;
    const text = "[This prompt is withheld, because an extension failed on it.]";
    const { messageId, request } = input.message;
    const message = { kind: "user", text, rewritten: true, messageId, request } as const;
    return { input: { ...input, message }, error: toFailure(error) };
  }
}

async function passInput(listeners: Listeners, input: PromptInput): Promise<PromptInput | undefined> {
  const { message, source = "user" } = input;
  let isHandled = false;
  const { text } = await revise(listeners, "input", { text: message.text, source } as const, (event, answer) => {
    isHandled = answer.action === "handled";
    return "text" in answer && typeof answer.text === "string"
      ? { ...event, text: answer.text }
      : { ...event, ...(isHandled && { final: true }) };
  });
  if (isHandled || (!text.trim() && !message.attachments)) return undefined;
  return text === message.text ? input : { ...input, message: { ...message, text: wellFormed(text), rewritten: true } };
}

/**
 * Listeners are asked whenever a run starts or resumes, since a system prompt is not stored. Their messages are stored,
 * so those are added only once.
 */
export async function reviseSystemPrompt({ listeners, journal }: StepContext, system: string): Promise<string> {
  const { run } = journal.state;
  if (run?.phase !== "open" || listeners.listenersAt("before_agent_start").length === 0) return system;
  const runEntries = journal.entries.filter((entry) => entry.runId === run.id);
  const prompt = runEntries.find((entry) => entry.kind === "user")?.text ?? "";
  const messages: string[] = [];
  const { systemPrompt } = await revise(
    listeners,
    "before_agent_start",
    { prompt, systemPrompt: system },
    (event, answer) => {
      if (typeof answer.message === "string" && answer.message.trim()) messages.push(wellFormed(answer.message));
      return typeof answer.systemPrompt === "string" ? { ...event, systemPrompt: answer.systemPrompt } : event;
    },
  );
  if (messages.length > 0 && runEntries.at(-1)?.kind === "user" && run.turns === 0) {
    await journal.append(messages.map((text) => ({ kind: "note", text })));
  }
  return wellFormed(systemPrompt);
}

export async function reviseRequest(listeners: Listeners, prompt: LanguageModelV3Prompt, purpose: "reply" | "summary") {
  if (listeners.listenersAt("context").length === 0) return prompt;
  // The repaired history is kept from turn to turn, so listeners get a copy that they may change in place.
  const copy = structuredClone(prompt.filter(({ role }) => role !== "system"));
  const { messages } = await revise(listeners, "context", { messages: copy, purpose }, (event, answer) =>
    Array.isArray(answer.messages) ? { ...event, messages: answer.messages } : event,
  );
  return [...prompt.filter(({ role }) => role === "system"), ...messages];
}

/** What listeners learn of a call. An outside agent's call has no more than this. */
interface CallForListeners {
  readonly open: Pick<OpenCall, "call">;
  readonly args: unknown;
}

export const aboutCall = ({ open, args }: CallForListeners): AboutCall => ({
  toolName: open.call.name,
  toolCallId: open.call.id,
  // Every tool's schema is that of an object.
  input: args as AboutCall["input"],
});

/** Returns the call's arguments, perhaps replaced, or why it must not run. A guard that throws blocks the call. */
export async function reviseCall(
  listeners: Listeners,
  call: CallForListeners,
): Promise<{ input: unknown; refusal?: string }> {
  let refusal: string | undefined;
  try {
    const { input } = await revise(listeners, "tool_call", aboutCall(call), (event, { block, reason, input }) => {
      if (block)
        refusal = reason ? `Blocked: ${reason}` : "Skipped: the program that runs you did not let this call run.";
      return { ...event, input: (input ?? event.input) as AboutCall["input"], ...(block && { final: true }) };
    });
    return { input, refusal };
  } catch (error) {
    return { input: call.args, refusal: `Blocked: ${reported(listeners, error)}` };
  }
}

/** A listener that throws may have meant to hide something, so the result is then withheld. */
export async function reviseResult(
  listeners: Listeners,
  call: CallForListeners,
  output: ToolOutput,
): Promise<ToolOutput> {
  const before = { ...aboutCall(call), content: output.text, isError: output.isError ?? false };
  try {
    const { content, isError } = await revise(listeners, "tool_result", before, (event, answer) => ({
      ...event,
      content: typeof answer.content === "string" ? answer.content : event.content,
      isError: answer.isError ?? event.isError,
    }));
    // The whole log would still hold what was taken out of the text.
    return { ...output, text: content, isError, keepLog: output.keepLog && content === output.text };
  } catch (error) {
    const { usage, changes } = output;
    return {
      isError: true,
      usage,
      changes,
      text: `The call was made, but its result is withheld: ${reported(listeners, error)}`,
    };
  }
}

/** Reports to the person which extension failed and where. Returns the words for the model, which needs no paths. */
function reported({ notify }: Listeners, error: unknown): string {
  if (toFailure(error).code !== "extension_failed") throw error;
  notify(toFailure(error).message);
  return `an extension failed (${messageOf(error instanceof Error ? error.cause : error)}).`;
}
