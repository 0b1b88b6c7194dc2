import { disposeOnError } from "../core/async/scope-stack.ts";
import { originOf } from "../core/entries.ts";
import { busy } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { isKind } from "../core/inbox.ts";
import { driverOf } from "../drivers/driver.ts";
import { loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import { openSandbox } from "../sandbox/checkpoints/sandbox.ts";
import { endIfCutOff } from "../sandbox/services/network.ts";
import { type SessionRecord, updateSession } from "../store/conversation/sessions.ts";
import { lastEntry } from "../store/conversation/threads.ts";
import type { Lease } from "../store/coordination/leases.ts";
import { sessionResource } from "../store/coordination/resources.ts";
import { isAwaitedElsewhere } from "../store/coordination/senders.ts";
import { viewSession } from "../views/session.ts";
import type { EngineRuntime } from "./engines/engine.ts";
import { nextInput, readSessionSnapshot } from "./engines/goal.ts";
import { checkFolderFree, holdSession, openInTerminal } from "./leases.ts";
import { type Choices, changedSettings, checkRunnable } from "./settings.ts";

/** Takes an interrupted session's lease, and applies the caller's choices. Undefined if there is nothing to resume. */
export async function holdToResume(
  runtime: EngineRuntime,
  sessionId: string,
  choices: Choices,
): Promise<Lease | undefined> {
  const { db } = runtime.store;
  const snapshot = await readSessionSnapshot(db, sessionId);
  const { session, inbox } = snapshot;
  const { status } = await viewSession(runtime, session);
  if (status !== "interrupted" && status !== "running") return undefined;
  const driver = await driverOf(runtime, session);
  if (driver.kind === "terminal") throw busy(openInTerminal(session, driver), "Go on with it there.");
  if (await isAwaitedElsewhere(runtime.store, nextInput(snapshot))) {
    const hint = phrase`If that process is suspended, bring it back. Or cancel its input with ${action("stop", session.name)}.`;
    throw busy(`The next input of ${session.name} will be run by the process that sent it.`, hint);
  }

  const changes = await changedSettings(runtime, session, choices);
  const settings = { ...session.settings, ...changes };
  // A stop that was made before the crash needs no model, and nor does an MCP client's call.
  const last = await lastEntry(db, session.threadId);
  const needsModel = !inbox.some(isKind("stop")) && !(last?.kind === "assistant" && originOf(last) === "client");
  if (needsModel && !(await runtime.store.leases.holderOf(sessionResource(sessionId))))
    await checkCanContinue(runtime, { ...session, settings });
  const lease = await holdSession(runtime, session);
  if (Object.keys(changes).length > 0)
    await disposeOnError(lease, async () => {
      await updateSession(db, sessionId, { settings });
      await endIfCutOff(runtime, session, settings);
    });
  return lease;
}

/** Refuses a run that would only fail once its input was stored. Returns whether a live process holds the session. */
export async function checkCanContinue(
  runtime: EngineRuntime,
  session: SessionRecord,
  maxCostUsd?: number,
): Promise<boolean> {
  await checkRunnable(runtime, session.settings, { maxCostUsd, session });
  const sandbox = session.sandboxId ? await openSandbox(runtime, session.sandboxId) : undefined;
  if (sandbox) await loadCheckpoint(sandbox); // This needs the repository, which may be gone.
  const isHeld = Boolean(await runtime.store.leases.holderOf(sessionResource(session.id)));
  if (sandbox?.record.here && !isHeld) await checkFolderFree(runtime, sandbox.folder);
  return isHeld;
}
