// Every request passes through here: the access checks, its route or the board, an error's reply, and the log.

import type { HttpBindings } from "@hono/node-server";
import { type Context, Hono } from "hono";
import { shareEventLoop } from "../../core/async/event-loop.ts";
import { withCaller } from "../../core/caller.ts";
import { notFound } from "../../core/errors.ts";
import { clip, wellFormed } from "../../core/text/text.ts";
import { inTraceOf } from "../../tracing/incoming.ts";
import { routes } from "../routes.ts";
import { errorReply, HttpError } from "../routing/errors.ts";
import { InvalidFields, parseOrRefuse, readBody } from "../routing/request.ts";
import type { Route, Server } from "../routing/route.ts";
import { type Access, boardTokenHeader } from "./access.ts";
import type { Log } from "./background-runs.ts";
import { boardFiles } from "./board.ts";
import { inFormWords } from "./form-errors.ts";
import { apiWording, boardWording } from "./hints.ts";

type Env = { Bindings: HttpBindings };

/** The board sets a policy of its own. Nothing else is ever a page, least of all a file that an agent wrote. */
const safetyHeaders = {
  "cache-control": "no-store",
  "content-security-policy": "default-src 'none'; frame-ancestors 'none'; sandbox",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

export function createApp(server: Server, access: Access, log: Log): Hono<Env> {
  const app = new Hono<Env>();

  app.use(async (context, next) => {
    const startedAt = performance.now();
    for (const [name, value] of Object.entries(safetyHeaders)) context.env.outgoing.setHeader(name, value);
    await next();
    const { method, path } = context.req;
    const { status } = context.res;
    const ms = Math.round(performance.now() - startedAt);
    const failure = context.error && errorReply(context.error).error;
    // The message of a refusal may quote what was sent.
    const cause = status === 500 ? context.error?.stack : undefined;
    log("request", { method, path: clip(path, 200), status, ms, error: failure?.reason ?? failure?.code, cause });
  });
  app.use((context, next) => {
    access.checkHostAndOrigin(context);
    if (server.stopping.aborted) throw new HttpError(503, "The server is shutting down.", "Try again when it is back.");
    return next();
  });
  app.onError((thrown, context) => {
    const reader = readerOf(context);
    const isForForm = thrown instanceof InvalidFields && reader.wording === boardWording;
    const { status, error } = errorReply(isForForm ? inFormWords(thrown) : thrown, reader);
    return context.json({ error }, status, status === 401 ? { "www-authenticate": "Bearer" } : {});
  });

  const yieldToOthers = shareEventLoop({ maxMs: 2, batch: 8 });
  for (const route of routes) {
    const [method = "", path = ""] = route.on.split(" ");
    app.on(method, path.replace(/\{(\w+)\}/g, ":$1"), (context) => {
      if (route.isPublic) return answer(route, context, server);
      access.checkToken(context);
      return server.admit(async () => {
        await yieldToOthers();
        const [traceparent, tracestate] = [context.req.header("traceparent"), context.req.header("tracestate")];
        return inTraceOf({ traceparent, tracestate }, () => answer(route, context, server));
      });
    });
  }

  const board = boardFiles();
  app.all("*", (context) => {
    const { method, path } = context.req;
    if (/^\/(v1|api)(\/|$)/.test(path) || (method !== "GET" && method !== "HEAD")) {
      access.checkToken(context);
      throw noSuchRoute(method, path);
    }
    access.expireTokenCookies(context);
    return access.refuseWrongLink(context) ?? board(context);
  });
  return app;
}

const readerOf = ({ req }: Context) => ({ wording: req.header(boardTokenHeader) ? boardWording : apiWording });

async function answer(route: Route, context: Context<Env>, server: Server): Promise<Response> {
  const { req } = context;
  const { runtime } = server.scope;
  const warnings: string[] = [];
  // Not every reply has a field for warnings, so they are logged too.
  function notify(text: string): void {
    warnings.push(text);
    runtime.caller.notify(text);
  }
  const reply = await route.handle({
    params: Object.fromEntries(Object.entries(req.param() as object).map(([key, value]) => [key, wellFormed(value)])),
    query: route.query && parseOrRefuse(route.query, req.query(), "The query"),
    upload: undefined,
    ...(await readBody(req.raw, route)),
    request: req.raw,
    server,
    warnings,
    runtime: withCaller(runtime, { notify, ...readerOf(context) }),
    hangUp: () => context.env.outgoing.destroy(),
  });
  return reply instanceof Response ? reply : Response.json(reply, { status: route.status ?? 200 });
}

function noSuchRoute(method: string, path: string): Error {
  const methods = routes.flatMap(({ on }) => {
    const [allowed = "", pattern = ""] = on.split(" ");
    return new RegExp(`^${pattern.replace(/\{\w+\}/g, "[^/]+")}$`).test(path) ? allowed : [];
  });
  const hint = "GET /openapi.json lists the routes.";
  return methods.length > 0
    ? new HttpError(405, `That path takes ${methods.join(" or ")}, not ${method}.`, hint)
    : notFound(`There is no route ${clip(path, 200)}.`, hint);
}
