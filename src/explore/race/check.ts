// An entrant's check. It runs in the entrant's own folder, which has all that its run installed.
import { advise } from "../../core/caller.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { allChanged, hasChanges } from "../../core/file-changes.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import { Journal } from "../../loop/journal.ts";
import { StopMonitor } from "../../loop/stop-monitor.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import { changesBetween } from "../../sandbox/checkpoints/changes.ts";
import { type Checkpoint, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { waitForLease } from "../../sandbox/system/wait-for-lease.ts";
import { sandboxIdOf } from "../../sessions/find.ts";
import type { CheckResult, EntrantProgress } from "../../store/conversation/races.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { checkResource, sessionResource } from "../../store/coordination/resources.ts";
import { resetTo, runCheck } from "../check-command.ts";

type EndedRun = Pick<NonNullable<EntrantProgress["run"]>, "lastEntryId" | "checkpointId">;

/** Returns the check's result, and the checkpoint that it checked. */
export async function checkEntrant(
  runtime: SandboxRuntime,
  session: SessionRecord,
  ended: EndedRun,
  { command, signal }: { command: string; signal: AbortSignal },
): Promise<{ check: CheckResult; checkpointId: string }> {
  const { store } = runtime;
  // With the lease held, a diff or a fork takes the last checkpoint, and neither waits for the check nor sees its files.
  await using lease = await waitForLease(runtime, sessionResource(session.id), session.name, signal);
  using stops = new StopMonitor(store, session.id);
  using stop = stops.during({ kind: "close" });
  await using _ = await store.leases.tryAcquire(checkResource(session.id));
  await using lock = await lockSandbox(runtime, sandboxIdOf(session), signal);
  const journal = await Journal.open(store, session.id, lease);

  // A check that a crash cut off has left its files. But a person may have continued the session since.
  const [then, now] = [await loadCheckpoint(lock.sandbox, ended.checkpointId), await save(lock)];
  const lastStep = journal.entries.findLast(({ kind }) => kind !== "custom");
  const hasCommitted = now.checkouts.some(({ state }, index) => state.head !== then.checkouts[index]?.state.head);
  const files = lastStep?.id === ended.lastEntryId && !hasCommitted ? then : now;
  const taken = await revertTo(lock, journal, files);
  if (taken.length > 0) {
    const fork = action("fork", session.name, `${journal.state.seq}`);
    advise(
      runtime.caller,
      phrase`What changed in ${session.name} after its run (${listSome(taken)}) was taken back. ${fork} has it.`,
    );
  }

  const check = await runCheck(lock, session, command, { signal: AbortSignal.any([signal, stop.signal]) });
  crashPoint("entrant_checked");
  await revertTo(lock, journal, files);
  return { check, checkpointId: files.id };
}

/** Saves what changed as an entry, which no model is sent and which can be forked, and then restores `files`. */
async function revertTo(lock: SandboxLock, journal: Journal, files: Checkpoint): Promise<string[]> {
  const changes = changesBetween(lock.sandbox, files, await save(lock));
  // A check's output, such as a coverage report, must not be merged as work, but looks just like an edit by hand.
  if (hasChanges(changes))
    await journal.append([
      { kind: "custom", customType: "Taken back after the race's check", runId: null, ...changes },
    ]);
  await resetTo(lock, files, journal.entries.findLast(({ kind }) => kind !== "custom")?.createdAt ?? 0);
  return allChanged(changes);
}
