import { z } from "zod";
import type { AgentSpec } from "../../agents/agent.ts";
import { settingsFolders } from "../../agents/settings-folders.ts";
import { badInput, busy } from "../../core/errors.ts";
import { configureSession } from "../../sessions/lifecycle/configure.ts";
import { setDetails } from "../../store/conversation/session-details.ts";
import { forgetUnusedAgent, getUploadedAgent } from "../../store/conversation/uploads.ts";
import type { WithStore } from "../../store/store.ts";
import { readBundle } from "../omnigent/bundle.ts";
import { paginate } from "../routing/paging.ts";
import { workspaceAt } from "../routing/request.ts";
import { route } from "../routing/route.ts";
import { seconds } from "../routing/snake.ts";
import { Name, pageOf, pageQuery } from "../routing/wire.ts";
import { sessionRoute } from "../sessions/find.ts";
import { presentSession, presentWithItems } from "../sessions/present.ts";
import { Session } from "../sessions/wire/sessions.ts";
import { agentIdOf, noSuchAgent, saveUpload } from "./catalog.ts";
import { Agent, AgentId } from "./wire.ts";

/** An uploaded agent is shown at its latest version. Any other is as old as this process. */
async function presentAgent({ store }: WithStore, given: AgentSpec): Promise<Agent> {
  const latest = given.uploaded && (await getUploadedAgent(store.db, given.uploaded.id));
  const spec: AgentSpec = latest?.spec ?? given;
  return {
    id: agentIdOf(spec),
    object: "agent",
    name: spec.name,
    description: spec.description ?? "",
    model: spec.model ?? null,
    version: spec.uploaded?.version ?? 1,
    created_at: seconds(latest?.createdAt ?? performance.timeOrigin),
    updated_at: seconds(latest?.updatedAt ?? performance.timeOrigin),
  };
}

/** An existing session must not be moved onto another's uploaded agent, and so onto that agent's endpoint. */
export async function checkNotUploaded({ store }: WithStore, id: string): Promise<void> {
  if (await getUploadedAgent(store.db, id)) throw noSuchAgent(id);
}

export const agentRoutes = [
  route({
    on: "GET /v1/agents",
    summary: "List the agents that were not uploaded",
    query: pageQuery(20, "desc").extend({ workspace: Name.optional().describe("Add this repository's own.") }),
    reply: pageOf(Agent),
    async handle({ runtime, server, query }) {
      const { workspace: path } = query;
      const places = path && (await settingsFolders({ env: runtime.caller.env, cwd: workspaceAt(path) }));
      const specs = await server.agents.list(runtime, places ? places.repository : undefined);
      return paginate(await Promise.all(specs.reverse().map((spec) => presentAgent(runtime, spec))), query);
    },
  }),
  sessionRoute({
    on: "GET /v1/sessions/{id}/agent",
    summary: "Get a session's agent",
    reply: Agent,
    handle: ({ runtime, session }) => presentAgent(runtime, session.settings.agent),
  }),
  sessionRoute({
    on: "PUT /v1/sessions/{id}/agent",
    summary: "Upload the next version of its agent, for the runs to come",
    upload: "bundle",
    reply: Agent,
    async handle({ runtime, session, upload }) {
      const { name, uploaded } = session.settings.agent;
      if (!uploaded || !upload) throw badInput(`The agent '${name}' was not uploaded.`, "Change its file instead.");
      const agent = await readBundle(upload.bytes);
      const stored = await runtime.store.transaction((tx) => saveUpload(tx, agent, uploaded.id));
      return { ...(await presentAgent(runtime, stored)), warnings: [...agent.warnings] };
    },
  }),
  sessionRoute({
    on: "POST /v1/sessions/{id}/switch-agent",
    summary: "Give a session another agent",
    body: z.object({ agent_id: AgentId }),
    reply: Session,
    async handle({ runtime, session, body }) {
      if (body.agent_id === agentIdOf({ ...session.settings.agent, alias: undefined }))
        throw badInput(`${session.name} has that agent already.`, "Choose another.");
      await checkNotUploaded(runtime, body.agent_id);
      const { status } = await presentSession(runtime, session);
      if (status === "running" || status === "waiting")
        throw busy(`${session.name} is ${status}.`, "Let its run end, or interrupt it.");
      await configureSession(runtime, session, { agent: body.agent_id }, async (tx, { model }) => {
        await forgetUnusedAgent(tx, session.settings.agent);
        if (model !== session.settings.model) await setDetails(tx, session.id, { modelOverride: null });
      });
      return presentWithItems(runtime, session);
    },
  }),
];
