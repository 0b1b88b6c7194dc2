import type { JSONSchema7, SharedV3ProviderMetadata } from "@ai-sdk/provider";
import { type AllowRule, describeRule, type RuleTarget } from "./allow/rules.ts";
import type { Carried } from "./carried.ts";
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
  /** The blob of the file as it arrived, if it had to be shrunk. */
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
  /** An outside agent's description of its call, for people. */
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
  /** The tool's parameters, as JSON Schema. */
  readonly parameters?: Readonly<Record<string, unknown>>;
}

/** Something that the model is told with an entry, and that neither people nor exports are shown. */
export interface Background {
  /** Its subject, such as the date or an instruction file. */
  readonly about: string;
  readonly text: string;
}

interface WithBackground {
  readonly background?: readonly Background[];
}

/** What a person or a caller sent. */
export interface UserBody extends WithBackground {
  readonly kind: "user";
  readonly text: string;
  readonly attachments?: readonly Attachment[];
  /** The limits are kept with the prompt that starts a run, so that they still hold after a crash. */
  readonly limits?: RunLimits;
  /** Tools that the run has from here on, beside the agent's. */
  readonly tools?: readonly ClientTool[];
  /** The shape that the run's final reply must have. */
  readonly output?: JSONSchema7;
  /** Like the limits, it counts only on the prompt that starts a run. */
  readonly carried?: Carried;
  /** The keys of the pull request's comments and checks that the text holds. */
  readonly feedback?: readonly string[];
  /** The id that a chat's client gave the message. An edit of it has the same one. */
  readonly messageId?: string;
  /** To know a repeat of that client's request: a hash of its content, and whether it was an edit or a regeneration. */
  readonly request?: { readonly digest: string; readonly resent?: true };
  /** An extension has changed `text` from what was sent. */
  readonly rewritten?: true;
  /** An MCP client had claimed the session, so no model is called. The client gets the text with its next result. */
  readonly forClient?: true;
}

export interface AssistantBody extends Signed {
  readonly kind: "assistant";
  /** `provider/id`. */
  readonly model: string;
  readonly parts: readonly ReplyPart[];
  /** `length`: cut off by the output limit. `refusal`: ended by the provider's content filter. */
  readonly finish: "stop" | "length" | "refusal";
  /** Set on an outside agent's reply. `unfinished` means that its run continues, even if the reply has no call. */
  readonly outside?: "unfinished" | "finished";
  readonly usage: Usage;
  /** What the failed attempts before this reply cost. It is kept apart, since `usage` also measures the context. */
  readonly retryUsage?: Usage;
  /** Set on an MCP client's call, which is a run of its own: it has no prompt, and ends with the result. */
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
  /** An `interrupted` call was started, and cut off by a crash or a stop. A `not_run` call was never started. */
  readonly status: "ok" | "error" | "interrupted" | "not_run";
  readonly text: string;
  readonly attachments?: readonly Attachment[];
  /** The blob with the whole output, where `text` had to be cut. */
  readonly output?: string;
  /** What the tool returned for the calling program. The model is not sent it. */
  readonly data?: unknown;
  /** `data` is the output of a tool of the AI SDK, which is meant for the user's interface too. */
  readonly dataIsOutput?: true;
  /** A person refused to approve the call. */
  readonly denial?: { readonly reason?: string };
  /** What a subagent spent. */
  readonly usage?: Usage;
  /** The checkpoint may hold other work too: of a call that overlapped, or of an agent that did not wait for it. */
  readonly approximate?: true;
}

/** The run waits for a person: to approve a call, or to answer what the model asked. */
export interface QuestionBody extends AboutCall {
  readonly kind: "question";
  readonly wants: "approval" | "answer";
  readonly text: string;
  /** Set on an approval that a rule could give from now on. */
  readonly target?: RuleTarget;
  /** Set if a subagent asked the question. The answer is passed on to that subagent. */
  readonly from?: { readonly sessionId: string; readonly runId: string; readonly questionId: string };
}

/** A person has approved a call, or answered its subagent. A denial or an answer is a result instead. */
export interface ApprovalBody extends AboutCall {
  readonly kind: "approval";
  readonly passedOn?: true;
  /** The rule that came with the answer. This is only a record of it: the rules in force are stored with the session. */
  readonly always?: AllowRule;
  /** Nobody was asked, since a rule allows the call. */
  readonly byRule?: true;
}

/** Something that Offshoot tells the model, such as that its folder has changed. */
export interface NoteBody extends WithBackground {
  readonly kind: "note";
  readonly text: string;
  /** Set on a note about the sandbox's folder. It identifies the folder and when it was written. */
  readonly folder?: string;
  /** The paths that the note reports as being in no checkpoint, so that each is reported once. */
  readonly skipped?: readonly string[];
  /** The note's checkpoint holds files that a person, or a program left running, changed while no call ran. */
  readonly byHand?: true;
  /** The model has just been sent the same text, so this note is not sent. */
  readonly repeated?: true;
  /** The previous reply was no whole answer, or did not fit the run's output schema, so the run continues. */
  readonly retry?: true;
  /** What an outside agent spent on a turn that was cut short. */
  readonly usage?: Usage;
  /** An outside agent did not wait for the note's checkpoint. */
  readonly approximate?: true;
}

/** From here on the model is sent `text` in place of the entries before `keptFrom`. They stay in the thread. */
export interface CompactionBody extends WithBackground {
  readonly kind: "compaction";
  readonly text: string;
  readonly keptFrom: number;
  /** Each result between `keptFrom` and this entry is sent cut to this size. If no more was needed, `text` is empty. */
  readonly resultBytes?: number;
  /** The user cleared the conversation, so nothing stands for the earlier entries, and `text` is empty. */
  readonly cleared?: true;
  readonly model: string;
  readonly usage: Usage;
}

/** A run ended early. A run that completes needs no such entry: it ends with a reply that calls no tool. */
export interface EndBody {
  readonly kind: "end";
  readonly status: "stopped" | "failed" | "max_turns" | "max_cost";
  readonly error?: Failure;
  /** The queued prompts that a stop cancelled, to be handed back. */
  readonly cancelled?: readonly string[];
  /** The words that had been shown of a reply that was stopped or failed. No model is sent them. */
  readonly partialReply?: string;
  /** What that reply, and the failed attempts before it, cost. */
  readonly usage?: Usage;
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

/**
 * How a reply came to be in the thread, which decides who runs its calls.
 *
 * - `requested`: the loop asked a model or the caller's code for it, and runs its calls with the agent's tools.
 * - `client`: an MCP client made its one call, which the loop runs with the built-in tools, as a run of its own.
 * - `recorded`: an outside agent reported it, and runs its calls itself.
 */
export type ReplyOrigin = "requested" | "client" | "recorded";

// The stored flags `byClient`, `outside` and `forClient` are read only by the next three functions.

export const originOf = (reply: AssistantBody): ReplyOrigin =>
  reply.byClient ? "client" : reply.outside ? "recorded" : "requested";

/** Whether the reply completes its run. */
export const isFinalReply = (reply: AssistantBody): boolean =>
  callsOf(reply).length === 0 && reply.outside !== "unfinished";

/** Whether the entry is a message left for an MCP client's agent. The loop has nothing more to do for it. */
export const isMessageForClient = (body: EntryBody): boolean => body.kind === "user" && body.forClient === true;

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
      return body.text;
    case "compaction":
      return body.cleared ? "The conversation was cleared." : body.text;
    case "assistant":
      return wordsIn(body, "text");
    case "approval":
      if (body.passedOn) return "Passed on to the subagent.";
      if (body.byRule) return `Approved ${body.tool} by an "always allow" rule.`;
      return `Approved ${body.tool}.${body.always ? ` This session now allows ${describeRule(body.always)}.` : ""}`;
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

export const blobsOfAttachment = ({ blob, original }: Attachment): string[] => (original ? [blob, original] : [blob]);

/** The blobs that an entry names. `gc` deletes any other, so a new field that names one must be added here. */
export function blobsOf(body: EntryBody): string[] {
  const attached = "attachments" in body ? (body.attachments ?? []).flatMap(blobsOfAttachment) : [];
  return body.kind === "tool_result" && body.output ? [...attached, body.output] : attached;
}
