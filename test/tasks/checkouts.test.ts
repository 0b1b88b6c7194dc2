// Everything that is done to a sandbox, done to one that has several checkouts.
import { existsSync, rmSync, symlinkSync, truncateSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { collectGarbage } from "../../src/admin/gc.ts";
import { trust } from "../../src/agents/trust.ts";
import { defaultFileSettings } from "../../src/core/file-settings.ts";
import { findSession } from "../../src/sessions/find.ts";
import { commitSession } from "../../src/sessions/work/commit.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { call, calls } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { bash, textAt, write, writeFiles } from "../support/world.ts";
import { addRepository, cardWhen, createBoard, isIn, refused } from "./board.ts";

/** A task on `repo` and `lib`. */
async function twoRepositories(options = {}) {
  const board = await createBoard({ files: { a: "0\n", "AGENTS.md": "Rule of repo" }, ...options });
  const { world, entryFor } = board;
  const lib = addRepository(world, "lib", { b: "0\n", "old.txt": "moved\n", "CLAUDE.md": "Rule of lib" });
  const task = await board.add("Both", { repositories: [await entryFor(world.repo), await entryFor(lib)] });
  const folder = async () => (await board.tasks.environment(task.id)).workspace_path;
  const tips = () => [world.repo, lib].map((cwd) => world.git("rev-parse", "main", { cwd }));
  return Object.assign(board, { lib, task, folder, tips });
}

test("tools, diffs, forks, rewinds and commits cover every checkout", async () => {
  await using board = await twoRepositories();
  const { world, provider, tasks, client, task, lib, server } = board;
  writeFiles(lib, { ".git/info/exclude": "*.log\n" });
  provider.reply(
    calls(write("repo/a", "1\n"), write("lib/b", "1\n"), write("notes", "lost")),
    bash("cd lib; mv old.txt new.txt; echo x > debug.log; echo x > ../repo/kept.log"),
    calls(call("glob", { pattern: "**/*" }), call("grep", { pattern: "^1", path: "lib" })),
    "Done",
  );
  const session = await tasks.startSession(task.id);
  await server.settled(session.id);
  const { system, results } = provider.requests.at(-1);
  expect(system).toMatch(/from repo\/AGENTS.md\n\nRule of repo[\s\S]*from lib\/CLAUDE.md\n\nRule of lib/);
  expect(results[2]).toMatchObject({ isError: true, text: expect.stringContaining("in none of the checkouts") });
  expect(results[4].text.split("\n").sort()).toEqual([
    "lib/CLAUDE.md",
    "lib/b",
    "lib/new.txt",
    "repo/AGENTS.md",
    "repo/a",
    "repo/kept.log",
  ]);
  expect(results[5].text).toMatch(/^lib\/b/);

  const all = ["repo/a", "repo/kept.log", "lib/b", "lib/new.txt", "lib/old.txt"];
  expect((await tasks.get(task.id)).changes).toEqual({ files: 4, additions: 3, deletions: 2 });
  const { files, patch, checkouts } = await tasks.diff(task.id);
  expect(files.map(({ path }) => path)).toEqual(all);
  expect(patch).toContain("rename from lib/old.txt\nrename to lib/new.txt");
  expect(checkouts).toMatchObject([{ folder: "repo" }, { folder: "lib", base_branch: "main" }]);

  // Entry 5 is the result of the second write.
  expect((await client.sessions.blame(session.id, { path: "lib/b" })).steps).toMatchObject([{ seq: 5 }]);
  expect((await client.sessions.agentTrace(session.id, { path: "lib/b" })).files).toMatchObject([{ path: "b" }]);
  const fork = await client.sessions.fork(session.id, { at: 5 });
  const between = await client.sessions.diff(fork.id, { other: session.id });
  expect(between.files.map(({ path }) => path)).toEqual(["repo/kept.log", "lib/new.txt", "lib/old.txt"]);
  expect(await client.sessions.diff(session.id, { since: 5 })).toEqual(between);
  const { runtime } = server.scope;
  expect(await commitSession(runtime, await findSession(runtime, fork.id))).toMatchObject({
    files: ["repo/a", "lib/b"],
  });
  expect(world.git("show", `session/${fork.name}-2:b`, { cwd: lib })).toBe("1");

  const rewound = await client.sessions.rewind(session.id, { to: 4 });
  expect(rewound.changed).toEqual(all.slice(1));
  const folder = await board.folder();
  expect(["repo/a", "lib/b", "lib/old.txt"].map((path) => textAt(folder, path))).toEqual(["1\n", "0\n", "moved\n"]);
});

test("each checkout is set up by its own command, and a subagent's diff applies across them", async () => {
  await using board = await twoRepositories();
  const { world, provider, tasks, task, lib, server } = board;
  writeFiles(lib, { ".offshoot/config.yaml": "setup: cp b set-up\n" });
  await trust(world.home, lib);
  writeFiles(world.home, {
    "agents/boss.yaml": "name: boss\nprompt: Lead.\nsubagents: [{agent: default, sandbox: fork}]\n",
  });
  provider.reply(
    call("subagent", { agent: "default", prompt: "Edit both" }),
    bash("echo 1 > repo/a; echo 1 > lib/b"),
    "Edited.",
    ({ results }) => call("apply", { subagent: /with subagent "(.+?)"/.exec(results[0].text)[1] }),
    "Done",
  );
  await server.settled((await tasks.startSession(task.id, { agent_id: "boss" })).id);
  expect(provider.requests.at(-1).results[1].text).toBe("Applied.");
  expect(await board.changed(task)).toEqual(["repo/a", "lib/b", "lib/set-up"]);
});

test("a merge checks every repository before it changes any", async () => {
  await using board = await twoRepositories();
  const { world, tasks, task, lib } = board;
  await board.work(task, "Change both", "echo 1 > repo/a; echo 1 > lib/b");
  writeFiles(lib, { b: "mine\n" });
  let before = board.tips();
  await refused(tasks.merge(task.id), 409, "uncommitted changes to lib/b");
  expect(board.tips()).toEqual(before);
  world.git("commit", "-qam", "Mine", { cwd: lib });
  before = board.tips();
  await refused(tasks.merge(task.id), 409, "conflicts with main in lib/b");
  expect([board.tips(), textAt(world.repo, "a")]).toEqual([before, "0\n"]);

  expect(await tasks.sync(task.id)).toMatchObject({ conflicts: ["lib/b"] });
  await refused(tasks.merge(task.id), 409, "markers are still in lib/b");
  writeFiles(await board.folder(), { "lib/b": "both\n" });
  expect(await tasks.merge(task.id, { squash: true })).toMatchObject({
    files: ["repo/a", "lib/b"],
    merged: board.tips().map((_, index) => ({ folder: ["repo", "lib"][index], into: "main" })),
    task: { workflow_step_id: "done", changes: { files: 0 } },
  });
  expect([textAt(world.repo, "a"), textAt(lib, "b")]).toEqual(["1\n", "both\n"]);
  expect(world.git("log", "-1", "--format=%s")).toBe("Both");

  const folder = await board.folder();
  await tasks.remove(task.id);
  expect(existsSync(folder)).toBe(false);
  for (const cwd of [world.repo, lib]) expect(world.git("branch", "--format=%(refname:short)", { cwd })).toBe("main");
});

test("a merge that is killed between two repositories is finished, and only then is its task done", async () => {
  await using board = await twoRepositories();
  const { world, task, lib } = board;
  await board.work(task, "Change both", "echo 1 > repo/a; echo 1 > lib/b");
  await board.server[Symbol.asyncDispose]();
  const killed = await world.offshoot("task", "merge", task.number, { env: { OFFSHOOT_CRASH_AT: "merge_landed" } });
  expect(killed.signal).toBe("SIGKILL");
  expect([textAt(world.repo, "a"), textAt(lib, "b")]).toEqual(["1\n", "0\n"]);

  await using next = await serveInProcess(world);
  await cardWhen(next.client, task.id, isIn("done"));
  expect(textAt(lib, "b")).toBe("1\n");
  expect(await next.client.tasks.get(task.id)).toMatchObject({ changes: { files: 0 } });
  for (const cwd of [world.repo, lib]) expect(world.git("rev-list", "--count", "main", { cwd })).toBe("2");
});

test("two branches of one repository land one on the other, and a branch of the user's outlives the task", async () => {
  await using board = await createBoard();
  const { world, tasks, entryFor } = board;
  world.git("switch", "-qc", "feature");
  world.commit({ f: "theirs\n" });
  world.git("switch", "-q", "main");
  const repositories = [await entryFor(world.repo), await entryFor(world.repo, { checkout_branch: "feature" })];
  const task = await board.add("Two", { repositories });
  await board.work(task, "Disagree", "echo 1 > repo/a; echo 2 > repo-feature/a");
  await refused(tasks.merge(task.id), 409, "once that has the work in repo, in repo-feature/a");

  writeFiles((await tasks.environment(task.id)).workspace_path, { "repo-feature/a": "0\n", "repo-feature/g": "new\n" });
  expect((await tasks.merge(task.id)).files).toEqual(["repo/a", "repo-feature/f", "repo-feature/g"]);
  expect(["a", "f", "g"].map((path) => textAt(world.repo, path))).toEqual(["1\n", "theirs\n", "new\n"]);
  expect(world.git("status", "--porcelain")).toBe("");
  await tasks.remove(task.id);
  expect(world.git("branch", "--format=%(refname:short)").split("\n")).toEqual(["feature", "main"]);
  expect(world.git("show", "feature:g")).toBe("new");
});

test("of two tasks on one branch, the second is warned, the branch follows the first, and both merge", async () => {
  await using board = await createBoard();
  const { world, tasks, entryFor } = board;
  const repositories = [await entryFor(world.repo, { checkout_branch: "shared" })];
  const [first, second] = [await board.add("One", { repositories }), await board.add("Two", { repositories })];
  expect([first.warnings, second.warnings]).toEqual([
    undefined,
    [expect.stringMatching(/^Task 1 works on shared too/)],
  ]);
  await board.work(second, "Look");
  await board.work(first, "Commit", "echo 1 > one; git add one; git commit -qm One");
  await board.work(second, "Commit", "echo 2 > two; git add two; git commit -qm Two");
  for (const task of [second, first]) await tasks.merge(task.id);
  expect(world.git("log", "--format=%s", "shared")).toBe("One\nFirst");
  expect(world.git("ls-files")).toBe("a\none\ntwo");
  expect((await board.add("Three", { repositories })).warnings).toBeUndefined();
});

test("archiving, gc and removal lose no work, beside the checkouts or in them", async () => {
  await using board = await twoRepositories({ env: { OFFSHOOT_CONFINE: "off" } });
  const { tasks, task, lib, client, server } = board;
  const session = await board.work(task, "Work", "echo 1 > lib/b; echo idea > stray");
  const folder = await board.folder();
  await expect(tasks.remove(task.id)).rejects.toMatchObject({
    message: "Task 1 holds unmerged work: stray, lib/b.",
    hint: expect.stringMatching(/^No checkpoint or merge takes stray \(in no checkout\): move that .* Merge it;/),
  });
  await refused(tasks.update(task.id, { archived: true }), 409, "stray (in no checkout)");
  rmSync(join(folder, "stray"));

  await tasks.update(task.id, { archived: true });
  expect([existsSync(folder), (await tasks.list()).data]).toEqual([false, []]);
  await refused(tasks.startSession(task.id), 409, "is archived");
  await client.sessions.remove(session.id);
  await collectGarbage(server.scope.runtime);
  await tasks.update(task.id, { archived: false });
  expect(textAt(await board.folder(), "lib/b")).toBe("1\n");

  // A link in a checkout's place leads to the user's own repository, which must not be taken for ours.
  rmSync(join(folder, "lib"), { recursive: true });
  symlinkSync(lib, join(folder, "lib"));
  expect((await tasks.diff(task.id)).files.map(({ status }) => status)).toEqual(["deleted", "deleted", "deleted"]);
  await tasks.remove(task.id, { force: true });
  expect([existsSync(folder), textAt(lib, "b"), textAt(lib, ".git/HEAD")]).toEqual([
    false,
    "0\n",
    "ref: refs/heads/main\n",
  ]);
});

test("gc frees the folder of a task that has no session left, but not over a file too large to keep", async () => {
  await using board = await createBoard();
  const { tasks, client, server } = board;
  const { runtime } = server.scope;
  const task = await board.add("Deserted");
  await client.sessions.remove((await board.work(task, "Talk")).id);
  const [{ worktree_path: folder }] = (await tasks.environment(task.id)).repos;
  writeFiles(folder, { large: "" });
  truncateSync(join(folder, "large"), defaultFileSettings.limits.fileBytes + 1);
  await expect(tasks.remove(task.id)).rejects.toMatchObject({
    hint: `No checkpoint or merge takes large (over 1 GiB): move that out of ${folder}, or force the removal.`,
  });
  expect(await collectGarbage(runtime)).toMatchObject({ folders: [], kept: [{ name: "task 1" }] });

  truncateSync(join(folder, "large"), 1);
  expect(await collectGarbage(runtime, { olderThanDays: 1 })).toMatchObject({ folders: [], kept: [] });
  expect(await collectGarbage(runtime)).toMatchObject({ folders: [{ name: "task 1" }], kept: [] });
  expect([existsSync(folder), await board.changed(task)]).toEqual([false, ["large"]]);
});

test.skipIf(!has("bubblewrap", hasBubblewrap))(
  "a confined command can write in each checkout, and not beside them",
  async () => {
    await using board = await twoRepositories({ env: { OFFSHOOT_CONFINE: "on" } });
    await board.work(
      board.task,
      "Try",
      "echo 1 > repo/a; cd lib; echo 1 > b; git commit -qam B; touch ../stray || true",
    );
    expect(board.provider.requests.at(-1).results[0].text).toContain("Read-only file system");
    expect(await board.changed(board.task)).toEqual(["repo/a", "lib/b"]);
  },
);

test.each([
  ["branch_deleted", 1],
  ["session_deleted", 0],
])("a removal killed at %s leaves the task's work whole, or nothing after gc", async (point, tasksLeft) => {
  await using board = await createBoard();
  const { world, tasks, entryFor } = board;
  const task = await tasks.create({ title: "Going", repositories: [await entryFor(world.repo)] });
  await board.work(task, "Change it", "echo 1 > a");
  const killed = await world.offshoot("task", "rm", task.number, "--force", { env: { OFFSHOOT_CRASH_AT: point } });
  expect(killed.signal).toBe("SIGKILL");
  await world.json("gc");
  expect((await tasks.list()).data).toHaveLength(tasksLeft);
  if (tasksLeft) expect((await tasks.diff(task.id)).patch).toContain("+1");
  else expect(world.git("branch")).toBe("* main");
});

test("archiving keeps ignored files, names the caches that it drops unless refused, and ends with a message", async () => {
  await using board = await createBoard({ files: { ".gitignore": "out\n__pycache__\n" } });
  const { world, client, tasks } = board;
  const task = await board.add("Report");
  await board.work(task, "Write it", "mkdir out __pycache__; echo 1 > out/report; echo 2 > __pycache__/x");
  const [{ worktree_path: folder }] = (await tasks.environment(task.id)).repos;
  await expect(tasks.update(task.id, { archived: true, workflow_step_id: "nope" })).rejects.toThrow("nope");
  const both = () => [textAt(folder, "out/report"), textAt(folder, "__pycache__/x")];
  expect(both()).toEqual(["1\n", "2\n"]);
  const { warnings } = await tasks.update(task.id, { archived: true });
  expect(warnings).toEqual(["These paths went with the folder, and are in no checkpoint: __pycache__."]);
  expect(existsSync(folder)).toBe(false);

  world.provider.reply("Again.");
  const [session] = (await client.sessions.list()).data;
  await world.json("run", "Once more", "--session", session.id);
  expect(await tasks.get(task.id)).toMatchObject({ archived: false });
  expect(await world.path(session.id)).toBe(folder);
  expect(both()).toEqual(["1\n", undefined]);
});
