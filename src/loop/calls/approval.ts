import { allows, type RuleTarget } from "../../core/allow/rules.ts";
import type { OpenCall } from "../../core/fold.ts";
import { allowRulesOf } from "../../store/conversation/allow-rules.ts";
import type { StepContext } from "../context.ts";

/** Approves the call if one of the session's rules allows it, and returns whether it did. */
export async function approveByRule(
  { runtime, journal }: StepContext,
  open: OpenCall,
  target: RuleTarget | undefined,
): Promise<boolean> {
  // The rules are read for each call, so that one which is taken back ends at once, even during a run.
  if (!target || !allows(await allowRulesOf(runtime.store.db, journal.session), target)) return false;
  await journal.append([{ kind: "approval", callIndex: open.index, tool: open.call.name, byRule: true }]);
  return true;
}
