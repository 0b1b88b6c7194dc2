import type { Tool } from "../tools/tool.ts";

export interface Agent {
  readonly name: string;
  readonly description: string;
  /** `provider/id`. */
  readonly model?: string;
  /** Who it is and how it works. `systemPrompt` adds where. */
  readonly prompt: string;
  readonly tools: readonly Tool[];
  /** The names of the tools whose calls wait for a person. */
  readonly approve: readonly string[];
  readonly maxTurns?: number;
  readonly contextWindow?: number;
}

/** An agent as plain JSON, which is stored with a session. What it leaves out is as in the default agent. */
export interface AgentSpec {
  readonly name: string;
  readonly description?: string;
  readonly model?: string;
  readonly prompt?: string;
  readonly tools?: readonly string[];
  readonly approve?: readonly string[];
  readonly maxTurns?: number;
  readonly contextWindow?: number;
}

export const defaultSpec = {
  name: "default",
  description: "Reads, changes and tests code",
} as const satisfies AgentSpec;
