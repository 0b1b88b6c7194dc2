// The ACP driver's turn: one prompt to an outside agent, and everything that the agent does in response.

import assert from "node:assert";
import { presetOf } from "../../agents/acp-presets.ts";
import type { AcpProgram } from "../../agents/agent.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { nextStep } from "../../core/next-step.ts";
import type { StepContext } from "../../loop/context.ts";
import { readInbox } from "../../store/conversation/inbox.ts";
import { hookedAgentNamed } from "../hooks/agents.ts";
import { findAgentLink, prepareFolder } from "../recording/before-turn.ts";
import { Recorder } from "../recording/recorder.ts";
import { catchUpPrompt, historyLength } from "./catch-up-prompt.ts";
import { checkAcpRun } from "./check.ts";
import { Connection } from "./connection.ts";
import { openSession } from "./handshake.ts";
import { HookedTurn } from "./hooked-turn.ts";
import { planLaunch } from "./launch.ts";
import { decide, unusedApproval } from "./permission.ts";
import { exportedTokens, reportedTokens, reportsLastRequestOnly } from "./tokens.ts";
import { UpdateReader } from "./updates.ts";

/**
 * The agent's process lives for this step alone. Only the store carries over to the next step, so continuing after a
 * crash, a stop or a steering message is the same as continuing with a new prompt.
 */
export async function takeAcpTurn(context: StepContext, acp: AcpProgram): Promise<void> {
  const { runtime, journal, signal } = context;
  const { settings, sandboxId } = journal.session;
  checkAcpRun(acp, settings, { env: runtime.caller.env, hasFiles: sandboxId !== null });
  assert(sandboxId);
  const sandbox = await prepareFolder(context, sandboxId);
  const hookedAgent = hookedAgentNamed(presetOf(acp));
  await using hooked = hookedAgent && (await HookedTurn.start(context, hookedAgent));
  const { launch, servers, hide, secrets } = await planLaunch(sandbox, settings.agent, acp, hooked);
  const { key, link, ...linked } = await findAgentLink(context, sandbox);
  const hasSession = link && (hookedAgent === undefined || hookedAgent.format.pathOf(link.theirId, launch));
  const written = hasSession ? undefined : await hooked?.writeHistory(sandbox, launch);
  const resumed = written ?? { theirId: link?.theirId, known: linked.known };
  if (context.listeners.listenersAt("tool_call").length > 0)
    runtime.caller.notify(`Extensions can block only those calls that ${settings.agent.name} asks permission for.`);

  signal.throwIfAborted();
  await using connection = new Connection({ name: settings.agent.name, launch, hide, timeoutSeconds: acp.timeout });
  const opening = connection.start();
  signal.addEventListener("abort", () => connection.cancel());
  const request = {
    cwd: sandbox.folder,
    servers,
    options: acp.options ?? {},
    theirId: resumed.theirId,
    meta: hooked?.sessionMeta,
  };
  const { theirId, isNew, capabilities, agentName } = await opening
    .then(() => openSession(connection.agent, request))
    .catch((error) => Promise.reject(connection.explain(error)));
  const known = isNew ? 0 : resumed.known;
  const isFirst = isNew || written !== undefined;
  const prompt = await catchUpPrompt(journal, sandbox, { known, isFirst }, capabilities.promptCapabilities);
  // Rows that hold a record of the history, in place of the history itself, are of no use to a fork.
  const rowsAreWhole = historyLength(journal.entries) <= known;
  hooked?.skipEarlierRows(theirId, launch);
  signal.throwIfAborted();
  const costUsd = (!isFirst && link?.costUsd) || 0;
  const recorder = await Recorder.start(context, {
    sandboxId,
    hide,
    secrets,
    gate: hooked?.gate,
    link: { key, theirId, costUsd },
  });
  const updates = new UpdateReader(recorder);
  const promptedAt = Date.now();
  connection.prompt(theirId, prompt);

  const { end, reason } = await listen(context, connection, recorder, updates);
  await connection[Symbol.asyncDispose]();
  crashPoint("outside_turn_ended");
  let tokens = reportedTokens(agentName, end.kind === "end" ? end.response : undefined);
  if (reportsLastRequestOnly(agentName) && updates.hasCalls) {
    // Whoever has stopped the run is not kept waiting for a count.
    const whole = signal.aborted ? undefined : await exportedTokens(launch, theirId, promptedAt);
    if (!whole) runtime.caller.notify(`${agentName}'s tokens for this turn are counted for its last request only.`);
    tokens = whole ?? tokens;
  }
  await recorder.end(updates.turnEnd(end, tokens, costUsd));
  if (rowsAreWhole) await hooked?.keepRows(theirId, launch, { known, hide });
  if (end.kind === "failure") throw end.error;
  if (reason && end.wasCancelled)
    await journal.append([{ kind: "note", text: `The user denied the last call, and said: ${reason}` }]);
}

/** Records the turn until it ends. `reason` is what the user said with a denial, for which the turn was cancelled. */
async function listen(context: StepContext, connection: Connection, recorder: Recorder, updates: UpdateReader) {
  let granted = unusedApproval(context.journal);
  let reason: string | undefined;
  for (;;) {
    if (recorder.deadline !== undefined && Date.now() >= recorder.deadline) await recorder.flush();
    const event = await connection.next(recorder.deadline);
    if (event?.kind === "update") {
      const hasEnded = await updates.record(event.update, event.isCancelling);
      if (hasEnded && (await isLoopWaiting(context))) connection.cancel();
    } else if (event?.kind === "permission") {
      const call = updates.apply({ ...event.call, status: "pending" });
      const request = { call, target: call.call.target, withdrawn: event.withdrawn };
      const decision = await decide(context, recorder, request, granted);
      granted = undefined;
      reason ??= decision.reason;
      if (decision.reason) connection.cancel();
      else event.respond(decision.allowed);
    } else if (event) {
      return { end: event, reason };
    }
  }
}

/** Whether the loop would now deliver a steering message, or end the run at its limit, if it had its turn. */
async function isLoopWaiting({ runtime, journal }: StepContext): Promise<boolean> {
  const { kind } = nextStep(journal.state, await readInbox(runtime.store.db, journal.session.id));
  return kind === "deliver" || kind === "limit";
}
