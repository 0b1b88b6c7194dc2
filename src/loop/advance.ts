import { toFailure } from "../core/errors.ts";
import type { InboxRow } from "../core/inbox.ts";
import { endsWork, nextStep, type Step } from "../core/next-step.ts";
import type { Lease } from "../store/coordination/leases.ts";
import { runCalls } from "./calls/run-calls.ts";
import { isUnrecordable, type LoopRuntime, type StepContext } from "./context.ts";
import { checkCrashLoop } from "./crash-loop.ts";
import { isReleased, untilReleased } from "./lease-released.ts";
import { noteEditsDuringPause } from "./notes/edit-notes.ts";
import { type HolderOptions, RunResources } from "./run-resources.ts";
import { answer } from "./steps/answer.ts";
import { closeRun } from "./steps/close.ts";
import { deliver } from "./steps/deliver.ts";
import { failRun, stopRun } from "./steps/end.ts";
import { StopMonitor } from "./stop-monitor.ts";

export interface AdvanceOptions extends HolderOptions {
  /** Asked before each step, and may delay it. If it says no, `advance` returns with the lease still held. */
  readonly mayTake?: (step: Step) => boolean | Promise<boolean>;
  /** Asked before an answer, or a prompt that starts a run. True leaves that input to another process, and returns. */
  readonly isForOthers?: (row: InboxRow) => Promise<boolean>;
  /** Aborting this with a `LeaseReleased` abandons the current step, and `advance` throws that error. */
  readonly releaseSignal?: AbortSignal;
  /** Once this is aborted, `advance` takes only steps that end work, and returns with the lease still held. */
  readonly suspendSignal?: AbortSignal;
  /** The holder's own work. It is done once, when there is no other, and the loop continues from what it appends. */
  readonly whenIdle?: (resources: RunResources) => Promise<void>;
}

/**
 * The one loop: decide the next step from what is stored, perform it, commit it. Resuming after a crash is the same
 * call. `resting` means that there is nothing to do until new input comes, and that the lease has been released.
 */
export async function advance(
  runtime: LoopRuntime,
  sessionId: string,
  lease: Lease,
  { mayTake, isForOthers, releaseSignal, suspendSignal, whenIdle, ...options }: AdvanceOptions = {},
): Promise<"resting" | "more"> {
  const fenced = untilReleased(lease, releaseSignal);
  // An early request would start a step that `mayTake` has not been asked about.
  const mayAskEarly = () => !mayTake && !suspendSignal?.aborted;
  await using resources = await RunResources.open(runtime, sessionId, fenced, { ...options, mayAskEarly });
  const { journal } = resources;
  using stops = new StopMonitor(runtime.store, sessionId);
  let isStopped = false;

  for (let steps = 0; ; steps++) {
    await resources.flushEvents();
    const inbox = await stops.readInbox();
    const step = nextStep(journal.state, inbox, journal.session);
    if (suspendSignal?.aborted && !endsWork(step)) return "more";
    if (mayTake && !(await mayTake(step))) return "more";
    const startsRun = step.kind === "deliver" && step.row.runId !== journal.state.run?.id;
    if ((startsRun || step.kind === "answer") && (await isForOthers?.(step.row))) return "more";
    if (isReleased(releaseSignal)) throw releaseSignal?.reason;

    if (step.kind === "rest" && whenIdle) {
      await whenIdle(resources);
      whenIdle = undefined;
      continue;
    }
    if (step.kind === "rest" || step.kind === "close") await resources.closeConfig();
    if (step.kind === "rest") {
      resources.detachExtensions();
      if (await journal.releaseUnlessNewInput(inbox)) return "resting";
      continue;
    }

    using watch = stops.during(step, releaseSignal);
    // A stop that came too late for its run still applies to the step that closes the run.
    if (step.kind !== "close") isStopped = "row" in step && step.row.input.kind === "stop";
    const run = startsRun ? step.row.input.message : journal.state.run;
    const context = resources.contextFor(watch.signal, { isStopped, run });
    context.tracer.enter(step);
    try {
      if (step.kind !== "model") await context.driver.discardEarlyTurn(context);
      if (steps === 0 && lease.inherited) await checkCrashLoop(journal, step);
      await resources.loadExtensionsFor(step);
      await noteEditsDuringPause(context, { isResuming: steps === 0 });
      await context.tracer.inRun(() => perform(resources, context, step));
      await resources.flushEvents();
    } catch (error) {
      if (isReleased(releaseSignal)) throw releaseSignal?.reason;
      if (isUnrecordable(error) || step.kind === "close") throw error;
      if (runtime.caller.env.OFFSHOOT_DEBUG === "1" && error instanceof Error)
        runtime.caller.notify(error.stack ?? error.message);
      await context.driver.discardEarlyTurn(context);
      // A stop outranks a failure, even if the step failed before the stop reached it.
      if (step.kind === "stop" || !(await stops.isStopping())) await failRun(context, step, toFailure(error));
      await resources.flushEvents(); // Flushed here, a stop can still interrupt a slow listener.
    }
  }
}

async function perform(
  resources: RunResources,
  context: StepContext,
  step: Exclude<Step, { kind: "rest" }>,
): Promise<void> {
  const { journal, driver } = context;
  switch (step.kind) {
    case "deliver":
      return deliver(context, step.row);
    case "model":
      await resources.emitTurnStart(context, { callsModel: true });
      return resources.withTurnEnd(() => driver.takeTurn(context));
    case "tools":
      return resources.withTurnEnd(() => runCalls(context, step.calls));
    case "answer":
      return resources.withTurnEnd(() => answer(context, step.row, step.open));
    case "stop":
      return stopRun(context, step.row, step.cancelled);
    case "limit":
      await resources.emitTurnStart(context, { callsModel: false });
      return journal.append([{ kind: "end", status: step.status }]);
    case "close":
      return closeRun(context);
    case "discard":
      return journal.append([], { taking: step.row });
  }
}

/** Takes the closing step of a run that has ended, and starts no new work. The lease is still held afterwards. */
export async function closePendingRun(runtime: LoopRuntime, sessionId: string, lease: Lease): Promise<void> {
  await advance(runtime, sessionId, lease, { mayTake: ({ kind }) => kind === "close" });
}
