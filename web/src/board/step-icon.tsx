import type { Step, Workflow } from "offshoot/client";

/** A circle that fills as a task nears the end of its workflow. */
export function StepIcon({ step, workflow }: { step: Step; workflow: Workflow }) {
  const open = workflow.steps.filter(({ done }) => !done).map(({ id }) => id);
  const progress = open.indexOf(step.id) / open.length;
  const color = step.done ? "var(--accent)" : "var(--text-faint)";
  return (
    <svg aria-hidden="true" className="lucide" width={14} height={14} viewBox="0 0 14 14" fill="none" stroke={color}>
      <circle cx={7} cy={7} r={6} strokeWidth={1.5} fill={step.done ? color : "none"} />
      {step.done ? (
        <path d="M4.4 7.2l1.8 1.8 3.4-3.8" stroke="var(--on-accent)" strokeWidth={1.5} strokeLinecap="round" />
      ) : (
        <circle
          cx={7}
          cy={7}
          r={2}
          strokeWidth={4}
          pathLength={1}
          strokeDasharray={`${progress} 1`}
          transform="rotate(-90 7 7)"
        />
      )}
    </svg>
  );
}
