// The starts that wait for one task alone. Whatever takes that task off the board lets their agents start.
import { conflict } from "../../core/errors.ts";
import { groupBy } from "../../core/groups.ts";
import { openBlockers } from "../../store/board/blockers.ts";
import { readTasks, type TaskRecord } from "../../store/board/tasks.ts";
import type { Db } from "../../store/db/schema.ts";

/** Gives a function from tasks to those whose pending start waits for nothing else. */
export async function heldStarts(db: Db): Promise<(...blockerIds: string[]) => TaskRecord[]> {
  const pending = (await readTasks(db, { hasPendingStart: true })).filter(({ archived }) => !archived);
  const blockersOf = pending.length > 0 ? await openBlockers(db) : () => [];
  const byFirstBlocker = groupBy(pending, ({ id }) => blockersOf(id)[0]?.id);
  return (...ids) =>
    ids
      .flatMap((id) => byFirstBlocker.get(id) ?? [])
      .filter(({ id }) => !ids.includes(id) && blockersOf(id).every((blocker) => ids.includes(blocker.id)));
}

export const willStart = (tasks: readonly TaskRecord[]): string =>
  `An agent will start on ${tasks.map(({ number, title }) => `#${number} “${title}”`).join(", ")}, which nothing blocks now.`;

/** Refuses if archiving or deleting would start an agent on a task whose number is not in `expected`. */
export function checkExpected(held: readonly TaskRecord[], expected: readonly number[]): void {
  const others = held.filter(({ number }) => !expected.includes(number)).map(({ number }) => `#${number}`);
  if (others.length === 0) return;
  const message = `That would now also start an agent on ${others.join(", ")}. Nothing was changed.`;
  throw conflict(message, "Do it again if that is what you want.");
}
