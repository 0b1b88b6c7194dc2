// One call of `runSession`: what comes before the loop, the loop, and what follows every way out of it.

import { ensure, isText } from "../../app/definitions/check.ts";
import { openRuntime } from "../../app/open-runtime.ts";
import { busy, OffshootError } from "../../core/errors.ts";
import { usageOf } from "../../core/fold.ts";
import { newId } from "../../core/ids.ts";
import { wellFormed } from "../../core/text/text.ts";
import { acceptPrompt } from "../../runs/input/accept.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { threadResource } from "../../store/coordination/resources.ts";
import { withActiveSpan } from "../../tracing/carrier.ts";
import { type AdapterRun, agentFor } from "./agent.ts";
import { checkRun, scopeBehind } from "./check.ts";
import { wordsOf } from "./content.ts";
import { openProgress } from "./progress.ts";
import { openSandbox, shutDownSandbox } from "./sandbox.ts";
import { dataOf, openThread, ThreadMirror } from "./thread.ts";
import type { ExitReason, RunSessionOptions, SessionOptions, SessionResult } from "./types.ts";

const defaultMaxTurns = 50;

export async function runSession<Message>(
  options: SessionOptions<Message>,
  given: RunSessionOptions,
): Promise<SessionResult<Message>> {
  checkRun(options, given);
  const scope = options.offshoot && scopeBehind(options.offshoot);
  const signal = AbortSignal.any([options.signal, given.signal, scope?.signal].filter((each) => each !== undefined));
  if (!scope) {
    await using runtime = await openRuntime({ env: {}, cwd: process.cwd(), inMemory: true });
    return await runOn(runtime, options, { ...given, signal });
  }
  scope.checkOpen();
  const running = runOn(scope.runtime, options, { ...given, signal });
  // Closing must wait for the run; but the scope would wrap the caller's own errors, so it is not shown them.
  await scope.track(running.catch(() => {}));
  return running;
}

async function runOn<Message>(
  runtime: Runtime,
  options: SessionOptions<Message>,
  { stateManager: state, signal }: Required<RunSessionOptions>,
): Promise<SessionResult<Message>> {
  const { agentName, thread = { mode: "new" }, metadata = {}, hooks } = options;
  const threadId = (thread.mode === "fork" ? thread.newThreadId : thread.threadId) ?? newId();
  await using lease = await runtime.store.leases.tryAcquire(threadResource(threadId));
  if (!lease) throw busy(`The thread '${threadId}' is running.`, "Wait for that run to end.");
  const progress = await openProgress(runtime, threadId, options);
  const mirror = new ThreadMirror(runtime.store.db, progress, options.threadOps);
  const context = { threadId, agentName, metadata };
  const run: AdapterRun<Message> = { options, context, state, progress, mirror, thrown: [] };

  // No part may keep a later one from being done. The first error is the one that the caller gets.
  const errors: unknown[] = [];
  const attempt = async <Value>(part: () => Value | Promise<Value>) => {
    try {
      return await part();
    } catch (error) {
      errors.push(error);
      return undefined;
    }
  };
  const ending = await attempt(async () => {
    await prepare(run);
    return advanceRun(runtime, run, signal);
  });
  await attempt(() => mirror.catchUp());
  const replies = mirror.entries.filter((entry) => entry.kind === "assistant");
  const { inputTokens: totalInputTokens, outputTokens: totalOutputTokens } = usageOf(replies);
  const usage = { turns: replies.length, totalInputTokens, totalOutputTokens };
  const exitReason = ending && errors.length === 0 ? ending : "failed";
  await attempt(() => hooks?.onSessionEnd?.({ ...context, exitReason, turns: usage.turns, usage }));
  const { sandbox } = progress.done;
  // The work in the sandbox is needed again when the input comes.
  if (exitReason !== "waiting_for_input" || errors.length > 0) await attempt(() => shutDownSandbox(options, sandbox));
  await attempt(() => progress.finish());
  if (exitReason === "failed" || errors.length > 0) throw errors[0];

  const last = replies.at(-1);
  const { inputTokens, outputTokens } = usageOf(mirror.entries.filter((entry) => entry.kind === "tool_result"));
  return {
    ...{ threadId, exitReason, usage, toolUsage: { inputTokens, outputTokens } },
    finalMessage: exitReason === "completed" && last ? mirror.messageOf(last) : null,
    ...(sandbox && { sandboxId: sandbox.id }),
  };
}

/** Does what has not been done yet of the sandbox, the thread and the prompt. */
async function prepare<Message>({ options, context, state, progress, mirror }: AdapterRun<Message>): Promise<void> {
  await mirror.read();
  state.run();
  if (mirror.entries.some((entry) => entry.kind === "tool_result" && dataOf(entry).waits)) state.waitForInput();

  if (!progress.done.sandbox) await progress.record({ sandbox: await openSandbox(options) });
  state.mergeUpdate(progress.done.sandbox?.stateUpdate ?? {});
  if (progress.done.prompt !== undefined) return;
  // The prompt is built before the thread, so that a bad prompt leaves nothing in the caller's store.
  const prompt = await options.buildContextMessage();
  ensure(
    isText(prompt) || (Array.isArray(prompt) && prompt.length > 0),
    "buildContextMessage gave no message.",
    "Return text, or an array of content parts.",
  );
  await openThread(options, context.threadId, state.getSystemPrompt() ?? "");
  await progress.record({ prompt });
}

async function advanceRun<Message>(
  runtime: Pick<Runtime, "runs" | "store">,
  run: AdapterRun<Message>,
  signal: AbortSignal,
): Promise<ExitReason> {
  const { agentName, maxTurns = defaultMaxTurns } = run.options;
  const { session, done } = run.progress;
  const text = wellFormed(wordsOf(done.prompt));
  const body = { kind: "user", text, limits: { maxTurns }, carried: withActiveSpan() } as const;
  // After a crash the key finds the prompt that was accepted, and so its run.
  const message = { body, blobs: [], idempotencyKey: done.key, sender: await runtime.store.leases.announce() };
  const row = await runtime.store.transaction((tx) =>
    acceptPrompt(tx, session.id, message, { supersedes: session.summary.runId }),
  );
  const agents = new Map([[agentName, agentFor(run)]]);
  const { status, error } = await runtime.runs.attach(session, row, { signal, agents, untilIdle: true }).result;

  if (status === "completed") return "completed";
  // Code that heeds the signal may throw before the loop sees the stop.
  if (signal.aborted) return "cancelled";
  if (error) throw run.thrown.length > 0 ? run.thrown[0] : new OffshootError(error.code, error.message, error.hint);
  if (run.state.isWaiting()) return "waiting_for_input";
  return status === "max_turns" ? "max_turns" : "cancelled";
}
