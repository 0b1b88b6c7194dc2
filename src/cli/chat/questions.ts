// A run's questions as dialogs, and what each answer does.
import { describeRule } from "../../core/allow/rules.ts";
import type { Entry, Result, Session } from "../../index.ts";
import { type Choice, type Question, yesOrNo } from "./input/dialogs.ts";

/** No answer that is typed can be one of these, since it is trimmed. */
const [bySuggestedRule, byTool] = [" always", " tool"];

export function questionFor(entry: Entry): Question {
  if (entry.wants !== "approval") return { title: "Your answer" };
  const { suggestedRule, tool } = entry;
  const always: Choice[] = [];
  if (suggestedRule) {
    const note = `This session then runs ${describeRule(suggestedRule)} unasked.`;
    always.push({ value: bySuggestedRule, label: `Always allow ${suggestedRule.prefix ?? suggestedRule.tool}`, note });
  }
  if (tool === "bash")
    always.push({
      value: byTool,
      label: "Always allow any command",
      arrowsOnly: true,
      note: "This session then runs any command unasked.",
    });
  const placeholder = `y, n, ${suggestedRule ? "a, " : ""}or say why not`;
  return { title: "Allow this call?", choices: [...yesOrNo, ...always], strict: true, placeholder };
}

export function settle(session: Session, entry: Entry, answer: string, signal: AbortSignal): Promise<Result> {
  const options = { signal, questionId: entry.id };
  if (entry.wants !== "approval") return session.answer(answer, options);
  if (answer === "yes" || answer === bySuggestedRule || answer === byTool)
    return session.approve({ ...options, always: answer === byTool ? "tool" : answer === bySuggestedRule });
  return session.deny(answer === "no" ? undefined : answer, options);
}
