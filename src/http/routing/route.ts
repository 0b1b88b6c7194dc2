// How a route is written. One declaration checks its requests, types its handler and describes it in /openapi.json.
import type { z } from "zod";
import type { Scope } from "../../app/scope.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import type { AgentCatalog } from "../agents/catalog.ts";
import type { BackgroundRuns } from "../server/background-runs.ts";

/** What lasts from one request to the next. */
export interface Server {
  readonly scope: Scope;
  readonly background: BackgroundRuns;
  readonly agents: AgentCatalog;
  /** Aborted when the server stops taking work. */
  readonly stopping: AbortSignal;
  /** Runs work that a shutdown waits for. Every handler that needs the token is called through this. */
  admit<Result>(work: () => Promise<Result>): Promise<Result>;
}

export interface Upload {
  readonly name: string;
  readonly bytes: Uint8Array;
}

type ParamsOf<On extends string> = On extends `${string}{${infer Name}}${infer Rest}` ? Name | ParamsOf<Rest> : never;

export interface RouteCall<Params extends string = never, Query = unknown, Body = unknown> {
  readonly params: Readonly<Record<Params, string>>;
  readonly query: Query;
  readonly body: Body;
  /** The file of a multipart request. A route with no `body` always has it. */
  readonly upload: Upload | undefined;
  readonly request: Request;
  readonly server: Server;
  readonly runtime: Runtime;
  /** What has been passed to `caller.notify` during this request. */
  readonly warnings: string[];
  /** Cuts the connection, whatever is still unsent. */
  hangUp(): void;
}

export interface Route<On extends string = string, Query = unknown, Body = unknown, Reply = unknown, Found = unknown> {
  /** The method and the path, such as `POST /v1/sessions/{id}/fork`. */
  readonly on: On;
  readonly summary: string;
  readonly query?: z.ZodType<Query>;
  /** The JSON body. An empty body counts as `{}`. In a multipart request, the body is the field `metadata`. */
  readonly body?: z.ZodType<Body>;
  /** The field that holds the file of a multipart request. */
  readonly upload?: string;
  /** The status of a successful reply. By default, 200. */
  readonly status?: 200 | 201 | 202;
  readonly reply?: z.ZodType<Reply>;
  /**
   * The content type, for a handler that makes its own `Response`. With an event stream, `reply` describes one frame.
   */
  readonly replyType?: string;
  /** The route needs no token. */
  readonly isPublic?: true;
  /** What the handler throws becomes an error reply. */
  handle(call: RouteCall<ParamsOf<On>, Query, Body> & Found): Promise<NoInfer<Reply> | Response>;
}

type Method = "GET" | "POST" | "PUT" | "PATCH" | "DELETE";

/** Infers the handler's types from the rest. */
export const route = <On extends `${Method} /${string}`, Query, Body, Reply>(
  definition: Route<On, Query, Body, Reply>,
): Route => definition as Route;

/** A `route` for paths with an `{id}`. Its handler is also given what `find` finds for that id. */
export function routeFinding<Found>(find: (runtime: Runtime, id: string) => Promise<Found>) {
  return <On extends `${Method} /${string}{id}${string}`, Query, Body, Reply>(
    definition: Route<On, Query, Body, Reply, Found>,
  ): Route => {
    const { handle, ...rest } = definition as Route;
    return {
      ...rest,
      handle: async (call: RouteCall<"id">) => handle({ ...call, ...(await find(call.runtime, call.params.id)) }),
    };
  };
}
