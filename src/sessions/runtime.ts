import type { EngineRuntime } from "../runs/engines/engine.ts";
import type { Supervisor } from "../runs/supervisor.ts";

/** An open Offshoot: its services, and the caller that they work for. Disposing of it ends its runs, commands and leases. */
export interface Runtime extends EngineRuntime, AsyncDisposable {
  readonly runs: Supervisor;
  /** What keeps each service up that was started here. */
  readonly serviceOwners: Set<AsyncDisposable>;
}
