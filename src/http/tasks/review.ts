// A task's files, the comments on them, and landing them.

import { readComments } from "../../store/board/task-comments.ts";
import { addComment, editComment, removeComment, sendComments } from "../../tasks/comments.ts";
import { diffTask, mergeTask, sandboxOfTask, syncTask, taskFolderOf } from "../../tasks/files/work.ts";
import { paginate } from "../routing/paging.ts";
import { route } from "../routing/route.ts";
import { snake } from "../routing/snake.ts";
import { pageOf, pageQuery } from "../routing/wire.ts";
import { Merge, Sync, Synced } from "../sessions/wire/work.ts";
import { withGateOptions } from "../sessions/work.ts";
import { taskIn } from "./cards.ts";
import { presentComment, presentTaskById } from "./present.ts";
import * as wire from "./wire.ts";

export const reviewRoutes = [
  route({
    on: "GET /v1/tasks/{id}/environment",
    summary: "Get a task's sandbox; 404 before its first session",
    reply: wire.TaskEnvironment,
    async handle(call) {
      const task = await taskIn(call);
      const sandbox = await sandboxOfTask(call.runtime, task);
      return {
        id: sandbox.record.id,
        task_id: task.id,
        status: task.archived ? ("archived" as const) : ("ready" as const),
        workspace_path: taskFolderOf(sandbox),
        repos: sandbox.checkouts.map(({ record, folder }) => ({
          repository_id: record.repository.id,
          worktree_path: folder,
          worktree_branch: record.branch,
        })),
      };
    },
  }),
  route({
    on: "GET /v1/tasks/{id}/diff",
    summary: "Get the unmerged work of all a task's checkouts",
    reply: wire.TaskDiff,
    async handle(call) {
      const { sandbox, ...diff } = await diffTask(call.runtime, await taskIn(call));
      const checkouts = (sandbox?.record.checkouts ?? []).map(({ dir, repository, branch, baseBranch }) => ({
        folder: dir,
        repository_id: repository.id,
        branch,
        base_branch: baseBranch,
      }));
      return { ...snake(diff), checkouts };
    },
  }),
  route({
    on: "POST /v1/tasks/{id}/merge",
    summary: "Land a task's work; every repository is checked before any is changed",
    body: Merge,
    reply: wire.TaskMerged,
    async handle(call) {
      const task = await taskIn(call);
      const merged = await mergeTask(call.runtime, task, withGateOptions(call.body));
      return {
        files: merged.flatMap(({ files }) => files),
        merged: merged.map(({ dir, ...each }) => ({ folder: dir, ...each })),
        task: await presentTaskById(call.runtime, task.id),
        warnings: [...call.warnings, ...merged.flatMap(({ warnings }) => warnings)],
      };
    },
  }),
  route({
    on: "POST /v1/tasks/{id}/sync",
    summary: "Merge a task's base branches into its checkouts",
    body: Sync,
    reply: Synced,
    handle: async (call) => syncTask(call.runtime, await taskIn(call), withGateOptions(call.body)),
  }),

  route({
    on: "GET /v1/tasks/{id}/comments",
    summary: "List a task's review comments, oldest first",
    query: pageQuery(1000, "asc"),
    reply: pageOf(wire.Comment),
    async handle(call) {
      const comments = await readComments(call.runtime.store.db, (await taskIn(call)).id);
      return paginate(comments.map(presentComment), call.query);
    },
  }),
  route({
    on: "POST /v1/tasks/{id}/comments",
    summary: "Comment on lines of a task's diff",
    body: wire.CreateComment,
    status: 201,
    reply: wire.Comment,
    async handle(call) {
      const { start_line: startLine, ...fields } = call.body;
      return presentComment(await addComment(call.runtime, await taskIn(call), { ...fields, startLine }));
    },
  }),
  route({
    on: "POST /v1/tasks/{id}/comments/send",
    summary: "Send the unsent comments to the task's agent, as one message",
    body: wire.SendComments,
    status: 202,
    reply: wire.SentComments,
    async handle(call) {
      const review = { session: call.body.session_id, message: call.body.message };
      const { session, row, sent } = await sendComments(call.runtime, await taskIn(call), review);
      call.runtime.runs.attach(session, row, call.server.background.options);
      return { session_id: session.id, item_id: row.entryId, sent };
    },
  }),
  route({
    on: "PATCH /v1/tasks/{id}/comments/{comment_id}",
    summary: "Edit a comment, which then counts as unsent",
    body: wire.CreateComment.pick({ body: true }),
    reply: wire.Comment,
    handle: async (call) =>
      presentComment(await editComment(call.runtime, await taskIn(call), call.params.comment_id, call.body.body)),
  }),
  route({
    on: "DELETE /v1/tasks/{id}/comments/{comment_id}",
    summary: "Delete a comment",
    reply: wire.Deleted,
    async handle(call) {
      await removeComment(call.runtime, await taskIn(call), call.params.comment_id);
      return { id: call.params.comment_id, deleted: true as const };
    },
  }),
];
