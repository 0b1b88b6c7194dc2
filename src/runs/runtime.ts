import type { AgentSpec } from "../agents/agent.ts";
import type { Engine, EngineRuntime } from "./engines/engine.ts";

/** What starting and awaiting runs needs from the process. */
export interface SupervisorRuntime extends EngineRuntime {
  /** Loaded at first need, since most commands advance no session. */
  engine(): Promise<Engine>;
  /** The engine is Temporal. */
  readonly hasWorkers: boolean;
  readonly server?: ServerIdentity;
}

/** What `offshoot serve` adds. */
export interface ServerIdentity {
  /** Each prompt is marked with it as it is accepted, so that another server resumes the run if this one dies. */
  readonly id: string;
  /** Asked before the usual places. It knows the uploaded agents, and those of `--agents`. */
  findAgent(given: string): Promise<AgentSpec | undefined>;
}
