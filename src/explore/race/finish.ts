// Runs a race to its end. Resuming one after a crash is the same call.
import { setMaxListeners } from "node:events";
import { disposeOnError } from "../../core/async/scope-stack.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { busy, notFound, refused, toFailure } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { isUnrecordable, type LoopRuntime } from "../../loop/context.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { nameHolder } from "../../runs/leases.ts";
import { checkRunnable } from "../../runs/settings.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { archiveSession } from "../../sessions/lifecycle/archive.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { type MergeOptions, mergeSession } from "../../sessions/work/merge.ts";
import {
  type EntrantRecord,
  endRace,
  entrantsOf,
  getRace,
  type RaceEnding,
  type RaceRecord,
} from "../../store/conversation/races.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { raceResource } from "../../store/coordination/resources.ts";
import type { WithStore } from "../../store/store.ts";
import { type RaceWatch, runEntrant } from "./entrant.ts";
import { findRace } from "./find.ts";
import { judgedCheckpointOf, winnerOf } from "./standing.ts";
import { type HeldRace, makeEntrants } from "./start.ts";
import { type RaceView, viewRace } from "./view.ts";

/** Takes the race's lease. Refuses if another process has it, or this one could not run the entrants. */
export async function holdRace(runtime: EngineRuntime, race: RaceRecord): Promise<HeldRace> {
  // If a race were resumed in a shell that lacks a key, an entrant would lose for that reason alone.
  for (const { sessionId, run, verdict } of await entrantsOf(runtime.store.db, race.id)) {
    const session = !run && !verdict && sessionId && (await getSession(runtime.store.db, { id: sessionId }));
    if (session) await checkRunnable(runtime, session.settings, { session });
  }
  return lockRace(runtime, race);
}

async function lockRace(runtime: WithStore, { id, name }: RaceRecord): Promise<HeldRace> {
  const { leases } = runtime.store;
  const lease = await leases.tryAcquire(raceResource(id));
  if (!lease) {
    const message = `The race ${name} is running, in ${nameHolder(await leases.holderOf(raceResource(id)))}.`;
    throw busy(message, "Wait for it to finish.");
  }
  return disposeOnError(lease, async () => ({ ...lease, race: await findRace(runtime, id) }));
}

/** Runs the entrants that have no verdict yet, side by side, and then names the winner. */
export async function finishRace(runtime: Runtime, held: HeldRace, watch: RaceWatch = {}): Promise<RaceView> {
  const { store } = runtime;
  const { race } = held;
  if (race.ending) return viewRace(runtime, race);
  if (watch.signal) setMaxListeners(0, watch.signal); // Each entrant listens, and past ten Node would print a warning.
  await makeEntrants(runtime, race);
  const lineup = await entrantsOf(store.db, race.id);
  // Every entrant is awaited, so that none is still running when a failure is reported.
  for (const outcome of await Promise.allSettled(lineup.map((entrant) => runEntrant(runtime, held, entrant, watch))))
    if (outcome.status === "rejected") throw outcome.reason;
  crashPoint("race_run");

  const entrants = await entrantsOf(store.db, race.id);
  const winner = winnerOf(entrants);
  const winnerId = winner?.sessionId ?? null;
  const stopped = watch.signal?.aborted || undefined;
  for (const { sessionId } of entrants) if (sessionId && sessionId !== winnerId) await freeFolderOf(runtime, sessionId);
  const landing = race.merge && winner && !stopped ? await mergeWinner(runtime, winner, watch.signal) : {};
  crashPoint("race_merged");
  const ending = { winnerId, stopped, ...landing };
  await store.transaction(async (tx) => {
    await held.fence(tx);
    await endRace(tx, race.id, ending);
  });
  return viewRace(runtime, (await getRace(store.db, race.id)) ?? { ...race, ending });
}

async function freeFolderOf(runtime: LoopRuntime, id: string): Promise<void> {
  try {
    const session = await getSession(runtime.store.db, { id });
    if (session) await archiveSession(runtime, session, { afterRun: true });
  } catch (error) {
    if (isUnrecordable(error)) throw error;
    runtime.caller.notify(toFailure(error).message);
  }
}

/** A conflict does not undo the race, so it is recorded with the rest. */
async function mergeWinner(
  runtime: SandboxRuntime,
  winner: EntrantRecord,
  signal: AbortSignal | undefined,
): Promise<Pick<RaceEnding, "merged" | "mergeError">> {
  try {
    const session = winner.sessionId && (await getSession(runtime.store.db, { id: winner.sessionId }));
    if (!session) return {};
    // A person may have continued the session while the others ran, and that work has passed no check.
    return { merged: await mergeOne(runtime, session, { reviewed: winner.verdict?.checkpointId, signal }) };
  } catch (error) {
    if (isUnrecordable(error)) throw error;
    return { mergeError: toFailure(error) };
  }
}

async function mergeOne(runtime: SandboxRuntime, session: SessionRecord, options: MergeOptions) {
  const { warnings, ...result } = await mergeSession(runtime, session, options);
  for (const warning of warnings) runtime.caller.notify(warning);
  return { sessionId: session.id, ...result };
}

/**
 * Lands the entrant that a person has picked, whether it won or not. Its files must be those that the race judged, unless
 * `reviewed` names later ones.
 */
export async function mergeEntrant(
  runtime: SandboxRuntime,
  stale: RaceRecord,
  given: string,
  options: Omit<MergeOptions, "commit"> = {},
): Promise<RaceView> {
  const { db } = runtime.store;
  await using held = await lockRace(runtime, stale);
  const { race } = held;
  const session = (await getSession(db, { id: given })) ?? (await getSession(db, { name: given }));
  const entrant = (await entrantsOf(db, race.id)).find(({ sessionId }) => sessionId === session?.id);
  if (!session || !entrant) throw notFound(`The race ${race.name} has no such entrant.`, "Give the id of its session.");
  if (!race.ending)
    throw refused(`The race ${race.name} was interrupted.`, phrase`Finish it: ${action("resumeRace", race.name)}`);
  const reviewed = options.reviewed ?? judgedCheckpointOf(entrant);
  const merged = await mergeOne(runtime, session, { ...options, reviewed });
  if (!merged.commit) {
    const message = `There is nothing to merge: ${merged.into} has all the work of ${session.name}.`;
    throw refused(message, "Pick an entrant that changed something.");
  }
  return await viewRace(runtime, await findRace(runtime, race.id));
}
