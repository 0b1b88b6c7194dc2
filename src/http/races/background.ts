import { toFailure } from "../../core/errors.ts";
import { interruptedRaces } from "../../explore/race/find.ts";
import { holdRace } from "../../explore/race/finish.ts";
import type { HeldRace } from "../../explore/race/start.ts";
import { awaitRace } from "../../library/explore.ts";
import type { Server } from "../routing/route.ts";

/** The races that each server could not resume. They wait for a person, or they would be tried for ever. */
const givenUp = new WeakMap<Server, Set<string>>();

function giveUp(server: Server, raceId: string, error: unknown): void {
  const { code, message } = toFailure(error);
  if (code === "busy") return; // Another process has resumed the race first.
  givenUp.set(server, (givenUp.get(server) ?? new Set<string>()).add(raceId));
  server.scope.runtime.caller.notify(`A race cannot continue: ${message}`);
}

export function runInBackground(server: Server, held: HeldRace): void {
  async function run(): Promise<void> {
    await using holding = held;
    await awaitRace(server.scope, holding);
  }
  server.scope.track(run()).catch((error: unknown) => giveUp(server, held.race.id, error));
}

/** Resumes the races of servers that have died. A race that the command line started waits for `resume`. */
export async function resumeInterruptedRaces(server: Server): Promise<void> {
  const { runtime } = server.scope;
  for (const race of await interruptedRaces(runtime)) {
    if (!race.isServed || givenUp.get(server)?.has(race.id) || server.stopping.aborted) continue;
    await holdRace(runtime, race).then(
      (holding) => runInBackground(server, holding),
      (error: unknown) => giveUp(server, race.id, error),
    );
  }
}
