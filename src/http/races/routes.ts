import { withCaller } from "../../core/caller.ts";
import { toFailure } from "../../core/errors.ts";
import { findRace, interruptedRaces } from "../../explore/race/find.ts";
import { holdRace, mergeEntrant } from "../../explore/race/finish.ts";
import { type HeldRace, startRace } from "../../explore/race/start.ts";
import { type RaceView, viewRace } from "../../explore/race/view.ts";
import { awaitRace } from "../../library/exploring.ts";
import { cutOf, findSession } from "../../sessions/find.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { listRaces } from "../../store/conversation/races.ts";
import { paginate } from "../routing/paging.ts";
import { route, type Server } from "../routing/route.ts";
import { seconds, snake } from "../routing/snake.ts";
import { pageOf } from "../routing/wire.ts";
import { asBadInput, withGateOptions, workspaceAt } from "../sessions/common.ts";
import { presentSessionsById } from "../sessions/present.ts";
import * as wire from "./wire.ts";

export const raceRoutes = [
  route({
    on: "POST /v1/races",
    summary: "Start several models or agents side by side, each in a session of its own",
    body: wire.CreateRace,
    status: 201,
    reply: wire.NewRace,
    async handle({ runtime, server, body, warnings }) {
      const { prompt, session_id, workspace, at, before, base, entrants, count, check, merge, name } = body;
      const where = workspace === undefined ? runtime : withCaller(runtime, { cwd: workspaceAt(workspace) });
      const start = async () =>
        startRace(where, {
          ...{ prompt, base, count, check, merge, name },
          ...{ timeoutSeconds: body.timeout_seconds, maxTurns: body.max_turns, maxCostUsd: body.max_cost_usd },
          entrants: entrants?.map(({ agent_id, model }) => ({ agent: agent_id, model })),
          from: session_id === undefined ? undefined : await findSession(runtime, session_id, { exact: true }),
          cut: cutOf(at, before),
        });
      const holding = await start().catch(asBadInput);
      runInBackground(server, holding);
      return { ...(await present(runtime, await viewRace(runtime, holding.race))), warnings };
    },
  }),
  route({
    on: "GET /v1/races",
    summary: "List races",
    query: wire.RacesQuery,
    reply: pageOf(wire.Race),
    async handle({ runtime, query }) {
      const { db } = runtime.store;
      const { session_id: id } = query;
      const filters = id === undefined ? [{}] : [{ sessionId: id }, { sourceId: id }];
      const races = (await Promise.all(filters.map((filter) => listRaces(db, filter)))).flat();
      const page = paginate(
        races.sort((a, b) => a.createdAt - b.createdAt),
        query,
      );
      return {
        ...page,
        data: await Promise.all(page.data.map(async (race) => present(runtime, await viewRace(runtime, race)))),
      };
    },
  }),
  route({
    on: "GET /v1/races/{id}",
    summary: "A race, by its id or its name",
    reply: wire.Race,
    handle: async ({ runtime, params }) =>
      present(runtime, await viewRace(runtime, await findRace(runtime, params.id))),
  }),
  route({
    on: "POST /v1/races/{id}/resume",
    summary: "Go on with a race that a crash interrupted",
    status: 202,
    reply: wire.Race,
    async handle({ runtime, server, params }) {
      const holding = await holdRace(runtime, await findRace(runtime, params.id));
      runInBackground(server, holding);
      return present(runtime, await viewRace(runtime, holding.race));
    },
  }),
  route({
    on: "POST /v1/races/{id}/merge",
    summary: "Land one entrant, whether it won or not",
    body: wire.MergeEntrant,
    reply: wire.Race,
    async handle({ runtime, params, body: { session_id, ...options } }) {
      const race = await findRace(runtime, params.id);
      return present(
        runtime,
        await mergeEntrant(runtime, race, session_id, withGateOptions(options)).catch(asBadInput),
      );
    },
  }),
];

/** The races that each server could not go on with. They wait for a person, or they would be tried for ever. */
const givenUp = new WeakMap<Server, Set<string>>();

function giveUp(server: Server, raceId: string, error: unknown): void {
  const { code, message } = toFailure(error);
  if (code === "busy") return; // Another process has taken it up first.
  givenUp.set(server, (givenUp.get(server) ?? new Set<string>()).add(raceId));
  server.scope.runtime.caller.notify(`A race cannot go on: ${message}`);
}

function runInBackground(server: Server, held: HeldRace): void {
  async function run(): Promise<void> {
    await using holding = held;
    await awaitRace(server.scope, holding);
  }
  server.scope.track(run()).catch((error: unknown) => giveUp(server, held.race.id, error));
}

/** Goes on with the races of servers that have died. One that the command line began waits for `resume`. */
export async function takeUpRaces(server: Server): Promise<void> {
  const { runtime } = server.scope;
  for (const race of await interruptedRaces(runtime)) {
    if (!race.isServed || givenUp.get(server)?.has(race.id) || server.stopping.aborted) continue;
    await holdRace(runtime, race).then(
      (holding) => runInBackground(server, holding),
      (error: unknown) => giveUp(server, race.id, error),
    );
  }
}

async function present(runtime: Runtime, { entrants, merged, createdAt, ...race }: RaceView): Promise<wire.Race> {
  const sessions = await presentSessionsById(
    runtime,
    entrants.map(({ session }) => session),
  );
  return {
    ...snake(race),
    object: "race",
    created_at: seconds(createdAt),
    merged: merged && snake(merged),
    entrants: entrants.flatMap((entrant) => {
      const session = sessions.find(({ id }) => id === entrant.session.id);
      return session ? [{ ...snake(entrant), session, check: entrant.check && snake(entrant.check) }] : [];
    }),
  };
}
