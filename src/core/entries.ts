import type { JSONSchema7, SharedV3ProviderMetadata } from "@ai-sdk/provider";
import type { Failure } from "./errors.ts";
import type { FileChanges } from "./file-changes.ts";
import type { Usage } from "./usage.ts";

/** An image or a PDF, or an attached text file. Its bytes are in the blob table. */
export interface Attachment {
  readonly name: string;
  readonly mediaType: string;
  /** What models are sent. */
  readonly blob: string;
  readonly bytes: number;
  /** The file as it arrived, where it had to be shrunk. */
  readonly original?: string;
  /** A PDF's page count, where it could be read. */
  readonly pages?: number;
}

/** What a provider needs back with a part, such as a signature. Only the model that made it is sent it. */
interface Signed {
  readonly metadata?: SharedV3ProviderMetadata;
}

export interface ToolCall extends Signed {
  readonly type: "tool_call";
  /** The provider's id, which may be illegal elsewhere, or repeated. Results name a call by its index instead. */
  readonly id: string;
  readonly name: string;
  /** The arguments as the model wrote them, valid JSON or not. */
  readonly input: string;
  /** What an outside agent says of its call, for people. */
  readonly title?: string;
}

export type ReplyPart =
  | ({ readonly type: "text"; readonly text: string } & Signed)
  | ({ readonly type: "reasoning"; readonly text: string } & Signed)
  | ToolCall;

export interface RunLimits {
  readonly maxTurns?: number;
  readonly maxCostUsd?: number;
}

/** A tool that the sender of a prompt runs itself. */
export interface ClientTool {
  readonly name: string;
  readonly description: string;
  /** As JSON Schema. */
  readonly parameters?: Readonly<Record<string, unknown>>;
}

/** What a person or a caller sent. */
export interface UserBody {
  readonly kind: "user";
  readonly text: string;
  readonly attachments?: readonly Attachment[];
  /** Kept with the prompt that starts a run, so that they still hold after a crash. */
  readonly limits?: RunLimits;
  /** For the rest of the run, beside the agent's. */
  readonly tools?: readonly ClientTool[];
  /** The shape that the run's final reply must have. */
  readonly output?: JSONSchema7;
  /** An extension has changed `text` from what was sent. */
  readonly rewritten?: true;
  /** An MCP client had claimed the session. No model is called: the client's agent gets it with its next result. */
  readonly forClient?: true;
}

export interface AssistantBody extends Signed {
  readonly kind: "assistant";
  /** `provider/id`. */
  readonly model: string;
  readonly parts: readonly ReplyPart[];
  /** `length`: cut off by the output limit. `refusal`: ended by the provider's content filter. */
  readonly finish: "stop" | "length" | "refusal";
  /** An outside agent's, which runs the calls itself. `unfinished`: its run goes on, even if this has no call. */
  readonly outside?: "unfinished" | "finished";
  readonly usage: Usage;
  /** The call of an MCP client's agent. It is a run of its own, which has no prompt and ends with the result. */
  readonly byClient?: true;
}

/** An entry about one call of the latest assistant entry. */
interface AboutCall {
  /** The call's place among that entry's calls, from 0. */
  readonly callIndex: number;
  readonly tool: string;
}

export interface ToolResultBody extends AboutCall {
  readonly kind: "tool_result";
  /** `interrupted`: begun, and cut off by a crash or a stop. `not_run`: never begun. */
  readonly status: "ok" | "error" | "interrupted" | "not_run";
  readonly text: string;
  readonly attachments?: readonly Attachment[];
  /** The blob with the whole output, where `text` had to be cut. */
  readonly output?: string;
  /** What the tool has for its program, and not for the model. */
  readonly data?: unknown;
  /** What a subagent spent. */
  readonly usage?: Usage;
  /** An outside agent did not wait for the checkpoint, which may hold some of what it did next. */
  readonly approximate?: true;
}

/** The run waits for a person: to approve a call, or to answer what the model asked. */
export interface QuestionBody extends AboutCall {
  readonly kind: "question";
  readonly wants: "approval" | "answer";
  readonly text: string;
  /** Set where a subagent asked it. The answer is passed on there. */
  readonly from?: { readonly sessionId: string; readonly runId: string; readonly questionId: string };
}

/** A call may go on: a person has let it run, or has answered its subagent. A denial or an answer is a result instead. */
export interface ApprovalBody extends AboutCall {
  readonly kind: "approval";
  readonly passedOn?: true;
}

/** Something that Offshoot tells the model, such as that its folder has changed. */
export interface NoteBody {
  readonly kind: "note";
  readonly text: string;
  /** Set on a note about the sandbox's folder: which writing of it the model has been told about. */
  readonly folder?: string;
  /** The paths that it tells of as being in no checkpoint, so that each is told of once. */
  readonly skipped?: readonly string[];
  /** It holds files that were changed while no call ran: by a person, or by a program that was left running. */
  readonly byHand?: true;
  /** The model has just been told the same, so it is not sent. */
  readonly repeated?: true;
  /** The reply before it was not good enough, so the run goes on. */
  readonly retry?: true;
  /** What an outside agent spent on a turn that was cut short. */
  readonly usage?: Usage;
  /** As on a result. */
  readonly approximate?: true;
}

/** From here on the model is sent `text` in place of the entries before `keptFrom`. They stay in the thread. */
export interface CompactionBody {
  readonly kind: "compaction";
  readonly text: string;
  readonly keptFrom: number;
  /** Each result between `keptFrom` and this entry is sent cut to this size. If no more was needed, `text` is empty. */
  readonly resultBytes?: number;
  readonly model: string;
  readonly usage: Usage;
}

/** A run ended early. One that completes needs no such entry: it ends with a reply that calls no tool. */
export interface EndBody {
  readonly kind: "end";
  readonly status: "stopped" | "failed" | "max_turns" | "max_cost";
  readonly error?: Failure;
  /** The queued prompts that a stop cancelled, to be handed back. */
  readonly cancelled?: readonly string[];
}

/** An extension's own state. No model is sent it. */
export interface CustomBody {
  readonly kind: "custom";
  readonly customType: string;
  readonly data?: unknown;
}

export type EntryBody =
  | UserBody
  | AssistantBody
  | ToolResultBody
  | QuestionBody
  | ApprovalBody
  | NoteBody
  | CompactionBody
  | EndBody
  | CustomBody;

export interface EntryHead extends FileChanges {
  readonly id: string;
  /** Counts from 1, and continues across a fork. */
  readonly seq: number;
  /** The thread that it was appended to: an ancestor, when it is read through a fork. */
  readonly threadId: string;
  readonly runId: string | null;
  /** The files as of this entry; null in a session that has none. */
  readonly checkpointId: string | null;
  /** Unix milliseconds. */
  readonly createdAt: number;
}

export type Entry<Body extends EntryBody = EntryBody> = EntryHead & Body;

export const callsOf = (reply: AssistantBody): ToolCall[] => reply.parts.filter((part) => part.type === "tool_call");

/** A reply's parts of one type, as paragraphs. */
export function wordsIn({ parts }: AssistantBody, type: "text" | "reasoning"): string {
  let words = "";
  for (const part of parts) if (part.type === type && part.text) words += words ? `\n\n${part.text}` : part.text;
  return words;
}

/** An entry in words, for people. */
export function textOf(body: EntryBody): string {
  switch (body.kind) {
    case "user":
    case "tool_result":
    case "question":
    case "note":
    case "compaction":
      return body.text;
    case "assistant":
      return wordsIn(body, "text");
    case "approval":
      return body.passedOn ? "Passed on to the subagent." : `Approved ${body.tool}.`;
    case "custom":
      return body.customType;
    case "end":
      return body.error?.message ?? endings[body.status];
  }
}

const endings = {
  stopped: "The run was stopped.",
  failed: "The run failed.",
  max_turns: "The run reached its limit of turns.",
  max_cost: "The run reached its limit of cost.",
};
