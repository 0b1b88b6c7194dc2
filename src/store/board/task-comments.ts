import { markChanged } from "../coordination/changes.ts";
import { camelCased, fromJson, putRow, toJson } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { taskTopic } from "./tasks.ts";

/** The version of a file in which a comment's line numbers count. */
export interface Anchor {
  readonly checkpointId: string;
  /** One side of that checkpoint's diff, as a git tree or commit. */
  readonly tree: string;
  readonly path: string;
}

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
  /** Null if that version is not known, as for a comment from store 10. */
  readonly anchor: Anchor | null;
  readonly body: string;
  readonly sentAt: number | null;
  /** The entry of the message in which it was sent. */
  readonly promptId: string | null;
  readonly createdAt: number;
}

/** If the comment exists, only `body`, `sentAt` and `promptId` change. */
export async function putComment(tx: Db, comment: Comment): Promise<void> {
  const { id, taskId, path, side, line, startLine, quote, anchor, body, sentAt, promptId, createdAt } = comment;
  const fixed = { task_id: taskId, path, side, line, start_line: startLine, quote, created_at: createdAt };
  const changing = { body, sent_at: sentAt, prompt_id: promptId };
  await putRow(tx, "task_comments", { id }, { ...fixed, anchor: toJson(anchor), ...changing }, changing);
  markChanged(tx, taskTopic(taskId));
}

/** For a message that was taken back before the agent got it. */
export async function unsendComments(tx: Db, promptId: string): Promise<void> {
  const update = tx.updateTable("task_comments").set({ sent_at: null, prompt_id: null });
  const [row] = await update.where("prompt_id", "=", promptId).returning("task_id").execute();
  if (row) markChanged(tx, taskTopic(row.task_id));
}

export async function deleteComment(tx: Db, { id, taskId }: Comment): Promise<void> {
  await tx.deleteFrom("task_comments").where("id", "=", id).execute();
  markChanged(tx, taskTopic(taskId));
}

/** Lists a task's comments, the oldest first. */
export async function readComments(db: Db, taskId: string): Promise<Comment[]> {
  const query = db.selectFrom("task_comments").selectAll().where("task_id", "=", taskId).orderBy("number");
  return (await query.execute()).map(({ number: _, ...row }) => ({ ...camelCased(row), anchor: fromJson(row.anchor) }));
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
