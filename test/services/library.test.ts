import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { createBench } from "../library/files-bench.ts";
import { createCluster } from "../scale/cluster.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { call, hang } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { textAt, until, write } from "../support/world.ts";
import { ask, files, hasIpv6, isUp, web } from "./support.ts";

const statusOf = async (session) => (await session.services()).map(({ status }) => status).join();

test("a service is started once, outlives a stop, and follows a rewind; a fork has its own", async () => {
  await using bench = await createBench(undefined, { files });
  const session = await bench.create();
  await bench.run(session, "Nothing");
  const [service, again] = await Promise.all([session.service(web), session.service(web)]);
  const first = await ask(service);
  expect([first.page, again.port, service.url]).toEqual(["one", service.port, `http://localhost:${service.port}`]);
  expect(await service.output()).toBe(`listening on ${service.port}\nasked for /\n`);
  await expect(session.service({ ...web, command: "other" })).rejects.toMatchObject({ code: "conflict" });

  // What the service has written is in the next call's checkpoint, though that call names only its own file.
  await ask(service, "/write");
  await bench.run(session, "Change it", write("page", "two"));
  const fork = await session.fork({ at: (await session.entries()).find(({ kind }) => kind === "tool_result").seq });
  const forked = await fork.service(web);
  expect([(await ask(forked)).page, textAt(await fork.path(), "data.db")]).toEqual(["two", "row\n"]);
  const hosts = [service, forked].map(({ previewUrl }) => new URL(previewUrl).hostname);
  expect(hosts).toEqual([expect.stringMatching(/^web-\w+\.localhost$/), expect.not.stringContaining(hosts[0])]);

  const asked = bench.provider.requests.length;
  bench.provider.reply(hang());
  const running = session.prompt("Wait");
  await until(() => bench.provider.requests.length > asked);
  await session.stop();
  expect([(await running).status, await ask(service)]).toEqual(["stopped", first]);

  await using other = await bench.reopen();
  const there = await other.getSession(session.id);
  expect((await there.service(web)).port).toBe(service.port);
  await there.rewind({ to: 2 });
  expect(await ask(service)).toEqual({ page: "one", id: expect.toSatisfy((id) => id !== first.id) });
  expect(existsSync(join(await session.path(), "data.db"))).toBe(false);
  await session.rewind({ undo: true });
  expect((await ask(service)).page).toBe("two");

  await (await there.services())[0].stop();
  expect([await isUp(service), await session.services(), await isUp(forked)]).toEqual([false, [], true]);
  await service.stop();
  expect((await session.service(web)).port).toBe(service.port);
  await bench.library.close();
  expect([await isUp(service), await isUp(forked)]).toEqual([false, false]);
});

test("one that has failed says why, and comes back with files that work or when it is asked for", async () => {
  await using bench = await createBench(undefined, { files });
  const session = await bench.create();
  await bench.run(session, "Nothing");
  const service = await session.service(web);
  await bench.run(session, "Break it", write("server.cjs", "throw new Error('Broken')"));
  await ask(service, "/exit").catch(() => {});
  await until(async () => (await statusOf(session)) === "failed");
  expect((await session.services())[0].error.message).toMatch(/exited with code 3.*asked for \/exit/s);

  await session.rewind({ to: 2 });
  expect(await isUp(service)).toBe(true);
  await session.rewind({ undo: true });
  expect([await statusOf(session), bench.notices.at(-1)]).toEqual(["failed", expect.stringContaining("Broken")]);
  await session.exec("git checkout server.cjs");
  expect(await isUp(await session.service(web))).toBe(true);
});

test("it keeps its folder from being freed, outlives a refused removal, and ends with archive and remove", async () => {
  await using bench = await createBench(undefined, { files });
  const session = await bench.create({ sandboxShutdown: "destroy" });
  const service = await session.service(web);
  const first = await ask(service);
  await bench.run(session, "Change it", write("page", "two"));
  expect(bench.notices.at(-1)).toContain("stays, since its service 'web' is running");
  expect(JSON.stringify(await bench.library.gc({ olderThanDays: 0 }))).toContain("in use by its service 'web'");
  await expect(session.remove()).rejects.toMatchObject({ code: "refused" });
  expect(await ask(service)).toEqual(first);

  expect(await session.archive()).toMatchObject({ freed: true });
  expect([await isUp(service), await session.services(), bench.folders()]).toEqual([false, [], []]);
  expect((await ask(await session.service(web))).page).toBe("two");
  await session.remove({ force: true });
  expect([await isUp(service), bench.folders()]).toEqual([false, []]);
  await service.stop();
});

test("bad input, and a command that exits or never listens, are refused and leave nothing", async () => {
  await using bench = await createBench(undefined, { files });
  const session = await bench.create();
  for (const options of [
    null,
    {},
    { ...web, name: "../x" },
    { command: " " },
    { command: 5 },
    { ...web, timeoutMs: 0 },
  ])
    await expect(session.service(options)).rejects.toMatchObject({ code: "bad_input" });
  await expect((await bench.compose()).service(web)).rejects.toMatchObject({ hint: expect.any(String) });
  expect(bench.folders()).toEqual([]);

  const failed = (message) => ({
    code: "service_failed",
    message: expect.stringMatching(message),
    hint: expect.stringContaining("$PORT"),
  });
  await expect(session.service({ command: "echo No config; exit 2" })).rejects.toMatchObject(
    failed(/code 2.*\nNo config$/),
  );
  await expect(session.service({ command: "true" })).rejects.toMatchObject(failed(/code 0. It printed nothing/));
  await expect(session.service({ command: "sleep 600", timeoutMs: 200 })).rejects.toMatchObject(
    failed(/did not listen/),
  );
  const state = join(bench.home, "state", session.sandboxId);
  expect([await session.entries(), ...["output", "services"].map((name) => readdirSync(join(state, name)))]).toEqual([
    [],
    [],
    [],
  ]);

  const starting = session.service({ command: "sleep 600" }).catch((error) => error);
  await until(async () => (await statusOf(session)) === "starting");
  await bench.library.close();
  expect(await starting).toMatchObject({ code: "refused" });
});

test.runIf(process.platform === "linux")(
  "it is found on ::1, on a port of its own choice, and as a daemon",
  async () => {
    await using bench = await createBench(undefined, { files });
    const session = await bench.create();
    const commands = [
      "node --inspect=0 server.cjs 0",
      "node server.cjs &",
      ...(hasIpv6() ? ["node server.cjs $PORT ::1"] : []),
    ];
    const services = await Promise.all(
      commands.map((command, index) => session.service({ name: `s${index}`, command })),
    );
    for (const service of services) expect((await ask(service)).page).toBe("one");
  },
);

test.skipIf(!has("bubblewrap", hasBubblewrap))("it is confined, and ends with the network", async () => {
  await using bench = await createBench(undefined, { files });
  const session = await bench.create();
  const service = await session.service({ command: `echo > '${bench.repo}/mine'; node server.cjs` });
  expect([await service.output(), existsSync(join(bench.repo, "mine"))]).toEqual([
    expect.stringContaining("Read-only"),
    false,
  ]);

  await bench.run(session, "Serve", call("bash", { command: "node server.cjs 0 > port", background: true }));
  const folder = await session.path();
  await until(() => textAt(folder, "port")?.includes("\n"));
  const job = { url: `http://localhost:${/\d+/.exec(textAt(folder, "port"))}` };
  expect([await isUp(service), await isUp(job)]).toEqual([true, true]);
  await session.configure({ network: false });
  expect([await isUp(service), await isUp(job), await session.services()]).toEqual([false, false, []]);
  await expect(session.service(web)).rejects.toMatchObject({ code: "refused" });

  await session.configure({ network: true });
  await session.service(web);
  bench.provider.reply("Done");
  await session.prompt("Go", { network: false });
  expect(await session.services()).toEqual([]);
});

describe.runIf(dialects.includes("postgres"))("with two machines", () => {
  test("a service follows the runs on the other one, and ends when that cuts off or removes the session", async () => {
    await using database = await createDatabase("postgres");
    await using cluster = await createCluster({ OFFSHOOT_DATABASE_URL: database.where.databaseUrl }, { files });
    const [ours, theirs] = [await cluster.open("ours"), await cluster.open("theirs")];
    const here = await ours.createSession({ repo: cluster.repo });
    const service = await here.service(web);
    const there = await theirs.getSession(here.id);
    cluster.provider.reply(write("page", "two"), "Done");
    await there.prompt("Go");
    await until(async () => (await ask(service).catch(() => ({}))).page === "two");
    if (hasBubblewrap) {
      await there.configure({ network: false });
      await until(async () => (await here.services()).length === 0);
      await there.configure({ network: true });
      await here.service(web);
    }
    await there.remove({ force: true });
    await until(async () => !(await isUp(service)));
  });
});
