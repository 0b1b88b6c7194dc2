import type { AssistantBody, EndBody, Entry } from "../core/entries.ts";
import type { SandboxShutdown, StoredAgent } from "../core/settings.ts";
import type { CallSettings, Model } from "../models/model.ts";
import type { McpServer } from "../tools/mcp/server.ts";
import type { Tool } from "../tools/tool.ts";
import type { Hooks } from "./hooks.ts";
import type { Skill } from "./skills/skill.ts";

export interface Agent extends CallSettings {
  readonly name: string;
  readonly description: string;
  /** A string is `provider/id`. */
  readonly model?: string | Model | ModelChooser;
  /** The agent's role and rules. `systemPrompt` adds the facts about its sandbox. */
  readonly prompt: string;
  readonly tools: readonly Tool[];
  /** The names of the tools whose calls wait for a person. */
  readonly approve: readonly string[];
  readonly maxTurns?: number;
  readonly contextWindow?: number;
  readonly subagents: readonly Subagent[];
  readonly mcp: Readonly<Record<string, McpServer>>;
  /**
   * With this the agent also gets the servers of the repository's `.mcp.json`. The lists hold `SERVER` or
   * `SERVER__TOOL`, in which `*` is any text.
   */
  readonly mcpTools?: { readonly allow?: readonly string[]; readonly deny?: readonly string[] };
  readonly skills: readonly Skill[];
  /** Whether the agent also gets the skills that are found in its sandbox. */
  readonly findsSkills: boolean;
  /** Whether it gets the instructions, and with `findsSkills` the skills, that the machine's user keeps for themselves. */
  readonly personalFiles?: boolean;
  readonly hooks?: Hooks;
  /** Makes even the calls that change no files run one after another. */
  readonly oneCallAtATime?: boolean;
  /** Takes the place of the model, for a caller who keeps the conversation and makes the request themselves. */
  reply?(entries: readonly Entry[], signal: AbortSignal): Promise<AssistantBody | EndBody>;
}

/** What a model function is asked with. */
export interface ModelContext {
  /** What the prompt that started the run was given. */
  readonly runContext: unknown;
  /** What the session was created with. */
  readonly metadata: Readonly<Record<string, unknown>>;
}

/** A function that a program gave in place of a model. */
export interface ModelChooser {
  readonly id: string;
  choose(context: ModelContext): Promise<string | Model>;
}

export interface Subagent {
  readonly agent: string;
  /** With `fork`, the subagent starts with its parent's conversation. By default `new`. */
  readonly thread?: "new" | "fork";
  /** With `fork`, the subagent works on a copy, and hands back a diff. By default `inherit`. */
  readonly sandbox?: "inherit" | "fork" | "none";
  /** What happens to a forked sandbox when the subagent ends. By default `destroy`. */
  readonly sandboxShutdown?: SandboxShutdown;
}

/** An agent as plain JSON, which is stored with a session. What it leaves out is as in the default agent. */
export interface AgentSpec
  extends StoredAgent,
    Partial<
      Pick<
        Agent,
        | "description"
        | "prompt"
        | "approve"
        | "maxTurns"
        | "contextWindow"
        | "subagents"
        | "mcp"
        | "mcpTools"
        | "personalFiles"
      >
    > {
  readonly tools?: readonly string[];
  /** The model that a Claude Code agent asks for. It becomes `model` only for a user who can reach Anthropic. */
  readonly claudeModel?: string;
  /** Makes it an outside agent, which has a model and tools of its own. */
  readonly acp?: AcpProgram;
}

/** A program that speaks the Agent Client Protocol on its stdin and stdout. */
export interface AcpProgram {
  readonly command: string;
  /** `${NAME}` here and in `env` is filled in at its start, so no secret need be stored. */
  readonly args?: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  /** Settings that the agent offers for a session, such as `mode` and `model`. */
  readonly options?: Readonly<Record<string, string>>;
  /** Seconds of silence after which it is taken to hang. */
  readonly timeout?: number;
  /** False for one that cannot work under bubblewrap. */
  readonly confine?: boolean;
}

/** What stands for an outside agent's model, in its sessions and its replies. */
export const outsideModel = (agentName: string): string => `acp/${agentName}`;

export const defaultSpec = {
  name: "default",
  description: "Reads, changes and tests code",
} as const satisfies AgentSpec;
