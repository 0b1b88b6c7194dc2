import { badInput } from "../../core/errors.ts";
import { chooseAgent, repositoryPathOf } from "../../runs/settings.ts";
import { findEntry, findSession } from "../../sessions/find.ts";
import { forkSession } from "../../sessions/lifecycle/fork.ts";
import { getDetails } from "../../store/conversation/session-details.ts";
import { type SessionRecord, updateSession } from "../../store/conversation/sessions.ts";
import type { WithStore } from "../../store/store.ts";
import { agentIdOf } from "../agents/catalog.ts";
import { checkNotUploaded } from "../agents/routes.ts";
import { endOfResponse, entryIdOf } from "../omnigent/items.ts";
import { withProvider } from "../omnigent/protocol.ts";
import { asBadInput } from "../routing/errors.ts";
import { once, type Remember } from "../routing/once.ts";
import type { RouteCall } from "../routing/route.ts";
import { updateDetails } from "./details.ts";
import { sessionRoute } from "./find.ts";
import { presentWithItems } from "./present.ts";
import { ForkSession, NewSession } from "./wire/sessions.ts";

export const forkRoute = sessionRoute({
  on: "POST /v1/sessions/{id}/fork",
  summary: "Copy a session, with the files of that moment",
  body: ForkSession,
  status: 201,
  reply: NewSession,
  async handle(call) {
    const { runtime, session: source, warnings } = call;
    // A repeat of the request is given the fork without these, so that no prompt is kept with its key.
    let details: Pick<NewSession, "selected_text" | "is_exact"> = {};
    const id = await once<string>(call, async (remember) => {
      const { session, selectedText, isExact } = await fork(call, source, remember);
      details = { selected_text: selectedText, is_exact: isExact };
      return session.id;
    });
    const session = await findSession(runtime, id, { exact: true });
    return { ...(await presentWithItems(runtime, session)), warnings, ...details };
  },
});

async function fork(
  { runtime, server, body }: RouteCall<never, unknown, ForkSession>,
  source: SessionRecord,
  remember: Remember<string>,
) {
  const { title, prompt, model_override: override } = body;
  const cut = await cutOf(runtime, source, body).catch(asBadInput);
  const agent = body.agent_id ?? undefined;
  if (agent) await checkNotUploaded(runtime, agent);
  const chosen = agent ? await chooseAgent(runtime, await repositoryPathOf(runtime, source), agent) : undefined;
  const forked = await forkSession(runtime, source, {
    cut,
    agent,
    name: body.name ?? undefined,
    model: override ? withProvider(override, chosen?.model ?? source.settings.model) : undefined,
    prompt: typeof prompt === "string" ? { text: prompt } : undefined,
    async along(tx, { session: { id, settings } }) {
      // The protocol gives a fork that names an agent an id other than its source's.
      const aliased = { ...settings, agent: { ...settings.agent, alias: `${agent}@${id}` } };
      if (agent === agentIdOf(source.settings.agent)) await updateSession(tx, id, { settings: aliased });
      const { labels, modelOverride: inherited } = await getDetails(tx, source.id);
      await updateDetails(tx, id, { title, labels, modelOverride: override ?? (chosen?.model ? null : inherited) });
      await remember(tx, id);
    },
  });
  if (forked.row) runtime.runs.attach(forked.session, forked.row, server.background.options);
  return forked;
}

async function cutOf(runtime: WithStore, source: SessionRecord, body: ForkSession) {
  const { up_to_response_id: runId, up_to_item_id: itemId, at, before } = body;
  if ([runId, itemId, at, before].filter(Boolean).length > 1) {
    const hint = "Give one of up_to_response_id, up_to_item_id, at and before.";
    throw badInput("A fork is cut at one place.", hint);
  }
  if (runId) return { at: await endOfResponse(runtime.store.db, source, runId) };
  const ref = itemId ? entryIdOf(itemId) : (at ?? before);
  const id = ref && (await findEntry(runtime, source, ref)).id;
  return id ? (before ? { before: id } : { at: id }) : undefined;
}
