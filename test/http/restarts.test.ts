// Real processes, since their ends are the point.
import { expect, test } from "vitest";
import { endless } from "../runs/support.ts";
import { calls, hang } from "../support/provider/index.ts";
import { serve, serveInProcess } from "../support/server.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { bash, createWorld, until, writeFiles } from "../support/world.ts";
import { isIdle, listen, saidTo, textsOf } from "./support.ts";

test.each(dialects)(
  "on %s, a server is killed in a tool, and one of the next two finishes the run",
  async (dialect) => {
    await using database = await createDatabase(dialect);
    await using world = await createWorld({ env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
    const first = await serve(world);
    const { id } = await first.client.sessions.create({ workspace: world.repo });
    using stream = await listen(first, id);
    const { command, isAlive } = endless();
    world.provider.reply(calls(bash(`echo once >> log; echo partial; ${command}`), bash("echo after >> log")));
    await first.client.sessions.prompt(id, "go");
    const seen = await stream.upTo("response.function_call_output.delta");
    await first.client.sessions.prompt(id, "queued", { steer: false });
    await first.process.kill();

    world.provider.reply("Recovered.", "And that.");
    const [one, another] = await Promise.all([serveInProcess(world), serveInProcess(world)]);
    await using server = one;
    await using other = another;
    using again = await listen(server, id, { lastEventId: seen.findLast((frame) => frame.id).id });
    const items = (await again.upTo(isIdle)).flatMap(({ item }) => item ?? []);
    expect(items.map(({ type }) => type)).toEqual([
      "function_call_output",
      "function_call_output",
      "message",
      "message",
    ]);
    expect(server.token).toBe(first.token);
    expect(world.provider.requests).toHaveLength(3);
    expect(world.provider.requests[1].results[0].text).toMatch(/interrupted.*partial/s);
    expect(await (await other.client.sessions.file(id, { path: "log" })).text()).toBe("once\nafter\n");
    expect(isAlive()).toBe(false);
  },
);

test("SIGTERM ends the server cleanly, and leaves running and waiting runs for the next", async () => {
  await using world = await createWorld();
  const first = await serve(world, { args: ["--max-runs", "1"], env: { OFFSHOOT_TOKEN: "a+given/token" } });
  expect(first.token).toBe("a+given/token");
  const ids = [(await first.client.sessions.create()).id, (await first.client.sessions.create()).id];
  using _open = await listen(first, ids[0]);
  world.provider.reply(hang());
  for (const id of ids) await first.client.sessions.prompt(id, id);
  await world.provider.received(1);
  expect(await first.process.kill("SIGTERM")).toMatchObject({ code: 0 });
  expect(first.log().at(-1)).toMatchObject({ event: "stopping", signal: "SIGTERM" });

  world.provider.respond("Resumed.");
  await using server = await serveInProcess(world);
  for (const id of ids) expect(textsOf((await server.settled(id)).items)).toEqual([id, "Resumed."]);
});

test("with --grace, SIGTERM lets the call in hand finish, and the next server continues after it", async () => {
  await using world = await createWorld();
  const first = await serve(world, { args: ["--grace", "60"] });
  const { id } = await first.client.sessions.create({ workspace: world.repo });
  using stream = await listen(first, id);
  world.provider.reply(bash(`echo begun; until [ -e ${world.root}/go ]; do sleep 0.05; done; echo ended`), "Resumed.");
  await first.client.sessions.prompt(id, "go");
  await stream.upTo("response.function_call_output.delta");
  const ending = first.process.kill("SIGTERM");
  await until(() => first.log().some(({ event }) => event === "stopping"));
  writeFiles(world.root, { go: "" });
  expect(await ending).toMatchObject({ code: 0 });
  expect(world.provider.requests).toHaveLength(1);

  await using server = await serveInProcess(world);
  expect(textsOf((await server.settled(id)).items).at(-1)).toBe("Resumed.");
  expect(world.provider.requests[1].results[0].text).toMatch(/^begun\nended/);
});

test("a command line's run that died waits to be resumed; a live one is shown, steered and stopped", async () => {
  await using world = await createWorld();
  const { provider } = world;
  provider.reply(hang());
  const dying = world.start("run", "go", "--name", "cli");
  await provider.received(1);
  await dying.kill();

  await using server = await serveInProcess(world);
  const { sessions } = server.client;
  expect(await sessions.get("cli")).toMatchObject({ status: "idle", interrupted: true });
  expect(await server.scope.runtime.store.leases.live()).toHaveLength(1); // The server's own.
  provider.reply("Resumed.");
  await sessions.resume("cli");
  expect(await server.settled("cli")).toMatchObject({ status: "idle", interrupted: false });

  using stream = await listen(server, "cli");
  let steered = false;
  provider.reply(() => until(() => steered).then(() => "From the terminal."), hang());
  const live = world.start("--json", "run", "more", "--session", "cli");
  await stream.upTo("response.created");
  await provider.received(3);
  await sessions.prompt("cli", "from the page");
  steered = true;
  expect((await stream.upTo("response.output_text.delta")).at(-1).delta).toBe("From the terminal.");
  expect(saidTo(await provider.received(4)).slice(-2)).toEqual(["From the terminal.", "from the page"]);
  await sessions.stop("cli");
  await stream.upTo(isIdle);
  expect(JSON.parse((await live.done).stdout)).toMatchObject({ status: "stopped" });
});
