// A task's sessions share one sandbox, and each is told what the earlier ones did.
import { existsSync, readdirSync } from "node:fs";
import { basename, join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { call, say } from "../support/provider/index.ts";
import { textAt, write } from "../support/world.ts";
import { createBoard, refused } from "./board.ts";

let board: Awaited<ReturnType<typeof createBoard>>;
beforeAll(async () => {
  board = await createBoard();
});
afterAll(() => board[Symbol.asyncDispose]());

const namesIn = (...path) => (existsSync(join(...path)) ? readdirSync(join(...path)).sort() : []);
const taskFolders = () => namesIn(board.world.home, "tasks");

test("a second session is handed the task, the plan, the first one's prompt and reply, and the changed files", async () => {
  const { tasks, provider } = board;
  provider.reply(write("greeting.txt", "hello\nthere\n"), say("I wrote the greeting, but not the farewell."));
  const task = await board.add("Greet people", { description: "Write a greeting file.", start_agent: true });
  expect(task).toMatchObject({ workflow_step_id: "in-progress", session_id: expect.any(String), session_count: 1 });
  expect(await board.atRest(task.id)).toMatchObject({
    ...{ workflow_step_id: "review", state: "idle", cost_usd: expect.any(Number) },
    changes: { files: 1, additions: 2, deletions: 0 },
  });
  const first = provider.requests.at(-2);
  expect(first.prompt).toBe("Write a greeting file.");
  expect(first.text).not.toContain("Earlier sessions");
  const environment = await tasks.environment(task.id);
  const [earlier, ...others] = (await tasks.sessions(task.id)).data;
  expect(others).toEqual([]);
  expect(earlier).toMatchObject({ id: task.session_id, task_id: task.id, task_environment_id: environment.id });

  await tasks.setPlan(task.id, "1. Greeting\n2. Farewell");
  const before = provider.requests.length;
  await board.work(task, "Add the farewell.");
  expect(provider.requests).toHaveLength(before + 1);
  expect(provider.requests.at(-1).messages).toHaveLength(1);
  const [handover, prompt] = provider.requests.at(-1).messages[0].texts;
  expect(prompt).toBe("Add the farewell.");
  expect(handover.replace(earlier.name, "NAME")).toMatchInlineSnapshot(`
    "[Offshoot] You are working on task 1 of the user's board: Greet people

    ## Its description

    Write a greeting file.

    ## Its plan

    1. Greeting
    2. Farewell

    ## Earlier sessions on this task, oldest first

    ### NAME, with the agent default

    Its first prompt:
    > Write a greeting file.

    Its last reply:
    > I wrote the greeting, but not the farewell.

    ## Files changed so far

    These changes are in your sandbox already.

    - greeting.txt (added, +2 -0)"
  `);
});

test("the sandbox is made by the first session, and is there after the last has been removed", async () => {
  const { tasks, client } = board;
  const task = await board.add("Keep my files");
  expect(task).toMatchObject({ workflow_step_id: "backlog", session_id: null, changes: null });
  await refused(tasks.environment(task.id), 404, "before its first session");
  const session = await board.work(task, "Write", write("kept", "1\n"));

  const environment = await tasks.environment(task.id);
  expect(environment).toMatchObject({ status: "ready", task_id: task.id });
  await client.sessions.remove(session.id);
  expect(await tasks.environment(task.id)).toEqual(environment);
  expect(await tasks.get(task.id)).toMatchObject({ session_count: 0, changes: { files: 1 } });
  await tasks.merge(task.id);
  expect(textAt(board.world.repo, "kept")).toBe("1\n");
});

test("a second session starts in the first one's checkout, and may rewind only its own work there", async () => {
  const { tasks, client, provider, world } = board;
  const task = await board.add("Share a checkout");
  const first = await board.work(task, "One", write("one", "1\n"));
  const second = await board.work(task, "Two", "pwd; cat one; git branch --show-current; echo 2 > two");

  const { id, workspace_path, repos } = await tasks.environment(task.id);
  const folder = join(workspace_path, "repo");
  const branch = `task/${task.number}-share-a-checkout`;
  expect(workspace_path).toBe(join(world.home, "tasks", basename(workspace_path)));
  expect(repos).toMatchObject([{ worktree_path: folder, worktree_branch: branch }]);
  expect(provider.requests.at(-1).results[0].text).toMatch(new RegExp(`\n1\n${branch}`));
  expect((await tasks.sessions(task.id)).data).toMatchObject(
    [first, second].map((each) => ({ id: each.id, task_environment_id: id })),
  );

  await refused(client.sessions.rewind(first.id, { before: 2 }), 409, `${second.name} shares these files`);
  const fork = await client.sessions.fork(first.id, { at: 4 });
  expect(fork).toMatchObject({ task_id: null, git_branch: `session/${fork.name}` });
  expect((await client.sessions.diff(fork.id)).files.map(({ path }) => path)).toEqual(["one"]);
  provider.reply("I see both files.");
  await client.sessions.prompt(first.id, "Only talk");
  await board.server.settled(first.id);
  await client.sessions.rewind(second.id, { before: 2 });
  // That would bring back what the second has just taken back.
  await refused(client.sessions.rewind(first.id, { to: 8 }), 409, `${second.name} shares these files`);
  expect([textAt(folder, "one"), textAt(folder, "two")]).toEqual(["1\n", undefined]);
});

test("with several branches of one repository, sessions that start together make one folder, and later ones add nothing", async () => {
  const { tasks, provider, world, entryFor } = board;
  const before = taskFolders();
  const repositories = [];
  for (const checkout_branch of [undefined, "feat/a", "feat-a"])
    repositories.push(await entryFor(world.repo, { base_branch: "main", checkout_branch }));
  const task = await board.add("Three branches", { repositories, workflow_step_id: "in-progress" });
  expect(task).toMatchObject({ session_count: 0, start_pending: false });

  provider.reply("First", "Second");
  await Promise.all(["A", "B"].map((prompt) => tasks.startSession(task.id, { prompt })));
  await board.atRest(task.id);
  const environment = await tasks.environment(task.id);
  const folders = taskFolders();
  expect(folders.filter((name) => !before.includes(name))).toEqual([basename(environment.workspace_path)]);
  expect(namesIn(environment.workspace_path)).toEqual(["repo", "repo-feat-a", "repo-feat-a-2"]);

  const third = await board.work(
    task,
    "Look",
    call("bash", { command: "for d in *; do git -C $d branch --show-current; done" }),
  );
  expect(provider.requests.at(-1).results[0].text).toContain(`task/${task.number}-three-branches\nfeat/a\nfeat-a`);
  expect(provider.requests.at(-1).system).toContain("repo, repo-feat-a, repo-feat-a-2");
  expect(third.task_environment_id).toBe(environment.id);
  expect(taskFolders()).toEqual(folders);
  expect(namesIn(environment.workspace_path)).toEqual(["repo", "repo-feat-a", "repo-feat-a-2"]);
  expect(world.git("rev-parse", "feat/a")).toBe(world.git("rev-parse", "main"));
});

test("a handover stays bounded, and says what it leaves out", async () => {
  const { tasks, provider } = board;
  const long = (word) => `${word} ${"x\n".repeat(20_000)}`;
  const task = await tasks.create({ title: "Long", description: long("description") });
  await tasks.setPlan(task.id, long("plan"));
  for (let count = 1; count <= 5; count++) {
    provider.reply(long(`reply-${count}`));
    await board.server.settled((await tasks.startSession(task.id, { prompt: long(`prompt-${count}`) })).id);
  }
  const [handover] = provider.requests.at(-1).messages[0].texts;
  expect(handover.length).toBeLessThan(60_000);
  for (const words of ["description x", "plan x", "more characters left out.]", "prompt-1 ", "reply-4 "])
    expect(handover).toContain(words);
});
