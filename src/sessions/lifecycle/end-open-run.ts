import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { viewSession } from "../../views/session.ts";
import type { Runtime } from "../runtime.ts";

/** Ends a run that a crash or a question has left open. No call of it is run again. */
export async function endOpenRun(runtime: Runtime, session: SessionRecord): Promise<void> {
  const { status } = await viewSession(runtime, session);
  if (status !== "interrupted" && status !== "waiting") return;
  for (const text of (await runtime.runs.stop(session, runtime.caller)).cancelled)
    runtime.caller.notify(`A queued prompt was cancelled: ${text}`);
}
