import { toFailure } from "../../core/errors.ts";
import { closePendingRun } from "../../loop/advance.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { shutDown } from "../../sandbox/shutdown.ts";
import { childrenOf, getSession, listSessions, type SessionRecord } from "../../store/conversation/sessions.ts";
import { sessionResource } from "../../store/coordination/resources.ts";

/** Shuts down the sandboxes of runs whose process died. The runs themselves stay as they are, ready to be resumed. */
export async function shutDownAfterCrashes(runtime: LoopRuntime): Promise<void> {
  for (const session of await listSessions(runtime.store.db, { closing: true })) {
    await shutDownAfterCrash(runtime, session).catch((error: unknown) =>
      runtime.caller.notify(toFailure(error).message),
    );
  }
}

async function shutDownAfterCrash(runtime: LoopRuntime, { id, settings, summary }: SessionRecord): Promise<void> {
  const { db, leases } = runtime.store;
  const children = (await childrenOf(db, id)).filter((child) => child.settings.shutdown === "pause-until-parent-close");
  const hasEnded = summary.phase === "idle" || summary.phase === "failed";
  const hasPendingHooks = hasEnded && settings.agent.inCode && runtime.agents.has(settings.agent.name);
  const hasPendingShutdown = (settings.shutdown ?? "keep") !== "keep" || children.length > 0;
  if (summary.phase === "waiting" || !(hasPendingHooks || hasPendingShutdown)) return;

  // The lease is only borrowed: a takeover would forget how its last holder ended, which the crash count needs.
  await using lease = await leases.tryAcquire(sessionResource(id), { borrow: true });
  const session = lease && (await getSession(db, { id }));
  if (!lease || !session?.closing || session.summary.phase === "waiting") return;
  if (hasPendingHooks) return await closePendingRun(runtime, id, lease);
  for (const child of children)
    if (!(await leases.holderOf(sessionResource(child.id)))) await shutDown(runtime, child, "destroy");
  await shutDown(runtime, session);
}
