// Tasks as every surface shows them. These shapes are public: fields are added, never changed.

import { type Failure, failureFor } from "../core/errors.ts";
import { groupBy } from "../core/groups.ts";
import { addUsage, noUsage } from "../core/usage.ts";
import type { EngineRuntime } from "../runs/engines/engine.ts";
import { isDone, isOpen } from "../store/board/blockers.ts";
import { unsentCommentsByTask } from "../store/board/task-comments.ts";
import { tasksBySession } from "../store/board/task-sessions.ts";
import {
  type ChangeCounts,
  checkpointsByTask,
  readBlockers,
  readStandings,
  readTasks,
  type TaskRecord,
  type TaskRepository,
} from "../store/board/tasks.ts";
import { readWorkflows } from "../store/board/workflows.ts";
import { listSessions } from "../store/conversation/sessions.ts";
import { pullRequestsBySandbox } from "../store/files/pushes.ts";
import { listRepositories } from "../store/files/repositories.ts";
import type { WithStore } from "../store/store.ts";
import { type PullRequestView, viewPullRequest } from "../views/pull-request.ts";
import type { SessionView } from "../views/session.ts";
import { applyTaskEvents } from "./board/change.ts";
import { heldStarts } from "./board/held-starts.ts";
import { nameOfRepository } from "./files/repositories.ts";
import { countChanges } from "./files/work.ts";
import { findTask } from "./find.ts";
import { latestOf, viewTaskSessions } from "./sessions.ts";

function storedFieldsOf(task: TaskRecord) {
  const { id, number, title, description, workflowId, stepId, position, parentId, agent, model, archived } = task;
  return { id, number, title, description, workflowId, stepId, position, parentId, agent, model, archived };
}

export interface TaskView extends Readonly<ReturnType<typeof storedFieldsOf>> {
  /** The name of its step. */
  readonly step: string;
  readonly repositories: readonly (TaskRepository & { readonly name: string })[];
  readonly state: SessionView["status"];
  /** An agent will start once nothing blocks the task and none of its runs is unfinished. */
  readonly startPending: boolean;
  readonly problem: Failure | null;
  /** Why the agent of its step was not started, where that is no failure. */
  readonly skippedStart: Failure | null;
  /** The tasks whose agents start once this one is done, archived or deleted. */
  readonly holdsBack: readonly { readonly number: number; readonly title: string }[];
  /** Null before its first session. */
  readonly changes: ChangeCounts | null;
  /** The latest checkpoint of its files. */
  readonly checkpoint: string | null;
  /** One for each checkout that has one. */
  readonly pullRequests: readonly PullRequestView[];
  readonly costUsd: number | null;
  readonly sessionCount: number;
  /** The session that is waiting, running or interrupted, or else the one used last. */
  readonly sessionId: string | null;
  readonly subtasks: { readonly total: number; readonly done: number };
  readonly blockedBy: readonly string[];
  /** The numbers of those blockers that are neither done nor archived. */
  readonly waitsFor: readonly number[];
  readonly unsentComments: number;
  readonly hasPlan: boolean;
  /** ISO 8601. */
  readonly createdAt: string;
  readonly updatedAt: string;
}

/** What a person can do something about comes first. */
const byUrgency = ["waiting", "running", "interrupted"] as const;

/** The number of queries is fixed, however many tasks there are. Git runs only for tasks whose files have changed. */
export async function viewTasks(runtime: EngineRuntime, tasks: readonly TaskRecord[]): Promise<TaskView[]> {
  const { db } = runtime.store;
  const only = tasks.length === 1 ? tasks[0]?.id : undefined;
  const taskIds = await tasksBySession(db, only);
  const sessionViews = await viewTaskSessions(runtime, await listSessions(db, { task: only ?? true }));
  const sessions = groupBy(sessionViews.toReversed(), ({ id }) => taskIds.get(id));
  const standings = new Map((await readStandings(db)).map((each) => [each.id, each]));
  const subtasks = groupBy([...standings.values()], ({ parentId }) => parentId);
  const repositories = new Map((await listRepositories(db)).map((each) => [each.id, nameOfRepository(each)]));
  const [workflows, blockers] = [await readWorkflows(db), await readBlockers(db)];
  const [checkpoints, unsent] = [await checkpointsByTask(db), await unsentCommentsByTask(db)];
  const pullRequests = await pullRequestsBySandbox(db);
  const heldBy = await heldStarts(db);

  async function changesOf(task: TaskRecord): Promise<ChangeCounts | null> {
    if (!task.sandboxId) return null;
    return task.changes && task.changes.checkpointId === checkpoints.get(task.id)
      ? task.changes.counts
      : countChanges(runtime, task);
  }

  const views: TaskView[] = [];
  for (const task of tasks) {
    const { id, workflowId, stepId } = task;
    const whyNot = task.problem && failureFor(runtime.caller, task.problem);
    const [problem, skippedStart] = task.problem?.isSkip ? [null, whyNot] : [whyNot, null];
    const own = sessions.get(id) ?? [];
    const urgent = byUrgency.flatMap((status) => own.filter((session) => session.status === status))[0];
    const shown = urgent ?? latestOf(own);
    const children = (subtasks.get(id) ?? []).filter((child) => !child.archived || isDone(workflows, child));
    const blockedBy = (blockers.get(id) ?? [])
      .flatMap((each) => standings.get(each) ?? [])
      .sort((a, b) => a.number - b.number);
    views.push({
      ...storedFieldsOf(task),
      problem,
      skippedStart,
      holdsBack: heldBy(id).map(({ number, title }) => ({ number, title })),
      step: workflows.find((each) => each.id === workflowId)?.steps.find((each) => each.id === stepId)?.name ?? stepId,
      repositories: task.repositories.map((each) => ({ ...each, name: repositories.get(each.repositoryId) ?? "" })),
      state: urgent?.status ?? (problem ? "failed" : (shown?.status ?? "idle")),
      startPending: task.pendingStart !== null,
      changes: await changesOf(task),
      checkpoint: checkpoints.get(id) ?? null,
      pullRequests: (pullRequests.get(task.sandboxId ?? "") ?? []).map((each) => viewPullRequest(runtime.caller, each)),
      costUsd: own.map(({ usage }) => usage).reduce(addUsage, noUsage).costUsd,
      sessionCount: own.length,
      sessionId: shown?.id ?? null,
      subtasks: { total: children.length, done: children.filter((child) => isDone(workflows, child)).length },
      blockedBy: blockedBy.map((blocker) => blocker.id),
      waitsFor: blockedBy.filter((blocker) => isOpen(workflows, blocker)).map((blocker) => blocker.number),
      unsentComments: unsent.get(id) ?? 0,
      hasPlan: task.plan.trim() !== "",
      createdAt: new Date(task.createdAt).toISOString(),
      updatedAt: new Date(task.updatedAt).toISOString(),
    });
  }
  return views;
}

/** A task as it is now, by id or by number. */
export async function viewTask(runtime: EngineRuntime, given: string): Promise<TaskView> {
  await applyTaskEvents(runtime);
  const [view] = await viewTasks(runtime, [await findTask(runtime.store.db, given)]);
  return view as TaskView;
}

/** All tasks as they are now, oldest first. */
export async function currentTasks(runtime: WithStore): Promise<TaskRecord[]> {
  await applyTaskEvents(runtime);
  return readTasks(runtime.store.db);
}

export interface TaskQuery {
  readonly workflowId?: string;
  readonly stepId?: string;
  readonly parentId?: string;
  readonly repositoryId?: string;
  /** Words of its title or description, in any case and order; or its number. */
  readonly search?: string;
  readonly includeArchived?: boolean;
}

export function matching({ repositoryId, search = "", includeArchived, ...exact }: TaskQuery) {
  const words = search.toLowerCase().split(/\s+/).filter(Boolean);
  return (task: TaskRecord): boolean => {
    const text = words.length > 0 ? `#${task.number} ${task.title} ${task.description}`.toLowerCase() : "";
    return (
      (includeArchived || !task.archived) &&
      (["workflowId", "stepId", "parentId"] as const).every((key) => !exact[key] || exact[key] === task[key]) &&
      (!repositoryId || task.repositories.some((each) => each.repositoryId === repositoryId)) &&
      words.every((word) => text.includes(word))
    );
  };
}

/** Tasks in the board's order: by workflow, step and position. */
export async function listTasks(runtime: EngineRuntime, query: TaskQuery = {}): Promise<TaskView[]> {
  const tasks = (await currentTasks(runtime)).filter(matching(query));
  const columns = (await readWorkflows(runtime.store.db)).flatMap(({ id, steps }) =>
    steps.map((step) => `${id} ${step.id}`),
  );
  const columnOf = ({ workflowId, stepId }: TaskRecord) => columns.indexOf(`${workflowId} ${stepId}`);
  tasks.sort((a, b) => columnOf(a) - columnOf(b) || Number(a.archived) - Number(b.archived) || a.position - b.position);
  return viewTasks(runtime, tasks);
}
