// The events that omnigent's clients send, as prompts and answers.
import { encodeRunContext } from "../../core/carried.ts";
import type { ClientTool } from "../../core/entries.ts";
import { badInput, conflict } from "../../core/errors.ts";
import { noOutput } from "../../core/repair/wording.ts";
import { clip } from "../../core/text/text.ts";
import type { Answer, Prompt } from "../../runs/input/send.ts";
import type { OpenQuestion } from "../../sessions/history/tail.ts";
import { isForClient } from "../../tools/client.ts";
import type { SessionEvent } from "./wire.ts";

export type EventOf<Type> = Extract<SessionEvent, { type: Type }>;

/** `fileIds` name the uploaded files that the prompt attaches. */
export function promptOf(event: EventOf<"message">): Prompt & { readonly fileIds: string[] } {
  const { content } = event.data;
  const parts = typeof content === "string" ? [{ text: content }] : content;
  const carried = event.run_context === undefined ? undefined : { runContext: encodeRunContext(event.run_context) };
  return {
    kind: "prompt",
    text: parts.flatMap((part) => ("text" in part ? part.text : [])).join("\n\n"),
    fileIds: parts.flatMap((part) => ("file_id" in part ? part.file_id : [])),
    tools: clientTools(event),
    carried,
    ignoreBlockers: event.ignore_blockers,
    // A message that joined the run in progress would be acted on with that run's context, and not with its own.
    steer: event.steer ?? !carried,
  };
}

function clientTools({ tools }: EventOf<"message">): ClientTool[] | undefined {
  const names = new Set(["ask"]);
  return tools?.map(({ function: { name, description, parameters } }) => {
    if (names.has(name)) throw badInput(`There is already a tool named '${name}'.`, "Give yours another name.");
    names.add(name);
    return { name, description: description ?? "", parameters: parameters ?? undefined };
  });
}

export function answerOf(
  { type, data }: EventOf<"approval" | "function_call_output">,
  open: readonly OpenQuestion[],
  sessionName: string,
): Answer {
  if (type === "approval") {
    const { elicitation_id: questionId, action, content, always } = data;
    const text = typeof content === "string" ? content : content?.text;
    if (action !== "accept") return { kind: "deny", text, questionId };
    const wantsAnswer = open.some(({ question }) => question.id === questionId && question.wants === "answer");
    return wantsAnswer ? { kind: "answer", text, questionId } : { kind: "approve", always, questionId };
  }
  const asked = open.find(({ question, call }) => isForClient(question) && call.id === data.call_id);
  if (asked)
    return { kind: "answer", text: data.output.trim() ? data.output : noOutput, questionId: asked.question.id };
  const message = `${sessionName} is not waiting for the output of '${clip(data.call_id, 80)}'.`;
  throw conflict(message, "Answer each call once, when the stream shows it as action_required.");
}
