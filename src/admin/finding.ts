/** The result of one of the checks that `offshoot doctor` makes. */
export interface Finding {
  readonly name: string;
  /** `warning`: Offshoot works, but not fully. `error`: a run would fail. */
  readonly status: "ok" | "warning" | "error";
  readonly message: string;
  /** How to fix the problem. */
  readonly hint?: string;
}
