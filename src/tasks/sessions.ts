// A task's sessions, and what they are doing.
import { setTimeout as sleep } from "node:timers/promises";
import { busy } from "../core/errors.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import type { StoreRuntime } from "../sandbox/system/runtime.ts";
import { waitForLease } from "../sandbox/system/wait-for-lease.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { tasksBySession } from "../store/board/task-sessions.ts";
import type { TaskRecord } from "../store/board/tasks.ts";
import { readInbox } from "../store/conversation/inbox.ts";
import { listSessions, type SessionRecord } from "../store/conversation/sessions.ts";
import type { Lease } from "../store/coordination/leases.ts";
import { sessionResource, taskResource } from "../store/coordination/resources.ts";
import { servedSessions } from "../store/coordination/served-runs.ts";
import type { Db } from "../store/db/schema.ts";
import { type SessionView, viewSessions } from "../views/session.ts";

type Task = Pick<TaskRecord, "id" | "number">;

/** The task's sessions, oldest first, without their forks and subagents. */
export async function sessionsOf(db: Db, { id }: Task): Promise<SessionRecord[]> {
  const byId = new Map((await listSessions(db, { task: id })).map((session) => [session.id, session]));
  return [...(await tasksBySession(db, id)).keys()].flatMap((sessionId) => byId.get(sessionId) ?? []);
}

/** A run that a live server answers for is running, although it may still be waiting for a place there. */
export async function viewTaskSessions(
  runtime: Pick<Runtime, "server" | "store">,
  sessions: readonly SessionRecord[],
): Promise<SessionView[]> {
  // Before and after, since a server may take a run on, or be done with it, in between.
  const before = await servedSessions(runtime.store);
  const views = await viewSessions(runtime, sessions);
  const after = views.some(({ status }) => status === "interrupted") ? await servedSessions(runtime.store) : before;
  return views.map((view) =>
    view.status === "interrupted" && (before.has(view.id) || after.has(view.id))
      ? { ...view, status: "running" }
      : view,
  );
}

/** The session that was used last. */
export const latestOf = <Each extends { readonly updatedAt: number | string }>(
  sessions: readonly Each[],
): Each | undefined =>
  sessions.reduce<Each | undefined>(
    (latest, each) => (latest && latest.updatedAt > each.updatedAt ? latest : each),
    undefined,
  );

/** Whether one of the task's runs has yet to end, whether or not a process is advancing it. */
export async function hasUnfinishedRun(db: Db, task: Task): Promise<boolean> {
  for (const { id, summary } of await sessionsOf(db, task)) {
    if (summary.phase === "open" || summary.phase === "waiting") return true;
    if ((await readInbox(db, id)).some(({ input }) => input.kind === "prompt")) return true;
  }
  return false;
}

export const holdTask = (runtime: StoreRuntime, { id, number }: Task): Promise<Lease> =>
  waitForLease(runtime, taskResource(id), `task ${number}`);

const closingMs = 5000;

/** The task's sessions, or a refusal if one is running. With `ended`, also if a run is waiting or was interrupted. */
export async function sessionsNotRunning(
  runtime: Pick<Runtime, "server" | "store">,
  task: Task,
  { ended = false } = {},
): Promise<SessionRecord[]> {
  const { db, leases } = runtime.store;
  const sessions = await sessionsOf(db, task);
  for (const { id, name, status } of await viewTaskSessions(runtime, sessions)) {
    if (status === "running" || (ended && status !== "idle" && status !== "failed")) {
      const hint = phrase`Let its run end, or end it with ${action("stop", name)}.`;
      throw busy(`The session ${name} of task ${task.number} is ${status}.`, hint);
    }
    // The card moves as its run ends, a moment before the run's lease is released.
    const deadline = Date.now() + closingMs;
    while (Date.now() < deadline && (await leases.holderOf(sessionResource(id)))) await sleep(20);
  }
  return sessions;
}
