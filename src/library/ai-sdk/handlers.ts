import { type Scope, scopeOf } from "../../app/scope.ts";
import { badInput, httpStatusOf, toFailure } from "../../core/errors.ts";
import { isKind } from "../../core/inbox.ts";
import { readSessionSnapshot } from "../../runs/engines/goal.ts";
import { waitForLease } from "../../sandbox/system/wait-for-lease.ts";
import { readSession } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import { chatResource } from "../../store/coordination/resources.ts";
import { type PromptOptions, promptOf, runOptionsOf } from "../options.ts";
import type { Session } from "../session.ts";
import { forEndUser, RequestError, reloadHint } from "./failures.ts";
import { readRequest } from "./request.ts";
import { RunStream } from "./run-stream.ts";
import { sendAnswer } from "./send-answer.ts";
import { sendPrompt } from "./send-prompt.ts";
import { respondWith } from "./sse.ts";

export async function handleChat(session: Session, request: Request | object, options: PromptOptions) {
  const scope = scopeBehind(session);
  // A mistake in these is the program's and not its client's, so it is thrown.
  const settings = await scope.withOurErrors(promptOf(scope.runtime, "", options));
  return answering(scope, async () => {
    // Read outside the scope, so that closing does not wait for a slow upload.
    const given = await readRequest(request);
    return scope.run(async (runtime) => {
      await using _ = await waitForLease(runtime, chatResource(session.id), "a chat's request", scope.signal);
      const record = await readSession(runtime.store.db, session.id);
      const { runId, row } =
        given.kind === "answer"
          ? await sendAnswer(runtime, record, given)
          : await sendPrompt(runtime, record, given, settings);
      const handle = row && runtime.runs.attach(record, row, runOptionsOf(options));
      handle?.detach();
      handle?.result.then(
        ({ error }) => error && runtime.caller.notify(`${record.name}: ${error.message} ${error.hint}`),
        () => {}, // Detaching has reported it.
      );
      const parts = given.kind === "answer" ? given.parts : [];
      return respondWith(await RunStream.open(scope, session.id, runId, { parts, handle }));
    });
  });
}

export function resumeChat(session: Session, replyId?: string): Promise<Response> {
  const scope = scopeBehind(session);
  return answering(scope, () =>
    scope.run(async ({ store }) => {
      const { session: record, inbox } = await readSessionSnapshot(store.db, session.id);
      if (replyId) {
        const known = [...inbox, ...(await readEntries(store.db, record.threadId))];
        if (known.some(({ runId }) => runId === replyId))
          return respondWith(await RunStream.open(scope, session.id, replyId));
        throw new RequestError("not_found", "This conversation has no such reply.", reloadHint);
      }
      const { phase, runId: latest } = record.summary;
      const runId = phase === "open" || phase === "waiting" ? latest : inbox.find(isKind("prompt"))?.runId;
      return runId ? respondWith(await RunStream.open(scope, session.id, runId)) : new Response(null, { status: 204 });
    }),
  );
}

function scopeBehind(session: Session): Scope {
  const scope = scopeOf(session);
  if (!scope) throw badInput("That is not a session.", "Pass what createSession() or getSession() resolves to.");
  return scope;
}

/** Turns a failure into a response. What the client may not see goes to `onNotice`. */
async function answering(scope: Scope, respond: () => Promise<Response>): Promise<Response> {
  try {
    return await respond();
  } catch (thrown) {
    const { code, message, hint } = toFailure(thrown);
    const isTheirs = thrown instanceof RequestError;
    if (!isTheirs) scope.runtime.caller.notify(`A chat request failed: ${message} ${hint}`);
    const error = isTheirs ? { code, message, hint } : forEndUser(scope.signal.aborted ? "closed" : code);
    return Response.json({ error }, { status: httpStatusOf(error.code) });
  }
}
