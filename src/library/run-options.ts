import { checkSchema, ensure } from "../app/definitions/check.ts";
import type { Schema } from "../core/schema.ts";

export interface RunOptions<Output extends Schema = Schema> {
  /** Aborting it stops the run, which then resolves with the status `stopped`. */
  readonly signal?: AbortSignal;
  /** The shape of the final answer, which the result then has as `output`. */
  readonly output?: Output;
}

/** To be called before any input is stored. Gives the output schema as JSON Schema. */
export function checkRunOptions({ signal, output }: RunOptions) {
  ensure(
    signal === undefined || typeof signal?.addEventListener === "function",
    "signal is not an AbortSignal.",
    "Pass the signal of an AbortController, and not the controller.",
  );
  return output === undefined ? undefined : checkSchema("The output schema", output);
}

/** Only these two of what the program passed are for the supervisor. */
export const runOptionsOf = (options: RunOptions): RunOptions => ({ signal: options?.signal, output: options?.output });
