import { existsSync, mkdirSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { say } from "../support/provider/index.ts";
import { bash, textAt, until, write, writeFiles } from "../support/world.ts";
import { createMcpWorld } from "./support.ts";

test.each([
  ["offshoot merge", (_, session) => session.merge()],
  [
    "a squash with git",
    async (world, session) => {
      await session.commit();
      world.git("merge", "--squash", `session/${session.name}`);
      world.commit({});
    },
  ],
])("after %s, the next server starts from main's tip and the old session is archived", async (_, merge) => {
  await using world = await createMcpWorld();
  const first = await world.serve();
  await first.ok("write", { path: "b", content: "1\n" });
  const session = await world.session(first);
  const folder = await session.path();
  await merge(world, session);
  await first.close();
  world.commit({ later: "on main\n" });

  const next = await world.serve();
  expect(next.instructions).not.toMatch(/resumed/i);
  expect(await next.ok("read", { path: "later" })).toContain("on main");
  expect(existsSync(folder)).toBe(false);
  expect((await session.entries()).at(-1).changed).toEqual(["b"]);
  // Looking at it does not bring its branch back.
  await session.diff();
  expect(world.branches()).toEqual(["main", next.branch]);
});

test("another place never takes a session that nobody is on, and edits by hand count as work", async () => {
  await using world = await createMcpWorld();
  const first = await world.serve();
  writeFiles((await first.call("status")).structuredContent.path, { byHand: "1" });
  await first.close();

  const link = join(world.root, "link");
  symlinkSync(world.repo, link);
  mkdirSync(join(world.repo, "sub"));
  for (const cwd of [link, join(world.repo, "sub")]) expect((await world.serve({ cwd })).branch).not.toBe(first.branch);
  const back = await world.serve();
  expect((await back.call("status")).structuredContent).toMatchObject({
    ...{ branch: first.branch, resumed: true, changed: ["byHand"] },
    news: [expect.stringContaining("changed outside this conversation: byHand")],
  });
});

test("a server that is being replaced hands its branch over", async () => {
  await using world = await createMcpWorld();
  const old = await world.serve();
  await old.ok("write", { path: "b", content: "1" });
  // With the clock stopped, the wait for it lasts however long a loaded machine takes to close it.
  using _ = vi.spyOn(Date, "now").mockReturnValue(Date.now());
  const [next] = await Promise.all([world.serve(), old.close()]);
  expect(next.branch).toBe(old.branch);
});

test("switch keeps a branch that holds work, and takes only sessions' branches of this repository", async () => {
  await using world = await createMcpWorld();
  world.git("branch", "feature");
  world.git("branch", "session/made-by-hand");
  const other = join(world.root, "other");
  world.git("clone", "--quiet", ".", other);
  await world.library.createSession({ repo: other, name: "foreign" });
  await world.library.createSession({ repo: world.repo, name: "idle" });

  const server = await world.serve();
  await server.ok("write", { path: "b", content: "1" });
  for (const branch of ["feature", "session/made-by-hand"])
    expect(await server.refused("switch", { branch })).toContain(`${branch} is not a session's branch`);
  for (const branch of ["session/foreign", "session/nobody", "--help", "", "a\0b"])
    expect(await server.refused("switch", { branch })).toContain("There is no session branch");
  expect(await server.refused("transcript", { session: "foreign" })).toContain("not a session of this repository");
  expect(await server.ok("switch", { branch: server.branch })).toContain("already");

  expect(await server.ok("switch", { branch: "idle" })).toContain(`${server.branch}, which it leaves, stays`);
  await server.refused("read", { path: "b" });
  await server.ok("write", { path: "c", content: "2" });
  await server.close();
  expect((await world.serve()).branch).toBe("session/idle");
  expect(world.branches()).toContain(server.branch);
});

test("a run and a server never share a branch", async () => {
  await using world = await createMcpWorld();
  const theirs = await world.library.createSession({ repo: world.repo, name: "theirs" });
  const folder = await theirs.path();
  world.provider.reply(write("b", "1"), bash("touch begun; until [ -e go ]; do sleep 0.05; done"), say("Done."));
  const running = theirs.prompt("work");
  await until(() => existsSync(join(folder, "begun")));
  const server = await world.serve();
  expect(await server.refused("switch", { branch: "session/theirs" })).toContain("A run on session/theirs");
  writeFiles(folder, { go: "" });
  await running;

  await server.ok("switch", { branch: "session/theirs" });
  await server.ok("write", { path: "b", content: "2" });
  await expect(theirs.prompt("more")).rejects.toMatchObject({
    code: "busy",
    hint: expect.stringContaining("session.steer()"),
  });
  for (const take of [() => theirs.remove({ force: true }), () => theirs.archive()])
    await expect(take()).rejects.toThrow("belongs to an MCP client");
  expect([textAt(folder, "b"), world.provider.requests.length]).toEqual(["2", 3]);

  await server.close();
  world.provider.reply(say("Back."));
  expect(await theirs.prompt("more")).toMatchObject({ status: "completed", text: "Back." });
});

test("outside a repository it answers, each tool says why it cannot work, and it works once that is mended", async () => {
  await using world = await createMcpWorld({ git: false });
  const server = await world.serve();
  expect(server.instructions).toContain("not in a git repository");
  for (const [tool, args] of [["status"], ["sessions"], ["read", { path: "a" }]])
    expect(await server.refused(tool, args)).toMatch(/not in a git repository.*\n.*--dir/);
  world.git("init", "--quiet");
  expect(await server.refused("status")).toContain("no commit yet");
  world.commit({});
  expect(await server.ok("read", { path: "a" })).toMatch(/You work on the branch session\//);
  expect(await server.ok("read", { path: "a" })).not.toContain("You work on");
});

test("a session is kept for an ignored file that it made, or a message that it was sent", async () => {
  await using world = await createMcpWorld({ files: { ".gitignore": "out\n" } });
  const [maker, reader] = [await world.serve(), await world.serve()];
  await maker.ok("bash", { command: "mkdir out; echo result > out/report" });
  const folder = await (await world.session(maker)).path();
  await world.json("run", "Remember this", "--session", reader.name, "--steer");
  await Promise.all([maker.close(), reader.close()]);
  expect(await world.names()).toEqual([maker.name, reader.name].sort());
  expect(textAt(folder, "out/report")).toBe("result\n");
});

test("a session whose commits are gone keeps no server from work, and an open client nobody from --continue", async () => {
  await using world = await createMcpWorld();
  const first = await world.serve();
  await first.ok("write", { path: "b", content: "1\n" });
  await first.close();
  rmSync(join(world.repo, ".git"), { recursive: true });
  world.git("init", "--quiet");
  world.commit({ a: "again\n" });
  await world.begin("mine", "Begin");

  const next = await world.serve();
  expect(next.name).not.toBe(first.name);
  expect(await next.ok("read", { path: "a" })).toContain("again");
  world.provider.reply(say("Going on."));
  expect((await world.json("run", "More", "--continue")).session.name).toBe("mine");
});
