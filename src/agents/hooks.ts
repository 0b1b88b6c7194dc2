import type { Usage } from "../core/usage.ts";

export interface HookContext {
  readonly sessionId: string;
  readonly threadId: string;
  readonly agentName: string;
  /** What the session was created with. */
  readonly metadata: Readonly<Record<string, unknown>>;
  /** What the prompt that started this run was given. */
  readonly runContext?: unknown;
}

export interface ToolHookContext extends HookContext {
  readonly toolCall: { readonly id: string; readonly name: string; readonly args: unknown };
  /** From 1 in each run. */
  readonly turn: number;
}

export type ExitReason = "completed" | "cancelled" | "failed" | "max_turns" | "max_cost";

// biome-ignore lint/suspicious/noConfusingVoidType: a function with no `return` must fit, and its type says `void`
export type Hook<Event, Answer = unknown> = (event: Event) => Answer | void | Promise<Answer | void>;

/** Code that runs at fixed points of a run. Each is awaited, and one that throws fails the run. */
export interface Hooks {
  /** A run has started. */
  readonly onSessionStart?: Hook<HookContext>;
  /** A run has ended, in whatever way. Waiting for a person is not an end. */
  readonly onSessionEnd?: Hook<HookContext & { exitReason: ExitReason; turns: number; usage: Usage }>;
  /** A reply has been stored, and so have the results of all its calls. */
  readonly onTurnComplete?: Hook<HookContext & { turn: number; toolCallCount: number; usage: Usage }>;
  /** A call is valid, approved if need be, and about to start. Changed arguments are checked again. */
  readonly onPreToolUse?: Hook<ToolHookContext, { skip?: boolean; modifiedArgs?: unknown }>;
  /** A tool has returned, and its result has been stored. */
  readonly onPostToolUse?: Hook<
    ToolHookContext & { result: { toolResponse: string; data: unknown; isError: boolean }; durationMs: number }
  >;
  /** A tool has thrown. `fallbackContent` becomes its result, in place of the error. */
  readonly onPostToolUseFailure?: Hook<ToolHookContext & { error: Error }, { fallbackContent?: string }>;
}
