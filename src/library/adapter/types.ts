// What callers of `offshoot/session` give and get. Every type here is public.
import type { StandardSchemaV1 } from "@standard-schema/spec";
import type { Hooks } from "../../agents/hooks.ts";
import type { SandboxShutdown } from "../../core/settings.ts";
import type { SandboxMode } from "../../sessions/lifecycle/modes.ts";
import type { Offshoot } from "../offshoot.ts";
import type { AgentStateManager } from "./state.ts";

/** Text, or parts in whatever form the caller's model takes. They reach `threadOps` as they are. */
export type MessageContent = string | readonly { readonly type: string; readonly [field: string]: unknown }[];

export interface TokenUsage {
  readonly inputTokens?: number;
  readonly outputTokens?: number;
}

export interface RawToolCall {
  readonly id?: string;
  readonly name: string;
  readonly args: unknown;
}

export interface AgentResponse<Message> {
  readonly message: Message;
  readonly rawToolCalls: readonly RawToolCall[];
  readonly usage?: TokenUsage;
}

export interface RunContext {
  readonly threadId: string;
  readonly agentName: string;
  readonly metadata: Readonly<Record<string, unknown>>;
}

/** Makes one model call, on the thread as `threadOps` has it. `tools` are those to offer the model. */
export type RunAgent<Message> = (
  context: RunContext,
  call: {
    readonly signal: AbortSignal;
    readonly tools: readonly Pick<ToolDefinition, "name" | "description" | "schema">[];
  },
) => AgentResponse<Message> | Promise<AgentResponse<Message>>;

export interface ToolResultConfig {
  readonly threadId: string;
  readonly toolCallId: string;
  readonly toolName: string;
  readonly content: MessageContent;
}

/** The caller's message store. Each method is awaited. A message that is passed again has the `id` that it had. */
export interface ThreadOps<Message = unknown> {
  initializeThread(threadId: string): unknown;
  appendSystemMessage(threadId: string, id: string, content: string): unknown;
  appendHumanMessage(threadId: string, id: string, content: MessageContent): unknown;
  /** Leave it out if `runAgent` stores its reply itself. */
  appendAgentMessage?(threadId: string, id: string, message: Message): unknown;
  appendToolResult(id: string, result: ToolResultConfig): unknown;
  forkThread(sourceThreadId: string, targetThreadId: string): unknown;
}

export interface CreateSandboxOptions {
  readonly initialFiles?: Readonly<Record<string, string | Uint8Array>>;
}

export interface SandboxOps {
  /** `stateUpdate` is merged into the state manager. */
  createSandbox(
    options?: CreateSandboxOptions,
  ): Promise<{ readonly sandboxId: string; readonly stateUpdate?: Readonly<Record<string, unknown>> }>;
  destroySandbox(sandboxId: string): Promise<unknown>;
  pauseSandbox(sandboxId: string): Promise<unknown>;
  /** For the caller's own use: a run never calls it. */
  snapshotSandbox?(sandboxId: string): Promise<unknown>;
  /** Gives the copy's id. */
  forkSandbox(sandboxId: string): Promise<string>;
}

export interface ToolContext extends RunContext {
  readonly toolCallId: string;
  readonly toolName: string;
  readonly sandboxId: string | undefined;
  /** Unique to this call, and the same if it is run again after a crash. */
  readonly idempotencyKey: string;
  /** Aborted when the run is cancelled. */
  readonly signal: AbortSignal;
}

export interface ToolResponse {
  /** For the model. */
  readonly toolResponse: MessageContent;
  /** For `onPostToolUse`. */
  readonly data?: unknown;
  /** What the tool spent on models. It counts in `toolUsage`. */
  readonly usage?: TokenUsage;
  /** The tool has put its result in the thread itself, so `appendToolResult` is not called. */
  readonly resultAppended?: boolean;
}

export interface ToolDefinition<Arguments extends StandardSchemaV1 = StandardSchemaV1> {
  readonly name: string;
  readonly description: string;
  /** Any Standard Schema, such as one from Zod 3.24 or later. */
  readonly schema: Arguments;
  /** `safe`: run it again if a crash left it without a result. Otherwise it never is. */
  readonly replay?: "safe";
  handler(
    args: StandardSchemaV1.InferOutput<Arguments>,
    context: ToolContext,
  ): MessageContent | ToolResponse | Promise<MessageContent | ToolResponse>;
}

export interface Skill {
  readonly name: string;
  readonly description: string;
  readonly instructions: string;
  /** The folder in the sandbox that its files go to. By default `skills/NAME`. */
  readonly location?: string;
  /** Its files, by their paths in that folder. */
  readonly resourceContents?: Readonly<Record<string, string>>;
}

export type ExitReason = "completed" | "max_turns" | "waiting_for_input" | "cancelled";

export interface SessionUsage {
  readonly turns: number;
  readonly totalInputTokens: number;
  readonly totalOutputTokens: number;
}

export interface SessionHooks extends Omit<Hooks, "onSessionEnd"> {
  /** `runSession` is about to settle, in whatever way. The sandbox is still there. */
  readonly onSessionEnd?: (
    event: RunContext & { exitReason: ExitReason | "failed"; turns: number; usage: SessionUsage },
  ) => unknown;
}

export type ThreadMode =
  | { readonly mode: "new"; readonly threadId?: string }
  | { readonly mode: "continue"; readonly threadId: string }
  /** With `newThreadId`, a fork that a crash interrupted can be found again. */
  | { readonly mode: "fork"; readonly threadId: string; readonly newThreadId?: string };

export interface SessionOptions<Message> {
  readonly agentName: string;
  readonly runAgent: RunAgent<Message>;
  readonly threadOps: ThreadOps<NoInfer<Message>>;
  /** The human message that starts the run. It is called once the sandbox is there. */
  readonly buildContextMessage: () => MessageContent | Promise<MessageContent>;
  /** By default a new one, with a random id. */
  readonly thread?: ThreadMode;
  /** Calls find a tool by its `name`, and not by its key. */
  readonly tools?: Readonly<Record<string, ToolDefinition>>;
  readonly skills?: readonly Skill[];
  readonly hooks?: SessionHooks;
  readonly metadata?: Readonly<Record<string, unknown>>;
  /** By default 50. */
  readonly maxTurns?: number;
  /** False: a new thread starts empty. */
  readonly appendSystemPrompt?: boolean;
  /** By default true. */
  readonly processToolsInParallel?: boolean;
  readonly sandboxOps?: SandboxOps;
  /** By default a new one, if there are `sandboxOps`. */
  readonly sandbox?: SandboxMode;
  /** By default `destroy`. */
  readonly sandboxShutdown?: SandboxShutdown;
  /** Keeps the journal, so that a run outlives its process. Without it, the journal is in memory. */
  readonly offshoot?: Offshoot;
  /** Aborting it ends the run as `cancelled`. */
  readonly signal?: AbortSignal;
}

export interface RunSessionOptions {
  readonly stateManager: AgentStateManager;
  /** As the session's `signal`, for this run alone. */
  readonly signal?: AbortSignal;
}

export interface SessionResult<Message> {
  readonly threadId: string;
  /** Null unless the run completed. */
  readonly finalMessage: Message | null;
  readonly exitReason: ExitReason;
  /** The session's own model calls. */
  readonly usage: SessionUsage;
  /** What its tools say that they spent. */
  readonly toolUsage: Required<TokenUsage>;
  readonly sandboxId?: string;
}

export interface AgentSession<Message> {
  runSession(options: RunSessionOptions): Promise<SessionResult<Message>>;
}
