import { z } from "zod";
import { changedSinceRead } from "../../core/errors.ts";
import type { Settings } from "../../core/settings.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { firstSettings, repositoryPathOf } from "../../runs/settings.ts";
import { bestHits, sessionMatcher } from "../../sessions/history/search.ts";
import { configureSession } from "../../sessions/lifecycle/configure.ts";
import { renameSession } from "../../sessions/lifecycle/naming.ts";
import { noteDropped, removeSession } from "../../sessions/removal/remove.ts";
import { undoRemoveSession } from "../../sessions/removal/undo.ts";
import { sessionHeads } from "../../store/conversation/session-details.ts";
import { childrenOf, lockSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { placeSession } from "../../store/coordination/runners.ts";
import type { Db } from "../../store/db/schema.ts";
import { agentIdOf } from "../agents/catalog.ts";
import { withProvider } from "../omnigent/protocol.ts";
import { asBadInput } from "../routing/errors.ts";
import { paginate } from "../routing/paging.ts";
import { route } from "../routing/route.ts";
import { snake } from "../routing/snake.ts";
import { Confirmation, Flag, ifAny, pageOf, pageQuery } from "../routing/wire.ts";
import { findRunner } from "../system/routes.ts";
import { updateDetails } from "./details.ts";
import { sessionRoute } from "./find.ts";
import { presentSession, presentSessions, presentSessionsById, presentWithItems } from "./present.ts";
import { DeletedSession, NewSession, Session, SessionsQuery, UpdateSession } from "./wire/sessions.ts";
import { FoundSession } from "./wire/work.ts";

/** The model that the session has with this override. Null asks for the one that it would have without any. */
async function modelWith(runtime: EngineRuntime, session: SessionRecord, override: string | null | undefined) {
  const { agent, model } = session.settings;
  if (override !== null) return override ? withProvider(override, model) : model;
  return agent.model ?? (await firstSettings(runtime, await repositoryPathOf(runtime, session), {})).model;
}

export const lifecycleRoutes = [
  route({
    on: "GET /v1/sessions",
    summary: "List sessions",
    query: SessionsQuery,
    reply: pageOf(FoundSession),
    async handle({ runtime, query }) {
      const { db } = runtime.store;
      const { agent_id, agent_name, include_archived } = query;
      const words = query.search_query?.trim().toLowerCase();
      const matches = words ? await sessionMatcher(runtime, words) : () => true;
      const heads = await sessionHeads(db, { withSettings: Boolean(agent_id ?? agent_name), sortBy: query.sort_by });
      const page = paginate(heads, query, ({ id, name, title, archived, settings }) => {
        const agent = settings === undefined ? undefined : (JSON.parse(settings) as Settings).agent;
        if (agent && ((agent_id && agentIdOf(agent) !== agent_id) || (agent_name && agent.name !== agent_name)))
          return false;
        return matches({ id, name, title }) && (include_archived || !archived);
      });
      const sessions = await presentSessionsById(runtime, page.data);
      const foundIds = sessions.map(({ id }) => id);
      const hits = await bestHits(runtime, words ?? "", foundIds);
      const withHit = (session: Session): FoundSession => {
        const hit = hits.get(session.id);
        return hit ? { ...session, search_hit: snake(hit) } : session;
      };
      return { ...page, data: sessions.map(withHit) };
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}",
    summary: "Get a session",
    query: z.object({ include_items: Flag.default(true) }),
    reply: Session,
    handle: ({ runtime, session, query }) =>
      (query.include_items ? presentWithItems : presentSession)(runtime, session),
  }),
  sessionRoute({
    on: "PATCH /v1/sessions/{id}",
    summary: "Change a session",
    body: UpdateSession,
    reply: Session,
    async handle({ runtime, session, body }) {
      const { name = session.name, title, labels, archived, model_override: modelOverride, runner_id: runnerId } = body;
      if (runnerId) await findRunner(runtime, runnerId).catch(asBadInput);
      const model = await modelWith(runtime, session, modelOverride);
      async function along(tx: Db): Promise<void> {
        const edited = body.replaces?.title;
        if (edited !== undefined && ![edited, title].includes((await lockSession(tx, session.id)).title))
          throw changedSinceRead(`The title of ${session.name}`);
        if (runnerId) await placeSession(tx, session, runnerId);
        await updateDetails(tx, session.id, { title, labels, archived: archived ?? undefined, modelOverride });
      }
      // Only another model needs the session to be at rest.
      if (model === session.settings.model) await renameSession(runtime, session, name, along);
      else await configureSession(runtime, session, { model }, along, name);
      return presentWithItems(runtime, session);
    },
  }),
  sessionRoute({
    on: "DELETE /v1/sessions/{id}",
    summary: "Delete a session, its folder and its branch",
    query: z.object({ force: Flag.default(false).describe("Even if it holds unmerged work.") }),
    body: Confirmation,
    reply: DeletedSession,
    async handle({ runtime, session, query, body, warnings }) {
      const { dropped } = await removeSession(runtime, session, { ...query, ...body });
      noteDropped(runtime, dropped);
      return { id: session.id, object: "conversation.deleted", deleted: true, ...ifAny(warnings) } as const;
    },
  }),
  route({
    on: "POST /v1/sessions/{id}/undelete",
    summary: "Bring back a deleted session, until the next gc",
    body: z.object({ name: z.string().optional().describe("In place of its old name, if that has been taken.") }),
    reply: NewSession,
    async handle({ runtime, params, body, warnings }) {
      const session = await undoRemoveSession(runtime, params.id, body);
      return { ...(await presentSession(runtime, session)), warnings };
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/child_sessions",
    summary: "List the sessions of its subagents",
    query: pageQuery(20, "desc"),
    reply: pageOf(Session),
    async handle({ runtime, session, query }) {
      const page = paginate(await childrenOf(runtime.store.db, session.id), query);
      return { ...page, data: await presentSessions(runtime, page.data) };
    },
  }),
];
