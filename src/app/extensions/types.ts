// What an extension is given. All of it is public.
import type { LanguageModelV3 } from "@ai-sdk/provider";
import type { Schema } from "../../core/schema.ts";
import type { AnswerAt, EventAt, EventName } from "../../loop/listeners/points.ts";
import type { LanguageModelV4 } from "../../models/setup/v4.ts";
import type { EntryView } from "../../views/entry.ts";
import type { CommandOutcome, ScriptedModel, ToolDefinition } from "../definitions/types.ts";

/** Called once for each session that it serves, and again on a reload. */
export type Extension = (api: ExtensionApi) => unknown;

type Viewed<Event> = {
  readonly [Key in keyof Event]: Key extends "entry"
    ? EntryView
    : Key extends "entries"
      ? readonly EntryView[]
      : Event[Key];
};

export type ExtensionEvent<Name extends EventName = EventName> = Name extends EventName
  ? { readonly type: Name } & Viewed<EventAt<Name>>
  : never;

// biome-ignore lint/suspicious/noConfusingVoidType: a function with no `return` must fit, and its type says `void`
type Reply<Name extends EventName> = [AnswerAt<Name>] extends [never] ? unknown : AnswerAt<Name> | undefined | void;

/** Looked up by name: with one generic function type, the literal in `{ action: "handled" }` would widen to `string`. */
type Handlers = {
  [Name in EventName]: (event: ExtensionEvent<Name>, context: ExtensionContext) => Reply<Name> | Promise<Reply<Name>>;
};

/** A server that speaks one of the built-in protocols, an AI SDK provider, or a function from a model's id to the model. */
export type ProviderDefinition =
  | {
      readonly protocol?: "chat" | "anthropic" | "openai" | "google";
      readonly baseUrl: string;
      readonly apiKey?: string;
      readonly contextWindow?: number;
    }
  | { languageModel(modelId: string): LanguageModelV3 | LanguageModelV4 }
  | ((modelId: string) => LanguageModelV3 | LanguageModelV4 | ScriptedModel);

export interface CommandDefinition {
  readonly description?: string;
  /** `args` is what was typed after the command's name. */
  handler(args: string, context: CommandContext): unknown;
}

/** Once its session has been replaced or reloaded, every use of it throws `stale_context`. */
export interface ExtensionApi {
  on<Name extends EventName>(name: Name, handler: Handlers[Name]): void;
  /** Every agent gets the tool from its next run on. It takes the place of a tool of the same name. */
  registerTool<Arguments extends Schema>(tool: ToolDefinition<Arguments>): void;
  /** Makes `/name` a command in the chat. */
  registerCommand(name: string, command: CommandDefinition): void;
  /** Makes `name/ID` a model. */
  registerProvider(name: string, provider: ProviderDefinition): void;
  /** Queues a prompt, or with `steer` joins the run in progress. Resolves when it is stored. */
  sendUserMessage(text: string, options?: { readonly steer?: boolean }): Promise<void>;
  /** Keeps state of your own in the thread, where it forks and rewinds with the rest. The model does not see it. */
  appendEntry(customType: string, data?: unknown): Promise<void>;
  setLabel(ref: number | string, label: string): Promise<void>;
}

/** Where nobody can be asked, `confirm` says no, and the other questions give undefined. */
export interface Ui {
  confirm(title: string, message?: string): Promise<boolean>;
  select(title: string, options: readonly string[]): Promise<string | undefined>;
  input(title: string, placeholder?: string): Promise<string | undefined>;
  notify(message: string, level?: "info" | "warning" | "error"): void;
}

/** A context goes stale with its `api`. */
export interface ExtensionContext {
  /** The session's folder, which is written when a tool first needs it; with no files, the program's own. */
  readonly cwd: string;
  readonly sessionId: string;
  /** In an event of a run, what the run's prompt was given as `runContext`. */
  readonly runContext?: unknown;
  /** Aborted by a stop, inside a run; and when the session is replaced. */
  readonly signal: AbortSignal;
  readonly ui: Ui;
  entries(): Promise<EntryView[]>;
  /** Runs a shell command in the session's folder, confined as the agent's own are. */
  exec(command: string, options?: { readonly timeoutMs?: number }): Promise<CommandOutcome>;
}

export interface ReplaceOptions {
  /** Called last, with a context for the new session. All older ones are stale by then. */
  readonly withSession?: (context: SessionContext) => unknown;
}

export interface Replaced {
  /** An extension said no, and nothing was changed. */
  readonly cancelled: boolean;
}

/** The ways to replace a host's session. They happen one at a time. */
export interface Replacing {
  newSession(options?: ReplaceOptions): Promise<Replaced>;
  switchSession(sessionId: string, options?: ReplaceOptions): Promise<Replaced>;
  /** By default from just `before` a prompt, whose text is handed back. */
  fork(
    entryId: string,
    options?: ReplaceOptions & { readonly position?: "before" | "at" },
  ): Promise<Replaced & { readonly selectedText?: string }>;
  /** Loads the extensions again, from their files. */
  reload(options?: ReplaceOptions): Promise<void>;
}

export interface CommandContext extends ExtensionContext, Replacing {}

export interface SessionContext
  extends CommandContext,
    Pick<ExtensionApi, "sendUserMessage" | "appendEntry" | "setLabel"> {}
