// All that a client sends to a session's run.

import type { Attachment, ClientTool } from "../../core/entries.ts";
import { OffshootError } from "../../core/errors.ts";
import { noOutput } from "../../core/repair/wording.ts";
import { clip } from "../../core/text/text.ts";
import type { Answer, Prompt } from "../../runs/input/send.ts";
import { type Choices, checkRunnable } from "../../runs/settings.ts";
import { compactSession } from "../../sessions/history/compact.ts";
import { openQuestions } from "../../sessions/history/tail.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { getDetails } from "../../store/conversation/session-details.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { getUploadedAgent, getUploadedFile } from "../../store/conversation/uploads.ts";
import { isForClient } from "../../tools/client.ts";
import { type Call, route } from "../routing/route.ts";
import { sessionIn } from "./common.ts";
import { presentSession } from "./present.ts";
import { Accepted, Session, SessionEvent } from "./wire/sessions.ts";

type EventOf<Type> = Extract<SessionEvent, { type: Type }>;

export const eventRoutes = [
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
        case "message":
          return takeMessage(call, session, event);
        case "function_call_output":
          return takeOutput(call, session, event.data);
        case "approval":
          return takeApproval(call, session, event.data);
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

async function takeMessage(call: Call, session: SessionRecord, event: EventOf<"message">): Promise<Accepted> {
  const { runtime, server } = call;
  const { row } = await runtime.runs.submit(session, () => promptOf(call, session, event), server.background.options);
  return { queued: true, item_id: row.entryId, response_id: row.runId };
}

async function promptOf(
  { runtime, request }: Call,
  session: SessionRecord,
  event: EventOf<"message">,
): Promise<Prompt> {
  const { content } = event.data;
  const parts = typeof content === "string" ? [{ text: content }] : content;
  const attach: Attachment[] = [];
  for (const part of parts) if ("file_id" in part) attach.push(await uploadedFile(runtime, session, part.file_id));
  return {
    kind: "prompt",
    ...(await newerAgent(runtime, session)),
    text: parts.flatMap((part) => ("text" in part ? part.text : [])).join("\n\n"),
    attach,
    tools: clientTools(event),
    steer: event.steer ?? true,
    idempotencyKey: request.headers.get("idempotency-key") || undefined,
  };
}

async function uploadedFile({ store }: Runtime, { id, name }: SessionRecord, fileId: string): Promise<Attachment> {
  const file = await getUploadedFile(store.db, id, fileId);
  if (file) return file;
  const hint = `Upload it to /v1/sessions/${id}/resources/files, and pass the id that this gives.`;
  throw new OffshootError("bad_input", `${name} has no file '${clip(fileId, 80)}'.`, hint);
}

/** A session moves to the latest version of its uploaded agent between runs. */
async function newerAgent({ store }: Runtime, session: SessionRecord): Promise<Choices> {
  const { settings, summary } = session;
  const { uploaded } = settings.agent;
  if (!uploaded || summary.phase === "open" || summary.phase === "waiting") return {};
  const latest = (await getUploadedAgent(store.db, uploaded.id))?.spec.uploaded;
  if (!latest || latest.version === uploaded.version) return {};
  const { modelOverride } = await getDetails(store.db, session.id);
  return { agent: uploaded.id, model: modelOverride ? settings.model : undefined };
}

function clientTools({ tools }: EventOf<"message">): ClientTool[] | undefined {
  const names = new Set(["ask"]);
  return tools?.map(({ function: { name, description, parameters } }) => {
    if (names.has(name))
      throw new OffshootError("bad_input", `There is already a tool named '${name}'.`, "Give yours another name.");
    names.add(name);
    return { name, description: description ?? "", parameters: parameters ?? undefined };
  });
}

async function takeOutput(call: Call, session: SessionRecord, data: EventOf<"function_call_output">["data"]) {
  const open = await openQuestions(call.runtime.store.db, session.threadId);
  const asked = open.find(({ question, call: { id } }) => isForClient(question) && id === data.call_id);
  if (!asked) {
    const message = `${session.name} is not waiting for the output of '${clip(data.call_id, 80)}'.`;
    throw new OffshootError("conflict", message, "Answer each call once, when the stream shows it as action_required.");
  }
  return settle(call, session, asked.question.id, {
    kind: "answer",
    text: data.output.trim() ? data.output : noOutput,
  });
}

async function takeApproval(call: Call, session: SessionRecord, data: EventOf<"approval">["data"]) {
  const { elicitation_id: id, action, content } = data;
  const text = typeof content === "string" ? content : content?.text;
  const open = await openQuestions(call.runtime.store.db, session.threadId);
  const wantsAnswer = open.some(({ question }) => question.id === id && question.wants === "answer");
  return settle(call, session, id, { kind: action !== "accept" ? "deny" : wantsAnswer ? "answer" : "approve", text });
}

async function settle(call: Call, session: SessionRecord, questionId: string, answer: Answer): Promise<Accepted> {
  const { runtime, server } = call;
  const row = await runtime.runs.accept(session, { ...answer, questionId });
  await server.background.adopt(session.id);
  runtime.runs.attach(session, row, server.background.options);
  return { queued: false, response_id: row.runId };
}
