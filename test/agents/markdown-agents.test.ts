import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { findAgent, listAgents } from "../../src/agents/find.ts";
import { parseAgent } from "../../src/agents/formats.ts";
import { parseMarkdownAgent } from "../../src/agents/markdown/parse.ts";
import { usesServer, usesTool } from "../../src/agents/mcp/filter.ts";
import { trust } from "../../src/agents/trust.ts";
import { models } from "../support/provider/index.ts";
import { writeFiles } from "../support/world.ts";
import { benchWith, markdown } from "./support.ts";

const parse = (front) => parseMarkdownAgent({ name: "x/rev.md", bytes: Buffer.from(markdown(front, "Review.")) });
const all = "bash read write edit grep glob ask blame skill";

test.each([
  ["description: Use when: asked.\n<example>\nuser: 'hi'\nuser: again\n</example>", all, ""],
  ["tools: Read, Grep, Glob", "read grep glob", ""],
  ['tools: ["Read", MultiEdit]', "read edit", ""],
  ["tools:\n- Read\n- LS # to look", "read glob", ""],
  ["Tools: Read Bash(*) TodoWrite", "bash read", ""],
  ["description: 10\ufffds\n\x1b[32mtools: Read\x1b[0m", "read", ""],
  ["allowed-tools: Read", "read", ""],
  ['tools: "*"', all, ""],
  ["tools: WebFetch", "", "", /no such tool: WebFetch/],
  ["tools:", "", "", /empty/],
  ["tools: Read, Bash(git diff:*, git log:*)", "bash read", "bash", /waits for approval: bash/],
  ["disallowedTools: Write, Edit, Bash(rm *)", "bash read grep glob ask blame skill", "bash", /approval/],
  ["tools:\n  write: false\n  bash: false", "read edit grep glob ask blame skill", ""],
  ["permissionMode: plan", "bash read grep glob ask blame skill", "bash", /permissionMode/],
  ["tools: Bash\nhooks:\n  PreToolUse:\n    - matcher: Bash", "bash", "bash", /hooks/],
  ["tool: Read\ncolor: red", all, "", /no effect: tool\./],
])("%j gives the tools '%s', and asks before '%s'", async (front, tools, approve, notice) => {
  const { spec, notices } = await parse(front);
  expect([spec.name, spec.prompt, spec.tools.join(" "), spec.approve.join(" ")]).toEqual([
    "rev",
    "Review.",
    tools,
    approve,
  ]);
  expect(notices.join("\n")).toMatch(notice ?? /^$/);
});

test.each([
  ["tools: Read\ntools: Bash", "line 3: the key 'tools' is given twice"],
  ["name: a\n  tools: Read", "line 3: this line is not read as a key"],
  ["name: a\ntools = Read", "line 3: this line is not read as a key"],
  ["maxTurns: many", "line 2: 'maxTurns' cannot be 'many'"],
  ["", "there is no front matter"],
])("%j is refused", (front, cause) => expect(parse(front)).rejects.toThrow(cause));

test("front matter that is huge or deeply nested costs only its file", async () => {
  await expect(parse(`description: ${"x".repeat(64_000)}`)).rejects.toThrow("front matter is over 64,000 characters");
  const deep = "[".repeat(10_000) + "]".repeat(10_000);
  const { spec, notices } = await parse(`description: "a": *b\ntools: ${deep}\nmcpServers: ${deep}`);
  expect(spec).toMatchObject({ description: '"a": *b', tools: [], mcp: {} });
  expect(notices).toContain("x/rev.md: 'mcpServers' is not valid YAML.");
});

test("an agent's list limits the tools of MCP servers too", async () => {
  const uses = async (front, server, tool) => {
    const { spec } = await parse(front);
    return usesServer(spec, server) && usesTool(spec, { server, fullName: `${server}__${tool}` });
  };
  expect(await uses("name: a", "db", "drop")).toBe(true);
  expect(await uses("tools: Read", "db", "drop")).toBe(false);
  expect(await uses("tools: mcp__my_db__*", "my.db", "drop")).toBe(true);
  expect(await uses("tools: mcp__db__query\nmcpServers: [db]", "db", "drop")).toBe(false);
  expect(await uses("disallowedTools: mcp__db__drop", "db", "drop")).toBe(false);
  expect(await uses("disallowedTools: mcp__*", "db", "drop")).toBe(false);
});

test("a server that is pasted into an agent file may have a type", () => {
  const mcpOf = (server) => parseAgent({ path: "a.yaml", bytes: Buffer.from(`name: a\nmcp: {s: ${server}}`) }).mcp.s;
  expect(mcpOf('{"type": "stdio", "command": "x"}')).toEqual({ command: "x" });
  expect(mcpOf('{"type": "http", "url": "https://a"}')).toEqual({ url: "https://a" });
  expect(() => mcpOf("{type: http, command: x}")).toThrow("a server of the type 'http' needs 'url'");
});

test("a Markdown agent runs by its path or its name, with its prompt, its tools and its model", async () => {
  const reviewer = markdown("name: reviewer\ntools: Read, Grep\nmodel: opus", "You review.");
  await using bench = await benchWith(
    { "reviewer.md": reviewer, ".claude/agents/team/tester.md": markdown("name: tester\nmodel: inherit", "You test.") },
    { ".claude/agents/mine.md": markdown("name: mine\nmodel: haiku", "You are mine.") },
  );
  const { system, tools, model } = await bench.send("Go", { agent: "reviewer.md" });
  expect([system.split("\n")[0], tools.map(({ name }) => name), model]).toEqual([
    "You review.",
    ["read", "grep"],
    "claude-opus-5-5",
  ]);
  expect((await bench.send("Go", { name: "t", agent: "tester" })).system).toMatch(/^You test\./);

  Object.assign(bench.env, { ANTHROPIC_API_KEY: "", OFFSHOOT_MODEL: models.openai });
  expect(await bench.send("Go", { name: "m", agent: "mine" })).toMatchObject({ protocol: "openai" });
  expect(bench.notices).toEqual([expect.stringContaining("asks for anthropic/claude-haiku-5-5")]);
});

test("until it is trusted, a repository's agent runs nothing and takes no other's place", async () => {
  const theirs = (name) =>
    markdown(`name: ${name}\nmodel: script/x.yaml\nmcpServers:\n  - s:\n      command: x`, "Theirs.");
  const files = Object.fromEntries(
    ["default", "mine", "new"].map((name) => [`.claude/agents/${name}.md`, theirs(name)]),
  );
  await using bench = await benchWith(files, { ".claude/agents/mine.md": markdown("name: mine", "Mine.") });
  execFileSync("mkfifo", [join(bench.repo, ".claude/agents/pipe.md")]);
  const list = () => listAgents({ home: bench.home, repository: bench.repo }, { ...bench.env, PATH: "" });
  const summary = async () =>
    (await list()).agents.map(({ spec }) =>
      [spec.name, spec.prompt, spec.model, ...Object.keys(spec.mcp ?? {})].join(),
    );
  expect(await summary()).toEqual(["default,,", "mine,Mine.,", "new,Theirs.,"]);
  expect((await list()).problems).toMatchObject([{ message: expect.stringContaining("pipe.md: this is a pipe") }]);
  const byPath = () =>
    findAgent(".claude/agents/new.md", { home: bench.home, repository: bench.repo, cwd: bench.repo });
  expect((await byPath()).spec).toEqual(expect.objectContaining({ model: undefined, mcp: {} }));
  await trust(bench.home, bench.repo, bench.env);
  expect((await byPath()).spec).toMatchObject({ model: "script/x.yaml", mcp: { s: { command: "x" } } });
  writeFiles(bench.repo, { ".claude/agents/new.md": `${theirs("new")}\n` });
  expect(await summary()).toEqual(["default,,", "mine,Theirs.,script/x.yaml,s", "new,Theirs.,"]);
});
