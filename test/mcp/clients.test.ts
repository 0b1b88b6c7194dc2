// biome-ignore-all lint/suspicious/noTemplateCurlyInString: that is how editors write their placeholders
import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { clientConfig } from "../../src/mcp/client-config.ts";
import { resolveClientPath } from "../../src/mcp/placeholders.ts";
import { createMcpWorld } from "./support.ts";

test("a long result may stay whole, and a message comes ahead of it, where no client cuts", async () => {
  await using world = await createMcpWorld({ files: { long: `${"x".repeat(99)}\n`.repeat(600) } });
  const server = await world.spawn({
    cwd: world.root,
    args: ["--dir", "${workspaceFolder}"],
    env: { WORKSPACE_FOLDER_PATHS: world.repo },
  });
  const { tools } = await server.client.listTools();
  expect(new Set(tools.map(({ _meta }) => _meta["anthropic/maxResultSizeChars"]))).toEqual(new Set([500_000]));
  await (await world.session(server)).steer("Mind the tests.");
  const { content } = await server.call("read", { path: "long" });
  expect(content[0].text).toMatch(/^\[Offshoot\].*Mind the tests/s);
  expect(content.at(-1).text.length).toBeGreaterThan(40_000);
});

test.each([
  ["${workspaceFolder}", {}, "/start"],
  ["${workspaceRoot}/web", { WORKSPACE_FOLDER_PATHS: "/one,/two" }, "/one/web"],
  ["${CLAUDE_PROJECT_DIR}", { CLAUDE_PROJECT_DIR: "/project" }, "/project"],
  ["${userHome}/code", { HOME: "/home/me" }, "/home/me/code"],
  ["~/${env:NAME}", { HOME: "/home/me", NAME: "app" }, "/home/me/app"],
])("%s, passed on as it was written, is filled in", (path, env, expected) => {
  expect(resolveClientPath(path, { env, cwd: "/start" })).toBe(expected);
});

test("a placeholder with no value is named", () => {
  expect(() => resolveClientPath("${fileDirname}", { env: {}, cwd: "/" })).toThrow("has not filled in ${fileDirname}");
});

test("Codex is told to pass Offshoot's variables, the providers' and the user's own, by name only", () => {
  const env = { DATABASE_URL: "postgres://secret", PWD: "/here", npm_command: "exec", 'odd"name': "" };
  const { content } = clientConfig("codex", { command: "offshoot", args: ["mcp"] }, env);
  const names = JSON.parse(/^env_vars = (.*)$/m.exec(content)[1]);
  const documented = ["models", "scale"].flatMap((page) =>
    readFileSync(`docs/${page}.md`, "utf8").match(/\b(OFFSHOOT_[A-Z_]+|[A-Z]+_(API_KEY|BASE_URL))\b/g),
  );
  const needed = documented.filter((name) => name !== "OFFSHOOT_TOKEN");
  expect([...needed, "SSH_AUTH_SOCK", "DATABASE_URL"].filter((name) => !names.includes(name))).toEqual([]);
  expect(content).not.toMatch(/secret|PWD|npm_|odd/);
});
