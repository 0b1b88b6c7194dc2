// One history, as the command line, the library, the HTTP API, an agent and an MCP client are each told it.
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { agentTraceOf } from "../../src/explore/blame/agent-trace.ts";
import { refused } from "../files/bench.ts";
import { createMcpWorld } from "../mcp/support.ts";
import { say } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { bash, writeFiles } from "../support/world.ts";

const password = "correct-horse-battery";
const pastedKey = `ghp_${"a1B2c3D4e5F6".repeat(3)}`;

let world: Awaited<ReturnType<typeof createMcpWorld>>;
let written: { sessionId: string; sessionName: string; seq: number; prompt: string; model: string };
let entryId: string;

beforeAll(async () => {
  world = await createMcpWorld({ files: { "src/a.txt": "\ufeffmine\r\n", ".gitignore": ".env\n" } });
  writeFiles(world.repo, { ".env": `DB_PASSWORD=${password}\n` });
  const session = await world.library.createSession({ repo: world.repo, name: "s" });
  world.provider.reply(bash("printf 'één\\r\\n\\033[2Jtwo\\r\\n' >> src/a.txt"), say("Done."));
  await session.prompt(`Count\x1b to two.\nLog in with ${password}`);
  await session.merge({ squash: true });
  entryId = (await session.entries())[2].id;
  const prompt = expect.stringMatching(/^Count to two\.\nLog in with \[secret:DB_PASSWORD:\w{4}\]$/);
  written = { sessionId: session.id, sessionName: "s", seq: 3, prompt, model: world.env.OFFSHOOT_MODEL };
});
afterAll(() => world[Symbol.asyncDispose]());

const nobody = { sessionId: null, sessionName: null, seq: null, prompt: null, model: null };
const expectedLines = () => [
  { line: 1, text: "mine", ...nobody },
  { line: 2, text: "één", ...written },
  { line: 3, text: "\x1b[2Jtwo", ...written },
];

/** What version 0.1.0 of the specification allows. It is strict, so that a misspelt optional field fails too. */
const contributor = z.strictObject({
  type: z.enum(["human", "ai", "mixed", "unknown"]),
  model_id: z.string().max(250).optional(),
});
const line = z.int().min(1);
const conversation = z.strictObject({
  url: z.url().optional(),
  contributor: contributor.optional(),
  ranges: z.array(z.strictObject({ start_line: line, end_line: line })),
  related: z.array(z.strictObject({ type: z.string(), url: z.url() })).optional(),
});
const TraceRecord = z.strictObject({
  version: z.literal("0.1.0"),
  id: z.uuid(),
  timestamp: z.iso.datetime(),
  vcs: z.strictObject({ type: z.enum(["git", "jj", "hg", "svn"]), revision: z.string() }).optional(),
  tool: z.strictObject({ name: z.string(), version: z.string() }).optional(),
  files: z.array(z.strictObject({ path: z.string(), conversations: z.array(conversation) })),
});

function expectTrace(record, revision?) {
  const { vcs, files } = TraceRecord.parse(record);
  const url = `offshoot://sessions/${written.sessionId}`;
  const step = {
    url: `${url}/entries/${entryId}`,
    contributor: { type: "ai", model_id: written.model },
    ranges: [{ start_line: 2, end_line: 3 }],
    related: [{ type: "session", url }],
  };
  expect(files).toEqual([{ path: "src/a.txt", conversations: [step] }]);
  expect(vcs).toEqual(revision && { type: "git", revision });
}

test("the command prints each line's step, from any folder, as text, JSON or a trace", async () => {
  const inSrc = { cwd: join(world.repo, "src") };
  const [one, two, three] = expectedLines();
  expect(await world.json("blame", "a.txt", inSrc)).toEqual([one, two, three]);
  expect(await world.json("blame", "a.txt", "--session", "s", "-L", "2,+1", inSrc)).toEqual([two]);
  expect(await world.json("blame", "src/a.txt", "-L1,2")).toEqual([one, two]);
  expect((await world.offshoot("blame", "src/a.txt")).stdout).toMatchInlineSnapshot(`
    "     1  mine
    s #3 2  één
    s #3 3  two

    s #3  anthropic/claude-sonnet-5-5  Count to two. Log in with [secret:DB_PASSWORD:90a8]

      offshoot show s --at 3  read what led up to a step
    "
  `);
  const traced = await world.offshoot("blame", "a.txt", "--format", "agent-trace", inSrc);
  expectTrace(JSON.parse(traced.stdout), world.git("rev-parse", "HEAD"));
  for (const range of ["0,2", "x", ",", "3,2", "9"])
    expect(await world.offshoot("blame", "src/a.txt", "-L", range), range).toMatchObject({ code: 2, stdout: "" });
});

test("the library gives the same, and a trace names no commit that lacks the file as it is", async () => {
  const { library, repo } = world;
  const session = await library.getSession("s");
  expect(await library.blame("src/a.txt", { repo })).toEqual(expectedLines());
  expect(await session.blame("src/a.txt", { from: 3 })).toEqual(expectedLines().slice(2));
  expectTrace(await session.agentTrace("src/a.txt"));
  writeFiles(repo, { "src/a.txt": `${world.git("show", "HEAD:src/a.txt")}\nlater\n` });
  expectTrace(await library.agentTrace("src/a.txt", { repo }));
  world.git("checkout", "src/a.txt");
  await refused(library.blame(".env", { repo }), "bad_input", "Git ignores .env");
});

test.each([
  ["claude-code/claude-opus-4-5", "anthropic/claude-opus-4-5"],
  ["codex/gpt-5", "openai/gpt-5"],
  ["claude-code/glm-4", undefined],
  ["acp/gemini", undefined],
  ["script//home/me/replies.yaml", undefined],
  [null, undefined],
])("a trace gives the model %s as %s", (model, model_id) => {
  const lines = [{ line: 1, text: "", step: { ...written, entryId, model, isRewound: false } }];
  const [{ conversations }] = agentTraceOf({ path: "a", pathInRepository: "a", lines }).files;
  expect(conversations[0].contributor).toEqual({ type: "ai", model_id });
});

test("the HTTP API gives each step once", async () => {
  await using server = await serveInProcess(world);
  const { client } = server;
  const [query, workspace] = [{ path: "src/a.txt" }, world.repo];
  const { sessionId: session_id, seq, prompt, model } = written;
  const expected = {
    ...query,
    lines: expectedLines().map(({ line, text, seq }) => ({ line, text, entry_id: seq && entryId })),
    steps: [{ entry_id: entryId, session_id, session_name: "s", seq, prompt, model, abandoned: false }],
  };
  expect(await client.blame({ ...query, workspace })).toEqual(expected);
  expect(await client.sessions.blame("s", query)).toEqual(expected);
  expect(await client.sessions.blame("s", { ...query, to: 1 })).toMatchObject({ lines: [{ line: 1 }], steps: [] });
  expectTrace(await client.agentTrace({ ...query, workspace }), world.git("rev-parse", "HEAD"));
  expectTrace(await client.sessions.agentTrace("s", query));
  await expect(client.blame({ path: "gone", workspace })).rejects.toMatchObject({ status: 404 });
  await expect(client.sessions.blame("s", { ...query, from: 0 })).rejects.toMatchObject({ status: 400 });
});

test("an MCP client is told of its own lines and of others', but of no key that a prompt had", async () => {
  const session = await world.library.createSession({ repo: world.repo, name: "pasted" });
  world.provider.reply(bash("echo theirs > b"), say("Done."));
  await session.prompt(`Use ${pastedKey} here`);
  await session.merge();
  const server = await world.serve();
  await server.ok("bash", { command: "echo own >> b" });
  expect((await server.ok("blame", { path: "b" })).split("\n")).toEqual([
    expect.stringMatching(/^Line 1: session pasted, entry 3, \S+ Prompt: "Use \[secret:\S+\] here"$/),
    `Line 2: session ${server.name}, entry 2.`,
  ]);
  expect(await server.refused("blame", { path: "../b" })).toContain("Give a path inside");
  expect(await server.refused("blame", { path: "b", from: 3 })).toContain("b has only 2 lines");
});
