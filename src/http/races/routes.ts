import { withCaller } from "../../core/caller.ts";
import { findRace } from "../../explore/race/find.ts";
import { holdRace, mergeEntrant } from "../../explore/race/finish.ts";
import { startRace } from "../../explore/race/start.ts";
import { type RaceView, viewRace } from "../../explore/race/view.ts";
import type { SupervisorRuntime } from "../../runs/runtime.ts";
import { cutOf, findSession } from "../../sessions/find.ts";
import { listRaces } from "../../store/conversation/races.ts";
import { asBadInput } from "../routing/errors.ts";
import { paginate } from "../routing/paging.ts";
import { workspaceAt } from "../routing/request.ts";
import { route } from "../routing/route.ts";
import { seconds, snake } from "../routing/snake.ts";
import { pageOf } from "../routing/wire.ts";
import { presentSessionsById } from "../sessions/present.ts";
import { withGateOptions } from "../sessions/work.ts";
import { runInBackground } from "./background.ts";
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
          prompt,
          base,
          count,
          check,
          merge,
          name,
          timeoutSeconds: body.timeout_seconds,
          maxTurns: body.max_turns,
          maxCostUsd: body.max_cost_usd,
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

async function present(
  runtime: SupervisorRuntime,
  { entrants, merged, createdAt, ...race }: RaceView,
): Promise<wire.Race> {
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
