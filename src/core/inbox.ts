import type { AllowRule } from "./allow/rules.ts";
import type { UserBody } from "./entries.ts";
import type { Settings } from "./settings.ts";

interface Sent {
  /** The process that waits for the run. While it lives, the local engine leaves the input for it to run. */
  readonly sender?: string;
}

/** A piece of a slash command's prompt: text, a shell command whose output goes there, or a file to add. */
export type TemplatePart =
  | { readonly text: string }
  | { readonly run: string }
  | { readonly file: { readonly paths: readonly string[]; readonly isSurelyFile: boolean } };

/** What makes a prompt a timed one. */
export interface Timing {
  /** Unix milliseconds. */
  readonly dueAt: number;
  /** The extensions that the sender's program had given the session, as a worker offers them. */
  readonly extensions: readonly string[];
}

export interface PromptInput extends Sent {
  readonly kind: "prompt";
  readonly message: UserBody;
  /** What the message's text, which is a slash command as it was typed, becomes on delivery. */
  readonly template?: readonly TemplatePart[];
  readonly source?: "extension";
  /** These settings apply when the prompt is delivered, so that an earlier run keeps its own. */
  readonly settings?: Partial<Settings>;
  readonly timing?: Timing;
  /** The message carries a task's comments. A stop makes them unsent again, and hands back only the preface. */
  readonly review?: { readonly preface: string };
}

export interface StopInput {
  readonly kind: "stop";
  /** Ends only the row's run, and leaves queued prompts: how a new prompt takes over from an interrupted run. */
  readonly keepQueued?: boolean;
}

export interface AnswerInput extends Sent {
  readonly kind: "answer";
  /** The question's entry id, so that a late answer cannot settle a later question. */
  readonly questionId: string;
  /** False for a denial. */
  readonly accepted: boolean;
  readonly text?: string;
  /** The value that `text` is the JSON of, where a chat's client gave a tool's output. */
  readonly data?: unknown;
  /** An approval also adds this rule to the session. */
  readonly always?: AllowRule;
}

/** All that people and programs can send to a session. */
export type Input = PromptInput | StopInput | AnswerInput;

/** Input that has been accepted, and waits for the lease holder. */
export interface InboxRow<Kind extends Input = Input> {
  /** The id of the entry that the input will become. */
  readonly entryId: string;
  /** The run that the input starts or joins. */
  readonly runId: string;
  readonly input: Kind;
}

export const isKind =
  <Kind extends Input["kind"]>(kind: Kind) =>
  (row: InboxRow): row is InboxRow<Extract<Input, { kind: Kind }>> =>
    row.input.kind === kind;
