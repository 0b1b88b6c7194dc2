import { basename } from "node:path";
import type { EngineRuntime } from "../runs/engines/engine.ts";
import type { FileDiff } from "../sessions/work/diff.ts";
import type { SessionView } from "../views/session.ts";
import { diffTask, taskFolderOf } from "./files/work.ts";
import { findTask } from "./find.ts";
import { sessionsOf, viewTaskSessions } from "./sessions.ts";
import { listTasks, type TaskView, viewTask } from "./views.ts";

export interface ShownTask {
  readonly task: TaskView;
  readonly parent: TaskView | null;
  readonly plan: string;
  /** Null while the task has no folder on disk. */
  readonly folder: string | null;
  /** `branch` is null until the first session names it. */
  readonly checkouts: readonly { readonly name: string; readonly branch: string | null; readonly baseBranch: string }[];
  readonly sessions: readonly SessionView[];
  readonly subtasks: readonly TaskView[];
  /** The task's unmerged work. */
  readonly files: readonly FileDiff[];
}

/** All about one task, by id or by number. */
export async function showTask(runtime: EngineRuntime, given: string): Promise<ShownTask> {
  const { db } = runtime.store;
  const record = await findTask(db, given);
  const { files, sandbox } = await diffTask(runtime, record, { brief: true });
  const task = await viewTask(runtime, record.id);
  return {
    task,
    parent: task.parentId ? await viewTask(runtime, task.parentId) : null,
    plan: record.plan,
    folder: sandbox?.hasFolder ? taskFolderOf(sandbox) : null,
    checkouts: task.repositories.map(({ name, baseBranch, checkoutBranch }, position) => {
      const made = sandbox?.checkouts[position];
      return { name: made ? basename(made.folder) : name, branch: made?.record.branch ?? checkoutBranch, baseBranch };
    }),
    sessions: await viewTaskSessions(runtime, await sessionsOf(db, record)),
    subtasks: await listTasks(runtime, { parentId: record.id }),
    files,
  };
}
