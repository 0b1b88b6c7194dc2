import { LRUCache } from "lru-cache";
import { busy, noSuch } from "../../core/errors.ts";
import { planBisect } from "../../explore/bisect/search.ts";
import { asBadInput } from "../routing/errors.ts";
import { idempotencyKeyOf } from "../routing/once.ts";
import type { Server } from "../routing/route.ts";
import { BackgroundBisection } from "./background-bisection.ts";
import { sessionRoute } from "./find.ts";
import * as wire from "./wire/bisect.ts";

const byServer = new WeakMap<Server, LRUCache<string, BackgroundBisection>>();

/** Each session's last search, by the session's id. One that is forgotten could never be stopped, so it is then. */
function searchesOf(server: Server) {
  const searches = byServer.get(server) ?? new LRUCache({ max: 200, dispose: (search) => void search.stop() });
  byServer.set(server, searches);
  return searches;
}

export const bisectRoutes = [
  sessionRoute({
    on: "POST /v1/sessions/{id}/bisect",
    summary: "Start a search for the step at which a check began to fail",
    body: wire.StartBisection,
    status: 202,
    reply: wire.Bisection,
    async handle({ runtime, server, session, request, body: { timeout_seconds: timeoutSeconds, ...options } }) {
      const plan = await planBisect(runtime, session, { ...options, timeoutSeconds }).catch(asBadInput);
      const [last, key] = [searchesOf(server).get(session.id), idempotencyKeyOf(request)];
      if (key && last?.key === key) return last.state;
      if (last?.state.status === "running")
        throw busy(`${session.name} is already being searched.`, "Wait for that search, or stop it.");
      const search = new BackgroundBisection(server, runtime, plan, key);
      searchesOf(server).set(session.id, search);
      return search.state;
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/bisect",
    summary: "The progress or the result of its last search",
    reply: wire.LastBisection,
    handle: async ({ server, session }) => ({ bisection: searchesOf(server).get(session.id)?.state ?? null }),
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/bisect/{search}/stop",
    summary: "Stop a search, and answer when its check has ended",
    reply: wire.Bisection,
    async handle({ server, session, params }) {
      const search = searchesOf(server).get(session.id);
      if (search?.state.id !== params.search)
        throw noSuch("search", params.search, "It has ended. Look at the session's last one.", session.name);
      await search.stop();
      return search.state;
    },
  }),
];
