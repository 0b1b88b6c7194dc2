import { toFailure } from "../core/errors.ts";
import { questionOf } from "../core/fold.ts";
import type { InboxRow } from "../core/inbox.ts";
import { nextStep, type Step } from "../core/next-step.ts";
import { EarlyReply } from "../drivers/model/early-reply.ts";
import { takeTurn } from "../drivers/model/turn.ts";
import { openSandbox } from "../sandbox/checkpoints/sandbox.ts";
import { hasIntents } from "../store/conversation/intents.ts";
import type { Lease } from "../store/coordination/leases.ts";
import { runCalls } from "./calls/run-calls.ts";
import { isUnrecordable, type StepContext } from "./context.ts";
import { checkCrashLoop } from "./crash-loop.ts";
import type { OnEvent } from "./events.ts";
import type { RunHost } from "./host.ts";
import type { Journal } from "./journal.ts";
import { isLetGo, untilLetGo } from "./lease-released.ts";
import { noteEditsByHand } from "./notes/edit-notes.ts";
import { RunKit } from "./run-resources.ts";
import { closeRun } from "./steps/close.ts";
import { answer, deliver } from "./steps/deliver.ts";
import { failRun, stopRun } from "./steps/end.ts";
import { StopMonitor } from "./stop-monitor.ts";

export interface AdvanceOptions {
  readonly onEvent?: OnEvent;
  /** Asked before each step, and may keep it waiting. False returns, still holding the lease. */
  readonly mayTake?: (step: Step) => boolean | Promise<boolean>;
  /** Aborting it with a `LetGo` abandons the step in flight, and throws that. */
  readonly letGo?: AbortSignal;
  /** Work of the holder's own. It is done once, when there is no other, and the loop goes on from what it appends. */
  readonly whenIdle?: (kit: RunKit) => Promise<void>;
  /** The journal of this holder's last call. What it has read is not read again. */
  readonly earlier?: Journal;
  /** Asked before an answer, or a prompt that starts a run. True leaves that input to another process, and returns. */
  readonly isForOthers?: (row: InboxRow) => Promise<boolean>;
  readonly onWaiting?: StepContext["onWaiting"];
}

/**
 * The one loop: decide the next step from what is stored, perform it, commit it. Resuming after a crash is the
 * same call. `resting` means that there is nothing to do until new input comes, and that the lease has been let go.
 */
export async function advance(
  host: RunHost,
  sessionId: string,
  lease: Lease,
  { onEvent, mayTake, letGo, whenIdle, earlier, isForOthers, onWaiting }: AdvanceOptions = {},
): Promise<"resting" | "more"> {
  await using kit = await RunKit.open(host, sessionId, untilLetGo(lease, letGo), onEvent, earlier);
  const { journal } = kit;
  using stops = new StopMonitor(host.store, sessionId);
  // An early request would begin a step that `mayTake` has not been asked about.
  using earlyReply = mayTake ? undefined : new EarlyReply();
  let isStopped = false;

  for (let steps = 0; ; steps++) {
    await kit.heard();
    const inbox = await stops.readInbox();
    const step = nextStep(journal.state, inbox, journal.session);
    if (mayTake && !(await mayTake(step))) return "more";
    const startsWork = step.kind === "answer" || (step.kind === "deliver" && step.row.runId !== journal.state.run?.id);
    if (startsWork && (await isForOthers?.(step.row))) return "more";
    if (isLetGo(letGo)) throw letGo?.reason;
    if (step.kind === "rest" && whenIdle) {
      await whenIdle(kit);
      whenIdle = undefined;
      continue;
    }
    if (step.kind === "rest" || step.kind === "close") await kit.putAway();
    if (step.kind === "rest") {
      kit.detach();
      if (await journal.releaseUnlessNewInput(inbox)) return "resting";
      continue;
    }
    using watch = stops.during(step, letGo);
    // A stop that came too late for its run still covers that run's closing.
    isStopped = step.kind === "close" ? isStopped : "row" in step && step.row.input.kind === "stop";
    const context = { ...kit.contextFor(watch.signal, { isStopped }), earlyReply, onWaiting };
    const mustBeDone = step.kind === "stop" || step.kind === "close";
    try {
      if (step.kind !== "model") await earlyReply?.discard(context);
      if (steps === 0 && lease.inherited) await checkCrashLoop(journal, step);
      const loading = kit.loadExtensions({
        ...journal.session.settings,
        ...(step.kind === "deliver" && step.row.input.settings),
      });
      // A broken extension keeps a run from going on, but not from ending.
      await (mustBeDone ? loading.catch(() => {}) : loading);
      await noteEditsDuringPause(context, { isResuming: steps === 0 });
      await perform(kit, context, step);
      await kit.heard();
    } catch (error) {
      if (isLetGo(letGo)) throw letGo?.reason;
      if (isUnrecordable(error) || step.kind === "close") throw error;
      if (host.caller.env.OFFSHOOT_DEBUG === "1" && error instanceof Error)
        host.caller.notify(error.stack ?? error.message);
      await earlyReply?.discard(context);
      // A stop outranks a failure, even one that came before the stop was felt.
      if (step.kind === "stop" || !(await stops.isStopping())) await failRun(context, step, toFailure(error));
      await kit.heard(); // While a stop can still be felt.
    }
  }
}

/** Does what is owed after a run's end, and takes up no new work. The lease is still held afterwards. */
export async function closeOwedRun(host: RunHost, sessionId: string, lease: Lease): Promise<void> {
  await advance(host, sessionId, lease, { mayTake: ({ kind }) => kind === "close" });
}

/** The files may have been edited, and checkpointed, while the run waited for a person or was interrupted. */
async function noteEditsDuringPause({ host, journal }: StepContext, { isResuming }: { isResuming: boolean }) {
  const { id, sandboxId } = journal.session;
  // What a call that was cut off has left is recorded when that call is settled.
  const wasInterrupted = async () =>
    isResuming && journal.state.run?.phase === "open" && !(await hasIntents(host.store.db, id));
  if (sandboxId && (questionOf(journal.state) || (await wasInterrupted())))
    await noteEditsByHand(journal, await openSandbox(host, sandboxId));
}

async function perform(kit: RunKit, context: StepContext, step: Exclude<Step, { kind: "rest" }>): Promise<void> {
  const { journal } = context;
  switch (step.kind) {
    case "deliver":
      return deliver(context, step.row);
    case "model":
      await kit.announceTurn(context, { callsModel: true });
      return kit.withTurnEnd(() => takeTurn(context));
    case "tools":
      return kit.withTurnEnd(() => runCalls(context, step.calls));
    case "answer":
      return kit.withTurnEnd(() => answer(context, step.row, step.open));
    case "stop":
      return stopRun(context, step.row, step.cancelled);
    case "limit":
      await kit.announceTurn(context, { callsModel: false });
      return journal.append([{ kind: "end", status: step.status }]);
    case "close":
      return closeRun(context);
    case "discard":
      return journal.append([], { taking: step.row });
  }
}
