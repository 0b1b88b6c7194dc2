// What users write to describe agents and tools. Every type here is public.
import type { LanguageModelV3, LanguageModelV3FunctionTool, LanguageModelV3Prompt } from "@ai-sdk/provider";
import type { ModelContext, Subagent } from "../../agents/agent.ts";
import type { Hooks } from "../../agents/hooks.ts";
import type { Skill } from "../../agents/skills/skill.ts";
import type { Infer, Schema } from "../../core/schema.ts";
import type { CallSettings } from "../../models/model.ts";
import type { LanguageModelV4 } from "../../models/setup/v4.ts";
import type { McpServer } from "../../tools/mcp/server.ts";

export type ContentPart =
  | { readonly type: "text"; readonly text: string }
  /** An image, a PDF or a text file: its bytes, or those in base64. The content decides which it is. */
  | {
      readonly type: "image" | "file";
      readonly data: Uint8Array | string;
      readonly name?: string;
      readonly mediaType?: string;
    };

export type Content = string | readonly ContentPart[];

export interface CommandOutcome {
  /** Null if it was ended: by its time limit, or by a stop. */
  readonly exitCode: number | null;
  /** Both streams together, cut in the middle if they are long. */
  readonly output: string;
}

export interface ToolSandbox {
  readonly id: string;
  /** The folder. What a tool changes in it is checkpointed with the tool's result. */
  readonly path: string;
  /** Runs a shell command there, as the `bash` tool does. */
  run(command: string, options?: { readonly timeoutMs?: number }): Promise<CommandOutcome>;
}

export interface ToolContext {
  /** Aborted by a stop. */
  readonly signal: AbortSignal;
  readonly sessionId: string;
  /** What the session was created with. */
  readonly metadata: Readonly<Record<string, unknown>>;
  /** What the prompt that started this run was given. */
  readonly runContext?: unknown;
  /** The provider's id for the call. */
  readonly toolCallId: string;
  /** Unique to this call, and the same if it is run again after a crash. */
  readonly idempotencyKey: string;
  /** Undefined in a session with no files, and for a tool that declares `files: "none"`. */
  readonly sandbox: ToolSandbox | undefined;
  /** Shows progress to whoever follows `events()`. It is not stored. */
  onOutput(text: string): void;
}

/** `toolResponse` is for the model. `data` is for your program: it is stored with the entry, as JSON. */
export type ToolResult =
  Content | { readonly toolResponse: Content; readonly data?: unknown; readonly isError?: boolean };

export interface ToolDefinition<Arguments extends Schema = Schema> {
  readonly name: string;
  readonly description: string;
  /** An object schema: from Zod 4.2 or later, or any library that has Standard JSON Schema. */
  readonly schema: Arguments;
  /** `safe`: run it again if a crash left it without a result. Otherwise it never is. */
  readonly replay?: "safe";
  /**
   * By default a tool may change the session's files, so its calls run one at a time, each with a checkpoint.
   * One that only `reads` them, or uses `none`, runs side by side with others.
   */
  readonly files?: "none" | "reads";
  handler(args: Infer<Arguments>, context: ToolContext): ToolResult | Promise<ToolResult>;
}

export interface BuiltinTool {
  readonly name: string;
  readonly builtin: true;
}

/** What the AI SDK's `tool()` returns. It is described by its shape, so that any release of the package fits. */
export interface AiSdkTool {
  readonly type?: string;
  readonly description?: unknown;
  readonly inputSchema: unknown;
  readonly execute?: unknown;
  readonly needsApproval?: unknown;
}

/** Tools by name, as the AI SDK takes them. */
export type ToolSet = Readonly<Record<string, AiSdkTool | ToolDefinition | BuiltinTool>>;

/** From `offshoot/testing`. */
export interface ScriptedModel {
  readonly scripted: readonly unknown[];
  /** What the model has been sent, oldest first, in the form of the AI SDK. */
  readonly requests: {
    readonly prompt: LanguageModelV3Prompt;
    readonly tools: readonly LanguageModelV3FunctionTool[];
  }[];
}

/** `provider/id`, or a model of the AI SDK. */
export type FixedModel = string | LanguageModelV3 | LanguageModelV4 | ScriptedModel;

/** A function is asked at each run, and again whenever the run continues after a wait or a restart. */
export type ModelChoice = FixedModel | ((context: ModelContext) => FixedModel | Promise<FixedModel>);

export interface SubagentDefinition extends Omit<Subagent, "agent"> {
  readonly agent: string | AgentDefinition;
}

export interface AgentDefinition extends CallSettings {
  readonly name: string;
  /** Tells a parent what this subagent is for. */
  readonly description?: string;
  /** By default the parent's, for a subagent; and otherwise as on the command line. */
  readonly model?: ModelChoice;
  readonly prompt?: string;
  /** The agent has only these tools. */
  readonly tools?: ToolSet | readonly (ToolDefinition | BuiltinTool | ToolSet)[];
  /** The names of the tools whose calls wait for `approve` or `deny`. */
  readonly approve?: readonly string[];
  readonly hooks?: Hooks;
  readonly maxTurns?: number;
  readonly contextWindow?: number;
  readonly subagents?: readonly (string | AgentDefinition | SubagentDefinition)[];
  readonly skills?: readonly Skill[];
  /** Gives it the instructions and skills of whoever runs the program, such as `~/.claude/CLAUDE.md`. By default false. */
  readonly personalFiles?: boolean;
  readonly mcp?: Readonly<Record<string, McpServer>>;
}
