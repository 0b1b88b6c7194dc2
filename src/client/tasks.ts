import type { Page, PageQuery } from "../http/routing/wire.ts";
import type { OpenedPullRequest, OpenPullRequest } from "../http/sessions/wire/pull-requests.ts";
import type { NewSession, Session } from "../http/sessions/wire/sessions.ts";
import type { DraftRequest, Merge, MessageDraft, Sync, Synced } from "../http/sessions/wire/work.ts";
import type * as wire from "../http/tasks/wire.ts";
import { path, type RemoveOptions, type Transport } from "./transport.ts";

type Paging = Partial<PageQuery>;

export interface RemoveTaskOptions extends RemoveOptions {
  /** The numbers in the task's `holds_back`. The removal is refused if it would start an agent on any other task. */
  readonly expectedStarts?: readonly number[];
}

/** Wherever a task's `id` is asked for, its number will do. */
export function boardClient(http: Transport) {
  const at = (id: string, rest = "") => path`/v1/tasks/${id}` + rest;
  const { get, post, patch } = http;
  const remove = (route: string) => http.json<wire.Deleted>("DELETE", route);

  return {
    repositories: {
      list: (query?: Paging) => get<Page<wire.Repository>>("/v1/repositories", query),
      /** The same path again gives the same record. */
      add: (folder: string) => post<wire.Repository>("/v1/repositories", { path: folder }),
      /** Only takes the repository off the list, and is refused while a task or a session uses it. */
      remove: (id: string) => remove(path`/v1/repositories/${id}`),
    },

    workflows: {
      /** The default workflow is first. */
      list: (query?: Paging) => get<Page<wire.Workflow>>("/v1/workflows", query),
      get: (id: string) => get<wire.Workflow>(path`/v1/workflows/${id}`),
      create: (fields: wire.WorkflowFields) => post<wire.Workflow>("/v1/workflows", fields),
      update: (id: string, fields: wire.UpdateWorkflow) => patch<wire.Workflow>(path`/v1/workflows/${id}`, fields),
      remove: (id: string) => remove(path`/v1/workflows/${id}`),
    },

    tasks: {
      list: (query?: wire.TasksQuery) => get<Page<wire.Task>>("/v1/tasks", query),
      get: (id: string) => get<wire.Task>(at(id)),
      create: (fields: wire.CreateTask) => post<wire.UpdatedTask>("/v1/tasks", fields),
      /** A new `workflow_step_id` moves the task, and runs that step's automation. */
      update: (id: string, fields: wire.UpdateTask) => patch<wire.UpdatedTask>(at(id), fields),
      /** Removes the task with its sessions, folder and branches. Unmerged work refuses this, unless it is forced. */
      remove: (id: string, { force, confirmed, expectedStarts }: RemoveTaskOptions = {}) =>
        http.json<wire.Deleted>("DELETE", at(id), {
          query: { force },
          body: { confirmed, expected_starts: expectedStarts },
        }),
      /** A removed task can be brought back until the next `gc`. */
      undoRemove: (id: string) => post<wire.UpdatedTask>(at(id, "/undelete")),

      sessions: (id: string, query?: Paging) => get<Page<Session>>(at(id, "/sessions"), query),
      startSession: (id: string, fields?: wire.StartSession) => post<NewSession>(at(id, "/sessions"), fields),
      environment: (id: string) => get<wire.TaskEnvironment>(at(id, "/environment")),

      plan: (id: string) => get<wire.Plan>(at(id, "/plan")),
      /** With `replaces`, the change is refused if the plan is no longer that text. */
      setPlan: (id: string, content: string, replaces?: string) =>
        http.json<wire.Plan>("PUT", at(id, "/plan"), { body: { content, replaces } }),

      comments: (id: string, query?: Paging) => get<Page<wire.Comment>>(at(id, "/comments"), query),
      addComment: (id: string, fields: wire.CreateComment) => post<wire.Comment>(at(id, "/comments"), fields),
      /** A comment that was sent counts as unsent again. */
      updateComment: (id: string, commentId: string, body: string) =>
        patch<wire.Comment>(at(id, path`/comments/${commentId}`), { body }),
      removeComment: (id: string, commentId: string) => remove(at(id, path`/comments/${commentId}`)),
      /** Sends all unsent comments as one message. */
      sendComments: (id: string, fields?: wire.SendComments) =>
        post<wire.SentComments>(at(id, "/comments/send"), fields),

      diff: (id: string) => get<wire.TaskDiff>(at(id, "/diff")),
      draftMessage: (id: string, body: DraftRequest, { signal }: { signal?: AbortSignal } = {}) =>
        http.json<MessageDraft>("POST", at(id, "/draft"), { body, signal }),
      merge: (id: string, options?: Merge) => post<wire.TaskMerged>(at(id, "/merge"), options),
      openPullRequest: (id: string, options?: OpenPullRequest) =>
        post<OpenedPullRequest>(at(id, "/pull-request"), options),
      sync: (id: string, options?: Sync) => post<Synced>(at(id, "/sync"), options),
    },
  };
}
