import { plural, printable } from "../../core/text/text.ts";
import { activityOf } from "../../tasks/describe.ts";
import type { ShownTask } from "../../tasks/show.ts";
import type { TaskView } from "../../tasks/views.ts";
import { formatCost, oneLine, paintStatus, printPaths, printTable } from "./layout.ts";
import type { Screen } from "./screen.ts";

function paintActivity(out: Screen, task: TaskView): string {
  const activity = activityOf(task);
  return activity === task.state ? paintStatus(out, task.state) : activity && out.paint("dim", activity);
}

const paintChanges = (out: Screen, { changes }: TaskView) =>
  changes?.files ? `${out.paint("green", `+${changes.additions}`)} ${out.paint("red", `-${changes.deletions}`)}` : "";

export function printTaskLine(out: Screen, task: TaskView): void {
  const facts = [oneLine(task.step), paintActivity(out, task), paintChanges(out, task), formatCost(task.costUsd)];
  out.line(`${out.paint("bold", `#${task.number} ${oneLine(task.title)}`)}  ${facts.filter(Boolean).join(" · ")}`);
}

export function printTasks(out: Screen, tasks: readonly TaskView[]): void {
  const rows = tasks.map((task) => [
    out.paint("bold", `#${task.number}`),
    oneLine(task.step),
    paintActivity(out, task),
    paintChanges(out, task),
    formatCost(task.costUsd),
    oneLine(task.title) + (task.subtasks.total > 0 ? ` (${task.subtasks.done}/${task.subtasks.total})` : ""),
  ]);
  printTable(out, rows, ["TASK", "STEP", "STATE", "LINES", "COST", "TITLE"]);
}

export function printTask(
  out: Screen,
  { task, parent, plan, folder, checkouts, sessions, subtasks, files }: ShownTask,
): void {
  const section = (title: string, hasAny: unknown, print: () => void) => {
    if (!hasAny) return;
    out.line(`\n${out.paint("bold", title)}`);
    print();
  };
  const text = (words: string) => () =>
    out.line(
      printable(words)
        .trim()
        .replace(/^(?=.)/gm, "  "),
    );
  const table = (rows: string[][]) => () =>
    printTable(
      out,
      rows.map(([first, ...rest]) => [`  ${first}`, ...rest]),
    );

  printTaskLine(out, task);
  if (parent) out.line(out.paint("dim", `Part of #${parent.number} ${oneLine(parent.title)}`));
  section("No agent was started", task.problem, text(`${task.problem?.message} ${task.problem?.hint}`));
  section("Description", task.description.trim(), text(task.description));
  section("Plan", plan.trim(), text(plan));
  section(
    folder ? `Checkouts, in ${printable(folder)}` : "Checkouts",
    checkouts.length,
    table(
      checkouts.map(({ name, branch, baseBranch }) => [
        oneLine(name),
        oneLine(`${branch ?? "a new branch"}, from ${baseBranch}`),
      ]),
    ),
  );
  section(
    "Sessions",
    sessions.length,
    table(
      sessions.map(({ name, status, usage, title }) => [
        name,
        paintStatus(out, status),
        formatCost(usage.costUsd),
        oneLine(title),
      ]),
    ),
  );
  section(
    "Subtasks",
    subtasks.length,
    table(
      subtasks.map((each) => [`#${each.number}`, oneLine(each.step), paintActivity(out, each), oneLine(each.title)]),
    ),
  );
  section(`Unmerged: ${plural(files.length, "file")}`, files.length, () =>
    printPaths(
      out,
      files.map(({ path }) => path),
    ),
  );
  if (task.unsentComments > 0) out.line(`\n${plural(task.unsentComments, "review comment")} not sent yet.`);
}
