import type { Step, Task } from "offshoot/client";

export interface Column {
  step: Step;
  tasks: Task[];
}

/** Where a card goes. A neighbour, unlike an index, keeps its meaning under a search and while other cards move. */
export interface Move {
  taskId: string;
  stepId: string;
  /** Undefined for the end of the column. */
  beforeId: string | undefined;
}

export const columnsOf = (steps: readonly Step[], tasks: readonly Task[]): Column[] =>
  steps.map((step) => ({
    step,
    tasks: tasks.filter((task) => task.workflow_step_id === step.id).sort((a, b) => a.position - b.position),
  }));

export function locate(columns: readonly Column[], taskId: string | undefined) {
  for (const [column, { step, tasks }] of columns.entries()) {
    const row = tasks.findIndex(({ id }) => id === taskId);
    const task = tasks[row];
    if (task) return { task, step, column, row, beforeId: tasks[row + 1]?.id };
  }
  return undefined;
}

export function withMove(columns: Column[], { taskId, stepId, beforeId }: Move): Column[] {
  const moved = locate(columns, taskId)?.task;
  if (!moved) return columns;
  return columns.map(({ step, tasks }) => {
    const others = tasks.filter((task) => task !== moved);
    if (step.id !== stepId) return { step, tasks: others };
    const index = others.findIndex(({ id }) => id === beforeId);
    return { step, tasks: others.toSpliced(index < 0 ? others.length : index, 0, moved) };
  });
}

/** Whether the task holds each word of the search. */
export function matches(task: Task, search: string): boolean {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return true;
  const text = [task.title, task.description, ...task.repositories.map(({ name }) => name)].join("\n").toLowerCase();
  return words.every((word) => word.replace(/^#/, "") === String(task.number) || text.includes(word));
}
