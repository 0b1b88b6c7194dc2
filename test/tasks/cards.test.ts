// The board itself: order, links, workflows, comments, and what it says to bad input.
import { renameSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { afterAll, beforeAll, expect, test } from "vitest";
import { maskOf } from "../../src/core/secrets/masking.ts";
import { parseWorkflow } from "../../src/tasks/workflows/definition.ts";
import { fake } from "../secrets/support.ts";
import { until } from "../support/world.ts";
import { addRepository, createBoard, refused } from "./board.ts";

let board: Awaited<ReturnType<typeof createBoard>>;
beforeAll(async () => {
  board = await createBoard({ files: { "src/a.txt": "one\ntwo\nthree\n" } });
});
afterAll(() => board[Symbol.asyncDispose]());

test("a repository is known by any folder in it, and the default workflow has four steps", async () => {
  const { client, world } = board;
  const repository = await client.repositories.add(world.repo);
  expect(repository).toMatchObject({ name: "repo", path: world.repo, default_branch: "main", branches: ["main"] });
  expect(await client.repositories.add(join(world.repo, "src"))).toEqual(repository);
  await refused(client.repositories.add(world.env.HOME), 400, "not in a git repository");
  await refused(client.repositories.add(join(world.repo, "src/a.txt/x")), 400, "There is no folder");
  const [{ steps }] = (await client.workflows.list()).data;
  expect(steps.map(({ name }) => name)).toEqual(["Backlog", "In Progress", "Review", "Done"]);
});

test("a repository can be forgotten once no task names it", async () => {
  const { client, tasks, world, entryFor } = board;
  const entry = await entryFor(addRepository(world, "mistake", { m: "0\n" }));
  const task = await tasks.create({ title: "Oops", repositories: [entry] });
  await refused(client.repositories.remove(entry.repository_id), 409, `still has tasks: #${task.number}`);
  await tasks.remove(task.id);
  await client.repositories.remove(entry.repository_id);
  expect((await client.repositories.list()).data.map(({ name }) => name)).not.toContain("mistake");
});

test("any moves, archivings and removals leave each column in the order that was asked for", async () => {
  const { tasks, client } = board;
  const { id: workflow_id } = await client.workflows.create({ name: "Plain", steps: [{ name: "a" }, { name: "b" }] });
  const columns = { a: [], b: [] };
  const ids = [];
  const action = fc.tuple(
    fc.constantFrom("add", "move", "move", "move", "archive", "remove"),
    fc.nat(),
    fc.constantFrom("a", "b"),
    fc.nat(5),
  );
  for (const [kind, pick, step, position] of fc.sample(action, { seed: 3, numRuns: 30 })) {
    const id = ids[pick % ids.length];
    if (kind === "add" || ids.length < 4) {
      ids.push((await tasks.create({ title: "Card", workflow_id, workflow_step_id: step })).id);
      columns[step].push(ids.at(-1));
      continue;
    }
    for (const key of ["a", "b"]) columns[key] = columns[key].filter((each) => each !== id);
    if (kind === "move") {
      await tasks.update(id, { workflow_step_id: step, position, archived: false });
      columns[step].splice(position, 0, id);
    } else if (kind === "archive") await tasks.update(id, { archived: true });
    else await tasks.remove(ids.splice(ids.indexOf(id), 1)[0]);

    const { data } = await tasks.list({ workflow_id });
    const placed = Object.entries(columns).flatMap(([key, column]) =>
      column.map((each, index) => `${each} ${key} ${index}`),
    );
    expect(data.map((each) => `${each.id} ${each.workflow_step_id} ${each.position}`).sort()).toEqual(placed.sort());
  }
});

test("blockers and parents cannot form a ring, and a refused edit changes nothing", async () => {
  const { tasks } = board;
  const a = await tasks.create({ title: "A" });
  const b = await tasks.create({ title: "B", blocked_by: [a.id], parent_id: a.id });
  const c = await tasks.create({ title: "C", blocked_by: [String(b.number)], parent_id: b.id });
  const ring = [a, c, b, a].map(({ number }) => number).join(" → ");
  await refused(tasks.update(a.id, { title: "New", blocked_by: [c.id] }), 400, `wait for itself: ${ring}`);
  await refused(tasks.update(a.id, { parent_id: c.id }), 400, `subtask of itself: ${ring}`);
  await refused(tasks.update(a.id, { blocked_by: [a.id] }), 400, "wait for itself");
  expect(await tasks.get(a.id)).toMatchObject({ title: "A", blocked_by: [], subtasks: { total: 1, done: 0 } });

  await tasks.update(b.id, { workflow_step_id: "done" });
  expect(await tasks.get(a.id)).toMatchObject({ subtasks: { total: 1, done: 1 } });
  expect(await tasks.get(c.id)).toMatchObject({ blocked_by: [b.id], blocked: false });
  await tasks.remove(b.id);
  expect(await tasks.get(c.id)).toMatchObject({ blocked_by: [], parent_id: null });
});

test("bad input is refused with its cause, and adds no task", async () => {
  const { tasks, world, entryFor } = board;
  const entry = await entryFor(world.repo);
  const on = (...entries) => ({ repositories: entries.map((more) => ({ ...entry, ...more })) });
  const before = await tasks.list();
  for (const [fields, status, words] of [
    [{ title: " \n" }, 400, "title is empty"],
    [{ title: "x".repeat(201) }, 400, "at most 200"],
    [{ description: "x".repeat(100_001) }, 400, "over 100,000"],
    [{ titel: "x" }, 400, "titel"],
    [{ workflow_step_id: "Doing" }, 404, "no step 'Doing'"],
    [{ agent_id: "nobody" }, 404, "no agent named"],
    [{ blocked_by: ["999"] }, 404, "no task '999'"],
    [on({ repository_id: "x" }), 404, "no repository"],
    [on({ base_branch: "main~0" }), 400, "has no branch"],
    [on({ checkout_branch: "--force" }), 400, "cannot be a branch's name"],
    [on({ checkout_branch: "a..b" }), 400, "cannot be a branch's name"],
    [on({ checkout_branch: "main" }), 400, "cannot be both"],
    [on({ checkout_branch: "main/x" }), 400, "beside main"],
    [on({ checkout_branch: "session/x" }), 400, "named by Offshoot"],
    [on({}, {}), 400, "given twice"],
  ])
    await refused(tasks.create({ title: "Fine", ...fields }), status, words);
  expect(await tasks.list()).toEqual(before);

  const odd = await tasks.create({ title: "Ünï\0code\n'; drop --", description: "Needle \ud800" });
  expect(odd.title).toBe("Ünï␀code '; drop --");
  expect((await tasks.list({ search_query: "needle ÜNÏ" })).data).toEqual([odd]);
});

test("a workflow reads back from its YAML, and a step that holds cards cannot go", async () => {
  const { client, tasks } = board;
  const { workflows } = client;
  const made = await workflows.create({
    name: "Mine",
    steps: [
      { name: "To do", on_message: "doing" },
      { name: "Doing", on_enter: { prompt: "Go:\n  now" }, done: true },
    ],
  });
  expect(await workflows.update(made.id, { yaml: `\ufeff${made.yaml.replaceAll("\n", "\r\n")}` })).toEqual(made);
  const task = await tasks.create({ title: "Stay", workflow_id: made.id });
  await workflows.update(made.id, { yaml: made.yaml.replace("To do", "Later") });
  expect(await tasks.get(task.id)).toMatchObject({ workflow_step_id: "to-do" });

  await refused(workflows.update(made.id, { steps: [{ name: "Other" }] }), 409, "Later still holds 1 task");
  await refused(workflows.remove(made.id), 409, `#${task.number}`);
  await refused(workflows.create({ name: "mine", steps: [{ name: "a" }] }), 409, "already a workflow");
  await tasks.update(task.id, { workflow_id: "default" });
  await workflows.remove(made.id);
});

test.each([
  ["steps:\n  - name: A\n    on_complete: Reviw\n  - name: Review", "line 4: there is no step 'Reviw'"],
  ["steps:\n  - name: A\n    on_complete: a", "leads from 'A' to itself"],
  ["steps:\n  - name: A\n  - name: a", "line 4: another step has the name 'a'"],
  ["steps:\n  - name: A\n    on_entre: {}", "line 4: unknown key 'on_entre'"],
  ["steps:\n  - name: A\n    on_enter:\n  - name: B", "line 4: on_enter has no value"],
])("a mistake in a workflow is named, with its line: %#", (text, words) => {
  expect(() => parseWorkflow(Buffer.from(`name: W\n${text}`), "w.yaml")).toThrow(words);
});

test("a plan is not saved over a change that its editor has not seen", async () => {
  const { tasks } = board;
  const { id } = await tasks.create({ title: "Planned" });
  await tasks.setPlan(id, "First", "");
  await refused(tasks.setPlan(id, "Second", ""), 409, "has changed");
  expect(await tasks.plan(id)).toEqual({ content: "First" });
});

test("comments are stored, and reach the agent once, as one message", async () => {
  const { tasks, provider } = board;
  const task = await board.add("Review me");
  const session = await board.work(task, "Edit", "printf 'one\\n2\\n```\\n' > src/a.txt");
  const comment = (fields) => tasks.addComment(task.id, { path: "src/a.txt", body: "Why?", ...fields });
  await refused(comment({ line: 4 }), 400, "has 3 lines");
  await refused(comment({ path: "../x", line: 1 }), 400, "has no file");
  await comment({ start_line: 2, line: 3, body: "Spell it out." });
  const old = await comment({ side: "old", line: 2 });
  const dropped = await comment({ line: 1, quote: "one" });
  await tasks.updateComment(task.id, old.id, "This was fine.");
  await tasks.removeComment(task.id, dropped.id);
  expect(await tasks.get(task.id)).toMatchObject({ unsent_comments: 2, workflow_step_id: "review" });

  provider.reply("Mended.");
  const twice = await Promise.allSettled([1, 2].map(() => tasks.sendComments(task.id, { message: "Nearly." })));
  expect(twice.map(({ value, reason }) => value?.sent ?? reason.status).sort()).toEqual([2, 409]);
  expect(await board.atRest(task.id)).toMatchObject({
    unsent_comments: 0,
    session_id: session.id,
    workflow_step_id: "review",
  });
  expect(provider.requests.at(-1).prompt).toMatchInlineSnapshot(`
    "Nearly.

    I have reviewed the changes, and left 2 comments. Act on each, or say why not.

    ### src/a.txt, line 2, as it was before the changes

    \`\`\`
    two
    \`\`\`

    This was fine.

    ### src/a.txt, lines 2 to 3

    \`\`\`\`
    2
    \`\`\`
    \`\`\`\`

    Spell it out."
  `);
});

test("a comment's lines reach the agent with their secrets masked", async () => {
  const task = await board.add("Review the key");
  await board.work(task, "Edit", `echo API_KEY=${fake("key")} | tee .env > src/a.txt`);
  await board.tasks.addComment(task.id, { path: "src/a.txt", line: 1, body: "Not here." });
  board.provider.reply("Moved.");
  await board.tasks.sendComments(task.id, {});
  await board.atRest(task.id);
  expect(board.provider.requests.at(-1).prompt).toContain(`API_KEY=${maskOf("API_KEY")}`);
});

test("changes to tasks and workflows reach the store's stream", async () => {
  const { client, tasks } = board;
  const stream = client.changes();
  await stream.next();
  const told = async (key, id) => {
    await until(async () => (await stream.next()).value[key]?.includes(id));
  };
  const { id } = await tasks.create({ title: "Watched" });
  await told("task_ids", id);
  await client.workflows.update("default", { name: "Usual" });
  await told("workflow_ids", "default");
  await stream.return();
});

test("a task whose repository is gone stays on the board, says what is wrong, and can be removed", async () => {
  const { tasks, world, entryFor } = board;
  const path = addRepository(world, "gone", { g: "0\n" });
  const task = await board.add("Orphan", { repositories: [await entryFor(path)] });
  await board.work(task, "Edit", "echo 1 > g");
  renameSync(path, `${path}-elsewhere`);
  expect((await tasks.list({ search_query: "Orphan" })).data).toMatchObject([{ changes: null }]);
  await refused(tasks.diff(task.id), 400, "no longer at");
  await tasks.remove(task.id, { force: true });
});
