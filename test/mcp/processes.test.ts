// Real servers, real kills.
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { textAt, until, writeFiles } from "../support/world.ts";
import { createMcpWorld } from "./support.ts";

const folders = ({ home }) => (existsSync(join(home, "sandboxes")) ? readdirSync(join(home, "sandboxes")) : []);

const storedOutput = ({ home }) =>
  readdirSync(join(home, "state"), { recursive: true })
    .map((path) => (path.endsWith(".log") ? textAt(home, "state", path) : ""))
    .join("");

test("a place gets its branch back after a stop and after a kill, and two servers never share one", async () => {
  await using world = await createMcpWorld();
  const first = await world.spawn();
  expect(first.branch).toMatch(/^session\//);
  expect(first.instructions).not.toMatch(/resumed/i);
  expect(first.instructions).toContain(`offshoot merge ${first.name}`);
  await first.ok("write", { path: "lib/work.js", content: "export const work = 1;\n" });
  await first.close();

  const afterStop = await world.spawn();
  expect(afterStop.branch).toBe(first.branch);
  expect(afterStop.instructions).toContain("resumed");
  expect(await afterStop.ok("read", { path: "lib/work.js" })).toContain("work = 1");
  await afterStop.kill();
  const afterKill = await world.spawn();
  expect(afterKill.branch).toBe(first.branch);

  const link = join(world.root, "link");
  symlinkSync(world.repo, link);
  const [elsewhere, second] = await Promise.all([world.spawn({ cwd: link }), world.spawn()]);
  expect(new Set([first.branch, elsewhere.branch, second.branch]).size).toBe(3);
  expect(await second.refused("switch", { branch: first.branch })).toContain(`works on ${first.branch}`);

  await afterKill.kill();
  const moved = await second.ok("switch", { branch: first.branch });
  expect(moved).toContain(`works on ${first.branch} now`);
  expect(moved).toContain(`${second.branch}, which it leaves, is gone`);
  expect(await second.ok("read", { path: "lib/work.js" })).toContain("work = 1");
  const status = await second.call("status");
  expect(status.structuredContent).toMatchObject({ branch: first.branch, changed: ["lib/work.js"] });
  expect(status.text).toMatch(new RegExp(`^branch\\s+${first.branch}`, "m"));
  expect(world.branches()).not.toContain(second.branch);
  expect(await second.refused("switch", { branch: "main" })).toContain("main is the repository's own branch");

  await Promise.all([elsewhere.close(), second.close()]);
  expect(world.branches()).toEqual(["main", first.branch]);
  expect(world.git("status", "--porcelain")).toBe("");
});

test("eight servers that start at once get eight branches, and leave nothing if they only read", async () => {
  await using world = await createMcpWorld();
  const servers = await Promise.all(Array.from({ length: 8 }, () => world.spawn()));
  expect(world.branches()).toEqual(["main", ...servers.map(({ branch }) => branch).sort()]);
  expect(folders(world)).toEqual([]);

  const [killed, terminated, ...rest] = servers;
  for (const server of [killed, terminated]) await server.ok("read", { path: "a" });
  await Promise.all([killed.kill(), terminated.kill("SIGTERM"), ...rest.map((server) => server.close())]);
  expect(await world.names()).toEqual([killed.name]);

  // From any place.
  writeFiles(world.repo, { "sub/file": "" });
  await (await world.serve({ cwd: join(world.repo, "sub") })).close();
  expect([await world.names(), world.branches(), folders(world)]).toEqual([[], ["main"], []]);
});

test("a call that a kill cuts off is interrupted, keeps its files, and is not run again", async () => {
  await using world = await createMcpWorld();
  const server = await world.spawn();
  const { path } = (await server.call("status")).structuredContent;
  const calling = server.call("bash", { command: "echo begun; echo once >> ran; sleep 600" }).catch(() => "lost");
  // The server may store the output some time after the command has printed it.
  await until(() => textAt(path, "ran") && storedOutput(world).includes("begun"));
  const session = await world.session(server);
  expect((await session.info()).status).toBe("running");
  await server.kill();
  expect(await calling).toBe("lost");
  expect(await session.info()).toMatchObject({ status: "interrupted" });

  const next = await world.serve();
  expect(next.branch).toBe(server.branch);
  const result = (await session.entries()).find(({ kind }) => kind === "tool_result");
  expect(result).toMatchObject({ status: "interrupted", changed: ["ran"], text: expect.stringContaining("begun") });
  expect(await next.ok("glob", { pattern: "*" })).toContain("The last call on this branch, to bash, was cut off");
  expect(textAt(path, "ran")).toBe("once\n");
});

test("resume settles a call that was cut off, and needs no model for it", async () => {
  await using world = await createMcpWorld();
  const server = await world.spawn({ env: { OFFSHOOT_CRASH_AT: "tool_ran" } });
  await expect(server.call("write", { path: "b", content: "1" })).rejects.toThrow();
  const result = await world.json("resume", server.name, { env: { OFFSHOOT_MODEL: "nobody/none" } });
  expect(result).toMatchObject({ status: "completed", session: { status: "idle" } });
  expect((await (await world.session(server)).entries()).at(-1)).toMatchObject({
    status: "interrupted",
    changed: ["b"],
  });
});

test("when stdin closes the server ends with its commands, and what an extension prints stays off stdout", async () => {
  await using world = await createMcpWorld();
  writeFiles(world.root, { "noisy.mjs": 'export default (api) => api.on("tool_call", () => console.log("noise"));' });
  const client = { versionNegotiation: { mode: "auto" } };
  const server = await world.spawn({ args: ["--extension", join(world.root, "noisy.mjs")], client });
  const garbled = [];
  server.client.onerror = (error) => garbled.push(error);
  const { path, sessionId, branch, news } = (await server.call("status")).structuredContent;
  // That client had its instructions from another process, so the branch is named with the first result.
  expect([server.branch, news]).toEqual([undefined, [expect.stringContaining(`You work on the branch ${branch}`)]]);
  // Each holds a lock for as long as it lives, which shows across the namespaces of confinement.
  const holding = (name) => `flock ${name} sh -c 'touch ${name}.held; sleep 600'`;
  await server.ok("bash", { command: holding("behind"), background: true });
  const calling = server.call("bash", { command: holding("before") }).catch(() => "lost");
  await until(() => existsSync(join(path, "before.held")) && existsSync(join(path, "behind.held")));
  const session = await world.library.getSession(sessionId);
  const areFree = async () => (await session.exec("flock -n before true && flock -n behind true")).exitCode === 0;
  expect(await areFree()).toBe(false);

  await server.close();
  expect(await calling).toBe("lost");
  await until(areFree);
  const [call, result] = (await session.entries()).slice(-2);
  expect([call.model, result.status, (await session.info()).status]).toEqual(["mcp/tester", "interrupted", "idle"]);
  expect([server.stderr(), garbled]).toEqual(["noise\nnoise\n", []]);
});

test("config prints a set-up that starts the server, which passes over junk and answers what is piped in", async () => {
  await using world = await createMcpWorld();
  const { stdout, stderr } = await world.offshoot("mcp", "config", "Claude Code", "--allow-merge");
  expect(stderr).toContain(".mcp.json");
  const { args } = JSON.parse(stdout).mcpServers.offshoot;
  expect(args.slice(-2)).toEqual(["mcp", "--allow-merge"]);
  const params = { protocolVersion: "2025-06-18", capabilities: {}, clientInfo: { name: "pipe", version: "1" } };
  const input = `junk\n${JSON.stringify({ jsonrpc: "2.0", id: 1, method: "initialize", params })}\r\n`;
  const piped = await world.offshoot(...args.slice(-2), { input });
  expect(JSON.parse(piped.stdout).result.instructions).toContain("Call merge only when");
  expect([piped.code, await world.names()]).toEqual([0, []]);
  const { error } = await world.json("mcp", "config", "emacs", { exit: 2 });
  expect(error.hint).toContain("claude-code, codex, cursor, vscode");
});

test("a call that was stored and not begun when its server died is never run", async () => {
  await using world = await createMcpWorld();
  const server = await world.spawn({ env: { OFFSHOOT_CRASH_AT: "client_call_stored" } });
  await expect(server.call("write", { path: "b", content: "1" })).rejects.toThrow();
  const next = await world.serve();
  expect(await next.refused("read", { path: "b" })).toContain("b");
  expect(await world.names()).toEqual([next.name]);
});

test.each(["retired_folder_freed", "retired_branch_deleted"])(
  "a merged session is put away by the next server, if one is killed at %s",
  async (point) => {
    await using world = await createMcpWorld();
    const first = await world.serve();
    await first.ok("write", { path: "b", content: "1" });
    await (await world.session(first)).merge();
    await first.close();
    await expect(world.spawn({ env: { OFFSHOOT_CRASH_AT: point } })).rejects.toThrow();
    const next = await world.serve();
    expect(world.branches()).toEqual(["main", next.branch]);
    expect(await world.names()).toEqual([first.name, next.name].sort());
  },
);
