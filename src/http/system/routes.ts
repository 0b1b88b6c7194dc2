import { z } from "zod";
import { listRunners } from "../../admin/runners.ts";
import { notFound } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import { providers } from "../../models/setup/endpoints.ts";
import { describeProviders } from "../../models/setup/resolve.ts";
import { version } from "../../package.ts";
import { firstSettings } from "../../runs/settings.ts";
import { searchSessions } from "../../sessions/history/search.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { recentSettings } from "../../store/conversation/session-details.ts";
import { harnesses, protocolVersion } from "../omnigent/protocol.ts";
import { route } from "../routing/route.ts";
import { snake } from "../routing/snake.ts";
import { eventStream, eventStreamType } from "../routing/sse.ts";
import { SearchHit, SearchQuery } from "../sessions/wire/work.ts";
import { changeFrames } from "./changes.ts";
import { notificationFrames, sinceOf } from "./notifications.ts";
import { ChangeFrame, Models, NotificationFrame, Runner, Version } from "./wire.ts";

const runnersOf = async (runtime: Pick<Runtime, "hasWorkers" | "store">): Promise<Runner[]> =>
  (await listRunners(runtime)).map(({ id, online }) => ({ runner_id: id, online, harnesses }));

export async function findRunner(runtime: Pick<Runtime, "hasWorkers" | "store">, id: string): Promise<Runner> {
  const runner = (await runnersOf(runtime)).find(({ runner_id }) => runner_id === id);
  if (runner) return runner;
  throw notFound(`There is no runner '${clip(id, 80)}'.`, "List them with GET /v1/runners.");
}

export const systemRoutes = [
  route({
    on: "GET /health",
    summary: "Whether the server is up",
    isPublic: true,
    reply: z.object({ status: z.literal("ok") }),
    handle: async () => ({ status: "ok" as const }),
  }),
  route({
    on: "GET /api/version",
    summary: "The protocol's version, and Offshoot's",
    isPublic: true,
    reply: Version,
    handle: async () => ({ version: protocolVersion, offshoot: version }),
  }),
  route({
    on: "GET /v1/runners",
    summary: "List the hosts that run sessions",
    reply: z.object({ data: z.array(Runner) }),
    handle: async ({ runtime }) => ({ data: await runnersOf(runtime) }),
  }),
  route({
    on: "GET /v1/runners/{id}/status",
    summary: "Get one of them",
    reply: Runner,
    handle: ({ runtime, params }) => findRunner(runtime, params.id),
  }),
  route({
    on: "GET /v1/models",
    summary: "Which models can be used",
    reply: Models,
    async handle({ runtime }) {
      const statuses = describeProviders(runtime.caller.env);
      const ready = statuses.filter((status) => status.ready).map(({ provider }) => provider);
      const first = (await firstSettings(runtime, undefined, {}).catch(() => undefined))?.model;
      const recent = (await recentSettings(runtime.store.db))
        .filter(({ agent, model }) => !agent.endpointId && ready.some((provider) => model.startsWith(`${provider}/`)))
        .map(({ model }) => model);
      const usual = Object.entries(providers).flatMap(([name, provider]) =>
        ready.includes(name) && "defaultModel" in provider ? `${name}/${provider.defaultModel}` : [],
      );
      const models = [...new Set([...(first ? [first] : []), ...recent, ...usual])];
      return { default: first ?? null, models, providers: statuses };
    },
  }),
  route({
    on: "GET /v1/search",
    summary: "Find the sessions that hold all of some words, and where",
    query: SearchQuery,
    reply: z.object({ data: z.array(SearchHit) }),
    handle: async ({ runtime, query: { q, limit } }) => ({
      data: (await searchSessions(runtime, q, { all: true, limit })).map(snake),
    }),
  }),
  route({
    on: "GET /v1/changes",
    summary: "Stream the ids of whatever changes",
    reply: ChangeFrame,
    replyType: eventStreamType,
    handle: async (call) => eventStream(call, (signal) => changeFrames(call.runtime.store, signal)),
  }),
  route({
    on: "GET /v1/notifications",
    summary: "Stream the sessions that need their user, or have finished",
    reply: NotificationFrame,
    replyType: eventStreamType,
    async handle(call) {
      const since = sinceOf(call.request.headers.get("last-event-id"));
      return eventStream(call, (signal) => notificationFrames(call.runtime, since, signal), String(since));
    },
  }),
];
