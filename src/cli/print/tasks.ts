import { plural, printable } from "../../core/text/text.ts";
import { activityOf } from "../../tasks/describe.ts";
import type { ShownTask } from "../../tasks/show.ts";
import type { TaskView } from "../../tasks/views.ts";
import { formatCost, oneLine, paintStatus, printPaths, printTable } from "./layout.ts";
import { paintPullRequest, printPullRequest } from "./pull-requests.ts";
import type { Screen } from "./screen.ts";

function paintActivity(out: Screen, task: TaskView): string {
  const activity = activityOf(task);
  return activity === task.state ? paintStatus(out, task.state) : activity && out.paint("dim", activity);
}

const paintChanges = (out: Screen, { changes }: TaskView) =>
  changes?.files ? `${out.paint("green", `+${changes.additions}`)} ${out.paint("red", `-${changes.deletions}`)}` : "";

const paintPullRequests = (out: Screen, { pullRequests }: TaskView) =>
  pullRequests.map((pull) => paintPullRequest(out, pull)).join(", ");

export function printTaskLine(out: Screen, task: TaskView): void {
  const facts = [
    oneLine(task.step),
    paintActivity(out, task),
    paintChanges(out, task),
    paintPullRequests(out, task),
    formatCost(task.costUsd),
  ];
  out.line(`${out.paint("bold", `#${task.number} ${oneLine(task.title)}`)}  ${facts.filter(Boolean).join(" · ")}`);
}

export function printTasks(out: Screen, tasks: readonly TaskView[]): void {
  const hasPullRequests = tasks.some(({ pullRequests }) => pullRequests.length > 0);
  const rows = tasks.map((task) => [
    out.paint("bold", `#${task.number}`),
    oneLine(task.step),
    paintActivity(out, task),
    paintChanges(out, task),
    ...(hasPullRequests ? [paintPullRequests(out, task)] : []),
    formatCost(task.costUsd),
    oneLine(task.title) + (task.subtasks.total > 0 ? ` (${task.subtasks.done}/${task.subtasks.total})` : ""),
  ]);
  printTable(out, rows, ["TASK", "STEP", "STATE", "LINES", ...(hasPullRequests ? ["PR"] : []), "COST", "TITLE"]);
}

export function printTask(out: Screen, shown: ShownTask): void {
  const { task, parent, plan, folder, checkouts, sessions, subtasks, files } = shown;
  const heading = (title: string) => out.line(`\n${out.paint("bold", title)}`);
  function text(title: string, words: string): void {
    if (!words.trim()) return;
    const body = printable(words).trim();
    heading(title);
    out.line(body.replace(/^(?=.)/gm, "  "));
  }
  function table<Item>(title: string, items: readonly Item[], cellsOf: (item: Item) => string[]): void {
    const rows = items.map(cellsOf).map(([first, ...rest]) => [`  ${first}`, ...rest]);
    if (rows.length > 0) heading(title);
    printTable(out, rows);
  }

  printTaskLine(out, task);
  if (parent) out.line(out.paint("dim", `Part of #${parent.number} ${oneLine(parent.title)}`));
  const whyNot = task.problem ?? task.skippedStart;
  if (whyNot) text("No agent was started", `${whyNot.message} ${whyNot.hint}`);
  text("Description", task.description);
  text("Plan", plan);
  table(folder ? `Checkouts, in ${printable(folder)}` : "Checkouts", checkouts, ({ name, branch, baseBranch }) => [
    oneLine(name),
    oneLine(`${branch ?? "a new branch"}, from ${baseBranch}`),
  ]);
  if (task.pullRequests.length > 0) heading("Pull requests");
  for (const pull of task.pullRequests) printPullRequest(out, pull);
  table("Sessions", sessions, ({ name, status, usage, title }) => [
    name,
    paintStatus(out, status),
    formatCost(usage.costUsd),
    oneLine(title),
  ]);
  table("Subtasks", subtasks, (each) => [
    `#${each.number}`,
    oneLine(each.step),
    paintActivity(out, each),
    oneLine(each.title),
  ]);
  const paths = files.map(({ path }) => path);
  if (paths.length > 0) heading(`Unmerged: ${plural(paths.length, "file")}`);
  printPaths(out, paths);
  if (task.unsentComments > 0) out.line(`\n${plural(task.unsentComments, "review comment")} not sent yet.`);
}
