import type { Selectable } from "kysely";
import type { Failure } from "../../core/errors.ts";
import { groupBy } from "../../core/groups.ts";
import { markChanged } from "../coordination/changes.ts";
import { addRow, camelCased, findRow, fromJson, toJson, updateRows } from "../db/rows.ts";
import type { Db, Schema } from "../db/schema.ts";
import { type AgentStart, workflowTopic } from "./workflows.ts";

export interface TaskRepository {
  readonly repositoryId: string;
  readonly baseBranch: string;
  /** The branch to work on, in place of one that is named after the task. */
  readonly checkoutBranch: string | null;
}

/** A start that is pending. It is cleared in the transaction that accepts its prompt, so it is made once. */
export interface PendingStart extends AgentStart {
  readonly key: string;
  /** Somebody asked for the start, so it outlasts a move. Otherwise it belongs to the step. */
  readonly asked?: true;
}

export interface ChangeCounts {
  readonly files: number;
  readonly additions: number;
  readonly deletions: number;
}

export interface TaskRecord {
  readonly id: string;
  /** The number that people know the task by. It is never used twice. */
  readonly number: number;
  readonly title: string;
  readonly description: string;
  readonly plan: string;
  readonly workflowId: string;
  readonly stepId: string;
  /** The task's position in its step, from 0. An archived task takes up none. */
  readonly position: number;
  readonly parentId: string | null;
  /** Null before its first session. */
  readonly sandboxId: string | null;
  readonly agent: string | null;
  readonly model: string | null;
  readonly repositories: readonly TaskRepository[];
  readonly pendingStart: PendingStart | null;
  /** How often automation and agents have started work since a person last did. */
  readonly unattended: number;
  /** Why the task's last start was given up. `isSkip` says that nothing failed: there was only no start to make. */
  readonly problem: (Failure & { readonly isSkip?: true }) | null;
  /** Caches the size of the task's diff at one checkpoint. */
  readonly changes: { readonly checkpointId: string; readonly counts: ChangeCounts } | null;
  readonly archived: boolean;
  readonly createdAt: number;
  readonly updatedAt: number;
}

export type TaskChanges = Partial<Omit<TaskRecord, "id" | "number" | "changes" | "createdAt" | "updatedAt">>;

/** Wakes on a change to a task's row, comments or blockers, and when one of its runs starts or ends. */
export const taskTopic = (id: string): string => `task:${id}`;

const toRecord = (row: Selectable<Schema["tasks"]>): TaskRecord => ({
  ...camelCased(row),
  repositories: JSON.parse(row.repositories),
  pendingStart: fromJson(row.pending_start),
  problem: fromJson(row.problem),
  changes: fromJson(row.changes),
  archived: Boolean(row.archived),
});

/** Keeps all other writers of the board out until `tx` ends. Steps, order and blockers each span many rows. */
export async function lockBoard(tx: Db): Promise<void> {
  await tx
    .updateTable("board")
    .set((row) => ({ last_number: row.ref("last_number") }))
    .execute();
}

export async function insertTask(
  tx: Db,
  task: TaskChanges & Pick<TaskRecord, "id" | "title" | "workflowId" | "stepId" | "position">,
): Promise<TaskRecord> {
  const { last_number: number } = await tx
    .updateTable("board")
    .set((row) => ({ last_number: row("last_number", "+", 1) }))
    .returning("last_number")
    .executeTakeFirstOrThrow();
  const { id, title, workflowId, stepId, position } = task;
  const blank = { description: "", plan: "", repositories: "[]", unattended: 0, archived: 0, updated_at: 0 };
  const given = { id, number, title, workflow_id: workflowId, step_id: stepId, position };
  await addRow(tx, "tasks", { ...blank, ...given, created_at: Date.now() });
  return updateTask(tx, id, task);
}

/** The task must exist, which holding the board's lock since reading it ensures. */
export async function updateTask(tx: Db, id: string, changes: TaskChanges): Promise<TaskRecord> {
  const { title, description, plan, position, agent, model, unattended, archived } = changes;
  const row = await tx
    .updateTable("tasks")
    .set({
      title,
      description,
      plan,
      position,
      agent,
      model,
      unattended,
      workflow_id: changes.workflowId,
      step_id: changes.stepId,
      parent_id: changes.parentId,
      sandbox_id: changes.sandboxId,
      repositories: toJson(changes.repositories) ?? undefined,
      pending_start: toJson(changes.pendingStart),
      problem: toJson(changes.problem),
      archived: archived === undefined ? undefined : Number(archived),
      updated_at: Date.now(),
    })
    .where("id", "=", id)
    .returningAll()
    .executeTakeFirstOrThrow();
  markChanged(tx, taskTopic(id));
  return toRecord(row);
}

export async function rememberChanges(db: Db, id: string, changes: TaskRecord["changes"]): Promise<void> {
  await updateRows(db, "tasks", { id }, { changes: toJson(changes) });
}

export async function deleteTask(tx: Db, id: string): Promise<void> {
  await tx.deleteFrom("tasks").where("id", "=", id).execute();
  markChanged(tx, taskTopic(id));
}

export async function getTask(
  db: Db,
  by: { id: string } | { number: number } | { sandboxId: string },
): Promise<TaskRecord | undefined> {
  const match = "sandboxId" in by ? { sandbox_id: by.sandboxId } : by;
  const query = db.selectFrom("tasks").selectAll();
  const row = await query.where((where) => where.and(match)).executeTakeFirst();
  return row && toRecord(row);
}

export interface TaskFilter {
  readonly id?: string;
  readonly workflowId?: string;
  readonly stepId?: string;
  readonly parentId?: string;
  readonly hasPendingStart?: true;
}

/** Lists tasks, the oldest first. */
export async function readTasks(db: Db, filter: TaskFilter = {}): Promise<TaskRecord[]> {
  let query = db.selectFrom("tasks").selectAll().orderBy("number");
  if (filter.id) query = query.where("id", "=", filter.id);
  if (filter.workflowId) query = query.where("workflow_id", "=", filter.workflowId);
  if (filter.stepId) query = query.where("step_id", "=", filter.stepId);
  if (filter.parentId) query = query.where("parent_id", "=", filter.parentId);
  if (filter.hasPendingStart) query = query.where("pending_start", "is not", null);
  return (await query.execute()).map(toRecord);
}

/** Where a task stands, and no more. */
export type Standing = Pick<TaskRecord, "id" | "number" | "parentId" | "workflowId" | "stepId" | "archived">;

export async function readStandings(db: Db): Promise<Standing[]> {
  const rows = await db
    .selectFrom("tasks")
    .select(["id", "number", "parent_id as parentId", "workflow_id as workflowId", "step_id as stepId", "archived"])
    .execute();
  return rows.map((row) => ({ ...row, archived: Boolean(row.archived) }));
}

type Column = Pick<TaskRecord, "workflowId" | "stepId">;

export async function countCards(db: Db, { workflowId, stepId }: Column): Promise<number> {
  const { count } = await db
    .selectFrom("tasks")
    .select((select) => select.fn.countAll<number>().as("count"))
    .where((where) => where.and({ workflow_id: workflowId, step_id: stepId, archived: 0 }))
    .executeTakeFirstOrThrow();
  return count;
}

/** Moves a step's cards from the position `from` onwards, to open a gap or to close one. */
export async function shiftCards(tx: Db, { workflowId, stepId }: Column, from: number, by: 1 | -1): Promise<void> {
  const { numUpdatedRows } = await tx
    .updateTable("tasks")
    .set((row) => ({ position: row("position", "+", by) }))
    .where((where) => where.and({ workflow_id: workflowId, step_id: stepId, archived: 0 }))
    .where("position", ">=", from)
    .executeTakeFirst();
  if (numUpdatedRows > 0n) markChanged(tx, workflowTopic(workflowId));
}

/** The ids of the tasks that each task waits for. */
export async function readBlockers(db: Db): Promise<Map<string, string[]>> {
  const byTask = groupBy(await db.selectFrom("task_blockers").selectAll().execute(), (row) => row.task_id);
  return new Map([...byTask].map(([id, rows]) => [id, rows.map((row) => row.blocker_id)]));
}

export async function setBlockers(tx: Db, id: string, blockerIds: readonly string[]): Promise<void> {
  await tx.deleteFrom("task_blockers").where("task_id", "=", id).execute();
  const rows = blockerIds.map((blocker_id) => ({ task_id: id, blocker_id }));
  if (rows.length > 0) await tx.insertInto("task_blockers").values(rows).execute();
}

const withSandboxes = (db: Db) => db.selectFrom("tasks").innerJoin("sandboxes", "sandboxes.id", "tasks.sandbox_id");

/** The latest checkpoint of each task that has a sandbox. */
export async function checkpointsByTask(db: Db): Promise<Map<string, string>> {
  const rows = await withSandboxes(db).select(["tasks.id", "sandboxes.checkpoint_id"]).execute();
  return new Map(rows.map((row) => [row.id, row.checkpoint_id]));
}

/** Tasks' sandboxes that have a pending row. */
export async function sandboxesInMidChange(db: Db): Promise<string[]> {
  const rows = await withSandboxes(db).select("sandboxes.id").where("sandboxes.pending", "is not", null).execute();
  return rows.map(({ id }) => id);
}

/** Takes a repository off the board's list. False if a session, a checkout or a race still names it. */
export async function deleteUnusedRepository(tx: Db, id: string): Promise<boolean> {
  for (const table of ["sessions", "checkouts", "races"] as const)
    if (await findRow(tx, table, { repository_id: id })) return false;
  await tx.deleteFrom("repositories").where("id", "=", id).execute();
  return true;
}
