import type { EngineHost } from "../runs/engines/engine.ts";

/** An open Offshoot: its services, and the caller that they work for. Disposing of it ends its commands and its leases. */
export interface Runtime extends EngineHost, AsyncDisposable {}
