// A task's files, the comments on them, and landing them.

import { readComments } from "../../store/board/task-comments.ts";
import {
  addComment,
  editComment,
  findComment,
  placeComments,
  removeComment,
  type SentReview,
  sendComments,
} from "../../tasks/comments.ts";
import { openTaskPullRequests } from "../../tasks/files/pull-requests.ts";
import {
  diffTask,
  draftTaskMessage,
  mergeTask,
  sandboxOfTask,
  syncTask,
  taskFolderOf,
} from "../../tasks/files/work.ts";
import { once } from "../routing/once.ts";
import { paginate } from "../routing/paging.ts";
import { snake } from "../routing/snake.ts";
import { pageOf, pageQuery } from "../routing/wire.ts";
import { withWarnings } from "../sessions/pull-requests.ts";
import { OpenedPullRequest, OpenPullRequest } from "../sessions/wire/pull-requests.ts";
import { DraftRequest, Merge, MessageDraft, Sync, Synced } from "../sessions/wire/work.ts";
import { whileWanted, withGateOptions } from "../sessions/work.ts";
import { taskRoute } from "./cards.ts";
import { presentComment, presentPlace, presentTaskById } from "./present.ts";
import * as wire from "./wire.ts";

const presentSent = ({ session, row, sent }: SentReview) => ({ session_id: session.id, item_id: row.entryId, sent });

export const reviewRoutes = [
  taskRoute({
    on: "GET /v1/tasks/{id}/environment",
    summary: "Get a task's sandbox; 404 before its first session",
    reply: wire.TaskEnvironment,
    async handle({ runtime, task }) {
      const sandbox = await sandboxOfTask(runtime, task);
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
  taskRoute({
    on: "GET /v1/tasks/{id}/diff",
    summary: "Get the unmerged work of all a task's checkouts",
    reply: wire.TaskDiff,
    async handle({ runtime, task }) {
      const whole = await diffTask(runtime, task);
      const { sandbox, ranges: _, ...diff } = whole;
      const comments = (await placeComments(runtime, task, whole)).map(presentPlace);
      const checkouts = (sandbox?.record.checkouts ?? []).map(({ dir, repository, branch, baseBranch }) => ({
        folder: dir,
        repository_id: repository.id,
        branch,
        base_branch: baseBranch,
      }));
      return { ...snake(diff), checkouts, comments };
    },
  }),
  taskRoute({
    on: "POST /v1/tasks/{id}/draft",
    summary: "Have the model draft a commit message or a pull request for a task, for a person to read",
    body: DraftRequest,
    reply: MessageDraft,
    handle: (call) => draftTaskMessage(call.runtime, call.task, { ...call.body, signal: whileWanted(call) }),
  }),
  taskRoute({
    on: "POST /v1/tasks/{id}/merge",
    summary: "Land a task's work; every repository is checked before any is changed",
    body: Merge,
    reply: wire.TaskMerged,
    async handle({ runtime, task, body, warnings }) {
      const merged = await mergeTask(runtime, task, withGateOptions(body));
      return {
        files: merged.flatMap(({ files }) => files),
        merged: merged.map(({ dir, ...each }) => ({ folder: dir, ...each })),
        task: await presentTaskById(runtime, task.id),
        warnings: [...warnings, ...merged.flatMap((each) => each.warnings)],
      };
    },
  }),
  taskRoute({
    on: "POST /v1/tasks/{id}/sync",
    summary: "Merge a task's base branches into its checkouts",
    body: Sync,
    reply: Synced,
    handle: ({ runtime, task, body }) => syncTask(runtime, task, withGateOptions(body)),
  }),
  taskRoute({
    on: "POST /v1/tasks/{id}/pull-request",
    summary: "Push a task's work, and open or update a pull request for each checkout that has some",
    body: OpenPullRequest,
    reply: OpenedPullRequest,
    handle: async ({ runtime, task, body, warnings }) =>
      withWarnings(await openTaskPullRequests(runtime, task, withGateOptions(body)), warnings),
  }),

  taskRoute({
    on: "GET /v1/tasks/{id}/comments",
    summary: "List a task's review comments, oldest first",
    query: pageQuery(1000, "asc"),
    reply: pageOf(wire.Comment),
    async handle({ runtime, task, query }) {
      const comments = await readComments(runtime.store.db, task.id);
      return paginate(comments.map(presentComment), query);
    },
  }),
  taskRoute({
    on: "POST /v1/tasks/{id}/comments",
    summary: "Comment on lines of a task's diff",
    body: wire.CreateComment,
    status: 201,
    reply: wire.Comment,
    async handle(call) {
      const { runtime, task, body } = call;
      const { start_line: startLine, ...fields } = body;
      const id = await once<string>(call, async (remember) => {
        return (await addComment(runtime, task, { ...fields, startLine }, (tx, { id }) => remember(tx, id))).id;
      });
      return presentComment(await findComment(runtime.store.db, task, id));
    },
  }),
  taskRoute({
    on: "POST /v1/tasks/{id}/comments/send",
    summary: "Send the unsent comments to the task's agent, as one message",
    body: wire.SendComments,
    status: 202,
    reply: wire.SentComments,
    handle: (call) =>
      once<wire.SentComments>(call, async (remember) => {
        const { runtime, server, task, body } = call;
        const sent = await sendComments(runtime, task, {
          session: body.session_id,
          message: body.message,
          ignoreBlockers: body.ignore_blockers,
          along: (tx, review) => remember(tx, presentSent(review)),
        });
        runtime.runs.attach(sent.session, sent.row, server.background.options);
        return presentSent(sent);
      }),
  }),
  taskRoute({
    on: "PATCH /v1/tasks/{id}/comments/{comment_id}",
    summary: "Edit a comment, which then counts as unsent",
    body: wire.CreateComment.pick({ body: true }),
    reply: wire.Comment,
    handle: async ({ runtime, task, params, body }) =>
      presentComment(await editComment(runtime, task, params.comment_id, body.body)),
  }),
  taskRoute({
    on: "DELETE /v1/tasks/{id}/comments/{comment_id}",
    summary: "Delete a comment",
    reply: wire.Deleted,
    async handle({ runtime, task, params }) {
      await removeComment(runtime, task, params.comment_id);
      return { id: params.comment_id, deleted: true as const };
    },
  }),
];
