import { noSuch } from "../../core/errors.ts";
import { wellFormed } from "../../core/text/text.ts";
import type { SandboxRuntime, StoreRuntime } from "../../sandbox/system/runtime.ts";
import { currentRepository, findSession } from "../../sessions/find.ts";
import { sessionToResume } from "../../sessions/history/read.ts";
import { listRaces, type RaceRecord } from "../../store/conversation/races.ts";
import { getSession } from "../../store/conversation/sessions.ts";
import { raceResource } from "../../store/coordination/resources.ts";
import type { WithStore } from "../../store/store.ts";
import { viewSession } from "../../views/session.ts";

/** Finds a race by its id or its name. */
export async function findRace({ store }: WithStore, given: string): Promise<RaceRecord> {
  const [race] = await listRaces(store.db, { called: wellFormed(given) });
  if (race) return race;
  const hint = "A race is kept for as long as the session of one of its entrants is.";
  throw noSuch("race", given, hint);
}

/** Lists the unfinished races that no live process is running, newest first. */
export async function interruptedRaces({ store }: StoreRuntime, repositoryId?: string): Promise<RaceRecord[]> {
  const races: RaceRecord[] = [];
  for (const race of await listRaces(store.db, { repositoryId, unfinished: true }))
    if (!(await store.leases.holderOf(raceResource(race.id)))) races.push(race);
  return races;
}

/** The race that `resume` means, if any: by its own name, by an entrant's, or as what was interrupted last. */
export async function raceToResume(runtime: SandboxRuntime, given?: string): Promise<RaceRecord | undefined> {
  const { db } = runtime.store;
  const unfinishedOf = async (sessionId: string) => (await listRaces(db, { sessionId, unfinished: true }))[0];
  if (given !== undefined) {
    const called = wellFormed(given);
    const [named] = (await getSession(db, { name: called })) ? [] : await listRaces(db, { called });
    return named ?? unfinishedOf((await findSession(runtime, given)).id);
  }
  const repository = await currentRepository(runtime);
  const [latest] = repository ? await interruptedRaces(runtime, repository.id) : [];
  const { session } = latest ? await sessionToResume(runtime) : { session: undefined };
  // A race can be cut off in a check, when none of its sessions has a run open.
  if (!session || (await viewSession(runtime, session)).status !== "interrupted") return latest;
  return unfinishedOf(session.id);
}
