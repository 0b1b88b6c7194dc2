import { ArrowDown, ArrowUp, Plus, X } from "lucide-react";
import type { Step, WorkflowFields } from "offshoot/client";
import { AgentFields } from "../api/agents.tsx";
import { Button, Checkbox, Field, FieldRow, IconButton, Input, Select, Textarea } from "../ui/index.ts";
import css from "./workflow.module.css";

interface StepsDraft {
  name: string;
  steps: Step[];
}

type Start = NonNullable<Step["on_enter"]>;

const moves = [
  { key: "on_complete", label: "When a run completes" },
  { key: "on_failure", label: "When a run fails" },
  { key: "on_message", label: "When you send a message" },
] as const;

/** Stands for the id of a step that has not been saved. No real id has it. */
const unsaved = "new:";

/** A new step's id is made from its name, unless that is taken: a step that was renamed keeps the id of its old name. */
function idsOf(steps: readonly Step[]): Map<string | null, string> {
  const ids = new Map<string | null, string>(steps.map(({ id }) => [id, id]));
  for (const { id, name } of steps.filter(({ id }) => id.startsWith(unsaved))) {
    const slug =
      name
        .toLowerCase()
        .match(/[\p{L}\p{M}\p{N}]{1,24}/gu)
        ?.slice(0, 3)
        .join("-") ?? "step";
    const taken = new Set(ids.values());
    let free = slug;
    for (let number = 2; taken.has(free); number++) free = `${slug}-${number}`;
    ids.set(id, free);
  }
  return ids;
}

/** The steps as they are saved. A move to a step that has been removed is dropped. */
export function stepsToSave(steps: readonly Step[]): WorkflowFields["steps"] {
  const ids = idsOf(steps);
  return steps.map((step) => ({
    ...step,
    ...Object.fromEntries(moves.map(({ key }) => [key, ids.get(step[key])])),
    id: ids.get(step.id),
    on_enter: step.on_enter && { ...step.on_enter, prompt: step.on_enter.prompt?.trim() || undefined },
  }));
}

function newStep(): Step {
  const id = unsaved + Math.random();
  return { id, name: "", done: false, on_enter: null, on_complete: null, on_failure: null, on_message: null };
}

export function StepsForm({ value, onChange }: { value: StepsDraft; onChange: (value: StepsDraft) => void }) {
  const { steps } = value;
  const setSteps = (next: Step[]) => onChange({ ...value, steps: next });
  return (
    <div className={css.steps}>
      <Field label="Workflow name">
        <Input required value={value.name} onChange={(event) => onChange({ ...value, name: event.target.value })} />
      </Field>
      {steps.map((step, index) => {
        const others = steps.toSpliced(index, 1);
        const set = (fields: Partial<Step>) => setSteps(steps.with(index, { ...step, ...fields }));
        const moveTo = (place: number) => setSteps(others.toSpliced(place, 0, step));
        return (
          <fieldset key={step.id} aria-label={`Step ${index + 1}`} className={css.step}>
            <header>
              <span>{index + 1}</span>
              <Input
                required
                aria-label="Step name"
                placeholder="Step name"
                value={step.name}
                onChange={(event) => set({ name: event.target.value })}
              />
              <IconButton
                icon={ArrowUp}
                label="Move earlier"
                disabled={index === 0}
                onClick={() => moveTo(index - 1)}
              />
              <IconButton
                icon={ArrowDown}
                label="Move later"
                disabled={index === others.length}
                onClick={() => moveTo(index + 1)}
              />
              <IconButton
                icon={X}
                label="Remove this step"
                disabled={others.length === 0}
                onClick={() => setSteps(others)}
              />
            </header>
            <StepFields step={step} others={others} set={set} />
          </fieldset>
        );
      })}
      <Button icon={Plus} onClick={() => setSteps([...steps, newStep()])}>
        Add a step
      </Button>
    </div>
  );
}

function StepFields({ step, others, set }: { step: Step; others: Step[]; set: (fields: Partial<Step>) => void }) {
  return (
    <div className={css.fields}>
      <div className={css.switches}>
        <Checkbox
          label="Start an agent when a card comes here"
          checked={step.on_enter !== null}
          onChange={(event) => set({ on_enter: event.target.checked ? { session: "new" } : null })}
        />
        <Checkbox
          label="A task here is done"
          checked={step.done}
          onChange={(event) => set({ done: event.target.checked })}
        />
      </div>
      {step.on_enter && <StartFields value={step.on_enter} onChange={(on_enter) => set({ on_enter })} />}
      <FieldRow>
        {moves.map(({ key, label }) => (
          <Field key={key} label={label}>
            <Select value={step[key] ?? ""} onChange={(event) => set({ [key]: event.target.value || null })}>
              <option value="">Stay here</option>
              {others.map(({ id, name }) => (
                <option key={id} value={id}>
                  Move to {name}
                </option>
              ))}
            </Select>
          </Field>
        ))}
      </FieldRow>
    </div>
  );
}

function StartFields({ value, onChange }: { value: Start; onChange: (value: Start) => void }) {
  return (
    <>
      <Field label="Prompt">
        <Textarea
          placeholder="Without one, a task that has had no session is sent its description."
          value={value.prompt ?? ""}
          onChange={(event) => onChange({ ...value, prompt: event.target.value })}
        />
      </Field>
      <AgentFields
        value={{ agentId: value.agent, model: value.model }}
        defaults={{ agent: "The task's own", model: "The task's own" }}
        onChange={({ agentId, model }) => onChange({ ...value, agent: agentId, model })}
      >
        <Field label="Session">
          <Select
            value={value.session}
            onChange={(event) => onChange({ ...value, session: event.target.value as Start["session"] })}
          >
            <option value="new">A new one</option>
            <option value="latest">The task's latest</option>
          </Select>
        </Field>
      </AgentFields>
    </>
  );
}
