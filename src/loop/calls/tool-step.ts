import type { OpenCall } from "../../core/fold.ts";
import { inputAsMade } from "../../drivers/mcp/call.ts";
import { getIntent } from "../../store/conversation/intents.ts";
import type { StepContext } from "../context.ts";
import { closeCalls } from "../steps/end.ts";
import { appendQuestion, commitResult } from "./commit-result.ts";
import { type CallPlan, planCall, type RunnableCall } from "./plan-call.ts";
import { endLeftovers, settleInterrupted } from "./recover.ts";
import { executeCall } from "./run-calls.ts";

const maxCallsSideBySide = 8;

/** Settles the first open call, along with those right after it if none of them changes files. */
export async function runCalls(context: StepContext, calls: readonly OpenCall[]): Promise<void> {
  // An outside agent's turn settles its own calls, so these were left by one that is gone.
  if (calls[0]?.isOutside) return closeCalls(context, "This call was not run, because the agent was ended first.");
  const agent = calls[0]?.byClient
    ? await (await import("../client-agent.ts")).clientAgent(context)
    : (await context.config()).agent;
  const changesFiles = ({ tool }: RunnableCall) =>
    context.journal.session.sandboxId && tool.files !== "none" && tool.files !== "reads";
  const sideBySide: RunnableCall[] = [];
  for (const open of calls.slice(0, agent.oneCallAtATime ? 1 : maxCallsSideBySide)) {
    const plan = await planCall(agent, open, inputAsMade(context, open));
    const intent = await getIntent(context.host.store.db, open.key);
    const mayRun = plan.kind === "run" && (!intent || plan.tool.replay === "safe");
    if (mayRun && intent) await endLeftovers(context, open);
    if (mayRun && !changesFiles(plan)) sideBySide.push(plan);
    else if (sideBySide.length > 0) break;
    else return intent && !mayRun ? settleInterrupted(context, open, intent) : performOne(context, open, plan);
  }
  // All of them are waited for, so that none is still writing when a failure is dealt with.
  for (const outcome of await Promise.allSettled(sideBySide.map((call) => executeCall(context, call)))) {
    if (outcome.status === "rejected") throw outcome.reason;
  }
}

function performOne(context: StepContext, open: OpenCall, plan: CallPlan): Promise<void> {
  switch (plan.kind) {
    case "run":
      return executeCall(context, plan);
    case "reject":
      return commitResult(context, open, { status: "error", text: plan.text });
    case "ask":
      return appendQuestion(context, open, plan);
  }
}
