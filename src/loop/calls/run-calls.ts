// Runs a reply's tool calls. For each: commit an intent, call the tool, checkpoint the files, commit the result.

import assert from "node:assert";
import type { OpenCall } from "../../core/fold.ts";
import { check } from "../../core/schema.ts";
import { lockSandbox, readySandbox } from "../../sandbox/acquire.ts";
import { capture, repairCheckout, save } from "../../sandbox/checkpoints/capture/capture.ts";
import { type Draft, filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { ensureGitDir } from "../../sandbox/git/git-dir.ts";
import { activeService } from "../../sandbox/services/records.ts";
import { getIntent } from "../../store/conversation/intents.ts";
import { isUnrecordable, type StepContext } from "../context.ts";
import { reviseCall } from "../listeners/revisions.ts";
import { noteEditsByHand } from "../notes/edit-notes.ts";
import { approveByRule } from "./approval.ts";
import { commitQuestion, commitResult, commitResultWithFiles, resultOf } from "./commit-result.ts";
import { type Invoked, invoke } from "./invoke.ts";
import { type CallPlan, planCall, type RunnableCall } from "./plan-call.ts";
import { closeCalls, endOrphans, settleInterrupted } from "./recover.ts";
import { accessTo } from "./sandbox-access.ts";

const maxParallelCalls = 8;

/** Settles the first open call, along with those right after it if none of them changes files. */
export async function runCalls(context: StepContext, calls: readonly OpenCall[]): Promise<void> {
  const parallel: RunnableCall[] = [];
  for (const open of calls.slice(0, maxParallelCalls)) {
    const resolved = await context.driver.resolveCall(context, open);
    // An outside agent's turn settles its own calls, so these were left by an agent that is gone.
    if (!resolved) return closeCalls(context, "This call was not run, because the agent was ended first.");
    const plan = await planCall(context, resolved.agent, open, resolved.input);
    // A call that has an intent was started before a crash, and only a tool that is safe to replay runs again.
    const intent = await getIntent(context.runtime.store.db, open.key);
    const mayRun = plan.kind === "run" && (!intent || plan.tool.replay === "safe");
    if (mayRun && intent) await endOrphans(context, open);
    if (mayRun && !sandboxToLock(context, plan)) parallel.push(plan);
    else if (parallel.length > 0) break;
    else return intent && !mayRun ? settleInterrupted(context, open, intent) : followPlan(context, open, plan);
    if (resolved.agent.oneCallAtATime) break;
  }
  // Every call is awaited, so that none is still writing when a failure is handled.
  for (const outcome of await Promise.allSettled(parallel.map((call) => runCall(context, call)))) {
    if (outcome.status === "rejected") throw outcome.reason;
  }
}

/** The id of the sandbox whose files the call may change, or null if it can change none. */
const sandboxToLock = ({ journal }: StepContext, { tool }: RunnableCall): string | null =>
  tool.files === "none" || tool.files === "reads" ? null : journal.session.sandboxId;

async function followPlan(context: StepContext, open: OpenCall, plan: CallPlan): Promise<void> {
  switch (plan.kind) {
    case "run":
      return runCall(context, plan);
    case "reject":
      return commitResult(context, open, { status: "error", text: plan.text });
    case "ask":
      if (!(await approveByRule(context, open, plan.target))) await commitQuestion(context, open, plan);
  }
}

/** Runs one call, if its listeners allow it. */
async function runCall(context: StepContext, planned: RunnableCall): Promise<void> {
  const { open, tool } = planned;
  const { input, refusal } = await reviseCall(context.listeners, planned);
  if (refusal) return commitResult(context, open, { status: "not_run", text: refusal });
  const args = input === planned.args ? { value: input } : await check(tool.schema, input, "arguments");
  if (args.problems !== undefined) {
    const text = `The call was not run: a hook changed its arguments to ones that are invalid.\n${args.problems}`;
    return commitResult(context, open, { status: "error", text });
  }

  const call = { ...planned, args: args.value };
  const sandboxId = sandboxToLock(context, call);
  const invoked = sandboxId ? await runWithCheckpoint(context, call, sandboxId) : await runReadOnly(context, call);
  await invoked.finishHooks();
}

async function runReadOnly(context: StepContext, call: RunnableCall): Promise<Invoked> {
  const { runtime, journal, signal } = context;
  const { sandboxId } = journal.session;
  const sandbox = sandboxId && call.tool.files === "reads" ? await readySandbox(runtime, sandboxId, signal) : undefined;
  if (sandbox)
    for (const checkout of sandbox.checkouts)
      await ensureGitDir(checkout, filesOf(await loadCheckpoint(sandbox), checkout).state);
  const cannotWrite = () => assert.fail("A tool that declares files: 'reads' cannot write.");
  const invoked = await invoke(
    context,
    call,
    sandbox && { sandbox, access: accessTo(context, sandbox, cannotWrite, call.agent) },
  );
  const { outcome, waitsOn } = invoked;
  if (waitsOn) await commitQuestion(context, call.open, { ...waitsOn, text: outcome.text });
  else await commitResult(context, call.open, outcome);
  return invoked;
}

async function runWithCheckpoint(context: StepContext, call: RunnableCall, sandboxId: string): Promise<Invoked> {
  const { runtime, journal, signal } = context;
  await using lock = await lockSandbox(runtime, sandboxId, signal);
  await ensureFolder(lock, signal);
  const { sandbox } = lock;
  const hasService = (await activeService(sandbox)) !== undefined;
  // A tool that names its paths spares us a scan, unless a service or a background command may be changing others.
  const mayChangeAny = () => call.tool.files === "any" || hasService || runtime.commands.hasBackground(sandboxId);
  // In the user's own folder, what the user changed since the last call must not be attributed to this call.
  const before = sandbox.record.here && mayChangeAny() ? await save(lock) : await lock.checkpoint();
  for (const checkout of sandbox.checkouts) await repairCheckout(checkout, filesOf(before, checkout));
  await noteEditsByHand(journal, lock.sandbox);

  const paths: string[] = [];
  let since = before.id;
  const access = accessTo(context, sandbox, willWrite, call.agent);
  async function willWrite(path: string): Promise<void> {
    if (paths.includes(path)) return;
    paths.push(path);
    const found = await save(lock, { paths: [path] });
    // A tool that also runs commands may have changed the file itself.
    if (call.tool.files !== "any" && (await noteEditsByHand(journal, lock.sandbox))) since = found.id;
  }
  const invoked = await invoke(context, call, { sandbox, access });

  const needsScan = mayChangeAny();
  using _ = needsScan
    ? context.driver.duringCheckpoint(context, sandbox, resultOf(call.open, invoked.outcome))
    : undefined;
  let draft: Draft | undefined;
  try {
    draft = await capture(lock, { paths: needsScan ? undefined : paths, author: "session" });
  } catch (error) {
    // The run cannot continue without checkpoints, but the call did finish, and the model must not be told otherwise.
    if (!isUnrecordable(error)) await commitResult(context, call.open, invoked.outcome);
    throw error;
  }
  await commitResultWithFiles(context, call.open, invoked.outcome, { lock, since, draft });
  return invoked;
}
