// All that a client sends to a session's run.

import type { Attachment } from "../../core/entries.ts";
import { OffshootError } from "../../core/errors.ts";
import { clip } from "../../core/text/text.ts";
import type { Prompt } from "../../runs/input/send.ts";
import { type Choices, checkRunnable } from "../../runs/settings.ts";
import { compactSession } from "../../sessions/history/compact.ts";
import { openQuestions } from "../../sessions/history/tail.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { getDetails } from "../../store/conversation/session-details.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { getUploadedAgent, getUploadedFile } from "../../store/conversation/uploads.ts";
import { answerOf, type EventOf, promptOf } from "../omnigent/events.ts";
import { SessionEvent } from "../omnigent/wire.ts";
import { type RouteCall, route } from "../routing/route.ts";
import { sessionIn } from "./find.ts";
import { presentSession } from "./present.ts";
import { Accepted, Session } from "./wire/sessions.ts";

export const inputRoutes = [
  route({
    on: "POST /v1/sessions/{id}/events",
    summary: "Prompt, steer, answer, stop or compact",
    body: SessionEvent,
    status: 202,
    reply: Accepted,
    async handle(call) {
      const { runtime, body: event, server } = call;
      const session = await sessionIn(call);
      switch (event.type) {
        case "message": {
          const { row } = await runtime.runs.submit(
            session,
            () => promptFor(call, session, event),
            server.background.options,
          );
          return { queued: true, item_id: row.entryId, response_id: row.runId };
        }
        case "function_call_output":
        case "approval": {
          const open = await openQuestions(runtime.store.db, session.threadId);
          const row = await runtime.runs.accept(session, answerOf(event, open, session.name));
          await server.background.adopt(session.id);
          runtime.runs.attach(session, row, server.background.options);
          return { queued: false, response_id: row.runId };
        }
        case "interrupt":
        case "stop_session":
          return { queued: false, cancelled: (await runtime.runs.stop(session)).cancelled };
        case "compact":
          await compactSession(runtime, session, { signal: server.stopping });
          return { queued: false };
      }
    },
  }),
  route({
    on: "POST /v1/sessions/{id}/resume",
    summary: "Go on with a run that a crash interrupted",
    status: 202,
    reply: Session,
    async handle(call) {
      const { runtime, server } = call;
      const session = await sessionIn(call);
      if ((await presentSession(runtime, session)).interrupted) {
        await checkRunnable(runtime, session.settings, { session });
        await server.background.adopt(session.id);
        runtime.runs.resume(session, {}, server.background.options);
      }
      return presentSession(runtime, session);
    },
  }),
];

async function promptFor(
  { runtime, request }: RouteCall,
  session: SessionRecord,
  event: EventOf<"message">,
): Promise<Prompt> {
  const { fileIds, ...prompt } = promptOf(event);
  const attach: Attachment[] = [];
  for (const fileId of fileIds) attach.push(await uploadedFile(runtime, session, fileId));
  const idempotencyKey = request.headers.get("idempotency-key") || undefined;
  return { ...prompt, ...(await newerAgent(runtime, session)), attach, idempotencyKey };
}

async function uploadedFile(
  { store }: Pick<Runtime, "store">,
  { id, name }: SessionRecord,
  fileId: string,
): Promise<Attachment> {
  const file = await getUploadedFile(store.db, id, fileId);
  if (file) return file;
  const hint = `Upload it to /v1/sessions/${id}/resources/files, and pass the id that this gives.`;
  throw new OffshootError("bad_input", `${name} has no file '${clip(fileId, 80)}'.`, hint);
}

/** A session moves to the latest version of its uploaded agent between runs. */
async function newerAgent({ store }: Pick<Runtime, "store">, session: SessionRecord): Promise<Choices> {
  const { settings, summary } = session;
  const { uploaded } = settings.agent;
  if (!uploaded || summary.phase === "open" || summary.phase === "waiting") return {};
  const latest = (await getUploadedAgent(store.db, uploaded.id))?.spec.uploaded;
  if (!latest || latest.version === uploaded.version) return {};
  const { modelOverride } = await getDetails(store.db, session.id);
  return { agent: uploaded.id, model: modelOverride ? settings.model : undefined };
}
