import { expect, test } from "vitest";
import { createClient } from "../../src/client.ts";
import { hang } from "../support/provider/index.ts";
import { serve, serveInProcess } from "../support/server.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { createWorld } from "../support/world.ts";

const withKey = ({ url, token }, idempotencyKey) => createClient({ url, token, idempotencyKey });

test.each(dialects)("on %s, what is created or sent twice with one key happens once", async (dialect) => {
  await using database = await createDatabase(dialect);
  await using world = await createWorld({ env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
  world.provider.respondTo(() => true, hang());
  const workspace = world.repo;

  // The first server dies between storing the session and answering.
  const doomed = await serve(world, { env: { OFFSHOOT_CRASH_AT: "session_stored" } });
  const create = ({ sessions }) => sessions.create({ name: "first", workspace });
  await expect(create(withKey(doomed, "k"))).rejects.toMatchObject({ code: "unreachable" });
  await using one = await serveInProcess(world);
  await using other = await serveInProcess(world);
  const { client } = one;

  /** Sends it to two servers at once, and then again. One key serves every path. */
  async function thrice(send) {
    const replies = await Promise.all([one, other].map((server) => send(withKey(server, "k"))));
    replies.push(await send(withKey(other, "k")));
    expect(new Set(replies.map((reply) => reply.item_id ?? reply.id)).size).toBe(1);
    return replies[0];
  }
  const { id } = await thrice(create);
  await thrice(({ sessions }) => sessions.fork(id, { name: "fork" }));
  await thrice(({ races }) => races.create({ workspace, prompt: "Race", check: "true" }));
  await thrice(({ workflows }) => workflows.create({ name: "Once", steps: [{ name: "Only" }] }));
  const task = await thrice(({ tasks }) => tasks.create({ title: "Once" }));
  const started = await thrice(({ tasks }) => tasks.startSession(task.id));
  await thrice(({ tasks }) => tasks.addComment(task.id, { path: "a", line: 1, quote: "a", body: "Why?" }));
  expect(await thrice(({ tasks }) => tasks.sendComments(task.id))).toMatchObject({ session_id: started.id, sent: 1 });
  const lists = [client.sessions.list(), client.races.list(), client.tasks.list(), client.tasks.comments(task.id)];
  expect((await Promise.all(lists)).map(({ data }) => data.length)).toEqual([4, 1, 1, 1]);

  // A stop takes a queued message away, and a late repeat does not bring it back.
  await client.sessions.prompt(id, "Work");
  const queue = ({ sessions }) => sessions.prompt(id, "Later", { steer: false });
  await thrice(queue);
  expect((await client.sessions.stop(id)).cancelled.filter((text) => text === "Later")).toHaveLength(1);
  await thrice(queue);
  expect(await client.sessions.get(id)).toMatchObject({ status: "idle" });

  // A key is for one request, but a refusal does not use it up. What has been deleted is not made again.
  await expect(withKey(one, "k").tasks.create({ title: "Another" })).rejects.toMatchObject({ status: 409 });
  const { tasks } = withKey(one, "second");
  await expect(tasks.create({ title: " " })).rejects.toMatchObject({ status: 400 });
  await tasks.remove((await tasks.create({ title: "Short-lived" })).id);
  await expect(tasks.create({ title: "Short-lived" })).rejects.toMatchObject({ status: 404 });
});
