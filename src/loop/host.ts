import type { Agent } from "../agents/agent.ts";
import type { Model } from "../models/model.ts";
import type { SandboxHost } from "../sandbox/system/host.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import type { Tool } from "../tools/tool.ts";
import type { Journal } from "./journal.ts";
import type { Extensions, ExtensionTarget } from "./listeners/listeners.ts";

/** What the loop needs from the process that it runs in. */
export interface RunHost extends SandboxHost {
  /** The agents that are defined in code, by name. */
  readonly agents: ReadonlyMap<string, Agent>;
  /** Models that were given as objects in place of an agent's own, by id. */
  readonly models: Map<string, Model>;
  /** Rejects if one of them fails to load. */
  extensionsOf(target: ExtensionTarget): Promise<Extensions>;
  /** Subagents are sessions, which are made a layer above the loop. */
  subagents(): Promise<Subagents>;
  /** The board's tools, if the session is a task's. Tasks too are a layer above. */
  boardTools(sessionId: string): Promise<Tool[]>;
}

export interface Subagents {
  /** The tools through which the session in `parent` uses its agent's subagents. */
  toolsFor(parent: Journal, agent: Agent): Promise<Tool[]>;
  /** The parent's run has ended: stops those that have not, and frees what was kept until now. */
  close(parent: SessionRecord): Promise<void>;
}
