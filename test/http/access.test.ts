import { hash } from "node:crypto";
import { once } from "node:events";
import { readFileSync, statSync } from "node:fs";
import { Agent, request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { describe, expect, test } from "vitest";
import { routes } from "../../src/http/routes.ts";
import { maxJsonBytes } from "../../src/http/routing/request.ts";
import { version } from "../../src/package.ts";
import { models } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { expectShape, formOf, sharedServer } from "./support.ts";

const { world, server, provider, sessions, turn } = await sharedServer(() => ({ allowHosts: ["box.example.com"] }));
const bearer = { authorization: `Bearer ${server.token}` };

/** With no header but those given, and the path as it is written. */
async function raw(path, headers = {}, { method = "GET", body = undefined } = {}) {
  const sent = request(server.url, { path, method, headers, agent: new Agent({ keepAlive: true }) });
  sent.on("error", () => {});
  if (body) sent.write(body);
  const [response] = await once(sent.end(), "response");
  return { status: response.statusCode, headers: response.headers, text: await text(response) };
}
const statusOf = async (...args) => (await raw(...args)).status;

describe("access", () => {
  test("every route but two needs the token, which is kept where only its owner can read it", async () => {
    const open = [];
    for (const { on } of routes) {
      const [method, path] = on.replace(/\{\w+\}/g, "x").split(" ");
      if ((await statusOf(path, {}, { method })) !== 401) open.push(on);
    }
    expect(open).toEqual(["GET /health", "GET /api/version"]);
    expect(JSON.parse((await raw("/api/version")).text)).toEqual({ version: "0.11.0", offshoot: version });
    for (const authorization of ["Bearer", "Bearer wrong", `Basic ${server.token}`, `Bearer ${server.token}x`])
      expect(await statusOf("/v1/sessions", { authorization })).toBe(401);
    expect(await statusOf(`/v1/sessions?token=${server.token}`)).toBe(401);
    expect(readFileSync(join(world.home, "token"), "utf8").trim()).toBe(server.token);
    expect(statSync(join(world.home, "token")).mode & 0o077).toBe(0);
  });

  test.each([
    [{ host: "localhost:1" }, 200],
    [{ host: "[::1]:1" }, 200],
    [{ host: "BOX.example.com" }, 200],
    [{ host: "rebound.example.com" }, 403],
    [{ host: "localhost.example.com" }, 403],
    [{ host: "localhost:1", origin: "http://localhost:1" }, 200],
    [{ origin: "https://box.example.com" }, 200],
    [{ origin: "omnigent://internal" }, 200],
    [{ host: "localhost:1", origin: "http://localhost:2" }, 403],
    [{ origin: "http://box.example.com:20000" }, 403],
    [{ origin: "https://other.example.com" }, 403],
    [{ origin: "null" }, 403],
  ])("with the token, %j gets %i", async (headers, status) => {
    expect(await statusOf("/v1/sessions", { ...bearer, ...headers })).toBe(status);
  });

  test("the link gets the page and no cookie, and a cookie that holds the token is refused and removed", async () => {
    const { status, headers } = await raw(`/t/7?token=${server.token}&tab=diff`);
    expect([status, headers["set-cookie"], headers["referrer-policy"]]).toEqual([200, undefined, "no-referrer"]);
    expect(await statusOf("/v1/sessions", { "offshoot-board-token": server.token, authorization: "Basic x" })).toBe(
      200,
    );
    expect(await statusOf("/v1/sessions", { "offshoot-board-token": "wrong" })).toBe(401);

    const name = `offshoot_${hash("sha256", `cookie ${server.token}`).slice(0, 6)}`;
    const cookie = `${name}=${server.token}; offshoot_000000=of-another-server`;
    expect(await statusOf("/v1/sessions", { cookie })).toBe(401);
    expect((await raw("/", { cookie })).headers["set-cookie"]).toEqual([`${name}=; Max-Age=0; Path=/`]);

    const elsewhere = await raw("//other.example.com/?token=wrong", { accept: "text/html" });
    expect(elsewhere.headers.location).toBe("/other.example.com/#wrong-token");
    expect(await raw("/?token=wrong")).toMatchObject({
      status: 401,
      headers: expect.not.objectContaining({ location: "/" }),
    });
    const browsing = await raw("/s?token=wrong&q=x", { accept: "text/html" });
    expect([browsing.headers.location, browsing.headers["set-cookie"]]).toEqual(["/s?q=x#wrong-token", undefined]);
  });

  test("each of the board's paths is its page, under a strict policy, and no path leaves its folder", async () => {
    const page = await raw("/");
    expect(page.headers["content-type"]).toMatch(/^text\/html/);
    expect(page.headers["content-security-policy"]).toMatch(/^default-src 'none'; script-src 'self';/);
    for (const path of ["/t/7", "/s/v1.2", "/r/x", "/../../package.json", "/..%2f..%2fpackage.json"])
      expect((await raw(path)).text).toBe(page.text);
    const script = await raw(/src="(\/assets\/[^"]+)"/.exec(page.text)[1]);
    expect([script.status, script.headers["content-type"]]).toEqual([200, expect.stringMatching(/javascript/)]);
    expect(await statusOf("/assets/gone.js")).toBe(404);
  });

  test("the log has a line for each request, and no token, key, query or prompt", async () => {
    const { id } = await sessions.create();
    await turn(id, "a private prompt");
    await raw(`/?token=${server.token}`);
    await server.client.search("private");
    await server.request("POST", `/v1/sessions/${id}/events`, "private, and not JSON");
    expect(server.log().at(-1)).toMatchObject({ event: "request", method: "POST", status: 400, error: "bad_input" });
    for (const secret of [server.token, provider.key, "private"])
      expect(JSON.stringify(server.log())).not.toContain(secret);
  });
});

describe("bad input", async () => {
  const { id } = await sessions.create({ name: "plain" });
  const message = (content, more = {}) => ({ type: "message", data: { content }, ...more });
  const tool = (name) => ({ type: "function", function: { name } });
  const stored = async () => [await sessions.list({ limit: 100 }), await sessions.entries(id)];

  test.each([
    ["POST /v1/sessions", "{", 400, /not JSON/],
    ["POST /v1/sessions", "[".repeat(50_000) + "]".repeat(50_000), 400, /not JSON/],
    ["POST /v1/sessions", [], 400, /expected object/],
    ["POST /v1/sessions", { title: 7 }, 400, /title: expected string/],
    ["POST /v1/sessions", { agent_id: "nope" }, 404, /no agent named 'nope'/],
    ["POST /v1/sessions", { name: "plain" }, 400, /already a session/],
    ["POST /v1/sessions", { model_override: "nobody/x" }, 400, /unknown provider/],
    ["POST /v1/sessions", { workspace: "relative" }, 400, /no folder/],
    ["POST /v1/sessions", { workspace: world.env.HOME }, 400, /not in a git repository/],
    ["POST /v1/sessions", { workspace: "/a\0b" }, 400, /NUL/],
    ["POST /v1/sessions", formOf({ metadata: "{}" }), 400, /no file named 'bundle'/],
    ["POST /v1/sessions", formOf({ metadata: "{", bundle: new Blob(["x"]) }), 400, /'metadata' is not JSON/],
    ["GET /v1/sessions?limit=0", undefined, 400, /limit/],
    ["GET /v1/sessions?limit=1001", undefined, 400, /limit/],
    ["GET /v1/sessions?order=up", undefined, 400, /order/],
    ["GET /v1/sessions?after=nope", undefined, 400, /cursor 'nope'/],
    ["GET /v1/sessions/pla", undefined, 404, /no session 'pla'/],
    ["GET /v1/sessions/%00%ff", undefined, 404, /no session/],
    ["GET /v1/search?q=", undefined, 400, /words/],
    ["GET /v1/runners/nope/status", undefined, 404, /no runner/],
    ["GET /v1/nope", undefined, 404, /no route/],
    ["PUT ~", {}, 405, /GET or PATCH or DELETE/],
    ["PATCH ~", { title: "Changed", runner_id: "nope" }, 400, /no runner/],
    ["PATCH ~", { title: "Changed", model_override: "nobody/x" }, 400, /unknown provider/],
    ["PATCH ~", { model_override: models.openai, name: "a b" }, 400, /name/],
    ["GET ~/items?after=nope", undefined, 400, /cursor/],
    ["GET ~/entries?after=99999999999", undefined, 400, /after/],
    ["GET ~/stream?after=-1", undefined, 400, /after/],
    ["GET ~/diff", undefined, 400, /has no files/],
    ["POST ~/events", "", 400, /type/],
    ["POST ~/events", { type: "shout" }, 400, /type/],
    ["POST ~/events", message(" "), 400, /empty/],
    ["POST ~/events", message([{ type: "input_text", text: 1 }]), 400, /data\.content\.0\.text: expected string/],
    ["POST ~/events", message([{ type: "input_file", file_id: "nope" }]), 400, /no file 'nope'/],
    ["POST ~/events", message("x", { tools: [tool("a b")] }), 400, /letters/],
    ["POST ~/events", message("x", { tools: [tool("a"), tool("a")] }), 400, /already a tool/],
    ["POST ~/events", { type: "approval", data: { elicitation_id: "x", action: "accept" } }, 409, /not waiting/],
    ["POST ~/events", formOf({ file: "x" }), 415, /takes JSON/],
    ["POST ~/resources/files", {}, 415, /multipart/],
    ["POST ~/rewind", {}, 400, /one place/],
    ["POST ~/rewind", { to: 9 }, 400, /no entry/],
  ])("%#: %s is refused with its cause, and changes nothing", async (on, body, status, cause) => {
    const before = await stored();
    const [method, path] = on.replace("~", `/v1/sessions/${id}`).split(" ");
    const reply = await server.request(method, path, body);
    expect([reply.status, reply.json.error.message]).toEqual([status, expect.stringMatching(cause)]);
    expect(await stored()).toEqual(before);
  });

  test("a body over the limit is refused, whether or not it says how long it is", async () => {
    const declared = { ...bearer, "content-length": maxJsonBytes + 1 };
    expect(await statusOf("/v1/sessions", declared, { method: "POST" })).toBe(413);
    expect(await statusOf("/v1/sessions", bearer, { method: "POST", body: " ".repeat(maxJsonBytes + 1) })).toBe(413);
  });

  test("JSON is read as shells and editors send it", async () => {
    const json = '{"title": "é\\u0000\\ud800"}';
    for (const body of [json, `\ufeff${json}\r\n`, Buffer.from(`\ufeff${json}`, "utf16le")]) {
      const reply = await server.request("POST", "/v1/sessions", body, {
        "content-type": "application/x-www-form-urlencoded",
      });
      expect([reply.status, reply.json.title]).toEqual([201, "é␀\ufffd"]);
    }
  });

  test("a port in use gets a plain message", async () => {
    const port = Number(new URL(server.url).port);
    await expect(serveInProcess(world, { port })).rejects.toMatchObject({ message: `Port ${port} is in use.` });
  });
});

test("sessions are listed newest first, by page and by filter", async () => {
  const made = [];
  for (const title of ["Quince 1", "Quince 2", "Quince 3", "Other"]) {
    const { id } = await sessions.create({ title, labels: { kept: "1", gone: "2" } });
    made.push(id);
    await turn(id, title === "Other" ? "a quince in the text" : "hello");
  }
  const [first, second, third, other] = made;
  const ids = async (query) => (await sessions.list({ search_query: "QUINCE", ...query })).data.map(({ id }) => id);
  const page = await sessions.list({ limit: 2 });
  expectShape("GET /v1/sessions", page);
  expect(page).toMatchObject({ first_id: other, last_id: third, has_more: true });
  expect(await ids({ after: third })).toEqual([second, first]);
  expect(await ids({ before: first, limit: 1 })).toEqual([second]);
  expect(await ids({ agent_name: "default", order: "asc" })).toEqual(made);
  expect(await ids({ agent_id: "nope" })).toEqual([]);
  expect(await ids({ search_query: "text - other" })).toEqual([other]);

  const changes = {
    name: "renamed",
    archived: true,
    labels: { gone: "", added: "3" },
    model_override: "claude-opus-5-5",
  };
  const changed = await sessions.update(second, changes);
  expect(changed).toMatchObject({ name: "renamed", title: "Quince 2", llm_model: "anthropic/claude-opus-5-5" });
  expect(changed.labels).toEqual({ kept: "1", added: "3" });
  expect([await ids({}), (await ids({ include_archived: true })).length]).toEqual([[other, third, first], 4]);
  expect((await server.client.models()).models).toEqual(expect.arrayContaining([changed.llm_model, models.openai]));
  expect(await sessions.update("renamed", { model_override: null })).toMatchObject({
    llm_model: models.anthropic,
    archived: true,
  });
});

test("/openapi.json changes only on purpose, and every reference in it resolves", async () => {
  const { json, text } = await server.request("GET", "/openapi.json");
  for (const [, kind, name] of text.matchAll(/"\$ref":"#\/components\/(\w+)\/([^"]+)"/g)) {
    expect(json.components[kind]).toHaveProperty([name]);
    expect(name).not.toMatch(/^__/); // Zod's name for a schema with no id, which two of them could share.
  }
  const outline = [
    ...Object.entries(json.paths).flatMap(([path, operations]) =>
      Object.entries(operations).map(([method, { parameters = [], requestBody, responses }]) => {
        const [[status, { content }]] = Object.entries(responses);
        const query = parameters.flatMap((parameter) => (parameter.in === "query" ? parameter.name : []));
        const bodies = (types = {}) =>
          Object.entries(types).map(([type, { schema }]) => `${type} ${sketch(schema)}`.trim());
        const lines = [...bodies(requestBody?.content), ...bodies(content).map((body) => `${status} ${body}`)];
        return [`${method.toUpperCase()} ${path}${query.length > 0 ? `?${query.join("&")}` : ""}`, ...lines].join(
          "\n  ",
        );
      }),
    ),
    ...Object.entries(json.components.schemas).map(([name, schema]) => `${name} ${sketch(schema)}`),
  ];
  await expect(`${outline.join("\n")}\n`).toMatchFileSnapshot("openapi.snap");
});

/** A schema's names, and which of them are optional: what a client relies on, short enough to review. */
function sketch({ $ref, properties, required = [], items, oneOf, anyOf = oneOf, enum: values, const: value } = {}) {
  if ($ref) return $ref.split("/").at(-1);
  if (anyOf) return anyOf.map(sketch).filter(Boolean).join(" | ");
  if (items) return `[${sketch(items)}]`;
  if (!properties) return (values ?? [value ?? ""]).join("|");
  const fields = Object.entries(properties).map(([name, inner]) =>
    `${name}${required.includes(name) ? "" : "?"} ${sketch(inner)}`.trim(),
  );
  return `{${fields.join(", ")}}`;
}
