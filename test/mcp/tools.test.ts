import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { clientConfig } from "../../src/mcp/client-config.ts";
import { models, say } from "../support/provider/index.ts";
import { textAt, until, writeFiles } from "../support/world.ts";
import { createMcpWorld } from "./support.ts";

const pixel = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

test("the tools are annotated, merge is offered only when allowed, and refusals say what to do", async () => {
  await using world = await createMcpWorld({ files: { a: "0\n", "dot.png": Buffer.from(pixel, "base64") } });
  const server = await world.serve();
  expect(server.instructions.length).toBeLessThan(2000);
  expect(server.instructions).toMatch(/^Do all work .* with this server's .*session\//);
  const { tools } = await server.client.listTools();
  const where = (hint) => tools.filter(({ annotations }) => annotations[hint]).map(({ name }) => name);
  expect(where("readOnlyHint")).toEqual(
    expect.arrayContaining(["read", "grep", "glob", "status", "diff", "log", "sessions", "search", "transcript"]),
  );
  expect(where("destructiveHint")).toEqual(["bash", "write", "edit", "rewind", "switch", "move_task", "task_plan"]);
  expect(tools.map(({ name }) => name)).not.toContain("merge");

  expect(await server.refused("write", { path: join(world.repo, "a"), content: "" })).toContain("outside the sandbox");
  expect(await server.refused("read", { path: "../x" })).toContain("Give a path relative");
  expect(await server.refused("write", { path: "a" })).toContain("content");
  expect(await server.refused("rewind", { to: 99 })).toContain("has no entry or label '99'");
  expect(await server.refused("fork", { at: "nowhere" })).toContain("has no entry");
  expect(await server.refused("commit", { message: " " })).toContain("empty");
  expect(await server.refused("bash", { command: "exit 3" })).toContain("Exit code 3");
  expect((await server.call("read", { path: "dot.png" })).content[1]).toMatchObject({ type: "image", data: pixel });
  expect(textAt(world.repo, "a")).toBe("0\n");
});

test("an agent labels, rewinds, forks, syncs, commits and merges its own session", async () => {
  await using world = await createMcpWorld();
  const server = await world.serve({ allowMerge: true });
  await server.ok("label", { text: "start" });
  // Sent together, and run in the order sent.
  const [written] = await Promise.all([
    server.ok("write", { path: "a", content: "1\n" }),
    server.ok("edit", { path: "a", old_text: "1", new_text: "2" }),
  ]);
  expect(written).toContain(`offshoot diff ${server.name}`);
  expect(await server.ok("diff")).toMatch(/-0\n\+2\n\n.*offshoot merge/);
  expect(await server.ok("log")).toMatch(
    /label start\n2 call write .*\n3 result of write: .*\n +changed a\n4 call edit/,
  );

  const [fork] = /session\/[\w-]+/.exec(await server.ok("fork", { at: 3 }));
  const rewound = await server.ok("rewind", { to: "start" });
  expect(rewound).toContain("That changed a.");
  expect(rewound).not.toContain("[Offshoot]");
  expect(await server.ok("diff")).toBe("There are no unmerged changes.");
  await server.ok("switch", { branch: fork });
  expect(await server.ok("bash", { command: "cat a" })).toMatch(/^1\n/);
  // What was rewound is still there to be had.
  expect(await server.ok("search", { text: "old_text" })).toContain(`${server.name} (rewound)`);
  expect(await server.ok("sessions")).toContain(`${fork} (yours`);
  expect(await server.ok("transcript", { session: fork })).toContain("result of bash: 1");

  world.commit({ a: "theirs\n" });
  expect(await server.refused("merge")).toContain("conflicts with main in a");
  expect(await server.ok("sync")).toContain("There are conflicts in a.");
  await server.ok("write", { path: "a", content: "both\n" });
  await server.ok("commit", { message: "Settle a" });
  expect(world.git("log", "-1", "--format=%s", fork)).toBe("Settle a");
  expect(await server.ok("merge")).toContain("Merged a into main");
  expect(textAt(world.repo, "a")).toBe("both\n");
});

test("extensions' guards and vetoes hold, and a broken one lets no call through", async () => {
  await using world = await createMcpWorld();
  const guard = `export default (api) => {
    api.on("tool_call", ({ input }) => input.path === "locked" ? { block: true, reason: "hands off" } : undefined);
    api.on("tool_result", ({ content }) => ({ content: content.replace("hunter2", "***") }));
    api.on("session_before_fork", () => ({ cancel: true }));
  };`;
  writeFiles(world.home, { "extensions/guard.mjs": guard });
  const server = await world.serve();
  expect(await server.refused("write", { path: "locked", content: "1" })).toBe("Blocked: hands off");
  expect(await server.ok("bash", { command: "echo hunter$((1+1))" })).toBe("***");
  expect(await server.refused("fork")).toContain("An extension cancelled the fork");
  expect((await server.call("status")).structuredContent.changed).toEqual([]);
  await server.close();

  writeFiles(world.root, { "broken.mjs": "export default 3 +" });
  const broken = await world.serve({ extension: [join(world.root, "broken.mjs")] });
  expect(await broken.refused("write", { path: "b", content: "1" })).toContain("broken.mjs");
  expect((await (await world.session(broken)).diff()).files).toEqual([]);
});

test("a long command reports progress, and ends when the client cancels it or a person stops it", async () => {
  await using world = await createMcpWorld();
  const server = await world.serve();
  const session = await world.session(server);
  const progress = [];
  const start = (name, options) => {
    const onprogress = ({ message }) => progress.push(message);
    return server.call("bash", { command: `touch ${name}; echo ${name}; sleep 600` }, { onprogress, ...options });
  };

  const cancel = new AbortController();
  const cancelled = start("first", { signal: cancel.signal }).catch(() => "cancelled");
  const queued = server.call("write", { path: "never", content: "" }, { signal: cancel.signal }).catch(() => {});
  await until(() => progress.includes("first"));
  await session.steer("Mind the tests.");
  cancel.abort();
  await Promise.all([cancelled, queued]);

  const stopped = start("second");
  await until(() => progress.includes("second"));
  await session.stop();
  expect(await stopped).toMatchObject({ isError: true, text: expect.stringContaining("The user stopped this call") });
  const results = (await session.entries()).filter(({ kind }) => kind === "tool_result");
  expect(results.map(({ status, changed }) => [status, changed])).toEqual([
    ["interrupted", ["first"]],
    ["interrupted", ["second"]],
  ]);
  expect((await stopped).text).toContain("Mind the tests.");
  expect(await server.ok("bash", { command: "ls" })).toMatch(/^a\nfirst\nsecond$/);
});

test("while the server is idle a person can steer, edit, rewind and merge, and its agent is told", async () => {
  await using world = await createMcpWorld();
  const server = await world.serve();
  await server.ok("write", { path: "a", content: "1\n" });
  await server.ok("write", { path: "a", content: "2\n" });
  const session = await world.session(server);
  expect(await session.info()).toMatchObject({ status: "idle", claimed: true, title: "tester, over MCP" });

  const steered = await world.json("run", "Use tabs.", "--session", server.name, "--steer");
  expect(steered).toMatchObject({ status: "completed", session: { status: "idle" } });
  writeFiles(await session.path(), { byHand: "1" });
  const told = await server.ok("read", { path: "a" });
  expect(told).toContain("[Offshoot] The user has sent you a message:\nUse tabs.");
  expect(told).toContain("changed outside this conversation: byHand");
  expect(await server.ok("read", { path: "a" })).not.toContain("[Offshoot]");
  const { stdout } = await world.offshoot("run", "And spaces.", "--session", server.name, "--steer");
  expect(stdout).toContain(`offshoot run --session ${server.name} --steer "…"`);
  await server.ok("read", { path: "a" });

  await session.rewind({ to: 2 });
  expect(await server.ok("bash", { command: "cat *" })).toMatch(/^1\n\[Offshoot\] The user has rewound[^\n]*$/);
  await session.rename("renamed");
  await session.merge();
  expect(textAt(world.repo, "a")).toBe("1\n");
  await server.ok("write", { path: "b", content: "" });
  expect((await server.call("status")).structuredContent).toMatchObject({ branch: "session/renamed", changed: ["b"] });
  expect(world.provider.requests).toEqual([]);
});

test("a fork goes on with any model, which is sent the client's calls and has that moment's files", async () => {
  await using world = await createMcpWorld();
  const server = await world.serve();
  await server.ok("write", { path: "early", content: "marker-one" });
  await server.ok("write", { path: "late", content: "marker-two" });
  const session = await world.session(server);

  for (const model of [undefined, ...Object.values(models)]) {
    const fork = await session.fork({ at: 2, model });
    world.provider.reply(say("Seen."));
    const result = await fork.prompt("Go on.");
    expect(result).toMatchObject({ status: "completed", session: { model: model ?? models.anthropic } });
    const sent = JSON.stringify(world.provider.requests.at(-1).body);
    expect(sent).toMatch(/marker-one.*Created early.*Go on\./);
    expect(sent).not.toContain("marker-two");
    if (model) continue;
    const folder = await fork.path();
    expect([textAt(folder, "early"), existsSync(join(folder, "late"))]).toEqual(["marker-one", false]);
  }
});

test("each client's set-up keeps a path with spaces and quotes whole", () => {
  const launch = { command: "/it's a/node", args: ['/"x"/main.js', "mcp"] };
  expect(clientConfig("claude", launch).notes[0]).toContain(`-- '/it'\\''s a/node' '/"x"/main.js' mcp`);
  expect(clientConfig("codex", launch).content).toContain('args = ["/\\"x\\"/main.js", "mcp"]');
  expect(JSON.parse(clientConfig("cursor", launch).content).mcpServers.offshoot.args.slice(0, 3)).toEqual([
    ...launch.args,
    "--dir",
  ]);
  expect(JSON.parse(clientConfig("VS Code", launch).content).servers.offshoot).toMatchObject(launch);
});
