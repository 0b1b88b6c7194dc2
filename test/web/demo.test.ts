import { expect, test } from "vitest";
import { addTasks } from "../../src/cli/demo/board.ts";
import { files, script } from "../../src/cli/demo/project.ts";
import { serveInProcess } from "../support/server.ts";
import { createWorld, until } from "../support/world.ts";

test("the demo's tasks run with no key on the repository that the demo leaves, and stay off the default board", async () => {
  const { old_text, new_text } = script(0)[1].replies[0].calls[0].args;
  const fixed = files["duration.js"].replace(old_text, new_text);
  await using world = await createWorld({ files: { ...files, "duration.js": fixed } });
  await using server = await serveInProcess(world);
  const { client } = server;
  const reaches = (id, step, state) =>
    until(async () => {
      const task = await client.tasks.get(id);
      return task.workflow_step_id === step && task.state === state && task;
    }, `task ${id} to be ${state} in ${step}`);

  const workflow_id = await addTasks(client, world.repo, 0);
  await reaches("1", "review", "idle");
  const { session_id } = await reaches("2", "in-progress", "waiting");
  await client.sessions.answer(
    session_id,
    (await client.sessions.get(session_id)).pending_elicitations[0].elicitation_id,
    "Throw",
  );
  await reaches("2", "review", "idle");
  expect((await client.tasks.diff("2")).patch).toContain("RangeError");
  await client.tasks.merge("1");
  expect(world.git("show", "HEAD:duration.js")).toContain("[wdhms]");

  for (const id of ["4", "3"]) await client.tasks.update(id, { workflow_step_id: "in-progress" });
  await reaches("3", "review", "idle");
  await client.tasks.merge("3");
  expect((await reaches("4", "review", "idle")).changes.files).toBe(1);

  expect((await client.workflows.list()).first_id).not.toBe(workflow_id);
  expect(world.provider.requests).toEqual([]);
});
