// Which sessions are a task's, and what has happened in them that the board has yet to act on.
import type { Entry } from "../../core/entries.ts";
import type { Run } from "../../core/fold.ts";
import { markChanged } from "../coordination/changes.ts";
import { addRow, findRow, putRow } from "../db/rows.ts";
import type { Db } from "../db/schema.ts";
import { type MergedInto, putMerge } from "../files/merges.ts";
import { getTask, taskTopic } from "./tasks.ts";

export interface TaskEvent {
  readonly taskId: string;
  readonly kind: "message" | "completed" | "failed" | "merged";
}

/** `ownPromptId` is the entry of the prompt that the board has just sent, which it must not take for a person's. */
export async function linkSession(tx: Db, taskId: string, sessionId: string, ownPromptId: string): Promise<void> {
  const prompt = { own_prompt_id: ownPromptId };
  await putRow(tx, "task_sessions", { session_id: sessionId }, { task_id: taskId, ...prompt }, prompt);
}

const linkOf = (db: Db, sessionId: string) => findRow(db, "task_sessions", { session_id: sessionId });

export const taskIdOf = async (db: Db, sessionId: string): Promise<string | undefined> =>
  (await linkOf(db, sessionId))?.task_id;

/** Maps session ids to task ids, the oldest session first: of all tasks, or of one. */
export async function tasksBySession(db: Db, taskId?: string): Promise<Map<string, string>> {
  let query = db.selectFrom("task_sessions").select(["session_id", "task_id"]).orderBy("number");
  if (taskId) query = query.where("task_id", "=", taskId);
  return new Map((await query.execute()).map((row) => [row.session_id, row.task_id]));
}

/**
 * Notes a prompt or the end of a run, if the session is a task's. It commits with the entries, so the board learns of
 * each exactly once, whichever process wrote them and whatever became of it.
 */
export async function noteForTask(
  tx: Db,
  sessionId: string,
  entries: readonly Entry[],
  { before, after }: { before: Run | undefined; after: Run | undefined },
): Promise<void> {
  const prompt = entries.find(({ kind }) => kind === "user");
  const ended = (prompt || before?.phase === "open") && after?.phase !== "open" && after?.phase;
  const link = (prompt || ended) && (await linkOf(tx, sessionId));
  if (!link) return;
  for (const kind of [prompt && prompt.id !== link.own_prompt_id && "message", ended && endings[ended]]) {
    if (kind) await addRow(tx, "task_events", { task_id: link.task_id, kind });
  }
  markChanged(tx, taskTopic(link.task_id));
}

/** A run that a person stopped moves nothing. */
const endings: Partial<Record<Run["phase"], TaskEvent["kind"]>> = {
  completed: "completed",
  failed: "failed",
  max_turns: "failed",
  max_cost: "failed",
};

/** Notes that all the work of a sandbox's checkpoint has landed: for `list`, and for the board if it is a task's. */
export async function noteMerged(db: Db, sandboxId: string, into: readonly MergedInto[] = []): Promise<void> {
  await putMerge(db, sandboxId, into);
  const task = await getTask(db, { sandboxId });
  if (!task) return;
  await addRow(db, "task_events", { task_id: task.id, kind: "merged" });
  markChanged(db, taskTopic(task.id));
}

export const hasTaskEvents = async (db: Db): Promise<boolean> =>
  Boolean(await db.selectFrom("task_events").select("number").limit(1).executeTakeFirst());

/** Removes all events, and returns them in the order in which they happened. */
export async function takeTaskEvents(tx: Db): Promise<TaskEvent[]> {
  const rows = await tx.deleteFrom("task_events").returningAll().execute();
  return rows
    .sort((a, b) => a.number - b.number)
    .map((row) => ({ taskId: row.task_id, kind: row.kind as TaskEvent["kind"] }));
}
