import type { Scope } from "../app/scope.ts";
import type { PullRequestOptions, PullRequestResult } from "../sessions/pull-requests/open.ts";
import type { RemovalConsent } from "../sessions/removal/consent.ts";
import type { Runtime } from "../sessions/runtime.ts";
import type { Diff } from "../sessions/work/diff.ts";
import type { Merged, MergeOptions } from "../sessions/work/merge.ts";
import type { DraftOptions, MessageDraft } from "../sessions/work/messages/draft.ts";
import type { TaskRecord } from "../store/board/tasks.ts";
import { dueStarts } from "../tasks/automation.ts";
import { createTask, type NewTask } from "../tasks/create.ts";
import { checkoutHere } from "../tasks/files/checkouts.ts";
import { openTaskPullRequests } from "../tasks/files/pull-requests.ts";
import { addRepository } from "../tasks/files/repositories.ts";
import { diffTask, draftTaskMessage, mergeTask } from "../tasks/files/work.ts";
import { findTask } from "../tasks/find.ts";
import { removeTasks } from "../tasks/remove.ts";
import { type ShownTask, showTask } from "../tasks/show.ts";
import { type StartOptions, startSession } from "../tasks/start.ts";
import { undoRemoveTask } from "../tasks/undo-remove.ts";
import { editTask, setPlan, type TaskEdit } from "../tasks/update.ts";
import { listTasks, type TaskView, viewTask } from "../tasks/views.ts";
import type { RunResult } from "../views/result.ts";
import { checkRunOptions, type RunOptions } from "./options.ts";

/** A task, its id, or its number. */
export type TaskRef = Pick<TaskView, "id"> | string | number;

interface Links {
  readonly parent?: TaskRef | null;
  readonly blockedBy?: readonly TaskRef[];
}

export interface AddTaskOptions extends Omit<NewTask, "repositories" | keyof Links>, Links {
  /** A checkout for each. `base` is by default the branch that is checked out at `path`. */
  readonly repos?: readonly (string | { readonly path: string; readonly base?: string; readonly branch?: string })[];
}

export interface UpdateTaskOptions extends Omit<TaskEdit, "repositories" | keyof Links>, Links {}

type Stoppable = Pick<RunOptions, "signal">;

const idOf = (task: TaskRef) => (typeof task === "object" ? task.id : String(task));

const linksOf = ({ parent, blockedBy }: Links) => ({
  parent: parent === undefined || parent === null ? parent : idOf(parent),
  blockedBy: blockedBy?.map(idOf),
});

/** The board. A step's pending agent is started by `runDue`, or by a server on the same store. */
export class Tasks {
  readonly #scope: Scope;

  /** @internal */
  constructor(scope: Scope) {
    this.#scope = scope;
  }

  add({ repos, ...options }: AddTaskOptions): Promise<TaskView> {
    return this.#scope.run(async (runtime) => {
      const checkouts = repos?.map((repo) => checkoutHere(runtime, typeof repo === "string" ? { path: repo } : repo));
      const repositories = checkouts && (await Promise.all(checkouts));
      return viewTask(runtime, (await createTask(runtime, { ...options, ...linksOf(options), repositories })).id);
    });
  }

  /** In the board's order: all of them, or one repository's. */
  list(options: { readonly repo?: string; readonly includeArchived?: boolean } = {}): Promise<TaskView[]> {
    const { repo, includeArchived } = options;
    return this.#scope.run(async (runtime) => {
      const repositoryId = repo === undefined ? undefined : (await addRepository(runtime, repo)).id;
      return listTasks(runtime, { repositoryId, includeArchived });
    });
  }

  show(task: TaskRef): Promise<ShownTask> {
    return this.#scope.run((runtime) => showTask(runtime, idOf(task)));
  }

  /** Edits it, moves it to a `step`, or archives it. */
  update(task: TaskRef, options: UpdateTaskOptions): Promise<TaskView> {
    return this.#on(task, async (runtime, record) =>
      viewTask(runtime, (await editTask(runtime, record, { ...options, ...linksOf(options) })).id),
    );
  }

  setPlan(task: TaskRef, plan: string): Promise<void> {
    return this.#on(task, async (runtime, record) => void (await setPlan(runtime, record, plan)));
  }

  /** Starts a session on it, and resolves when that run has ended or waits. */
  start(task: TaskRef, { signal, ...options }: StartOptions & Stoppable = {}): Promise<RunResult> {
    return this.#on(task, async (runtime, record) => {
      checkRunOptions({ signal });
      const { session, row } = await startSession(runtime, record, options);
      return runtime.runs.attach(session, row, { signal }).result;
    });
  }

  /** Runs the agents that are due, one after another, until none is. With a server on the store, it leaves them to that. */
  runDue({ signal }: Stoppable = {}): Promise<RunResult[]> {
    return this.#scope.run(async (runtime) => {
      checkRunOptions({ signal });
      const results: RunResult[] = [];
      const isStopped = () => signal?.aborted || this.#scope.signal.aborted;
      for await (const { session, row } of dueStarts(runtime, { isStopped }))
        results.push(await runtime.runs.attach(session, row, { signal }).result);
      return results;
    });
  }

  diff(task: TaskRef): Promise<Diff> {
    return this.#on(task, async (runtime, record) => {
      const { sandbox: _, ranges: _ranges, ...diff } = await diffTask(runtime, record);
      return diff;
    });
  }

  /** Has the model draft a message, for a person to read. */
  draftMessage(task: TaskRef, options: DraftOptions): Promise<MessageDraft> {
    return this.#on(task, (runtime, record) => draftTaskMessage(runtime, record, options));
  }

  /** Gives one result for each checkout. */
  merge(task: TaskRef, options?: MergeOptions): Promise<Merged[]> {
    return this.#on(task, (runtime, record) => mergeTask(runtime, record, options));
  }

  /** Opens or updates one for each checkout that has work. Its sessions give their status and feedback. */
  openPullRequest(task: TaskRef, options?: PullRequestOptions): Promise<PullRequestResult> {
    return this.#on(task, (runtime, record) => openTaskPullRequests(runtime, record, options));
  }

  remove(task: TaskRef, options?: RemovalConsent): Promise<void> {
    return this.#on(task, (runtime, record) => removeTasks(runtime, [record], options));
  }

  /** Brings back a task that has been removed, with its sessions, until the next `gc`. */
  undoRemove(task: TaskRef): Promise<TaskView> {
    return this.#scope.run(async (runtime) => viewTask(runtime, (await undoRemoveTask(runtime, idOf(task))).id));
  }

  #on<Value>(task: TaskRef, work: (runtime: Runtime, record: TaskRecord) => Promise<Value>): Promise<Value> {
    return this.#scope.run(async (runtime) => work(runtime, await findTask(runtime.store.db, idOf(task))));
  }
}
