import type { AgentSpec } from "../agents/agent.ts";
import type { Engine, EngineRuntime } from "./engines/engine.ts";

/** What starting and awaiting runs needs from the process. */
export interface SupervisorRuntime extends EngineRuntime {
  /** Loaded at first need, since most commands advance no session. */
  engine(): Promise<Engine>;
  /** The engine is Temporal. */
  readonly hasWorkers: boolean;
  readonly server?: ServerServices;
}

/** What `offshoot serve` adds. A server's id is its store's `holderId`. */
export interface ServerServices {
  /** Asked before the usual places. It knows the uploaded agents, and those of `--agents`. */
  findAgent(given: string): Promise<AgentSpec | undefined>;
}
