import { z } from "zod";
import type { ReadAgent } from "../../agents/omnigent.ts";
import { withCaller } from "../../core/caller.ts";
import type { Settings } from "../../core/settings.ts";
import { environmentFor } from "../../models/setup/endpoints.ts";
import { checkRunnable, firstSettings } from "../../runs/settings.ts";
import { findSession } from "../../sessions/find.ts";
import { createSession } from "../../sessions/lifecycle/create.ts";
import { type FilesPlan, planFiles } from "../../sessions/lifecycle/plan-files.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { updateSession } from "../../store/conversation/sessions.ts";
import { saveUpload } from "../agents/catalog.ts";
import { readBundle } from "../omnigent/bundle.ts";
import { withProvider } from "../omnigent/protocol.ts";
import { once, type Remember } from "../routing/once.ts";
import { workspaceAt } from "../routing/request.ts";
import { route } from "../routing/route.ts";
import { updateDetails } from "./details.ts";
import { presentSession } from "./present.ts";
import { CreateSession, NewSession, UploadedSession } from "./wire/sessions.ts";

export const createRoute = route({
  on: "POST /v1/sessions",
  summary: "Make a session; with a bundle, an agent too",
  body: CreateSession,
  upload: "bundle",
  status: 201,
  reply: z.union([NewSession, UploadedSession]),
  async handle(call) {
    const { runtime, body, upload, warnings } = call;
    const uploaded = upload && (await readBundle(upload.bytes));
    const id = await once<string>(call, (remember) => create(runtime, body, uploaded, remember));
    const session = await presentSession(runtime, await findSession(runtime, id, { exact: true }));
    if (!uploaded) return { ...session, warnings };
    const { id: session_id, agent_id, agent_name } = session;
    return { session_id, agent_id, agent_name, warnings: [...warnings, ...uploaded.warnings] };
  },
});

/** The session, its details, and an uploaded agent with its key are stored in one transaction. Gives its id. */
async function create(
  runtime: Runtime,
  body: z.output<typeof CreateSession>,
  uploaded: ReadAgent | undefined,
  remember: Remember<string>,
): Promise<string> {
  const { agent_id: agent, title, labels, model_override: modelOverride } = body;
  const repo = body.workspace ? workspaceAt(body.workspace) : null;
  const checkout = { base: body.base ?? undefined, pr: body.pr ?? undefined, withChanges: body.with_changes };
  const files: Partial<FilesPlan> = repo ? await planFiles(runtime, repo, checkout) : {};
  const quiet = withCaller(runtime, { notify() {} });
  const usual = () => firstSettings(quiet, files.repository, { agent: uploaded?.spec ?? agent }).catch(() => undefined);
  const model = modelOverride ? withProvider(modelOverride, (await usual())?.model) : undefined;
  const options = { ...checkout, repo, agent, model, name: body.name ?? undefined };
  const created = await createSession(runtime, options, {
    files,
    ...(uploaded && { settings: await settingsOfUpload(runtime, uploaded, files, model) }),
    async along(tx, { session: { id, settings } }) {
      if (uploaded) await updateSession(tx, id, { settings: { ...settings, agent: await saveUpload(tx, uploaded) } });
      if (title || labels || modelOverride) await updateDetails(tx, id, { title, labels, modelOverride });
      await remember(tx, id);
    },
  });
  return created.session.id;
}

/** The agent's own server and key are not stored yet, so the check is given them as an environment. */
async function settingsOfUpload(
  runtime: Runtime,
  { spec, endpoint }: ReadAgent,
  { repository, subfolder }: Partial<FilesPlan>,
  model: string | undefined,
): Promise<Settings> {
  const settings = { ...(await firstSettings(runtime, repository, { agent: spec, model })), subfolder };
  const usesEndpoint = endpoint && settings.model.startsWith(`${endpoint.provider}/`);
  const env = usesEndpoint ? environmentFor(endpoint, runtime.caller.env) : runtime.caller.env;
  await checkRunnable(withCaller(runtime, { env }), settings, { repository });
  return settings;
}
