// A workflow as people write it: the same in YAML and over HTTP.
import { stringify } from "yaml";
import { z } from "zod";
import { didYouMean } from "../../core/text/suggest.ts";
import { wellFormed } from "../../core/text/text.ts";
import { parseYaml } from "../../core/text/yaml.ts";
import type { Step, Workflow } from "../../store/board/workflows.ts";
import { indexOfStep } from "../find.ts";
import { maxTextChars, slugOf } from "../text.ts";

const maxSteps = 50;

const Label = z.string().trim().min(1).max(100);
const Target = Label.nullish().describe("The id or the name of a step.");

export const StartDefinition = z.strictObject({
  prompt: z
    .string()
    .trim()
    .min(1)
    .max(maxTextChars)
    .optional()
    .describe("Without one, the task's description is sent, and only to a task that has had no session."),
  agent: z.string().min(1).max(4096).optional(),
  model: z.string().min(1).max(4096).optional(),
  session: z.enum(["new", "latest"]).default("new"),
});

const StepDefinition = z.strictObject({
  id: z
    .string()
    .regex(/^[\p{L}\p{M}\p{N}_-]{1,100}$/u, "only letters, digits, dashes and underscores")
    .optional()
    .describe("By default it is made from the name. Keep it when renaming a step, and the cards stay."),
  name: Label,
  done: z.boolean().default(false),
  on_enter: StartDefinition.nullish(),
  on_complete: Target,
  on_failure: Target,
  on_message: Target,
});
type StepDefinition = z.output<typeof StepDefinition>;

/** A step that has been renamed keeps its id, so a new step with its old name needs another. */
function withIds(steps: readonly StepDefinition[]) {
  const taken = new Set(steps.map(({ id }) => id));
  return steps.map((step, index) => {
    if (step.id !== undefined) return { ...step, id: step.id };
    const slug = slugOf(step.name) || `step-${index + 1}`;
    let id = slug;
    for (let number = 2; taken.has(id); number++) id = `${slug}-${number}`;
    taken.add(id);
    return { ...step, id };
  });
}

const StepsDefinition = z
  .array(StepDefinition)
  .min(1)
  .max(maxSteps)
  .superRefine((given, context) => {
    const steps = withIds(given.slice(0, maxSteps));
    const names = steps.map(({ name }) => name);
    const refuse = (path: PropertyKey[], message: string, hint: string) =>
      context.addIssue({ code: "custom", path, message, params: { hint } });
    for (const [index, step] of steps.entries()) {
      const earlier = steps.slice(0, index);
      if (earlier.some(({ name }) => name.toLowerCase() === step.name.toLowerCase()))
        refuse([index, "name"], `another step has the name '${step.name}'`, "Give each its own.");
      if (earlier.some(({ id }) => id === step.id))
        refuse([index, "id"], `another step has the id '${step.id}'`, "Give each its own.");
      for (const key of ["on_complete", "on_failure", "on_message"] as const) {
        const target = step[key];
        if (target && indexOfStep(steps, target) < 0)
          refuse([index, key], `there is no step '${target}'`, didYouMean(target, names));
        else if (target && indexOfStep(steps, target) === index)
          refuse([index, key], `${key} leads from '${step.name}' to itself`, "Remove it: the card stays by default.");
      }
    }
  });

export const WorkflowDefinition = z.strictObject({ name: Label, steps: StepsDefinition });
export type WorkflowDefinition = z.output<typeof WorkflowDefinition>;

/** Steps that have been checked, as they are stored. */
export function toSteps(given: WorkflowDefinition["steps"]): Workflow["steps"] {
  const steps = withIds(given);
  const target = (name: string | null | undefined) => (name && steps[indexOfStep(steps, name)]?.id) || null;
  const toStep = (step: (typeof steps)[number]): Step => ({
    id: step.id,
    name: wellFormed(step.name),
    done: step.done,
    onEnter: step.on_enter ?? null,
    onComplete: target(step.on_complete),
    onFailure: target(step.on_failure),
    onMessage: target(step.on_message),
  });
  return steps.map(toStep) as [Step, ...Step[]];
}

// In JSON a null means no agent, but a person who writes a bare `on_enter:` in YAML wants one.
const WorkflowFile = WorkflowDefinition.superRefine(({ steps }, context) => {
  const path = ["steps", steps.findIndex(({ on_enter }) => on_enter === null), "on_enter"];
  const hint = "Write 'on_enter: {}' to start the task's agent on its description, or remove the line.";
  if (path[1] !== -1) context.addIssue({ code: "custom", path, message: "on_enter has no value", params: { hint } });
});

export const parseWorkflow = (bytes: Uint8Array, fileName: string): WorkflowDefinition =>
  parseYaml(bytes, fileName, WorkflowFile);

/** Parsing the result gives the same workflow. */
export function workflowAsYaml({ name, steps }: Workflow): string {
  const written = steps.map((step) => ({
    id: step.id,
    name: step.name,
    done: step.done || undefined,
    on_enter: step.onEnter ?? undefined,
    on_complete: step.onComplete ?? undefined,
    on_failure: step.onFailure ?? undefined,
    on_message: step.onMessage ?? undefined,
  }));
  return stringify({ name, steps: written });
}
