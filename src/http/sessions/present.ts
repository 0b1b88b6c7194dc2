import { runnerOf } from "../../admin/runners.ts";
import { failureFor } from "../../core/errors.ts";
import type { EngineRuntime } from "../../runs/engines/engine.ts";
import { findSession } from "../../sessions/find.ts";
import { type ListedSession, withMerged } from "../../sessions/history/list.ts";
import { openQuestions, tailOf } from "../../sessions/history/tail.ts";
import { taskIdOf, tasksBySession } from "../../store/board/task-sessions.ts";
import { detailsOf, noDetails } from "../../store/conversation/session-details.ts";
import { getSession, type SessionRecord, sessionGone } from "../../store/conversation/sessions.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import { servedSessions } from "../../store/coordination/served-runs.ts";
import { pullRequestsOf } from "../../store/files/pushes.ts";
import { settingsFolderOf } from "../../store/files/repositories.ts";
import { checkpointsBySandbox } from "../../store/files/sandboxes.ts";
import type { WithStore } from "../../store/store.ts";
import { type PullRequestView, viewPullRequest } from "../../views/pull-request.ts";
import { type SessionView, viewSessions } from "../../views/session.ts";
import { agentIdOf } from "../agents/catalog.ts";
import { elicitationsOf } from "../omnigent/elicitations.ts";
import { latestItems } from "../omnigent/items.ts";
import { seconds, snake } from "../routing/snake.ts";
import type { PullRequest } from "./wire/pull-requests.ts";
import type { Session } from "./wire/sessions.ts";

type Identified = { readonly id: string };

/** The session as it is now, which may be later than the record. It has no items. */
export async function presentSession(runtime: EngineRuntime, session: Identified): Promise<Session> {
  const [presented] = await presentSessionsById(runtime, [session]);
  if (!presented) throw sessionGone();
  return presented;
}

/** The status is read before the items, so an idle session's items hold all its output. */
export async function presentWithItems(runtime: EngineRuntime, stale: SessionRecord): Promise<Session> {
  const session = await presentSession(runtime, stale);
  const record = await findSession(runtime, session.id, { exact: true });
  return { ...session, items: await latestItems(runtime.store.db, record) };
}

/** A session that has been removed in the meantime is left out. */
export async function presentSessionsById(runtime: EngineRuntime, sessions: readonly Identified[]) {
  const records = await Promise.all(sessions.map(({ id }) => getSession(runtime.store.db, { id })));
  const remaining = records.filter((record) => record !== undefined);
  return presentSessions(runtime, remaining);
}

export async function presentSessions(runtime: EngineRuntime, sessions: readonly SessionRecord[]) {
  const { db } = runtime.store;
  const [only] = sessions.length === 1 ? sessions : [];
  const served = await servedSessions(runtime.store, only?.id);
  const views = await withMerged(runtime, await viewSessions(runtime, sessions));
  const ids = sessions.map(({ id }) => id);
  const details = await detailsOf(db, ids);
  const checkpoints = await checkpointsBySandbox(
    db,
    sessions.flatMap(({ sandboxId }) => sandboxId ?? []),
  );
  const tasks = only ? undefined : await tasksBySession(db);
  const paths = new Map<string | null, string | undefined>();
  for (const id of new Set(sessions.map(({ repositoryId }) => repositoryId)))
    paths.set(id, await settingsFolderOf(db, id));

  async function present(session: SessionRecord, view: ListedSession): Promise<Session> {
    const { id, settings, summary, forkedFrom } = session;
    const state = served.has(id) && (await countsAsRunning(runtime, view)) ? "running" : view.status;
    const questions = state === "waiting" ? await openQuestions(db, view.threadId) : [];
    const end = state === "failed" ? (await tailOf(db, view.threadId)).findLast((entry) => entry.kind === "end") : null;
    const { labels, archived, modelOverride } = details.get(id) ?? noDetails;
    const taskId = only ? await taskIdOf(db, id) : tasks?.get(id);
    const [pull] = view.pullRequest ? await pullRequestsOf(db, session.sandboxId) : [];
    const openRunId = summary.phase === "open" || summary.phase === "waiting" ? summary.runId : null;
    return {
      id,
      name: view.name,
      title: view.title,
      labels,
      archived,
      status: state === "interrupted" ? "idle" : state,
      interrupted: state === "interrupted",
      claimed: view.claimed ?? false,
      in_terminal: view.inTerminal ?? false,
      agent_id: agentIdOf(settings.agent),
      agent_name: view.agent,
      llm_model: view.model,
      model_override: modelOverride,
      runner_id: await runnerOf(runtime, session),
      active_response_id: state === "running" || state === "waiting" ? (openRunId ?? served.get(id) ?? null) : null,
      last_task_error: end?.error ? failureFor(runtime.caller, end.error) : null,
      pending_elicitations: elicitationsOf(questions),
      workspace: paths.get(session.repositoryId) ?? null,
      has_files: session.sandboxId !== null,
      git_branch: view.branch,
      checkpoint: checkpoints.get(session.sandboxId ?? "") ?? null,
      merged: view.merged ?? false,
      pull_request: pull ? presentPullRequest(viewPullRequest(runtime.caller, pull)) : null,
      parent_session_id: view.parentId,
      forked_from: forkedFrom && snake(forkedFrom),
      thread_id: view.threadId,
      can_undo_rewind: session.previousThreadId !== null,
      task_id: taskId ?? null,
      task_environment_id: taskId ? session.sandboxId : null,
      usage: snake(view.usage),
      total_cost_usd: view.usage.costUsd,
      created_at: seconds(view.createdAt),
      updated_at: seconds(view.updatedAt),
      items: [],
    };
  }
  return Promise.all(sessions.map((session, index) => present(session, views[index] as SessionView)));
}

/**
 * A server's run is running from its acceptance, although it may be queued, until its lease is released. So a
 * client that sees any other status can rewind or merge at once. An outside agent's holder stays while it waits.
 */
const countsAsRunning = async ({ store }: WithStore, { id, status }: SessionView): Promise<boolean> =>
  status === "running" ||
  status === "interrupted" ||
  (status !== "waiting" && Boolean(await store.leases.holderOf(sessionResource(id))));

export const presentPullRequest = ({ dir: _, ...pull }: PullRequestView & { readonly dir?: string }): PullRequest => ({
  ...snake(pull),
  checked_at: seconds(pull.checkedAt),
});
