// Tasks themselves, their plans and their sessions.

import { z } from "zod";
import { findSession } from "../../sessions/find.ts";
import type { TaskRecord } from "../../store/board/tasks.ts";
import type { Db } from "../../store/db/schema.ts";
import { createTask } from "../../tasks/create.ts";
import { findTask } from "../../tasks/find.ts";
import { removeTasks } from "../../tasks/remove.ts";
import { sessionsOf } from "../../tasks/sessions.ts";
import { startIfDue, startSession } from "../../tasks/start.ts";
import { undoRemoveTask } from "../../tasks/undo-remove.ts";
import { editTask, setPlan, type TaskEdit } from "../../tasks/update.ts";
import { currentTasks, matching, viewTasks } from "../../tasks/views.ts";
import { once } from "../routing/once.ts";
import { paginate } from "../routing/paging.ts";
import { type RouteCall, route, routeFinding } from "../routing/route.ts";
import { Confirmation, Flag, ifAny, pageOf, pageQuery } from "../routing/wire.ts";
import { presentSession, presentSessions } from "../sessions/present.ts";
import { NewSession, Session } from "../sessions/wire/sessions.ts";
import { presentTask, presentTaskById } from "./present.ts";
import * as wire from "./wire.ts";

export const taskRoute = routeFinding(async ({ store }, id) => ({ task: await findTask(store.db, id) }));

const fieldsOf = (body: wire.UpdateTask): TaskEdit => ({
  title: body.title,
  description: body.description,
  position: body.position,
  archived: body.archived,
  expectedStarts: body.expected_starts,
  workflow: body.workflow_id,
  step: body.workflow_step_id,
  agent: body.agent_id,
  model: body.model,
  parent: body.parent_id,
  blockedBy: body.blocked_by,
  replaces: body.replaces && fieldsOf(body.replaces),
  repositories: body.repositories?.map((each) => ({
    repositoryId: each.repository_id,
    baseBranch: each.base_branch,
    checkoutBranch: each.checkout_branch,
  })),
});

/** The server's automation would make the start too, but the reply is to name its session. */
async function startAndPresent({ runtime, server, warnings }: RouteCall, task: TaskRecord): Promise<wire.UpdatedTask> {
  const started = task.pendingStart && (await startIfDue(runtime, task));
  if (started) runtime.runs.attach(started.session, started.row, server.background.options);
  return { ...(await presentTaskById(runtime, task.id)), ...ifAny(warnings) };
}

export const cardRoutes = [
  route({
    on: "GET /v1/tasks",
    summary: "List tasks, by number",
    query: wire.TasksQuery,
    reply: pageOf(wire.Task),
    async handle({ runtime, query }) {
      const keep = matching({
        workflowId: query.workflow_id,
        stepId: query.workflow_step_id,
        parentId: query.parent_id,
        repositoryId: query.repository_id,
        search: query.search_query,
        includeArchived: query.include_archived,
      });
      const page = paginate(await currentTasks(runtime), query, keep);
      return { ...page, data: (await viewTasks(runtime, page.data)).map(presentTask) };
    },
  }),
  route({
    on: "POST /v1/tasks",
    summary: "Add a task; with start_agent, start an agent on it",
    body: wire.CreateTask,
    status: 201,
    reply: wire.UpdatedTask,
    async handle(call) {
      const { title, start_agent: start } = call.body;
      const id = await once<string>(call, async (remember) => {
        const along = (tx: Db, task: TaskRecord) => remember(tx, task.id).then(() => task);
        return (await createTask(call.runtime, { ...fieldsOf(call.body), title, start }, along)).id;
      });
      return startAndPresent(call, await findTask(call.runtime.store.db, id));
    },
  }),
  route({
    on: "GET /v1/tasks/{id}",
    summary: "Get a task",
    reply: wire.Task,
    handle: ({ runtime, params }) => presentTaskById(runtime, params.id),
  }),
  taskRoute({
    on: "PATCH /v1/tasks/{id}",
    summary: "Edit, archive or move a task; a move runs the new step's automation",
    body: wire.UpdateTask,
    reply: wire.UpdatedTask,
    handle: async (call) => startAndPresent(call, await editTask(call.runtime, call.task, fieldsOf(call.body))),
  }),
  taskRoute({
    on: "DELETE /v1/tasks/{id}",
    summary: "Delete a task with its sessions; 409 while it holds unmerged work, unless forced",
    query: z.object({ force: Flag.default(false) }),
    body: Confirmation.extend(wire.UpdateTask.pick({ expected_starts: true }).shape),
    reply: wire.Deleted,
    async handle({ runtime, task, query, body, warnings }) {
      await removeTasks(runtime, [task], { ...query, confirmed: body.confirmed, expectedStarts: body.expected_starts });
      return { id: task.id, deleted: true as const, ...ifAny(warnings) };
    },
  }),
  route({
    on: "POST /v1/tasks/{id}/undelete",
    summary: "Bring back a deleted task with its sessions, until the next gc",
    reply: wire.UpdatedTask,
    async handle({ runtime, params, warnings }) {
      const { id } = await undoRemoveTask(runtime, params.id);
      return { ...(await presentTaskById(runtime, id)), ...ifAny(warnings) };
    },
  }),

  taskRoute({
    on: "GET /v1/tasks/{id}/plan",
    summary: "Get a task's plan",
    reply: wire.Plan,
    handle: async ({ task }) => ({ content: task.plan }),
  }),
  taskRoute({
    on: "PUT /v1/tasks/{id}/plan",
    summary: "Replace a task's plan",
    body: wire.SetPlan,
    reply: wire.Plan,
    handle: async ({ runtime, task, body }) => ({
      content: (await setPlan(runtime, task, body.content, body.replaces)).plan,
    }),
  }),

  taskRoute({
    on: "GET /v1/tasks/{id}/sessions",
    summary: "List a task's sessions, oldest first",
    query: pageQuery(100, "asc"),
    reply: pageOf(Session),
    async handle({ runtime, task, query }) {
      const page = paginate(await sessionsOf(runtime.store.db, task), query);
      return { ...page, data: await presentSessions(runtime, page.data) };
    },
  }),
  taskRoute({
    on: "POST /v1/tasks/{id}/sessions",
    summary: "Start a session in a task's sandbox, with a handover from the earlier ones",
    body: wire.StartSession,
    status: 201,
    reply: NewSession,
    async handle(call) {
      const { runtime, server, task, body, warnings } = call;
      const options = { prompt: body.prompt, agent: body.agent_id ?? undefined, model: body.model ?? undefined };
      const id = await once<string>(call, async (remember) => {
        const { session, row } = await startSession(runtime, task, options, (tx, { session }) =>
          remember(tx, session.id),
        );
        runtime.runs.attach(session, row, server.background.options);
        return session.id;
      });
      return { ...(await presentSession(runtime, await findSession(runtime, id, { exact: true }))), warnings };
    },
  }),
];
