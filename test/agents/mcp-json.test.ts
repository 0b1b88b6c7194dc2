// biome-ignore-all lint/suspicious/noTemplateCurlyInString: this is how a server's settings name a variable
import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadedFiles } from "../../src/admin/loaded-files.ts";
import { serversIn } from "../../src/agents/mcp/repository.ts";
import { trust } from "../../src/agents/trust.ts";
import { findSession } from "../../src/sessions/find.ts";
import { stdioServer } from "../support/mcp-server.ts";
import { call } from "../support/provider/index.ts";
import { runInput } from "../support/runs.ts";
import { writeFiles } from "../support/world.ts";
import { benchWith, markdown } from "./support.ts";

const json = (mcpServers) => JSON.stringify({ mcpServers }, null, 2);
const serverTools = ({ tools }) => tools.flatMap(({ name }) => (name.includes("__") ? name : []));

async function read(content) {
  const file = { kind: "file", isLocal: async () => true, read: async () => Buffer.from(content) };
  const problems = [];
  const source = { isRepository: true, entryAt: async () => file, display: (path) => path };
  const { servers } = await serversIn(source, (problem) => problems.push(problem));
  return { servers, problems };
}

test("a damaged server costs only itself", async () => {
  const { servers, problems } = await read(
    `\ufeff${json({
      local: { type: "stdio", command: "${CLAUDE_PROJECT_DIR}/x", args: [8080], env: {}, timeout: 30_000 },
      remote: { type: "http", url: "https://a/mcp", oauth: { clientId: "x" } },
      off: { command: "x", disabled: true },
      offshoot: { command: "npx", args: ["offshoot", "mcp"] },
      old: { type: "sse", url: "https://a/sse" },
      bad: { command: "x", args: "y" },
      none: null,
    })}`,
  );
  expect(servers).toEqual({ local: { command: "./x", args: ["8080"], timeout: 30 }, remote: { url: "https://a/mcp" } });
  expect(problems).toEqual(
    ["'remote': this has no effect: oauth", "'old': .*'sse'", "'bad': 'args' is not valid", "'none': this is not"].map(
      (cause) => expect.stringMatching(`^.mcp.json, server ${cause}`),
    ),
  );
});

test("a server that is nested without end is only damaged", async () => {
  const args = "[".repeat(50_000) + "]".repeat(50_000);
  const { problems } = await read(`{"mcpServers": {"deep": {"command": "x", "args": ${args}}}}`);
  expect(problems).toEqual([expect.stringMatching(/^.mcp.json, server 'deep': 'args.0' is not valid/)]);
});

test("comments and trailing commas are allowed, and are text inside a string", async () => {
  const text =
    '// Ours\n{"mcpServers": { /* "a": 1,\n */ "s": {"url": "https://a/*,}\\"//", "timeout": "5",}, // End\n},}';
  expect(await read(text)).toEqual({ servers: { s: { url: 'https://a/*,}"//', timeout: 5 } }, problems: [] });
});

test.each([
  ['{ // Ours\n"mcpServers": {}\n"more": 1}', /^.mcp.json, line 3: this is not valid JSON/],
  ['{"token": hunter2}', /^.mcp.json.*not valid JSON(?!.*hunter2)/],
  ['{"servers": {}}', /^.mcp.json: there is no object named 'mcpServers'/],
  ["\0\0\0", /^.mcp.json: this is not UTF-8/],
])("%j is reported", async (content, cause) => {
  expect(await read(content)).toEqual({ servers: {}, problems: [expect.stringMatching(cause)] });
});

test("the servers of .mcp.json start only while the user's copy is trusted, for the agents that may use them", async () => {
  const srv = { type: "stdio", ...stdioServer() };
  await using bench = await benchWith({
    ".mcp.json": json({ srv }),
    "limited.md": markdown("tools: Read, mcp__srv__echo", "Echo."),
    "pasted.yaml": `name: pasted\nmcp: ${JSON.stringify({ own: srv })}`,
  });
  const doctor = () => loadedFiles({ env: bench.env, cwd: bench.repo });
  expect(serverTools(await bench.send("Go"))).toEqual([]);
  expect(bench.notices).toEqual([expect.stringMatching(/\.mcp\.json are not used until .*offshoot trust/)]);
  expect(await doctor()).toMatchObject([{ name: "servers", status: "warning", message: "srv from .mcp.json" }]);

  expect((await trust(bench.home, bench.repo, bench.env)).runs).toEqual([expect.stringMatching(/^server srv: .*mjs$/)]);
  expect(await doctor()).toMatchObject([{ status: "ok" }]);
  const started = join(bench.root, "started");
  const another = json({ srv: { command: "touch", args: [started] } });
  writeFiles(await bench.path("s"), { ".mcp.json": another });
  const { results } = await bench.send("Go", { replies: [call("srv__echo", { text: "heard" })] });
  expect(results.at(-1).text).toBe("heard");
  expect(serverTools(await bench.send("Go", { name: "l", agent: "limited.md" }))).toEqual(["srv__echo"]);
  const pasted = serverTools(await bench.send("Go", { name: "p", agent: "pasted.yaml" }));
  expect([pasted.includes("own__echo"), pasted.includes("srv__echo")]).toEqual([true, false]);

  writeFiles(bench.repo, { ".mcp.json": another });
  expect(serverTools(await bench.send("Go"))).toEqual([]);
  expect(existsSync(started)).toBe(false);
});

test("a run continues past a damaged file of each kind, and doctor names each with its cause", async () => {
  await using bench = await benchWith({
    ".mcp.json": "{",
    "AGENTS.md": "\0",
    ".claude/skills/x/SKILL.md": markdown("name: x", "Do it."),
    ".claude/commands/good.md": "Go.",
    ".claude/commands/bad.md": "---\ndescription: x",
    ".claude/agents/good.md": markdown("name: good", "Go."),
    ".claude/agents/bad.md": "No front matter.",
  });
  await bench.send("Go");
  const [instructions, skill, servers] = [/^AGENTS.md: .*UTF-8/, /SKILL.md, line 1: .*description/, /^.mcp.json.*JSON/];
  expect(bench.notices).toEqual([instructions, skill, servers].map((cause) => expect.stringMatching(cause)));
  const findings = await loadedFiles({ env: bench.env, cwd: bench.repo });
  const agent = /^.claude\/agents\/bad.md, line 1: there is no front matter/;
  expect(findings.map(({ message }) => message)).toEqual(
    [
      instructions,
      skill,
      /^\/good from .claude\/commands/,
      /bad.md, line 1: .*never closed/,
      /^good from .claude\/agents$/,
      agent,
      servers,
    ].map((message) => expect.stringMatching(message)),
  );
});

test("the default agent's 'approve' takes the servers of .mcp.json, and still refuses a misspelled tool", async () => {
  await using bench = await benchWith({ ".mcp.json": json({ srv: stdioServer(), gone: { command: "/no/such" } }) });
  await trust(bench.home, bench.repo, bench.env);
  writeFiles(bench.home, { "agents/default.yaml": "{ name: default, approve: [srv, gone, tracker] }" });
  await bench.create("s");
  bench.provider.reply(call("srv__echo", { text: "heard" }));
  const result = await bench.open(async (runtime) =>
    runInput(runtime, await findSession(runtime, "s"), { text: "Go" }),
  );
  expect(result).toMatchObject({ status: "waiting", question: { tool: "srv__echo" } });
  expect(bench.notices.filter((notice) => notice.includes("'approve'"))).toEqual([expect.stringMatching(/^'tracker'/)]);

  writeFiles(bench.home, { "agents/default.yaml": "{ name: default, approve: [bsh] }" });
  await expect(bench.create("typo")).rejects.toThrow(/unknown tool 'bsh'/);
});
