// Parents and blockers. Neither may lead back to the task itself.
import { badInput } from "../../core/errors.ts";
import { readBlockers, readStandings, setBlockers, type TaskRecord } from "../../store/board/tasks.ts";
import type { Db } from "../../store/db/schema.ts";
import { findTask } from "../find.ts";

const maxBlockers = 100;

export async function blockBy(tx: Db, task: TaskRecord, given: readonly string[]): Promise<void> {
  if (given.length > maxBlockers)
    throw badInput(`A task has at most ${maxBlockers} blockers.`, "Gather some under one task.");
  const ids = new Set<string>();
  for (const each of given) ids.add((await findTask(tx, each)).id);
  const blockers = (await readBlockers(tx)).set(task.id, [...ids]);
  await checkNoCycle(tx, task, (id) => blockers.get(id) ?? [], "wait for");
  await setBlockers(tx, task.id, [...ids]);
}

/** Refuses a parent that would close a cycle, and gives the parent's id. */
export async function checkParent(tx: Db, task: TaskRecord, given: string): Promise<string> {
  const { id: parentId } = await findTask(tx, given);
  const parents = new Map((await readStandings(tx)).map((each) => [each.id, each.parentId])).set(task.id, parentId);
  await checkNoCycle(tx, task, (id) => [parents.get(id) ?? []].flat(), "be a subtask of");
  return parentId;
}

async function checkNoCycle(tx: Db, task: TaskRecord, linksOf: (id: string) => readonly string[], verb: string) {
  const cameFrom = new Map(linksOf(task.id).map((id) => [id, task.id]));
  // A map's loop also visits what is added to it.
  for (const [id] of cameFrom) for (const next of linksOf(id)) if (!cameFrom.has(next)) cameFrom.set(next, id);
  if (!cameFrom.has(task.id)) return;
  const numbers = new Map((await readStandings(tx)).map(({ id, number }) => [id, number]));
  const cycle = [task.id];
  do cycle.unshift(cameFrom.get(cycle[0] ?? "") ?? task.id);
  while (cycle[0] !== task.id);
  const message = `Task ${task.number} would ${verb} itself: ${cycle.map((id) => numbers.get(id)).join(" → ")}.`;
  throw badInput(message, "Take one of those links away first.");
}
