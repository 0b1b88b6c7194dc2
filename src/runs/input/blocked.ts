import { OffshootError } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { openBlockers } from "../../store/board/blockers.ts";
import { taskIdOf } from "../../store/board/task-sessions.ts";
import { getTask, type Standing } from "../../store/board/tasks.ts";
import type { Db } from "../../store/db/schema.ts";

export function blockedMessage({ number }: Standing, blockers: readonly Standing[]): string {
  const numbers = blockers.map((blocker) => blocker.number).sort((a, b) => a - b);
  return `Task ${number} is blocked by ${numbers.length > 1 ? "tasks" : "task"} ${numbers.join(", ")}.`;
}

/** A new run in a blocked task would build on work that is not there yet, so its sender must ask for that. */
export async function checkNotBlocked(db: Db, sessionId: string): Promise<void> {
  const id = await taskIdOf(db, sessionId);
  const task = id && (await getTask(db, { id }));
  const blockers = task ? (await openBlockers(db))(task.id) : [];
  if (!task || blockers.length === 0) return;
  const hint = phrase`Finish what it waits for. A prompt can go ahead with ${option("ignoreBlockers")}.`;
  throw new OffshootError("blocked", blockedMessage(task, blockers), hint);
}
