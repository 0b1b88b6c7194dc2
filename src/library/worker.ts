import { checkCount } from "../app/definitions/check.ts";
import { type Scope, scopeOf } from "../app/scope.ts";
import { disposeOnError } from "../core/async/scope-stack.ts";
import { OffshootError } from "../core/errors.ts";
import { temporalEngineOf } from "../runs/engines/temporal/engine.ts";
import { temporalSettings } from "../runs/engines/temporal/settings.ts";
import { runWorker } from "../runs/engines/temporal/worker.ts";
import { type OpenOptions, openOffshoot } from "./offshoot.ts";
import { graceMsOf } from "./options.ts";

export const defaultConcurrency = 100;

export interface WorkerOptions extends OpenOptions {
  /** How many sessions take steps at once. One that waits, for a person or for its subagents, does not count. */
  readonly concurrency?: number;
  /** How long `close` lets a tool or a model call continue. */
  readonly graceSeconds?: number;
}

export interface Worker extends AsyncDisposable {
  /** The id under which `GET /v1/runners` lists this worker. */
  readonly runnerId: string;
  /** Resolves once it has been closed. Rejects, after closing it, if it has failed for good. */
  readonly done: Promise<void>;
  /** Takes no more work, and leaves each run to other workers after its present step. A second call does not wait for those. */
  close(): Promise<void>;
}

export async function startWorker(options: WorkerOptions): Promise<Worker> {
  const { concurrency = defaultConcurrency, graceSeconds, env = process.env } = options;
  checkCount("concurrency", concurrency);
  const graceMs = graceMsOf(graceSeconds);
  temporalSettings(env); // Before a store is made for nothing.
  // The scheduler starts only once the worker can take what it finds.
  const offshoot = await openOffshoot({ ...options, resume: false }, {}, options.resume ? "all" : "timed");
  const scope = scopeOf(offshoot) as Scope;
  const running = await disposeOnError(offshoot, () =>
    scope.run(async (runtime) => runWorker(runtime, await temporalEngineOf(runtime), { concurrency })),
  );
  const scheduler = await scope.scheduler();
  scheduler.start();

  const cutShort = new AbortController();
  let closing: Promise<void> | undefined;
  function close(): Promise<void> {
    if (closing) cutShort.abort();
    closing ??= (async () => {
      void scheduler.stop(); // Closing the scope waits for it.
      const timer = setTimeout(() => cutShort.abort(), graceMs);
      await running.drain(cutShort.signal).finally(() => clearTimeout(timer));
    })().finally(() => scope.suspend(0));
    return closing;
  }
  const done = running.polling.then(
    () => closing,
    async (cause: unknown) => {
      await (closing ?? close());
      throw new OffshootError("internal", `Temporal's worker has failed: ${cause}`, "Start it again.", { cause });
    },
  );
  done.catch(() => {}); // A program need not look.
  return { runnerId: scope.runtime.store.runnerId, done, close, [Symbol.asyncDispose]: close };
}
