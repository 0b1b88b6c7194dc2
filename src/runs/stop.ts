import { busy } from "../core/errors.ts";
import { driverOf } from "../drivers/driver.ts";
import { readInbox } from "../store/conversation/inbox.ts";
import { getSession, type SessionRecord } from "../store/conversation/sessions.ts";
import { lastEntry, readEntries } from "../store/conversation/threads.ts";
import { checkResource, sessionResource } from "../store/coordination/resources.ts";
import { viewSession } from "../views/session.ts";
import type { EngineRuntime } from "./engines/engine.ts";
import { addStop } from "./engines/stops.ts";
import { openInTerminal } from "./leases.ts";

const stopWaitMs = 30_000;

export interface Stopped {
  /** False if nothing was running. */
  readonly stopped: boolean;
  /** The queued prompts that the stop cancelled. */
  readonly cancelled: readonly string[];
}

export async function stopSession(runtime: EngineRuntime, session: SessionRecord): Promise<Stopped> {
  const { db, leases } = runtime.store;
  const { status } = await viewSession(runtime, session);
  const isChecked = await leases.holderOf(checkResource(session.id));
  const isOver = (status === "idle" || status === "failed") && !isChecked;
  // The holder of a run that is over may still be waiting for a hook or an extension.
  const isClosing = async () =>
    (await getSession(db, { id: session.id }))?.closing && leases.holderOf(sessionResource(session.id));
  if (isOver && !(await isClosing())) return { stopped: false, cancelled: [] };
  const driver = await driverOf(runtime, session);
  if (driver.kind === "terminal") throw busy(openInTerminal(session, driver), "Press Esc there to stop its turn.");
  const after = (await lastEntry(db, session.threadId))?.seq ?? 0;
  const stop = await addStop(db, session.id, session.summary.runId ?? undefined);
  await (await runtime.engine()).advanceTo(runtime, session.id, stop, { deadline: Date.now() + stopWaitMs });
  if ((await readInbox(db, session.id)).some(({ entryId }) => entryId === stop.entryId)) {
    const holder = await leases.holderOf(sessionResource(session.id));
    const message = `The stop is recorded, but ${holder ? `process ${holder.pid}` : "the session's holder"} has not acted on it.`;
    throw busy(message, "If it is suspended, bring it back or kill it. The run will not continue.");
  }
  const ends = (await readEntries(db, session.threadId, { after })).filter((entry) => entry.kind === "end");
  return { stopped: !isOver, cancelled: ends.flatMap((end) => end.cancelled ?? []) };
}
