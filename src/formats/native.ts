// What Offshoot needs of a format in order to record its agent, and to open any session in it.
import type { Environment } from "../core/environment.ts";
import type { AttachmentPart } from "../core/repair/attachments.ts";
import type { Conversation } from "../store/conversation/recordings.ts";
import type { Reading } from "./format.ts";
import type { Json } from "./source.ts";

/** The agent has gone back: to the first of these keys that names an entry, or else to the conversation's start. */
export interface Jump {
  readonly backTo: readonly string[];
}

export type Update = Reading | Jump;

/** Reads a transcript in the order in which it is written. */
export interface LiveReader {
  add(row: Json): Update[];
  flush(): Reading[];
  readonly hasWholeReply: boolean;
}

/** A part of the history that an agent is to be given. */
export type Message = { readonly entryId: string; readonly time: number } & (
  | { readonly kind: "own"; readonly rows: readonly Json[] }
  | { readonly kind: "prompt" | "note"; readonly parts: readonly AttachmentPart[] }
  | { readonly kind: "reply"; readonly parts: readonly (string | WrittenCall)[] }
  | {
      readonly kind: "result";
      readonly callId: string;
      readonly failed: boolean;
      readonly parts: readonly AttachmentPart[];
    }
);

export interface WrittenCall {
  readonly id: string;
  readonly name: string;
  readonly input: unknown;
}

/** Where an agent runs. Its environment says where it keeps its transcripts. */
export interface AgentPlace {
  readonly cwd: string;
  readonly env: Environment;
}

export interface AgentState {
  /** A `working` agent may have ended its turn, and have only a subagent in the background. */
  readonly status: "idle" | "working" | "asking";
  readonly since: number;
}

export interface WriteTarget {
  readonly id: string;
  readonly cwd: string;
  /** The model provider that the agent is set up for. Codex's screen refuses a transcript that names none. */
  readonly provider?: string;
  /** Is applied to all text that no signature covers. */
  movePaths(text: string): string;
}

export interface NativeFormat {
  /** The types of the files that the agent's model reads. */
  readonly mediaTypes: readonly string[];
  /** A new id, and the place where the agent looks for its transcript. */
  newConversation(place: AgentPlace): Conversation;
  /** The current file of the conversation with this id. */
  pathOf(id: string, place: AgentPlace): string | undefined;
  /** Whether a transcript is that of a side conversation, which runs beside the main one. */
  isAside?(path: string): boolean;
  /** For an agent that chooses its own ids. The function gives the transcripts that have begun there since it was last called. */
  watch?(place: AgentPlace): () => Conversation[];
  /** What the agent with this process id says that it is doing, if it says. */
  stateOf?(pid: number, env: Environment): AgentState | undefined;
  /** `onUnknown` is given the kind of each row that may be part of the conversation, and makes no item. */
  reader(onUnknown: (kind: string) => void): LiveReader;
  /** The rows of the files that this one continues. */
  earlierRows(path: string, env: Environment): Iterable<Json>;
  /** A whole transcript. */
  rowsOf(messages: readonly Message[], target: WriteTarget): Json[];
}
