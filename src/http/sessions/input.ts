// All that a client sends to a session's run.

import type { Attachment } from "../../core/entries.ts";
import { badInput } from "../../core/errors.ts";
import type { InboxRow } from "../../core/inbox.ts";
import { clip } from "../../core/text/text.ts";
import type { Prompt } from "../../runs/input/send.ts";
import { type Choices, checkRunnable } from "../../runs/settings.ts";
import { compactSession } from "../../sessions/history/compact.ts";
import { openQuestions } from "../../sessions/history/tail.ts";
import { getDetails } from "../../store/conversation/session-details.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { getUploadedAgent, getUploadedFile } from "../../store/conversation/uploads.ts";
import type { WithStore } from "../../store/store.ts";
import { answerOf, type EventOf, promptOf } from "../omnigent/events.ts";
import { SessionEvent } from "../omnigent/wire.ts";
import { idempotencyKeyOf, once } from "../routing/once.ts";
import { sessionRoute } from "./find.ts";
import { presentSession } from "./present.ts";
import { Accepted, Session } from "./wire/sessions.ts";

export const inputRoutes = [
  sessionRoute({
    on: "POST /v1/sessions/{id}/events",
    summary: "Prompt, steer, answer, stop or compact",
    body: SessionEvent,
    status: 202,
    reply: Accepted,
    async handle(call) {
      const { runtime, server, session, body: event, request } = call;
      switch (event.type) {
        case "message":
          // The prompt's own key lasts as long as the prompt does, which a stop can take out of the queue.
          return once<Accepted>({ ...call, body: event.data }, async (remember) => {
            const prompt = async (): Promise<Prompt> => ({
              ...(await promptFor(runtime, session, event, request)),
              along: (tx, row) => remember(tx, acceptedAs(row)),
            });
            return acceptedAs((await runtime.runs.submit(session, prompt, server.background.options)).row);
          });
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
  sessionRoute({
    on: "POST /v1/sessions/{id}/resume",
    summary: "Continue a run that a crash interrupted",
    status: 202,
    reply: Session,
    async handle({ runtime, server, session }) {
      if ((await presentSession(runtime, session)).interrupted) {
        await checkRunnable(runtime, session.settings, { session });
        await server.background.adopt(session.id);
        runtime.runs.resume(session, {}, server.background.options);
      }
      return presentSession(runtime, session);
    },
  }),
];

const acceptedAs = ({ entryId, runId }: InboxRow) => ({ queued: true, item_id: entryId, response_id: runId });

async function promptFor(
  runtime: WithStore,
  session: SessionRecord,
  event: EventOf<"message">,
  request: Request,
): Promise<Prompt> {
  const { fileIds, ...prompt } = promptOf(event);
  const hint = `Upload it to /v1/sessions/${session.id}/resources/files, and pass the id that this gives.`;
  const attach: Attachment[] = [];
  for (const fileId of fileIds) {
    const file = await getUploadedFile(runtime.store.db, session.id, fileId);
    if (!file) throw badInput(`${session.name} has no file '${clip(fileId, 80)}'.`, hint);
    attach.push(file);
  }
  const idempotencyKey = idempotencyKeyOf(request);
  return { ...prompt, ...(await newerAgent(runtime, session)), attach, idempotencyKey };
}

/** A session moves to the latest version of its uploaded agent between runs. */
async function newerAgent({ store }: WithStore, session: SessionRecord): Promise<Choices> {
  const { settings, summary } = session;
  const { uploaded } = settings.agent;
  if (!uploaded || summary.phase === "open" || summary.phase === "waiting") return {};
  const latest = (await getUploadedAgent(store.db, uploaded.id))?.spec.uploaded;
  if (!latest || latest.version === uploaded.version) return {};
  const { modelOverride } = await getDetails(store.db, session.id);
  return { agent: uploaded.id, model: modelOverride ? settings.model : undefined };
}
