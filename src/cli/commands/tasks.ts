import { existsSync } from "node:fs";
import { nonEmpty } from "../../core/groups.ts";
import { plural } from "../../core/text/text.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { currentRepository } from "../../sessions/find.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { nothingToMerge } from "../../sessions/work/merge.ts";
import type { TaskRecord } from "../../store/board/tasks.ts";
import type { WithStore } from "../../store/store.ts";
import { dueStarts, dueWithoutServer } from "../../tasks/automation.ts";
import { createTask, type NewTask } from "../../tasks/create.ts";
import { type CheckoutChoice, checkoutHere } from "../../tasks/files/checkouts.ts";
import { folderAt } from "../../tasks/files/repositories.ts";
import { draftTaskMessage, mergeTask } from "../../tasks/files/work.ts";
import { findTask } from "../../tasks/find.ts";
import { showTask } from "../../tasks/show.ts";
import { type Started, type StartOptions, startSession } from "../../tasks/start.ts";
import { editTask } from "../../tasks/update.ts";
import { listTasks, viewTask } from "../../tasks/views.ts";
import type { Cli } from "../cli.ts";
import { type CommitFlags, commitAsEdited } from "../edit-commit.ts";
import { oneLine, printNext, printPaths } from "../print/layout.ts";
import { outcomes } from "../print/outcome.ts";
import { printTask, printTaskLine, printTasks } from "../print/tasks.ts";
import { showRun } from "../show-run.ts";

async function find(cli: Cli, given: string): Promise<[Runtime, TaskRecord]> {
  const runtime = await cli.open();
  return [runtime, await findTask(runtime.store.db, given)];
}

type AddFlags = Omit<NewTask, "title" | "repositories"> & { readonly repo?: string[] };

export async function add(cli: Cli, title: string, description: string | undefined, flags: AddFlags): Promise<void> {
  const { repo, ...fields } = flags;
  const runtime = await cli.open();
  const repositories: CheckoutChoice[] = [];
  for (const given of repo ?? (fields.parent ? [] : ["."])) repositories.push(await checkoutOf(runtime, given));
  const task = await createTask(runtime, { ...fields, title, description, repositories: nonEmpty(repositories) });
  await showTaskRuns(cli, task);
}

/** `PATH`, `PATH@BASE`, `PATH:BRANCH` or `PATH@BASE:BRANCH`. A folder's own name may hold either sign. */
async function checkoutOf(runtime: SandboxRuntime, given: string): Promise<CheckoutChoice> {
  const ends = [...Array.from(given.matchAll(/[@:]/g), ({ index }) => index), given.length];
  const end = ends.findLast((each) => existsSync(folderAt(runtime, given.slice(0, each)))) ?? ends[0];
  const [, base, branch] = /^(?:@([^:]*))?(?::(.*))?$/s.exec(given.slice(end)) ?? [];
  return checkoutHere(runtime, { path: given.slice(0, end), base, branch });
}

export async function start(cli: Cli, given: string, prompt: string | undefined, options: StartOptions): Promise<void> {
  const [runtime, task] = await find(cli, given);
  await showTaskRuns(cli, task, await startSession(runtime, task, { prompt, ...options }));
}

export async function move(
  cli: Cli,
  given: string,
  words: string[],
  { position }: { position?: number },
): Promise<void> {
  const [runtime, task] = await find(cli, given);
  await showTaskRuns(cli, await editTask(runtime, task, { step: words.join(" "), position: position && position - 1 }));
}

/** Stays with the runs that follow, the subtasks' too, unless a server is there to start them. Then says where it stands. */
async function showTaskRuns(cli: Cli, { id }: TaskRecord, first?: Started): Promise<void> {
  const runtime = await cli.open();
  async function showStart({ session, row, task }: Started): Promise<void> {
    const facts = [`task ${task.number}`];
    await showRun(cli, session, (how) => runtime.runs.attach(session, row, how), { isPart: true, facts });
    if (!cli.json) cli.out.line();
  }
  if (first) await showStart(first);
  const isStopped = () => process.exitCode === outcomes.stopped.exitCode;
  for await (const started of dueStarts(runtime, { taskId: id, isStopped })) await showStart(started);

  const view = await viewTask(runtime, id);
  cli.result(view, (out) => {
    printTaskLine(out, view);
    if (view.sessionCount === 0 && !view.startPending && view.waitsFor.length === 0 && !view.skippedStart)
      printNext(out, [[`offshoot task start ${view.number}`, "start an agent on it"]]);
  });
  if (view.problem) {
    cli.explain(view.problem);
    process.exitCode ||= 1;
  }
  await noteDue(cli, runtime);
}

async function noteDue(cli: Cli, runtime: WithStore): Promise<void> {
  for (const { number } of (await dueWithoutServer(runtime)).slice(0, 10))
    cli.notice(`Task ${number} is ready for its agent. Run 'offshoot task start ${number}', or 'offshoot serve'.`);
}

export async function list(cli: Cli, flags: { all?: boolean; archived?: boolean }): Promise<void> {
  const runtime = await cli.open();
  const repositoryId = flags.all ? undefined : (await currentRepository(runtime))?.id;
  const tasks =
    flags.all || repositoryId ? await listTasks(runtime, { repositoryId, includeArchived: flags.archived }) : [];
  cli.result(tasks, (out) => {
    if (tasks.length > 0) return printTasks(out, tasks);
    out.line(flags.all ? "There are no tasks." : "There are no tasks here.");
    printNext(out, [[`offshoot task add "…"`, "add one"]]);
  });
  await noteDue(cli, runtime);
}

export async function show(cli: Cli, given: string): Promise<void> {
  const shown = await showTask(await cli.open(), given);
  cli.result(shown, (out) => printTask(out, shown));
}

export async function merge(cli: Cli, given: string, flags: CommitFlags): Promise<void> {
  const [runtime, task] = await find(cli, given);
  const merged = await commitAsEdited(cli, flags, {
    kind: "merge",
    draft: (options) => draftTaskMessage(runtime, task, options),
    commit: (options) => mergeTask(runtime, task, options),
  });
  for (const warning of merged.flatMap(({ warnings }) => warnings)) cli.notice(warning);
  const view = await viewTask(runtime, task.id);
  cli.result({ task: view, merged }, (out) => {
    for (const { dir, into, commit, files, warnings } of merged) {
      const what = dir ? oneLine(dir) : `task ${task.number}`;
      const done = commit && out.paint("green", `Merged ${what} into ${oneLine(into)}, as ${commit.slice(0, 10)}`);
      if (done) out.line(`${done}, with ${plural(files.length, "file")}:`);
      else out.line(nothingToMerge({ into: oneLine(into), warnings }, `the work of ${what}`));
      printPaths(out, files);
    }
    printTaskLine(out, view);
  });
  await noteDue(cli, runtime);
}

export async function archive(cli: Cli, given: string, { undo = false }): Promise<void> {
  await cli.open({ freesSpace: !undo });
  const [runtime, task] = await find(cli, given);
  const view = await viewTask(runtime, (await editTask(runtime, task, { archived: !undo })).id);
  cli.result(view, (out) => printTaskLine(out, view));
  await noteDue(cli, runtime);
}
