// A route that creates or changes a session stores all of it or none of it.
import { sql } from "kysely";
import { expect, test } from "vitest";
import { models } from "../support/provider/index.ts";
import { serve, serveInProcess } from "../support/server.ts";
import { createWorld, writeFiles } from "../support/world.ts";
import { bundleOf } from "./support.ts";

const details = { title: "Mine", labels: { team: "a" }, model_override: models.openai };
const bundle = () =>
  bundleOf({ "a.yaml": "name: a\nexecutor: { harness: claude-sdk, model: claude-x, auth: { api_key: its-own } }" });

async function rowsIn({ scope }) {
  const tables = ["sessions", "session_details", "sandboxes", "uploaded_agents", "endpoints", "placements"];
  return Promise.all(tables.map((table) => scope.runtime.store.db.selectFrom(table).selectAll().execute()));
}

async function killAt(world, point, request) {
  const dying = await serve(world, { env: { OFFSHOOT_CRASH_AT: point } });
  await expect(request(dying.client.sessions)).rejects.toMatchObject({ code: "unreachable" });
  expect(await dying.process.done).toMatchObject({ signal: "SIGKILL" });
}

test("a server that is killed just after it stores a fork leaves the whole fork", async () => {
  await using world = await createWorld();
  await using server = await serveInProcess(world);
  await server.client.sessions.create({ name: "s", workspace: world.repo, ...details });
  await killAt(world, "session_stored", ({ fork }) => fork("s", { name: "f", title: "Fork", agent_id: "default" }));
  const fork = await server.client.sessions.get("f");
  expect(fork).toMatchObject({ ...details, title: "Fork", agent_id: `default@${fork.id}` });
});

test("a server that is killed before it stores a session keeps neither its uploaded agent nor that one's key", async () => {
  await using world = await createWorld();
  await killAt(world, "session_planned", async ({ createFromBundle }) => createFromBundle(await bundle()));
  await using server = await serveInProcess(world);
  expect((await rowsIn(server)).flat()).toEqual([]);
});

test("a request whose last write fails changes nothing", async () => {
  await using world = await createWorld();
  await using server = await serveInProcess(world);
  const { sessions } = server.client;
  await sessions.create({ name: "s", workspace: world.repo, ...details });
  await sessions.createFromBundle(await bundle(), { name: "uploaded", model_override: "claude-y" });
  const state = async () => [await rowsIn(server), world.git("branch", "--all")];
  const before = await state();
  const failing = sql`create trigger failing before insert on session_details begin select raise(abort, 'No.'); end`;
  await failing.execute(server.scope.runtime.store.db);
  writeFiles(world.home, { "agents/other.yaml": `name: other\nmodel: ${models.google}\n` });

  for (const request of [
    () => sessions.fork("s", { prompt: "Go" }),
    () => sessions.create({ workspace: world.repo, ...details }),
    async () => sessions.createFromBundle(await bundle(), { title: "Mine" }),
    () => sessions.switchAgent("uploaded", "other"),
    () => sessions.update("s", { model_override: models.google }),
    () => sessions.update("uploaded", { name: "renamed", runner_id: server.scope.runtime.store.runnerId }),
    () => sessions.update("s", { name: "renamed" }),
  ]) {
    await expect(request()).rejects.toMatchObject({ status: 500, message: expect.stringContaining("No.") });
    expect(await state()).toEqual(before);
  }
  expect(world.provider.requests).toEqual([]);
});

test("a change whose name is refused leaves the model too, and one that is accepted is whole", async () => {
  await using world = await createWorld();
  await using server = await serveInProcess(world);
  const { sessions } = server.client;
  const { id } = await sessions.create({ name: "s", workspace: world.repo, ...details });
  const before = await sessions.get(id);
  const change = { title: "New", model_override: models.google, runner_id: server.scope.runtime.store.runnerId };
  world.git("branch", "session/taken");

  await expect(sessions.update(id, { ...change, name: "taken" })).rejects.toThrow("already has a branch");
  expect(await sessions.get(id)).toEqual(before);
  const changed = await sessions.update(id, { ...change, name: "free" });
  expect(changed).toMatchObject({ ...change, name: "free", git_branch: "session/free", llm_model: models.google });
});
