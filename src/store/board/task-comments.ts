import { markChanged } from "../coordination/changes.ts";
import { camelCased, putRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { taskTopic } from "./tasks.ts";

/** A reviewer's remark on lines of a task's diff. */
export interface Comment {
  readonly id: string;
  readonly taskId: string;
  /** The path is relative to the sandbox's folder, as in the diff. */
  readonly path: string;
  readonly side: "old" | "new";
  readonly line: number;
  /** The first line, if the comment is about several. */
  readonly startLine: number | null;
  /** Those lines as the reviewer saw them. */
  readonly quote: string;
  readonly body: string;
  readonly sentAt: number | null;
  readonly createdAt: number;
}

/** If the comment exists, only `body` and `sentAt` change. */
export async function putComment(tx: Db, comment: Comment): Promise<void> {
  const { id, taskId, path, side, line, startLine, quote, body, sentAt, createdAt } = comment;
  const fixed = { task_id: taskId, path, side, line, start_line: startLine, quote, created_at: createdAt };
  const changing = { body, sent_at: sentAt };
  await putRow(tx, "task_comments", { id }, { ...fixed, ...changing }, changing);
  markChanged(tx, taskTopic(taskId));
}

export async function deleteComment(tx: Db, { id, taskId }: Comment): Promise<void> {
  await tx.deleteFrom("task_comments").where("id", "=", id).execute();
  markChanged(tx, taskTopic(taskId));
}

/** Lists a task's comments, the oldest first. */
export async function readComments(db: Db, taskId: string): Promise<Comment[]> {
  const query = db.selectFrom("task_comments").selectAll().where("task_id", "=", taskId).orderBy("number");
  return (await query.execute()).map(({ number: _, ...row }) => camelCased(row));
}

export async function unsentCommentsByTask(db: Db): Promise<Map<string, number>> {
  const rows = await db
    .selectFrom("task_comments")
    .select((select) => ["task_id", select.fn.countAll<number>().as("count")])
    .where("sent_at", "is", null)
    .groupBy("task_id")
    .execute();
  return new Map(rows.map((row) => [row.task_id, row.count]));
}
