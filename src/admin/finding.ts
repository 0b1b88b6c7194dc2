import type { Phrase } from "../core/hints/phrase.ts";

/** The result of one of the checks that `offshoot doctor` makes. */
export interface Finding {
  readonly name: string;
  /** `warning`: Offshoot works, but not fully. `error`: a run would fail. */
  readonly status: "ok" | "warning" | "error";
  readonly message: string;
  /** How to fix the problem. */
  readonly hint?: string;
}

/** A finding before it is given its name, and before its hint is worded for the caller. */
export type Outcome = Pick<Finding, "status" | "message"> & { readonly hint?: string | Phrase };

export const ok = (message: string): Outcome => ({ status: "ok", message });
export const warning = (message: string, hint: Outcome["hint"]): Outcome => ({ status: "warning", message, hint });
