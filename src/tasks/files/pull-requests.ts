// A task's pull requests: one for each checkout that has work. They go through its latest session.
import { conflict } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { openPullRequest, type PullRequestOptions, type PullRequestResult } from "../../sessions/pull-requests/open.ts";
import type { TaskRecord } from "../../store/board/tasks.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import { holdTask, latestOf, sessionsNotRunning, sessionsOf } from "../sessions.ts";
import { ownerOfTask } from "./owner.ts";

export async function openTaskPullRequests(
  runtime: EngineRuntime,
  task: TaskRecord,
  options: PullRequestOptions = {},
): Promise<PullRequestResult> {
  await using _ = await holdTask(runtime, task);
  await sessionsNotRunning(runtime, task, { ended: true });
  const session = await latestSessionOf(runtime.store.db, task);
  return await openPullRequest(runtime, session, options, ownerOfTask(task, session));
}

export async function latestSessionOf(db: Db, task: TaskRecord): Promise<SessionRecord> {
  const session = latestOf(await sessionsOf(db, task));
  if (session) return session;
  throw conflict(
    `Task ${task.number} has no session.`,
    phrase`Start one with ${action("startTask", `${task.number}`)}.`,
  );
}
