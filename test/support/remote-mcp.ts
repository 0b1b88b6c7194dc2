// A remote MCP server with sessions, and the authorization server that guards it. Both are in this process, on loopback.
import { hash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { serve } from "@hono/node-server";
import { Server, WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/server";

async function listen(fetch) {
  const server = serve({ fetch, hostname: "127.0.0.1", port: 0, overrideGlobalObjects: false });
  await once(server, "listening");
  return {
    origin: `http://127.0.0.1:${server.address().port}`,
    [Symbol.dispose]: () => server.close().closeAllConnections(),
  };
}

/** It refuses what a strict one does. A refresh token works once, and a second use of it ends every token. */
export async function startAuthorizationServer() {
  const [clients, codes, refreshTokens, used] = [new Map(), new Map(), new Map(), new Set()];
  const state = { accessTokens: new Map(), issued: [], requests: [], expiresIn: 3600, isDown: false, denies: false };
  const refuse = (error) => Response.json({ error }, { status: 400 });

  function issue(grant) {
    const [access_token, refresh_token] = [`access-${randomUUID()}`, `refresh-${randomUUID()}`];
    state.accessTokens.set(access_token, grant);
    refreshTokens.set(refresh_token, grant);
    state.issued.push(access_token, refresh_token);
    return Response.json({ access_token, refresh_token, token_type: "Bearer", expires_in: state.expiresIn });
  }

  function endAll() {
    state.accessTokens.clear();
    refreshTokens.clear();
  }

  const routes = {
    "/.well-known/oauth-authorization-server": () =>
      Response.json({
        issuer: server.origin,
        ...Object.fromEntries(
          ["authorization", "token", "registration", "revocation"].map((name) => [
            `${name}_endpoint`,
            `${server.origin}/${name}`,
          ]),
        ),
        response_types_supported: ["code"],
        code_challenge_methods_supported: ["S256"],
        authorization_response_iss_parameter_supported: true,
      }),
    "/registration"(given) {
      const client_id = randomUUID();
      clients.set(client_id, given);
      return Response.json({ ...given, client_id }, { status: 201 });
    },
    "/authorization"(given) {
      const isKnown = clients.get(given.client_id)?.redirect_uris.includes(given.redirect_uri);
      if (!isKnown || given.code_challenge_method !== "S256") return refuse("invalid_request");
      const code = randomUUID();
      codes.set(code, given);
      const answer = {
        ...(state.denies ? { error: "access_denied" } : { code }),
        state: given.state,
        iss: server.origin,
      };
      return Response.redirect(`${given.redirect_uri}?${new URLSearchParams(answer)}`);
    },
    async "/token"(body, authorization) {
      const given = { client_id: atob(authorization?.slice("Basic ".length) ?? "").split(":")[0], ...body };
      if (state.isDown) return new Response("", { status: 503 });
      const key = given.code ?? given.refresh_token;
      if (used.has(key)) endAll();
      const grant = used.has(key) ? undefined : (codes.get(given.code) ?? refreshTokens.get(given.refresh_token));
      used.add(key);
      if (!grant || ["client_id", "resource"].some((name) => given[name] !== grant[name]))
        return refuse("invalid_grant");
      const secret = clients.get(grant.client_id).client_secret;
      if (secret && authorization !== `Basic ${btoa(`${grant.client_id}:${secret}`)}`) return refuse("invalid_client");
      if (given.code && hash("sha256", given.code_verifier, "base64url") !== grant.code_challenge)
        return refuse("invalid_grant");
      await state.beforeIssue?.();
      return issue(grant);
    },
    "/revocation"({ token }) {
      if (refreshTokens.has(token)) endAll();
      return new Response("");
    },
  };
  const server = await listen(async (request) => {
    const { pathname, search } = new URL(request.url);
    const body = await request.text();
    const given = body.startsWith("{") ? JSON.parse(body) : Object.fromEntries(new URLSearchParams(body || search));
    state.requests.push({ pathname, headers: Object.fromEntries(request.headers), ...given });
    return routes[pathname]?.(given, request.headers.get("authorization")) ?? new Response("", { status: 404 });
  });
  return Object.assign(state, server, { clients, endAll });
}

/** Its one tool, `whoami`, gives the `Authorization` header back. `calls` has that header for each call that ran. */
export async function startRemoteServer(authority) {
  const state = {
    sessions: new Map(),
    calls: [],
    unauthorized: [],
    endedStatus: 404,
    forgets: false,
    callScope: "tools",
  };

  async function openSession() {
    const mcp = new Server({ name: "remote", version: "1.0.0" }, { capabilities: { tools: {} } });
    mcp.setRequestHandler("tools/list", () => ({ tools: [{ name: "whoami", inputSchema: { type: "object" } }] }));
    mcp.setRequestHandler("tools/call", (_, { http }) => {
      state.calls.push(http.req.headers.get("authorization"));
      return { content: [{ type: "text", text: `You are ${state.calls.at(-1)}` }] };
    });
    const transport = new WebStandardStreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => state.sessions.set(id, transport),
    });
    await mcp.connect(transport);
    return transport;
  }

  const server = await listen(async (request) => {
    const resource = `${server.origin}/mcp`;
    if (request.url.endsWith("/about")) return Response.json({ resource, authorization_servers: [authority.origin] });
    const token = request.headers.get("authorization")?.replace("Bearer ", "");
    if (authority && authority.accessTokens.get(token)?.resource !== request.url) {
      state.unauthorized.push(token);
      const challenge = `Bearer resource_metadata="${server.origin}/about", scope="tools"`;
      return new Response("", { status: 401, headers: { "www-authenticate": challenge } });
    }
    const id = request.headers.get("mcp-session-id");
    const isCall = (await request.clone().text()).includes("tools/call");
    if (authority && isCall && !authority.accessTokens.get(token).scope.split(" ").includes(state.callScope)) {
      const challenge = `Bearer error="insufficient_scope", scope="${state.callScope}"`;
      return new Response("", { status: 403, headers: { "www-authenticate": challenge } });
    }
    if (state.forgets && isCall) state.sessions.clear();
    const transport = id ? state.sessions.get(id) : await openSession();
    return transport?.handleRequest(request) ?? new Response("No such session", { status: state.endedStatus });
  });
  return Object.assign(state, server, { url: `${server.origin}/mcp` });
}
