import type {
  JSONSchema7,
  LanguageModelV3FunctionTool,
  LanguageModelV3Prompt,
  LanguageModelV3StreamPart,
  SharedV3ProviderOptions,
} from "@ai-sdk/provider";
import type { Entry } from "../core/entries.ts";
import type { ModelTarget } from "../core/repair/target.ts";
import type { Usage } from "../core/usage.ts";
import type { RetryPolicy } from "./failures/retry-policy.ts";
import type { ThinkingLevel } from "./thinking.ts";

export interface Model {
  /** `provider/id`. */
  readonly id: string;
  readonly scripted: boolean;
  readonly contextWindow: number | undefined;
  /** Whether its replies come with a cost. */
  readonly priced: boolean;
  readonly rules: ModelRules;
  readonly retryPolicy: RetryPolicy;
  /** Where the model is reached, if Offshoot made the connection. */
  readonly endpoint?: Endpoint;
  /** Sends one request, once. Use `callModel`, which repairs, retries and explains. */
  stream(attempt: PreparedRequest): Promise<ReadableStream<LanguageModelV3StreamPart>>;
  costOf(usage: Usage): number | null;
}

/** What a model accepts. */
export interface ModelRules extends Omit<ModelTarget, "model" | "hasTools"> {
  readonly maxOutputTokens: number;
  /** Whether the keys of a tool's arguments must be short and plain. */
  readonly plainKeys: boolean;
  /** Whether `items` and `properties` may stand only in a schema of their one type. */
  readonly keywordsByType: boolean;
}

export interface Endpoint {
  readonly provider: string;
  readonly baseUrl: string;
  readonly urlVariable: string;
  readonly keyVariable: string;
  /** A function, so that printing a model does not print its key. */
  key(): string | undefined;
  /** What every request carries, the key included. Names are in lower case. */
  headers(): Record<string, string>;
  /** Goes through the proxy, if one is set for this address. */
  readonly fetch: typeof globalThis.fetch;
}

export interface ToolDefinition {
  readonly name: string;
  readonly description: string;
  readonly inputSchema: JSONSchema7;
}

/** What an agent asks of its model, in the AI SDK's terms. */
export interface CallSettings {
  readonly temperature?: number;
  /** For each reply. By default it goes by the model's family. */
  readonly maxOutputTokens?: number;
  /** By provider. Each option takes the place of Offshoot's own of that name. */
  readonly providerOptions?: SharedV3ProviderOptions;
}

export interface ModelRequest extends CallSettings {
  readonly system: string;
  /** The whole thread. Pass the same array as it grows, and only the new entries are repaired. */
  readonly entries: readonly Entry[];
  /** Where `entries` is a copy that runs ahead of the thread: the thread's own array, under which repairs are kept. */
  readonly stored?: readonly Entry[];
  readonly tools: readonly ToolDefinition[];
  readonly thinking?: ThinkingLevel | undefined;
  /** Overrides the model's own context window. */
  readonly contextWindow?: number | undefined;
  /** Requests with the same key are likely to start alike. */
  readonly cacheKey: string;
  /** A request for a summary is never continued, so it is not worth caching. */
  readonly purpose?: "summary";
  readonly signal: AbortSignal;
  readBlob(hash: string): Promise<Uint8Array>;
  /** Can change each request after its repair. It must not mutate the prompt that it is given. */
  revise?(prompt: LanguageModelV3Prompt, purpose: "reply" | "summary"): Promise<LanguageModelV3Prompt>;
  readonly onEvent: (event: ModelEvent) => void;
  /** Is told what an attempt cost, if it did not become the reply. */
  readonly onDiscarded?: (usage: Usage) => void;
}

export type ModelEvent =
  | { readonly type: "text" | "reasoning"; readonly delta: string }
  /** More of the arguments of the reply's call number `callIndex`, which are JSON once they are whole. */
  | {
      readonly type: "tool_input";
      readonly callIndex: number;
      readonly toolCallId: string;
      readonly tool: string;
      readonly delta: string;
    }
  /** Attempt number `attempt` failed, and its deltas are void. The next one starts after `delayMs`. */
  | {
      readonly type: "retry";
      readonly attempt: number;
      readonly maxAttempts: number;
      readonly delayMs: number;
      readonly reason: string;
    }
  | { readonly type: "notice"; readonly text: string };

/** A request that is ready to send. */
export interface PreparedRequest
  extends Pick<
    ModelRequest,
    "entries" | "thinking" | "cacheKey" | "purpose" | "signal" | "temperature" | "providerOptions"
  > {
  readonly prompt: LanguageModelV3Prompt;
  readonly tools: LanguageModelV3FunctionTool[];
  readonly maxOutputTokens: number;
  /** The fields that this server has refused. */
  readonly without: readonly OptionalField[];
}

/** Fields of a request that it can do without. A gateway may not know them, though the provider behind it does. */
export type OptionalField =
  "block_binding" | "display" | "adaptive" | "top_level_cache_control" | "cache_control" | "prompt_cache_key";
