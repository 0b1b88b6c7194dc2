import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { maxUnpackedBytes } from "../../src/http/omnigent/bundle.ts";
import { httpError, models } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { writeFiles } from "../support/world.ts";
import { bundleOf, expectShape, sharedServer } from "./support.ts";

// Here the provider stands for an agent's own server. The environment's keys are other ones, which it would refuse.
const ours = "key-of-the-environment";
const { world, server, provider, sessions, turn, heldReply } = await sharedServer(({ root }) => {
  writeFiles(root, {
    "agents/folded/config.yaml": "spec_version: 1\nname: folded\ninstructions: AGENTS.md\nos_env: {}\n",
    "agents/folded/AGENTS.md": "From beside it.",
    "agents/plain.yml": `name: plain\nmodel: ${models.google}\n`,
    "agents/README.md": "Not an agent.",
  });
  const env = {
    OPENAI_API_KEY: ours,
    ANTHROPIC_API_KEY: ours,
    ANTHROPIC_AUTH_TOKEN: ours,
    OFFSHOOT_MODEL: models.chat,
  };
  return { agentFolders: [join(root, "agents")], env };
});
const { db } = server.scope.runtime.store;
const upload = async (files, fields?) => sessions.createFromBundle(await bundleOf(files), fields);
const rowsOf = (table) => db.selectFrom(table).selectAll().execute();

const agentFile = (prompt, { harness = "openai-agents", model = "gpt-6.1-sol", path = "/openai/v1" } = {}) =>
  `name: mine\nprompt: ${prompt}\nexecutor:\n  model: ${model}\n  config:\n    harness: ${harness}\n` +
  `  auth:\n    type: api_key\n    api_key: ${provider.key}\n    base_url: ${provider.url}${path}\n`;

test("agents in --agents are offered in either form, beside the built-in one", async () => {
  const page = await server.client.agents();
  expectShape("GET /v1/agents", page);
  expect(page.data.map(({ id }) => id)).toEqual(expect.arrayContaining(["folded", "plain", "default"]));
  expect(server.log()).toContainEqual({ event: "notice", text: expect.stringMatching(/not used: os_env/) });
  await turn((await sessions.create({ agent_id: "folded" })).id, "go");
  expect(provider.requests.at(-1).system).toContain("From beside it.");
  await turn((await sessions.create({ agent_id: "plain" })).id, "go");
  expect(provider.requests.at(-1).protocol).toBe("google");

  writeFiles(world.root, { "broken/x.yaml": "name: x\nexecutor: [" });
  await expect(serveInProcess(world, { agentFolders: ["../broken"] })).rejects.toThrow(/broken\/x\.yaml, line 2/);
});

test.each([
  ["openai", {}],
  ["anthropic", { harness: "claude-sdk", model: "claude-sonnet-5-5", path: "/anthropic" }],
])("an uploaded %s agent uses its own key, which is never given back and goes with it", async (protocol, executor) => {
  const uploaded = await upload({ "./mine.yaml": `${agentFile("Be brief.", executor)}tools: {}\n` }, { title: "Mine" });
  const { session_id: id, agent_id, warnings } = uploaded;
  expect(warnings).toEqual(["mine.yaml: these keys are not used: tools."]);
  await turn(id, "go");
  expect(provider.requests.at(-1)).toMatchObject({ protocol, system: expect.stringContaining("Be brief.") });
  expect(JSON.stringify(provider.requests.at(-1).headers)).not.toContain(ours);
  provider.reply(httpError(400, { error: { message: `Bad request from ${provider.key}` } }));
  await sessions.prompt(id, "again");
  expect((await server.settled(id)).last_task_error.message).toContain("Bad request from");

  const second = await sessions.create({ agent_id });
  const shown = [uploaded, await sessions.get(id), await sessions.agent(id), await sessions.list({ agent_id })];
  const kept = [await rowsOf("sessions"), await rowsOf("entries"), await rowsOf("uploaded_agents"), server.log()];
  expect(JSON.stringify([shown, kept])).not.toContain(provider.key);
  await sessions.remove(id);
  await turn(second.id, "still");
  await sessions.remove(second.id);
  expect([await rowsOf("endpoints"), await rowsOf("uploaded_agents")]).toEqual([[], []]);
});

test.each([
  ["none", ""],
  ["a variable", ", api_key: $OPENAI_API_KEY"],
])("an endpoint whose key is %s is not sent the environment's", async (_, key) => {
  const heard = [];
  const endpoint = createServer(({ headers }, response) => {
    heard.push(headers);
    response.writeHead(401, { connection: "close" }).end();
  });
  await once(endpoint.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void endpoint.close());
  for (const harness of ["openai-agents", "claude-sdk"]) {
    const auth = `{ base_url: "http://127.0.0.1:${endpoint.address().port}"${key} }`;
    const { session_id: id } = await upload({ "a.yaml": `name: a\nexecutor: { harness: ${harness}, auth: ${auth} }` });
    await sessions.prompt(id, "go");
    expect(await server.settled(id)).toMatchObject({ status: "failed" });
  }
  const sent = key ? "$OPENAI_API_KEY" : "none";
  expect(heard).toMatchObject([{ authorization: `Bearer ${sent}` }, { "x-api-key": sent }]);
  expect(JSON.stringify(heard)).not.toContain(ours);
});

test("a new version of an agent leaves the running turn alone, and serves the next", async () => {
  const { session_id: id } = await upload({ "config.yaml": agentFile("Version one."), "other.yaml": "x" });
  const held = heldReply("First.");
  await sessions.prompt(id, "go");
  await held.asked;
  const agent = await sessions.updateAgent(id, await bundleOf({ "config.yaml": agentFile("Version two.") }));
  expect(agent).toMatchObject({ object: "agent", name: "mine", version: 2 });
  await sessions.prompt(id, "steer");
  provider.reply("Steered.");
  held.release();
  await server.settled(id);
  await turn(id, "next");
  expect(provider.requests.slice(-3).map(({ system }) => /Version \w+/.exec(system)[0])).toEqual([
    "Version one",
    "Version one",
    "Version two",
  ]);
});

test.each([
  ["a BOM and CRLF", (yaml) => `\ufeff${yaml.replaceAll("\n", "\r\n")}`],
  ["UTF-16", (yaml) => Buffer.from(`\ufeff${yaml}`, "utf16le")],
  ["markers and trailing spaces", (yaml) => `---\n${yaml.replaceAll("\n", "  \n")}---\n`],
])("a file saved with %s, beside what macOS adds, works as a clean one", async (_, save) => {
  const { session_id: id } = await upload({ "._mine.yaml": "\0\0", "mine.yaml": save(agentFile("Clean.")) });
  await turn(id, "go");
  expect(provider.requests.at(-1)).toMatchObject({ model: "gpt-6.1-sol", system: expect.stringContaining("Clean.") });
});

describe("a bundle is refused, and nothing is kept, if it", async () => {
  const good = Buffer.from(await (await bundleOf({ "a.yaml": agentFile("x") })).arrayBuffer());
  const withAuth = (auth) => ({ "a.yaml": `name: a\nexecutor: { auth: ${auth} }` });
  test.each([
    ["is not gzip", Buffer.from("name: a"), 400, /not a whole gzip file/],
    ["is cut short", good.subarray(0, 60), 400, /not a whole gzip file/],
    ["holds no tar", gzipSync(randomBytes(2000)), 400, /not a whole tar/],
    ["unpacks to too much", gzipSync(Buffer.alloc(maxUnpackedBytes + 1), { level: 1 }), 413, /over 32 MiB/],
    ["has its agent in a folder", { "dir/a.yaml": "name: a" }, 400, /none, among dir\/a\.yaml/],
    ["has two agents", { "a.yaml": "name: a", "b.yaml": "name: b" }, 400, /a\.yaml, b\.yaml/],
    ["has no name", { "a.yaml": "executor: {}" }, 400, /'name' is missing/],
    ["has a key that is none", withAuth("{ api_key: [sk-secret] }"), 400, /'api_key' holds what no key does/],
    ["has a bare key", withAuth("sk-secret"), 400, /'auth' must hold/],
    ["has a password in its URL", withAuth('{ base_url: "http://u:sk-secret@localhost" }'), 400, /'base_url' must be/],
    ["would start a program", { "a.yaml": "name: a\nmcp: { x: { command: 'true' } }" }, 400, /cannot have 'mcp'/],
    ["would start an outside agent", { "a.yaml": "name: a\nacp: { command: 'true' }" }, 400, /cannot have 'acp'/],
    ["would read a file", { "a.yaml": "name: a\nmodel: script/replies.yaml" }, 400, /scripted model/],
    ["names a model that cannot run", { "a.yaml": "name: a\nmodel: nobody/x" }, 400, /unknown provider/],
  ])("%s", async (_, given, status, cause) => {
    const stored = () => Promise.all(["sessions", "uploaded_agents", "endpoints"].map(rowsOf));
    const before = await stored();
    const bundle = given instanceof Uint8Array ? new Blob([given]) : await bundleOf(given);
    const error = await sessions.createFromBundle(bundle).catch((error) => error);
    expect([error.status, error.message]).toEqual([status, expect.stringMatching(cause)]);
    expect(error.message).not.toContain("sk-secret");
    expect(await stored()).toEqual(before);
  });
});
