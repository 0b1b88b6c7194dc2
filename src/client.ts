// `offshoot/client`: the HTTP API, for Node and for browsers. From the rest of the package it takes only types.
import { racesClient } from "./client/races.ts";
import { sessionsClient } from "./client/sessions.ts";
import { boardClient } from "./client/tasks.ts";
import { type ClientOptions, type StreamOptions, Transport } from "./client/transport.ts";
import type { Agent } from "./http/agents/wire.ts";
import type { Page, PageQuery } from "./http/routing/wire.ts";
import type { AgentTrace, Blame, CheckoutBlameQuery } from "./http/sessions/wire/blame.ts";
import type { SearchHit } from "./http/sessions/wire/work.ts";
import type { ChangeFrame, Deletion, Models, NotificationFrame, Runner, Version } from "./http/system/wire.ts";

export type { PromptOptions } from "./client/sessions.ts";
export { ApiError, type ClientOptions, type RemoveOptions, type StreamOptions } from "./client/transport.ts";
export type { Agent } from "./http/agents/wire.ts";
export type * from "./http/omnigent/wire.ts";
export type * from "./http/races/wire.ts";
export type { Page, PageQuery, Unmerged, Usage } from "./http/routing/wire.ts";
export type * from "./http/sessions/wire/bisect.ts";
export type * from "./http/sessions/wire/blame.ts";
export type * from "./http/sessions/wire/entries.ts";
export type * from "./http/sessions/wire/gate.ts";
export type * from "./http/sessions/wire/pull-requests.ts";
export type * from "./http/sessions/wire/services.ts";
export type * from "./http/sessions/wire/sessions.ts";
export type * from "./http/sessions/wire/timeline.ts";
export type * from "./http/sessions/wire/work.ts";
export type * from "./http/system/wire.ts";
export type * from "./http/tasks/wire.ts";

export function createClient(options: ClientOptions = {}) {
  const http = new Transport(options);
  return {
    sessions: sessionsClient(http),
    races: racesClient(http),
    ...boardClient(http),
    /** With `workspace`, that repository's own agents are listed too, if it is trusted. */
    agents: (query?: Partial<PageQuery> & { workspace?: string }) => http.get<Page<Agent>>("/v1/agents", query),
    /** The tasks and sessions that `undoRemove` can bring back, the latest first. */
    deleted: (query?: Partial<PageQuery>) => http.get<Page<Deletion>>("/v1/deleted", query),
    models: () => http.get<Models>("/v1/models"),
    runners: () => http.get<{ data: Runner[] }>("/v1/runners"),
    version: () => http.get<Version>("/api/version"),
    search: (q: string, query?: { limit?: number }) => http.get<{ data: SearchHit[] }>("/v1/search", { q, ...query }),
    /** The step that wrote each line of a file in a checkout of the user's. */
    blame: (query: CheckoutBlameQuery) => http.get<Blame>("/v1/blame", query),
    agentTrace: (query: CheckoutBlameQuery) => http.get<AgentTrace>("/v1/agent-trace", query),
    /** Which sessions and tasks have changed, in any process. One connection serves a whole page. */
    changes: (options?: StreamOptions) => http.stream<ChangeFrame>("/v1/changes", options),
    /** Each time that a session needs its user, or has finished. */
    notifications: (options?: StreamOptions) => http.stream<NotificationFrame>("/v1/notifications", options),
  };
}

export type Client = ReturnType<typeof createClient>;
export type { AllowRule } from "./core/allow/rules.ts";
