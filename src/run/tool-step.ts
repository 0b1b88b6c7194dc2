import type { OpenCall } from "../core/fold.ts";
import { wellFormed } from "../core/text.ts";
import { getIntent } from "../store/intents.ts";
import type { StepContext } from "./context.ts";
import { executeCall } from "./execute.ts";
import { type CallPlan, planCall, type RunnableCall } from "./plan-call.ts";
import { endLeftovers, settleInterrupted } from "./recover.ts";
import { appendResult } from "./results.ts";

const maxCallsSideBySide = 8;

const changesNoFiles = (plan: CallPlan): plan is RunnableCall =>
  plan.kind === "run" && (plan.tool.files === "none" || plan.tool.files === "reads");

/** Settles the first open call, along with those right after it if none of them changes files. */
export async function performCalls(context: StepContext, calls: readonly OpenCall[]): Promise<void> {
  const { agent } = await context.outfit();
  const sideBySide: RunnableCall[] = [];
  for (const open of calls.slice(0, maxCallsSideBySide)) {
    const plan = planCall(agent, open);
    const intent = await getIntent(context.host.store.db, open.key);
    if (!intent && changesNoFiles(plan)) sideBySide.push(plan);
    else if (sideBySide.length > 0) break;
    else if (!intent) return performOne(context, open, plan);
    else if (plan.kind !== "run" || plan.tool.replay !== "safe") return settleInterrupted(context, open, intent);
    else {
      await endLeftovers(context, open);
      return executeCall(context, plan);
    }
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
      return appendResult(context, open, { status: "error", text: plan.text });
    case "ask": {
      const about = { callIndex: open.index, tool: open.call.name };
      return context.journal.append([{ kind: "question", ...about, wants: plan.wants, text: wellFormed(plan.text) }]);
    }
  }
}
