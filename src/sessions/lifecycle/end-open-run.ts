import { prepareFolder, turnKey } from "../../drivers/recording/before-turn.ts";
import { Journal } from "../../loop/journal.ts";
import { holdSession } from "../../runs/leases.ts";
import { clearIntent, getIntent } from "../../store/conversation/intents.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { viewSession } from "../../views/session.ts";
import { sandboxIdOf } from "../find.ts";
import type { Runtime } from "../runtime.ts";

/** Ends a run that a crash or a question has left open. No call of it is run again. */
export async function endOpenRun(runtime: Runtime, session: SessionRecord): Promise<void> {
  const { status } = await viewSession(runtime, session);
  if (status === "interrupted" || status === "waiting")
    for (const text of (await runtime.runs.stop(session, runtime.caller)).cancelled)
      runtime.caller.notify(`A queued prompt was cancelled: ${text}`);
  await noteCutOffTurn(runtime, session);
}

/** An outside agent's turn that was killed is otherwise noted at its next turn over ACP, however much comes between. */
async function noteCutOffTurn(runtime: Runtime, session: SessionRecord): Promise<void> {
  const key = turnKey({ session });
  if (!(await getIntent(runtime.store.db, key))) return;
  await using lease = await holdSession(runtime, session);
  const journal = await Journal.open(runtime.store, session.id, lease);
  await prepareFolder({ runtime, journal }, sandboxIdOf(session));
  await journal.transaction((tx) => clearIntent(tx, key));
}
