import { expect, test } from "vitest";
import { open } from "../../src/index.ts";
import { serveInProcess } from "../support/server.ts";
import { createWorld, until, write } from "../support/world.ts";
import { ask, files, isUp, web } from "./support.ts";

const config = { ".offshoot/config.yaml": "dev: node server.cjs\n" };

test("dev needs trust, serves each session, follows a rewind, and leaves nothing after Ctrl-C or kill -9", async () => {
  await using world = await createWorld({ files: { ...files, ...config } });
  await using offshoot = await open({ env: world.env });
  const [a, b] = [
    await offshoot.createSession({ repo: world.repo, name: "a" }),
    await offshoot.createSession({ repo: world.repo, name: "b" }),
  ];
  world.provider.reply(write("page", "two"), "Done");
  await b.prompt("Change it");
  expect((await world.json("dev", "a", { exit: 2 })).error.hint).toContain("offshoot trust");
  await world.json("trust");

  const dev = world.start("dev", "a", "b");
  await until(() => dev.stderr.includes("Ctrl-C") && dev.stdout.includes("b "));
  const [first, second] = [...(await a.services()), ...(await b.services())];
  expect(dev.stdout).toBe(`a  ${first.url}\nb  ${second.url}\n`);
  expect([(await ask(first)).page, (await ask(second)).page]).toEqual(["one", "two"]);
  await b.rewind({ before: 1 });
  expect((await ask(second)).page).toBe("one");
  dev.kill("SIGINT");
  expect([(await dev.done).code, await isUp(first), await isUp(second)]).toEqual([0, false, false]);

  const killed = world.start("--json", "dev", "a");
  await until(() => killed.stdout.trimEnd().endsWith("]"));
  expect(JSON.parse(killed.stdout)).toEqual([
    { session: "a", port: first.port, url: first.url, previewUrl: first.previewUrl },
  ]);
  killed.kill("SIGKILL");
  await killed.done;
  await until(async () => !(await isUp(first)));
  expect(await a.services()).toEqual([]);
  expect(await isUp(await a.service())).toBe(true);
});

test("over HTTP, services are started, listed, read and stopped, at a host that is not the board's", async () => {
  await using world = await createWorld({ files });
  await using server = await serveInProcess(world);
  const { sessions } = server.client;
  const { id, created_at: createdAt } = await sessions.create({ workspace: world.repo });
  const service = await sessions.startService(id, web);
  const preview_url = expect.stringMatching(new RegExp(`^http://web-\\w+\\.localhost:${service.port}$`));
  const listening_since = expect.toSatisfy((time) => time >= createdAt && time <= Date.now() / 1000);
  expect(service).toEqual({ ...web, status: "running", port: service.port, preview_url, listening_since });
  expect(await sessions.services(id)).toEqual({ data: [service] });
  const direct = { url: `http://127.0.0.1:${service.port}` };
  await ask(direct);
  await until(async () => (await sessions.serviceOutput(id, "web")).output.endsWith("asked for /\n"));
  expect((await server.request("GET", "/v1/sessions", undefined, { origin: service.preview_url })).status).toBe(403);

  expect([await sessions.stopService(id, "web"), await isUp(direct)]).toEqual([{ data: [] }, false]);
  await expect(sessions.serviceOutput(id, "web")).rejects.toMatchObject({ status: 404 });
  await expect(sessions.startService(id, { command: "exit 1" })).rejects.toMatchObject({
    status: 409,
    reason: "service_failed",
  });
});
