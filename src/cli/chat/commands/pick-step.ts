import { badInput } from "../../../core/errors.ts";
import { hasChanges, listChanges } from "../../../core/file-changes.ts";
import { clip } from "../../../core/text/text.ts";
import { type Step, stepAt, stepsOf } from "../../../sessions/history/steps.ts";
import { oneLine } from "../../print/layout.ts";
import { describeStep } from "../../print/step.ts";
import type { Choice } from "../input/dialogs.ts";
import { type ChatContext, say } from "./context.ts";

/** The step that `given` names by its number or its label. With none given, the user picks one. */
export async function pickStep(context: ChatContext, verb: string, given: string): Promise<Step | undefined> {
  const entries = await context.host.session.entries();
  if (given) {
    const entry = entries.find(({ seq, labels }) => String(seq) === given || labels?.includes(given));
    if (entry) return stepAt(entry);
    throw badInput(`There is no step '${clip(given, 80)}'.`, `Use /${verb.toLowerCase()} alone, and pick one.`);
  }
  const steps = stepsOf(entries);
  if (steps.length === 0) return void say(context, "There is no step to go back to.");
  const choices = stepChoices(steps);
  const picked = await context.dialogs.ask({
    title: `${verb}: before a message, or after a step`,
    choices,
    start: Math.max(
      0,
      choices.findLastIndex(({ isHeading }) => isHeading),
    ),
    placeholder: "type to search · Tab: next message",
  });
  return steps.find(({ entry }) => entry.id === picked);
}

export function stepChoices(steps: readonly Step[]): Choice[] {
  const width = String(steps.at(-1)?.entry.seq).length;
  return steps.map((step) => {
    const { entry, position } = step;
    // The column after the number marks the steps that changed files, since a narrow screen has no room to name them.
    const mark = position === "before" ? "›" : hasChanges(entry) ? "±" : " ";
    const changes = hasChanges(entry) ? listChanges(entry) : undefined;
    return {
      value: entry.id,
      label: `${String(entry.seq).padStart(width)} ${mark} ${oneLine(describeStep(step).slice(0, 300))}`,
      detail: entry.labels?.join(", "),
      note: changes && `changed ${changes}`,
      isHeading: position === "before",
    };
  });
}
