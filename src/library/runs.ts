// Seeing runs through on a caller's behalf.

import { checkSchema, demand } from "../app/definitions/check.ts";
import type { Scope } from "../app/scope.ts";
import { OffshootError, toFailure } from "../core/errors.ts";
import type { InboxRow } from "../core/inbox.ts";
import { check, type Schema } from "../core/schema.ts";
import { outputSchemas } from "../loop/structured-output.ts";
import type { Watch } from "../runs/engines/engine.ts";
import { runToEnd } from "../runs/prompt.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import { viewEvent } from "../views/entry.ts";
import { type RunResult, resultOf } from "../views/result.ts";

export interface RunOptions<Output extends Schema = Schema> {
  /** Aborting it stops the run, which then resolves with the status `stopped`. */
  readonly signal?: AbortSignal;
  /** The shape of the final answer, which the result then has as `output`. */
  readonly output?: Output;
}

/** To be called before any input is stored. Gives the output schema as JSON Schema. */
export function checkRunOptions({ signal, output }: RunOptions) {
  demand(
    signal === undefined || typeof signal?.addEventListener === "function",
    "signal is not an AbortSignal.",
    "Pass the signal of an AbortController, and not the controller.",
  );
  return output === undefined ? undefined : checkSchema("The output schema", output);
}

/**
 * Runs `advance` with the session's events going to its readers. A process that holds the lease goes on to the prompts
 * that are queued behind its own, but the caller is not kept waiting for those.
 */
export async function watchRun(
  scope: Scope,
  session: SessionRecord,
  { signal, output }: RunOptions,
  { runId, start }: { runId: string | undefined; start(watch: Watch): Promise<RunResult> },
): Promise<RunResult> {
  const { runtime } = scope;
  if (output && runId) outputSchemas(runtime).set(runId, output);
  const stop = new AbortController();
  const abort = () => stop.abort();
  for (const each of [scope.signal, signal]) each?.aborted ? abort() : each?.addEventListener("abort", abort);

  let hasBegun = false;
  let onOvertaken = () => {};
  const overtaken = new Promise<void>((resolve) => {
    onOvertaken = resolve;
  });
  const onEvent: Watch["onEvent"] = (event) => {
    scope.events.emit(session.id, viewEvent(event));
    if (event.type !== "entry" || runId === undefined) return;
    if (event.entry.runId === runId) hasBegun = true;
    else if (hasBegun && event.entry.kind === "user") onOvertaken();
  };
  const whole = scope
    .track(start({ signal: stop.signal, onEvent }))
    .finally(() => scope.signal.removeEventListener("abort", abort));
  try {
    const early = await Promise.race([whole, overtaken]);
    if (!early) whole.catch((error: unknown) => runtime.caller.notify(toFailure(error).message));
    const result = await withOutput(early ?? (await resultOf(runtime, session, runId)), output);
    scope.events.emit(session.id, { type: "result", result });
    return result;
  } finally {
    signal?.removeEventListener("abort", abort);
  }
}

export const watchInput = (
  scope: Scope,
  session: SessionRecord,
  row: InboxRow,
  { isGuest, ...options }: RunOptions & Pick<Watch, "isGuest">,
): Promise<RunResult> =>
  watchRun(scope, session, options, {
    runId: row.runId,
    start: (watch) => runToEnd(scope.runtime, session, row, { ...watch, isGuest }),
  });

/** The answer as the caller's schema gives it back, with its defaults and transforms. */
async function withOutput(result: RunResult, schema: Schema | undefined): Promise<RunResult> {
  if (!schema || result.status !== "completed") return result;
  const checked = await check(schema, result.output, "the answer");
  if (checked.problems === undefined) return { ...result, output: checked.value };
  const message = `The run's answer does not fit this schema:\n${checked.problems}`;
  throw new OffshootError("bad_input", message, "Pass the schema that the run was started with.");
}
