import { crashPoint } from "../../core/crash-point.ts";
import { toFailure } from "../../core/errors.ts";
import { shutDown } from "../../sandbox/shutdown.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { childrenOf } from "../../store/conversation/sessions.ts";
import { isUnrecordable, type StepContext } from "../context.ts";

/** Does what follows the end of every run. The step stays pending until it commits, so a crash only delays it. */
export async function closeRun(context: StepContext): Promise<void> {
  const { runtime, journal } = context;
  const { session, state } = journal;
  crashPoint("run_ended");
  // The run is over, so nothing here can fail it, and no part may keep another from being done.
  const attempt = (part: () => Promise<unknown>) =>
    part().catch((error: unknown) => {
      if (isUnrecordable(error)) throw error;
      runtime.caller.notify(toFailure(error).message);
    });

  if ((await childrenOf(runtime.store.db, session.id)).length > 0) await attempt(() => runtime.closeSubagents(session));
  const { run } = state;
  if (run && run.phase !== "open" && run.phase !== "inherited") {
    const exitReason = run.phase === "stopped" ? "cancelled" : run.phase;
    await attempt(() => context.emit("agent_end", { exitReason, turns: run.turns, usage: run.usage }));
  }
  await attempt(() => shutDown(runtime, session));
  const hasListeners = context.listeners.listenersAt("agent_settled").length > 0;
  if (hasListeners && (await readInbox(runtime.store.db, session.id)).length === 0)
    await context.emit("agent_settled", {});
  await journal.append([], { session: { closing: false } });
}
