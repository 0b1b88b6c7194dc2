import type { AllowRule } from "../core/allow/rules.ts";
import type { Agent } from "../http/agents/wire.ts";
import type { ClientTool, Content, FlatItem, ItemFrame, SessionEvent } from "../http/omnigent/wire.ts";
import type { Page, PageQuery } from "../http/routing/wire.ts";
import type { Bisection, LastBisection, StartBisection } from "../http/sessions/wire/bisect.ts";
import type { AgentTrace, Blame, BlameQuery } from "../http/sessions/wire/blame.ts";
import type { Entries, EntriesQuery, EntryFrame } from "../http/sessions/wire/entries.ts";
import type * as pulls from "../http/sessions/wire/pull-requests.ts";
import type { DevCommand, Service, ServiceOutput, Services, StartService } from "../http/sessions/wire/services.ts";
import type * as wire from "../http/sessions/wire/sessions.ts";
import type {
  Comparison,
  ComparisonQuery,
  FileCount,
  FileCountQuery,
  PathQuery,
  PathView,
} from "../http/sessions/wire/timeline.ts";
import type * as work from "../http/sessions/wire/work.ts";
import type { Always } from "../runs/input/always.ts";
import { path, type RemoveOptions, removal, type StreamOptions, type Transport } from "./transport.ts";

export interface PromptOptions {
  /** False queues the prompt behind the run in progress. By default it joins that run, unless it has a `runContext`. */
  readonly steer?: boolean;
  /** JSON for the tools, hooks and subagents of the run that the prompt starts. The model is never sent it. */
  readonly runContext?: unknown;
  /** Starts a run although the session's task is blocked. Otherwise that is refused, with the reason `blocked`. */
  readonly ignoreBlockers?: boolean;
  /** Tools that the caller runs itself, and answers with a `function_call_output` event. */
  readonly tools?: ClientTool[];
  /** A second prompt with the same key is taken for the first. */
  readonly idempotencyKey?: string;
}

function formOf(fields: Record<string, string | [Blob, name: string]>): FormData {
  const form = new FormData();
  for (const [key, value] of Object.entries(fields)) {
    if (typeof value === "string") form.set(key, value);
    else form.set(key, ...value);
  }
  return form;
}

/** Wherever a session's `id` is asked for, its name will do. */
export function sessionsClient(http: Transport) {
  const at = (id: string, rest = "") => path`/v1/sessions/${id}` + rest;
  const { get, post, patch } = http;
  const send = (id: string, event: SessionEvent, key?: string) =>
    http.json<wire.Accepted>("POST", at(id, "/events"), {
      body: event,
      headers: key === undefined ? {} : { "idempotency-key": key },
    });
  const settle = (id: string, elicitation_id: string, action: "accept" | "decline", content?: string) =>
    send(id, { type: "approval", data: { elicitation_id, action, content } });
  const attachmentAt = (id: string, entryId: string, index: number) =>
    at(id, path`/entries/${entryId}/attachments/${index}`);

  return {
    list: (query?: wire.SessionsQuery) => get<Page<work.FoundSession>>("/v1/sessions", query),
    get: (id: string, query?: { include_items?: boolean }) => get<wire.Session>(at(id), query),
    create: (fields?: wire.CreateSession) => post<wire.NewSession>("/v1/sessions", fields),
    /** `bundle` is a tar.gz that holds an agent file. */
    createFromBundle: (bundle: Blob, fields: wire.SessionFields = {}) =>
      post<wire.UploadedSession>(
        "/v1/sessions",
        formOf({ metadata: JSON.stringify(fields), bundle: [bundle, "agent.tar.gz"] }),
      ),
    update: (id: string, body: wire.UpdateSession) => patch<wire.Session>(at(id), body),
    remove: (id: string, options?: RemoveOptions) => http.json<wire.DeletedSession>("DELETE", at(id), removal(options)),
    /** A removed session can be brought back until the next `gc`. Give `name` if its old one has been taken. */
    undoRemove: (id: string, body?: { name?: string }) => post<wire.NewSession>(at(id, "/undelete"), body),
    children: (id: string, query?: Partial<PageQuery>) => get<Page<wire.Session>>(at(id, "/child_sessions"), query),

    agent: (id: string) => get<Agent>(at(id, "/agent")),
    updateAgent: (id: string, bundle: Blob) =>
      http.json<Agent>("PUT", at(id, "/agent"), { body: formOf({ bundle: [bundle, "agent.tar.gz"] }) }),
    switchAgent: (id: string, agent_id: string) => post<wire.Session>(at(id, "/switch-agent"), { agent_id }),

    send: (id: string, event: SessionEvent) => send(id, event),
    /** Resolves once the prompt is stored. Its run is seen in `follow` or `stream`. */
    prompt: (
      id: string,
      content: string | Content[],
      { idempotencyKey, runContext, ignoreBlockers, ...options }: PromptOptions = {},
    ) =>
      send(
        id,
        {
          type: "message",
          data: { role: "user", content },
          run_context: runContext,
          ignore_blockers: ignoreBlockers,
          ...options,
        },
        idempotencyKey,
      ),
    /** Resolves once the run has stopped. */
    stop: (id: string) => send(id, { type: "interrupt" }),
    /** With `always`, later calls of the same kind run unasked in this session. */
    approve: (id: string, elicitation_id: string, { always }: { always?: Always } = {}) =>
      send(id, { type: "approval", data: { elicitation_id, action: "accept", always } }),
    allowed: (id: string) => get<{ data: AllowRule[] }>(at(id, "/allowed")),
    /** Takes back one rule, or all, and gives those that are left. */
    revoke: (id: string, rule: AllowRule | "all") =>
      http.json<{ data: AllowRule[] }>("DELETE", at(id, "/allowed"), { query: rule === "all" ? {} : rule }),
    answer: (id: string, questionId: string, text: string) => settle(id, questionId, "accept", text),
    deny: (id: string, questionId: string, reason?: string) => settle(id, questionId, "decline", reason),
    compact: (id: string) => send(id, { type: "compact" }),
    resume: (id: string) => post<wire.Session>(at(id, "/resume")),

    /** The file's `id` then goes into a prompt, as `{ type: "input_file", file_id }`. */
    upload: (id: string, file: Blob, name: string) =>
      post<wire.UploadedFile>(at(id, "/resources/files"), formOf({ file: [file, name] })),
    attachment: async (id: string, entryId: string, index: number) =>
      (await http.send("GET", attachmentAt(id, entryId, index))).blob(),
    /** A request for it needs the token, as any other does. */
    attachmentUrl: (id: string, entryId: string, index: number) => http.url(attachmentAt(id, entryId, index)),

    entries: (id: string, query?: EntriesQuery) => get<Entries>(at(id, "/entries"), query),
    /** The entries after the seq `after`, or from now on, and all that happens between them. */
    async *follow(id: string, { after, ...options }: StreamOptions & { after?: number } = {}) {
      const query = { format: "entries", after };
      for await (const frame of http.stream<EntryFrame>(at(id, "/stream"), { ...options, query })) {
        yield frame;
        if (frame.type === "removed") return;
      }
    },
    items: (id: string, query?: Partial<PageQuery>) => get<Page<FlatItem>>(at(id, "/items"), query),
    /** As `follow`, in items and responses. */
    stream: (id: string, { after, ...options }: StreamOptions & { after?: number } = {}) =>
      http.stream<ItemFrame>(at(id, "/stream"), { ...options, query: { after } }),

    fork: (id: string, options?: wire.ForkSession) => post<wire.NewSession>(at(id, "/fork"), options),
    rewind: (id: string, options: work.Rewind) => post<work.Rewound>(at(id, "/rewind"), options),
    restore: (id: string, options: work.Restore) => post<work.Restored>(at(id, "/restore"), options),
    /** The family of forks that the session is in, from its root. */
    tree: (id: string) => get<work.Tree>(at(id, "/tree")),
    diff: (id: string, query?: work.DiffQuery) => get<work.Diff>(at(id, "/diff"), query),
    blame: (id: string, query: BlameQuery) => get<Blame>(at(id, "/blame"), query),
    agentTrace: (id: string, query: BlameQuery) => get<AgentTrace>(at(id, "/agent-trace"), query),
    files: (id: string, query?: work.ListFilesQuery) => get<work.Files>(at(id, "/files"), query),
    file: async (id: string, query: { path: string; at?: number | string }) =>
      (await http.send("GET", at(id, "/files/content"), { query })).blob(),
    /** What a path was at an entry. Unlike `file`, the reply is small whatever is there. */
    viewPath: (id: string, query: PathQuery) => get<PathView>(at(id, "/files/view"), query),
    /** How many files an entry changed, or differ `since` an earlier one. A rename is one. */
    countFiles: (id: string, query: FileCountQuery) => get<FileCount>(at(id, "/files/count"), query),
    /** How the folder differed between two entries. Unlike `diff`, the reply is small whatever has changed. */
    compare: (id: string, query: ComparisonQuery) => get<Comparison>(at(id, "/files/compare"), query),
    /** Resolves once the search has started. `bisection` gives its progress. */
    bisect: (id: string, body?: StartBisection) => post<Bisection>(at(id, "/bisect"), body),
    bisection: (id: string) => get<LastBisection>(at(id, "/bisect")),
    /** Resolves once the check under way has ended. */
    stopBisection: (id: string, bisectionId: string) => post<Bisection>(at(id, path`/bisect/${bisectionId}/stop`)),
    draftMessage: (id: string, body: work.DraftRequest, { signal }: { signal?: AbortSignal } = {}) =>
      http.json<work.MessageDraft>("POST", at(id, "/draft"), { body, signal }),
    merge: (id: string, options?: work.Merge) => post<work.Merged>(at(id, "/merge"), options),
    sync: (id: string, options?: work.Sync) => post<work.Synced>(at(id, "/sync"), options),
    push: (id: string, options?: pulls.Push) => post<pulls.Pushed>(at(id, "/push"), options),
    /** Pushes, and opens the session's pull request or updates the one that it has. */
    openPullRequest: (id: string, options?: pulls.OpenPullRequest) =>
      post<pulls.OpenedPullRequest>(at(id, "/pull-request"), options),
    /** Asks the forge. */
    pullRequestStatus: (id: string) => get<pulls.PullRequests>(at(id, "/pull-request")),
    sendFeedback: (id: string, options?: pulls.SendFeedback) =>
      post<pulls.SentFeedback>(at(id, "/pull-request/feedback"), options),
    conflict: (id: string, file: string) => get<work.ConflictedFile>(at(id, "/conflict"), { path: file }),
    resolve: (id: string, options: work.Resolve) => post<work.Resolved>(at(id, "/resolve"), options),

    devCommand: (id: string) => get<DevCommand>(at(id, "/dev-command")),
    services: (id: string) => get<Services>(at(id, "/services")),
    /** Resolves once it listens. With no options, it is the config's `dev`. */
    startService: (id: string, options?: StartService) => post<Service>(at(id, "/services"), options),
    /** Gives the services that are left. */
    stopService: (id: string, name: string) => http.json<Services>("DELETE", at(id, path`/services/${name}`)),
    serviceOutput: (id: string, name: string) => get<ServiceOutput>(at(id, path`/services/${name}/output`)),
  };
}
