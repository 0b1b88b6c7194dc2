// The points at which users' code can take part, each with the event that it gets and the answer that it may give.
import type { LanguageModelV3Message } from "@ai-sdk/provider";
import type { ExitReason } from "../../agents/hooks.ts";
import type { Entry } from "../../core/entries.ts";
import type { Usage } from "../../core/usage.ts";

interface Point<Event, Answer = never> {
  readonly event: Event;
  readonly answer: Answer;
}

type Nothing = Record<never, never>;
type Veto = { readonly cancel?: boolean };

export interface AboutCall {
  readonly toolName: string;
  readonly toolCallId: string;
  /** The arguments, which the tool's schema has accepted. */
  readonly input: Readonly<Record<string, unknown>>;
}

export type ReplacementReason = "new" | "resume" | "fork" | "reload";

export interface Points {
  /** A prompt is about to join the thread. */
  input: Point<
    { readonly text: string; readonly source: "user" | "extension" },
    { readonly action: "transform"; readonly text: string } | { readonly action: "handled" }
  >;
  /** A run has started or resumed. `message` is added only when it starts. */
  before_agent_start: Point<
    { readonly prompt: string; readonly systemPrompt: string },
    { readonly systemPrompt?: string; readonly message?: string }
  >;
  /** A request is about to be sent. The messages are a copy, without the system prompt, and no change is stored. */
  context: Point<
    { readonly messages: LanguageModelV3Message[]; readonly purpose: "reply" | "summary" },
    { readonly messages?: LanguageModelV3Message[] }
  >;
  tool_call: Point<AboutCall, { readonly block?: boolean; readonly reason?: string; readonly input?: unknown }>;
  /** A tool has finished, and its result is about to be stored. */
  tool_result: Point<
    AboutCall & { readonly content: string; readonly isError: boolean },
    { readonly content?: string; readonly isError?: boolean }
  >;

  /** These two are for hooks only: a tool has thrown, or it has returned and its result has been stored. */
  tool_threw: Point<AboutCall & { readonly error: Error }, { readonly fallbackContent?: string }>;
  tool_returned: Point<
    AboutCall & {
      readonly result: { toolResponse: string; data: unknown; isError: boolean };
      readonly durationMs: number;
    }
  >;

  agent_start: Point<Nothing>;
  agent_end: Point<{ readonly exitReason: ExitReason; readonly turns: number; readonly usage: Usage }>;
  /** A run has ended, and no prompt is queued behind it. */
  agent_settled: Point<Nothing>;
  turn_start: Point<{ readonly turn: number }>;
  turn_end: Point<{
    readonly turn: number;
    readonly toolCallCount: number;
    readonly usage: Usage;
    readonly changed: readonly string[];
    readonly changedLocal: readonly string[];
  }>;
  message_update: Point<{ readonly kind: "text" | "reasoning"; readonly delta: string }>;
  /** A prompt, a reply or a tool's result has been stored. */
  message_end: Point<{ readonly entry: Entry }>;

  /** `entries` are those that the summary will stand for. */
  session_before_compact: Point<
    {
      readonly reason: "near_window" | "too_long" | "command";
      readonly entries: readonly Entry[];
      readonly previousSummary?: string;
    },
    Veto & { readonly summary?: string }
  >;
  session_compact: Point<{ readonly entry: Entry }>;
  /** `entries` are those that the rewind leaves behind. The model is sent their `summary` afterwards. */
  session_before_rewind: Point<
    { readonly entryId: string | undefined; readonly undo: boolean; readonly entries: readonly Entry[] },
    Veto & { readonly summary?: string }
  >;
  session_before_fork: Point<{ readonly entryId: string | undefined; readonly position: "before" | "at" }, Veto>;
  session_before_switch: Point<{ readonly reason: "new" | "resume"; readonly targetSessionId?: string }, Veto>;
  session_start: Point<{ readonly reason: "startup" | ReplacementReason; readonly previousSessionId?: string }>;
  session_shutdown: Point<{ readonly reason: "quit" | ReplacementReason; readonly targetSessionId?: string }>;
}

export type PointName = keyof Points;
export type EventName = Exclude<PointName, "tool_threw" | "tool_returned">;
export type EventAt<Name extends PointName> = Points[Name]["event"];
export type AnswerAt<Name extends PointName> = Points[Name]["answer"];
