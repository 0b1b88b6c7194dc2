import { expect, test } from "vitest";
import { serveInProcess } from "../support/server.ts";
import { createWorld } from "../support/world.ts";

test("a fork onto its source's own agent has that name, and another id that chooses it too", async () => {
  await using world = await createWorld();
  await using server = await serveInProcess(world);
  const { json: source } = await server.request("POST", "/v1/sessions", { agent_id: "default" });
  const { json: fork } = await server.request("POST", `/v1/sessions/${source.id}/fork`, { agent_id: "default" });
  expect(fork).toMatchObject({ agent_name: "default", agent_id: `default@${fork.id}` });
  const { sessions, tasks } = server.client;
  const { agent_id } = fork;
  for (const same of ["default", agent_id])
    await expect(sessions.switchAgent(fork.id, same)).rejects.toMatchObject({ status: 400 });
  expect(await sessions.create({ agent_id })).toMatchObject({ agent_name: "default" });
  expect(await sessions.fork(fork.id, { agent_id })).toMatchObject({ agent_id: "default" });
  expect(await tasks.create({ title: "Same", agent_id })).toMatchObject({ agent_id: "default" });
  expect((await sessions.list({ agent_id })).data).toMatchObject([{ id: fork.id }]);
  world.provider.reply("Fine.");
  await server.client.sessions.prompt(fork.id, "Go on");
  expect(await server.settled(fork.id)).toMatchObject({ status: "idle", agent_id: fork.agent_id });
  expect(world.provider.requests.at(-1).prompt).toBe("Go on");
});
