// Tasks in words, for models and for terminals.
import { plural } from "../core/text/text.ts";
import type { TaskView } from "./views.ts";

/** What the task's agent is doing, or what keeps one from starting. Empty if there is nothing to say. */
export function activityOf({ state, startPending, waitsFor, archived }: TaskView): string {
  if (archived) return startPending ? "archived, starts when restored" : "archived";
  if (state !== "idle") return state;
  if (waitsFor.length > 0)
    return `${startPending ? "starts after" : "blocked by"} ${waitsFor.map((n) => `#${n}`).join(", ")}`;
  return startPending ? "queued" : "";
}

export function lineOf(task: TaskView): string {
  const { number, title, step, changes, subtasks, sessionCount } = task;
  const facts = [
    step,
    activityOf(task),
    sessionCount > 0 && plural(sessionCount, "session"),
    changes?.files && `${plural(changes.files, "file")} changed (+${changes.additions} -${changes.deletions})`,
    subtasks.total > 0 && `${subtasks.done} of ${plural(subtasks.total, "subtask")} done`,
  ];
  return `#${number} ${title} [${facts.filter(Boolean).join("; ")}]`;
}
