import { busy, type OffshootError } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { driverOf, type TerminalDriver } from "../../drivers/driver.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { openInTerminal } from "../../runs/leases.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { sessionTopic } from "../../store/coordination/changes.ts";
import type { Lease } from "../../store/coordination/leases.ts";
import { sessionResource } from "../../store/coordination/resources.ts";

/** A turn that is over on the agent's screen, or an agent that has been closed, can take this long to be recorded. */
const recordingLagMs = 3000;

/**
 * A session in an agent's own terminal can be rewound only between turns, and only if that agent can be started again.
 * Its recorder takes the session's lease for every hook, so that is taken here, and kept. Undefined for any other session.
 */
export async function holdBetweenTurns(runtime: LoopRuntime, session: SessionRecord): Promise<Lease | undefined> {
  const { leases, changes } = runtime.store;
  if ((await driverOf(runtime, session)).kind !== "terminal") return undefined;
  using watch = changes.watch(sessionTopic(session.id));
  for (const deadline = Date.now() + recordingLagMs; ; await watch.next({ timeoutMs: 100 })) {
    const driver = await driverOf(runtime, session);
    if (driver.kind !== "terminal") return undefined;
    const lease = driver.canRestart && (await leases.tryAcquire(sessionResource(session.id)));
    if (lease) return lease;
    if (Date.now() >= deadline) throw cannotRewind(session, driver);
  }
}

/** Refuses as `holdBetweenTurns` would, but takes nothing and does not wait. No stop from here can end a terminal's turn. */
export async function checkBetweenTurns(runtime: LoopRuntime, session: SessionRecord): Promise<void> {
  const driver = await driverOf(runtime, session);
  if (driver.kind === "terminal" && (!driver.canRestart || session.summary.phase === "open"))
    throw cannotRewind(session, driver);
}

function cannotRewind(session: SessionRecord, driver: TerminalDriver): OffshootError {
  const open = openInTerminal(session, driver);
  if (driver.canRestart)
    return busy(
      `${open} It is in the middle of a turn.`,
      "Wait for the turn to end, or press Esc there. Then rewind again.",
    );
  return busy(
    `${open} Offshoot did not start that, and cannot start it again at an earlier point.`,
    phrase`Close it first. Then rewind, and go on with ${action(driver.agent, session.name)}.`,
  );
}
