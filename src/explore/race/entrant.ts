// Takes one entrant from its prompt to its verdict: the run, and then the check. Each is recorded, and done only once.
import { onAbort } from "../../core/async/abort.ts";
import { TimeLimit } from "../../core/async/time-limit.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { toFailure } from "../../core/errors.ts";
import type { InboxRow } from "../../core/inbox.ts";
import { clip } from "../../core/text/text.ts";
import { isUnrecordable } from "../../loop/context.ts";
import { readySandbox } from "../../sandbox/acquire.ts";
import { currentSandbox } from "../../sessions/files/files-now.ts";
import { sandboxIdOf } from "../../sessions/find.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { countSince } from "../../sessions/work/diff.ts";
import { type EntrantProgress, type EntrantRecord, updateEntrant } from "../../store/conversation/races.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import { getEntry, lastEntry } from "../../store/conversation/threads.ts";
import { resultOf } from "../../views/result.ts";
import { checkEntrant } from "./check.ts";
import type { HeldRace } from "./start.ts";

const keptReplyChars = 20_000;
const ranOut = Symbol("The entrant's time has run out.");

export interface RaceWatch {
  /** Stops every entrant, and ends the race with the results so far. */
  readonly signal?: AbortSignal;
  /** Is called after each step of an entrant has been stored. */
  onStep?(): void;
}

type Run = NonNullable<EntrantProgress["run"]>;

export async function runEntrant(runtime: Runtime, held: HeldRace, given: EntrantRecord, watch: RaceWatch) {
  const { store } = runtime;
  const { race } = held;
  const session = given.sessionId && (await getSession(store.db, { id: given.sessionId }));
  if (!session || !given.prompt || given.verdict) return;
  let entrant = given;
  async function record(progress: EntrantProgress): Promise<void> {
    entrant = { ...entrant, ...progress };
    await store.transaction(async (tx) => {
      await held.fence(tx);
      await updateEntrant(tx, entrant);
    });
    watch.onStep?.();
  }

  const [spentMs, since] = [spentBeforeCrash(given, session), Date.now()];
  await record({ clock: { spentMs, since } });
  const limit = new AbortController();
  using _timer = new TimeLimit(race.timeoutSeconds * 1000 - spentMs, () => limit.abort(ranOut));
  using _stop = onAbort(watch.signal, () => limit.abort());
  const conclude = (verdict: Omit<NonNullable<EntrantProgress["verdict"]>, "timedOut">, wasCutShort: boolean) =>
    record({
      verdict: { ...verdict, timedOut: wasCutShort && limit.signal.reason === ranOut },
      clock: { spentMs: spentMs + Date.now() - since },
    });

  try {
    const row = { ...given.prompt, input: { kind: "prompt", message: { kind: "user", text: race.prompt } } } as const;
    const run = given.run ?? (await runOf(runtime, session, row, limit.signal));
    if (!given.run) await record({ run });
    crashPoint("entrant_ran");
    if (run.status !== "completed") return await conclude({ check: null }, run.status === "stopped");
    const checked = await checkEntrant(runtime, session, run, { command: race.check, signal: limit.signal });
    await conclude(checked, checked.check.exitCode === null);
  } catch (error) {
    if (isUnrecordable(error)) throw error;
    // One entrant's broken folder, or its removal, is no reason for the race to fail.
    await conclude({ check: null, error: limit.signal.aborted ? undefined : toFailure(error) }, true);
  }
}

/** A race's downtime does not count, and the session's last step is the last sign that the race was running. */
export function spentBeforeCrash({ clock }: EntrantProgress, { updatedAt }: Pick<SessionRecord, "updatedAt">): number {
  return (clock?.spentMs ?? 0) + Math.max(0, updatedAt - (clock?.since ?? updatedAt));
}

async function runOf(runtime: Runtime, session: SessionRecord, row: InboxRow, signal: AbortSignal): Promise<Run> {
  const { db } = runtime.store;
  const sandboxId = sandboxIdOf(session);
  // The folder is written before the prompt, so that what `setup` changes is not mistaken for the entrant's work. If
  // that fails, the run fails in the same way, and records it.
  await readySandbox(runtime, sandboxId, signal).catch(() => {});
  let result = await runtime.runs.attach(session, row, { signal, untilIdle: true }).result;
  const { question } = result;
  if (question) {
    await runtime.runs.stop(session); // Nobody is there to answer.
    result = await resultOf(runtime, session, row.runId);
  }
  await runtime.commands.endBackground(sandboxId);
  const hasStarted = await getEntry(db, row.entryId);
  const diff = hasStarted ? await countSince(runtime, session, row.entryId) : { files: 0, additions: 0, deletions: 0 };
  // The result's error is worded for this caller, and any surface may read the race.
  const last = result.error && (await lastEntry(db, session.threadId));
  const threadId = (await getSession(db, { id: session.id }))?.threadId;
  return {
    status: result.status === "waiting" ? "stopped" : result.status,
    text: clip(result.text, keptReplyChars),
    error: last?.kind === "end" ? last.error : result.error,
    question: question && clip(question.text, 1000),
    diff,
    lastEntryId: threadId && (await lastEntry(db, threadId))?.id,
    checkpointId: (await currentSandbox(runtime, session)).record.checkpointId,
  };
}
