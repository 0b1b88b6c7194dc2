// The board with no server: from the command line, from an MCP client, and from a program.
import { expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { createMcpWorld } from "../mcp/support.ts";
import { call } from "../support/provider/index.ts";
import { createWorld, textAt, until, write } from "../support/world.ts";

test("the command line adds, starts, shows, merges and moves tasks", async () => {
  await using world = await createWorld();
  const run = async (...args) => {
    const { code, stdout, stderr } = await world.offshoot("task", ...args);
    const [commit, cost] = [/\b[0-9a-f]{10}\b/g, /<?\$0\.\d\d/g];
    const text = (stdout + stderr).replaceAll(world.home, "HOME").replace(/-[0-9a-f]{6}$/m, "-ID");
    return `${text.replace(commit, "COMMIT").replace(cost, "$0").replace(/ +/g, " ")}[exit ${code}]`;
  };
  world.provider.reply(write("hello", "hi\n"), "Written.");
  const first = await world.json("task", "add", "Say hello", "Write a file.", "--start", "--repo", ".@main:feat/hello");
  expect(first).toMatchObject({ number: 1, step: "Review", changes: { additions: 1 } });
  expect(await run("add", "Then \x1b[31mbye", "--blocked-by", "#1", "--start")).toMatchInlineSnapshot(`
    "#2 Then bye In Progress · starts after #1
    [exit 0]"
  `);
  expect(await run("list")).toMatchInlineSnapshot(`
    "TASK STEP STATE LINES COST TITLE
    #2 In Progress starts after #1 Then bye
    #1 Review +1 -0 $0 Say hello
    [exit 0]"
  `);
  expect((await run("show", 1)).replace(/^ [a-z]+-[a-z]+ idle/m, " NAME idle")).toMatchInlineSnapshot(`
    "#1 Say hello Review · +1 -0 · $0

    Description
     Write a file.

    Checkouts, in HOME/tasks/1-say-hello-ID
     repo feat/hello, from main

    Sessions
     NAME idle $0 Say hello

    Unmerged: 1 file
     hello
    [exit 0]"
  `);
  expect(await run("merge", 1)).toMatchInlineSnapshot(`
    "Merged task 1 into main, as COMMIT, with 1 file:
     hello
    #1 Say hello Done · $0
    Note: Task 2 is ready for its agent. Run 'offshoot task start 2', or 'offshoot serve'.
    [exit 0]"
  `);

  world.provider.reply(call("read", { path: "hello" }), "Read.");
  expect(await run("start", 2)).toMatch(/task 2\n[\s\S]*Read\.[\s\S]*#2 Then bye Review/);
  expect(world.provider.requests.at(-1).results[0].text).toContain("hi");
  expect(await run("move", 2, "in", "progres")).toMatchInlineSnapshot(`
    "Error: The workflow Default has no step 'in progres'.
    Hint: Its steps are: Backlog, In Progress, Review, Done.
    [exit 2]"
  `);
});

test("an MCP client adds, plans, moves and starts tasks, which run in its server", async () => {
  await using world = await createMcpWorld();
  const keyless = await world.serve();
  expect(await keyless.ok("create_task", { title: "Tidy", description: "Tidy up." })).toBe("Created #1 Tidy [Backlog]");
  await keyless.ok("task_plan", { task: 1, plan: "Sweep first." });
  expect(await keyless.ok("move_task", { task: 1, step: "in progress" })).toContain("No agent was started");
  expect(await keyless.refused("move_task", { task: 7, step: "Done" })).toContain("no task '7'");
  expect(await keyless.refused("start_session", { task: 1, agent: "./mine.yaml" })).toContain("not a file");

  const server = await world.spawn({ env: world.env });
  world.provider.reply("Swept.");
  await server.ok("start_session", { task: 1 });
  await until(async () => (await server.ok("tasks", {})).includes("#1 Tidy [Review; 1 session]"));
  expect(world.provider.requests.at(-1)).toMatchObject({
    prompt: "Tidy up.",
    text: expect.stringContaining("Sweep first."),
  });
  expect(await keyless.ok("tasks", { task: 1 })).toMatch(/Description:\nTidy up\.\n\nPlan:\nSweep first\./);
});

test("a program runs what is due, and merging a task's session finishes the task", async () => {
  await using world = await createWorld();
  await using offshoot = await open({ env: world.env });
  const { tasks } = offshoot;
  const parent = await tasks.add({ title: "Whole", repos: [world.repo] });
  const part = await tasks.add({ title: "Part", parent, start: true });
  await tasks.update(parent, { blockedBy: [part.number], step: "In Progress" });

  world.provider.reply(write("part", "1\n"), "Part done.");
  const [result, ...more] = await tasks.runDue();
  expect([result.text, more]).toEqual(["Part done.", []]);
  await (await offshoot.getSession(result.session.id)).merge();
  expect(textAt(world.repo, "part")).toBe("1\n");

  world.provider.reply("Whole done.");
  expect(await tasks.runDue()).toMatchObject([{ text: "Whole done." }]);
  expect(await tasks.list({ repo: world.repo })).toMatchObject([
    { title: "Whole", step: "Review", subtasks: { total: 1, done: 1 } },
    { title: "Part", step: "Done" },
  ]);
});
