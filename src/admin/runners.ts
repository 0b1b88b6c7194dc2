// Where sessions run: in this process, or on the runners that have a Temporal worker.
import { action, phrase } from "../core/hints/phrase.ts";
import { listSome } from "../core/text/text.ts";
import type { EngineRuntime } from "../runs/engines/engine.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import { placementOf, readRunners, subjectOfPlacement } from "../store/coordination/runners.ts";
import { type Outcome, ok, warning } from "./finding.ts";

type RunnersRuntime = Pick<EngineRuntime, "hasWorkers" | "store">;

export interface RunnerView {
  readonly id: string;
  readonly online: boolean;
}

export async function listRunners({ store, hasWorkers }: RunnersRuntime): Promise<RunnerView[]> {
  if (!hasWorkers) return [{ id: store.runnerId, online: true }];
  return (await readRunners(store)).map(({ id, isOnline }) => ({ id, online: isOnline }));
}

/** For `doctor`. Rejects if Temporal cannot be used. */
export async function checkWorkers(runtime: EngineRuntime): Promise<Outcome> {
  const { waker, settings } = await (await import("../runs/engines/temporal/engine.ts")).temporalEngineOf(runtime);
  await waker.check(settings);
  const online = (await listRunners(runtime)).filter((runner) => runner.online).map(({ id }) => id);
  const server = `Temporal at ${settings.connection.address}`;
  if (online.length > 0) return ok(`${server}, with workers on ${listSome(online)}`);
  return warning(`${server}, and no worker is online`, phrase`Start one with ${action("startWorker")}.`);
}

/** Null until it is bound, or first runs. */
export async function runnerOf({ store, hasWorkers }: RunnersRuntime, session: SessionRecord): Promise<string | null> {
  const placed = await placementOf(store.db, subjectOfPlacement(session));
  return placed ?? (!hasWorkers && session.summary.runId ? store.runnerId : null);
}
