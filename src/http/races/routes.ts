import { withCaller } from "../../core/caller.ts";
import { findRace } from "../../explore/race/find.ts";
import { holdRace, mergeEntrant } from "../../explore/race/finish.ts";
import { startRace } from "../../explore/race/start.ts";
import { type RaceView, viewRace } from "../../explore/race/view.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { cutOf, findSession } from "../../sessions/find.ts";
import { listRaces, type RaceRecord } from "../../store/conversation/races.ts";
import { asBadInput } from "../routing/errors.ts";
import { once, type Remember } from "../routing/once.ts";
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
    async handle(call) {
      const { runtime, server, body, warnings } = call;
      const { session_id, workspace, at, before, entrants, timeout_seconds, max_turns, max_cost_usd, ...options } =
        body;
      const where = workspace === undefined ? runtime : withCaller(runtime, { cwd: workspaceAt(workspace) });
      const start = async (remember: Remember<string>) =>
        startRace(
          where,
          {
            ...options,
            timeoutSeconds: timeout_seconds,
            maxTurns: max_turns,
            maxCostUsd: max_cost_usd,
            entrants: entrants?.map(({ agent_id, model }) => ({ agent: agent_id, model })),
            from: session_id === undefined ? undefined : await findSession(runtime, session_id, { exact: true }),
            cut: cutOf(at, before),
          },
          remember,
        );
      const id = await once<string>(call, async (remember) => {
        const holding = await start(remember).catch(asBadInput);
        runInBackground(server, holding);
        return holding.race.id;
      });
      return { ...(await presentRace(runtime, await findRace(runtime, id))), warnings };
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
      races.sort((a, b) => a.createdAt - b.createdAt);
      const page = paginate(races, query);
      const views = await Promise.all(page.data.map((race) => viewRace(runtime, race, { brief: true })));
      return { ...page, data: await Promise.all(views.map((view) => present(runtime, view))) };
    },
  }),
  route({
    on: "GET /v1/races/{id}",
    summary: "A race, by its id or its name",
    reply: wire.Race,
    handle: async ({ runtime, params }) => presentRace(runtime, await findRace(runtime, params.id)),
  }),
  route({
    on: "POST /v1/races/{id}/resume",
    summary: "Continue a race that a crash interrupted",
    status: 202,
    reply: wire.Race,
    async handle({ runtime, server, params }) {
      const holding = await holdRace(runtime, await findRace(runtime, params.id));
      runInBackground(server, holding);
      return presentRace(runtime, holding.race);
    },
  }),
  route({
    on: "POST /v1/races/{id}/merge",
    summary: "Land one entrant, whether it won or not",
    body: wire.MergeEntrant,
    reply: wire.Race,
    async handle({ runtime, params, body: { session_id, ...options } }) {
      const race = await findRace(runtime, params.id);
      const merged = await mergeEntrant(runtime, race, session_id, withGateOptions(options)).catch(asBadInput);
      return present(runtime, merged);
    },
  }),
];

const presentRace = async (runtime: EngineRuntime, race: RaceRecord) => present(runtime, await viewRace(runtime, race));

async function present(runtime: EngineRuntime, view: RaceView): Promise<wire.Race> {
  const { entrants, merged, createdAt, ...race } = view;
  const theirs = entrants.map(({ session }) => session);
  const sessions = await presentSessionsById(runtime, theirs);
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
