import { existsSync, renameSync } from "node:fs";
import { expect, test } from "vitest";
import { createDatabase, dialects } from "../support/stores.ts";
import { addRepository, createBoard } from "./board.ts";

test.each(dialects)("on %s, a deleted task comes back to its place with all that it had", async (dialect) => {
  await using database = await createDatabase(dialect);
  await using board = await createBoard({ env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
  const { world, client, tasks } = board;
  const parent = await board.add("Parent");
  const task = await board.add("Going", { parent_id: parent.id });
  const session = await board.work(task, "Change it", "echo 1 > a; git commit -qam One");
  await board.atRest(task.id);
  const column = { workflow_step_id: "review" };
  const other = await board.add("Other", { ...column, parent_id: task.id, blocked_by: [task.id] });
  await tasks.update(task.id, { blocked_by: [parent.id] });
  await tasks.setPlan(task.id, "The plan");
  await tasks.addComment(task.id, { path: "a", line: 1, body: "Why?" });
  const read = async () => ({
    cards: (await tasks.list()).data.map(({ updated_at, ...card }) => card),
    rest: await Promise.all([tasks.plan(task.id), tasks.comments(task.id), tasks.diff(task.id)]),
    entries: await client.sessions.entries(session.id),
    branches: world.git("for-each-ref", "refs/heads"),
  });
  const before = await read();

  const { status, unmerged } = await tasks.remove(task.id).catch((error) => error);
  expect([status, unmerged]).toEqual([409, [{ kind: "change", name: "a", id: expect.any(String) }]]);
  await tasks.remove(task.id, { confirmed: unmerged.map(({ id }) => id) });
  expect(await tasks.get(other.id)).toMatchObject({ position: 0, parent_id: null, blocked_by: [] });
  await expect(client.sessions.undoRemove(session.id)).rejects.toMatchObject({
    status: 409,
    hint: expect.stringContaining(`POST /v1/tasks/${task.number}/undelete`),
  });

  // A link waits for whichever of its tasks comes back last.
  expect(await world.json("task", "rm", other.number, parent.number)).toHaveLength(2);
  expect(await world.json("task", "rm", "--undo", task.number)).toMatchObject({ id: task.id });
  for (const { id } of [parent, other]) await tasks.undoRemove(id);
  await tasks.update(task.id, { position: 0 });
  expect(await read()).toEqual(before);
  await expect(tasks.undoRemove(task.id)).rejects.toMatchObject({ status: 404 });
});

test("a task whose workflow is gone comes back to the default one, and a link that would close a cycle does not", async () => {
  await using board = await createBoard();
  const { client, tasks } = board;
  const workflow = await client.workflows.create({ name: "Short", steps: [{ name: "Open" }] });
  const first = await board.add("First");
  const middle = await board.add("Middle", { workflow_id: workflow.id, blocked_by: [first.id] });
  const last = await board.add("Last", { blocked_by: [middle.id] });
  await tasks.remove(middle.id);
  await client.workflows.remove(workflow.id);
  await tasks.update(first.id, { blocked_by: [last.id] });

  expect(await tasks.undoRemove(middle.id)).toMatchObject({ workflow_id: "default", workflow_step_id: "backlog" });
  const links = (await tasks.list()).data.flatMap(({ blocked_by }) => blocked_by);
  expect(links).toHaveLength(2);
});

test("a task whose repository is gone is deleted once that is confirmed, and is listed until it is brought back", async () => {
  await using board = await createBoard();
  const { client, tasks, world } = board;
  const path = addRepository(world, "going", { a: "0\n" });
  const task = await board.add("Stranded", { repositories: [await board.entryFor(path)] });
  await board.work(task, "Change it", "echo 1 > a");
  await board.atRest(task.id);
  renameSync(path, `${path}-away`);

  const { message, unmerged } = await tasks.remove(task.id).catch((error) => error);
  expect([message, unmerged]).toMatchObject([`The repository is no longer at ${path}.`, [{ kind: "unreadable" }]]);
  await tasks.remove(task.id, { confirmed: [unmerged[0].id] });
  expect(existsSync(unmerged[0].name)).toBe(false);
  expect((await client.deleted()).data).toMatchObject([{ id: task.id, kind: "task", name: "1", title: "Stranded" }]);

  renameSync(`${path}-away`, path);
  await tasks.undoRemove(task.id);
  expect([await board.changed(task), (await client.deleted()).data]).toEqual([["a"], []]);
});
