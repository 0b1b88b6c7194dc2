// Brings back a task that was removed, onto a board that may have changed since.
import { OffshootError } from "../core/errors.ts";
import type { SandboxRuntime } from "../sandbox/system/runtime.ts";
import { findRemoved, insertSessions, undoRemoval } from "../sessions/removal/undo.ts";
import {
  countCards,
  getTask,
  readBlockers,
  shiftCards,
  type TaskRecord,
  type TaskRepository,
  updateTask,
} from "../store/board/tasks.ts";
import { readWorkflows } from "../store/board/workflows.ts";
import {
  insertSaved,
  listRemoved,
  putRemoved,
  type RemovedRecord,
  type TaskLink,
} from "../store/conversation/removed.ts";
import type { Db } from "../store/db/schema.ts";
import { getRepository } from "../store/files/repositories.ts";
import { startBoardChange } from "./board/change.ts";
import { blockBy, checkParent } from "./board/links.ts";
import { displace } from "./board/moves.ts";
import { findTask, findWorkflow } from "./find.ts";

/** `given` is the task's number or its id. */
export async function undoRemoveTask(runtime: SandboxRuntime, given: string): Promise<TaskRecord> {
  const [removed] = await findRemoved(runtime.store.db, "task", given.replace(/^#(?=\d+$)/, ""));
  await undoRemoval(runtime, removed, {
    async write(tx, group) {
      await startBoardChange(tx);
      const task = group.find(({ id }) => id === removed.id) ?? removed;
      await insertCard(tx, task);
      await insertSessions(tx, group);
      for (const link of task.links) await relink(tx, link);
    },
  });
  return findTask(runtime.store.db, removed.id);
}

/** The card gets its old position. If its step is gone it goes to the first one, and no agent is started. */
async function insertCard(tx: Db, removed: RemovedRecord): Promise<void> {
  for (const row of removed.rows.tasks ?? []) {
    const workflow = (await readWorkflows(tx)).find(({ id }) => id === row.workflow_id) ?? (await findWorkflow(tx));
    const step = workflow.steps.find(({ id }) => id === row.step_id) ?? workflow.steps[0];
    const column = { workflowId: workflow.id, stepId: step.id };
    const position = Math.min(row.position, await countCards(tx, column));
    if (!row.archived) await shiftCards(tx, column, position, 1);
    const repositories: TaskRepository[] = [];
    for (const each of JSON.parse(row.repositories) as TaskRepository[])
      if (await getRepository(tx, { id: each.repositoryId })) repositories.push(each);
    const place = { workflow_id: workflow.id, step_id: step.id, position, parent_id: null };
    const task = { ...row, ...place, repositories: JSON.stringify(repositories) };
    await insertSaved(tx, removed, { ...removed.rows, tasks: [task] });
    if (workflow.id !== row.workflow_id || step.id !== row.step_id)
      await displace(tx, await findTask(tx, row.id), step);
  }
}

async function relink(tx: Db, link: TaskLink): Promise<void> {
  const [from, to] = [await getTask(tx, { id: link.from }), await getTask(tx, { id: link.to })];
  if (!from || !to) {
    // The other task takes the link over, in case it comes back too.
    const [other] = await listRemoved(tx, { kind: "task", called: from ? link.to : link.from });
    return other && putRemoved(tx, { ...other, links: [...other.links, link] });
  }
  try {
    if (link.kind === "blocker") await blockBy(tx, from, [...((await readBlockers(tx)).get(from.id) ?? []), to.id]);
    if (link.kind === "blocker" || !from.parentId)
      await updateTask(tx, from.id, link.kind === "parent" ? { parentId: await checkParent(tx, from, to.id) } : {});
  } catch (error) {
    // The link is dropped, since it would close a cycle with links that were made later.
    if (!(error instanceof OffshootError && error.code === "bad_input")) throw error;
  }
}
