// What the hook's program, cli/hook.ts, and a recorder agree on. That program starts for each call, so this stays small.
import { join } from "node:path";

/** Names the recorder of an agent that Offshoot has started. Any other agent's recorder goes by its conversation. */
export const recorderVariable = "OFFSHOOT_RECORDER";

/** After this long the agent goes on without the recorder. */
export const hookTimeoutMs = 60_000;

/** The file that holds a recorder's `Address`. It lies in the home, which confined commands cannot read. */
export const addressFile = (home: string, key: string): string => join(home, "recorders", key.replace(/[^\w-]/g, "_"));

export interface Address {
  readonly socket: string;
  readonly token: string;
}

/** One line of JSON. The answer is what the hook prints for its agent. */
export interface HookRequest {
  readonly token: string;
  /** The agent's process. */
  readonly pid: number;
  readonly sentAt: number;
  /** What the agent gave the hook. */
  readonly input: unknown;
}
