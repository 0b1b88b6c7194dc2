import { busy } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { driverOf } from "../../drivers/driver.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { openInTerminal } from "../../runs/leases.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { sessionTopic } from "../../store/coordination/changes.ts";
import { sessionResource } from "../../store/coordination/resources.ts";

/** A turn that is over on the agent's screen, or an agent that has been closed, can take this long to be recorded. */
const recordingLagMs = 3000;

/** A session in an agent's own terminal can be rewound only between turns, and only if that agent can be started again. */
export async function checkTerminal(runtime: LoopRuntime, session: SessionRecord): Promise<void> {
  const { leases, changes } = runtime.store;
  if ((await driverOf(runtime, session)).kind !== "terminal") return;
  using watch = changes.watch(sessionTopic(session.id));
  for (const deadline = Date.now() + recordingLagMs; ; await watch.next({ timeoutMs: 100 })) {
    const driver = await driverOf(runtime, session);
    if (driver.kind !== "terminal") return;
    if (driver.canRestart && !(await leases.holderOf(sessionResource(session.id)))) return;
    if (Date.now() < deadline) continue;
    const open = openInTerminal(session, driver);
    if (driver.canRestart)
      throw busy(
        `${open} It is in the middle of a turn.`,
        "Wait for the turn to end, or press Esc there. Then rewind again.",
      );
    throw busy(
      `${open} Offshoot did not start that, and cannot start it again at an earlier point.`,
      phrase`Close it first. Then rewind, and go on with ${action(driver.agent, session.name)}.`,
    );
  }
}
