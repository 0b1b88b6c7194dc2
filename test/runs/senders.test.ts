// On the local engine, input runs in the process that waits for it.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { SessionBinding } from "../../src/app/extensions/binding.ts";
import { openRuntime } from "../../src/app/open-runtime.ts";
import { localEngine } from "../../src/runs/engines/local.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { hang, models } from "../support/provider/index.ts";
import { runInput } from "../support/runs.ts";
import { serveInProcess } from "../support/server.ts";
import { bash, textAt, until } from "../support/world.ts";
import { createRunWorld, gate } from "./support.ts";

const prod = { STAGE: "prod", OFFSHOOT_CONFINE: "off", OPENAI_API_KEY: undefined };
const printStage = bash("echo $STAGE");
const lastResult = (world) => world.provider.requests.at(-1).results.at(-1).text;

/** The session `s` in the middle of a run with `prod`, which ends once `open` is called. */
async function behindARun(...replies) {
  const world = await createRunWorld({ env: prod });
  const { open, opened } = gate();
  world.provider.reply(hang("First.", opened), ...replies);
  const first = world.first("one");
  await world.provider.received(1);
  const openWith = (env) => openRuntime({ env: { ...world.env, ...env }, cwd: world.repo });
  return { ...world, open, first, openWith };
}

test("a queued prompt runs with its sender's environment and keys, none of which is stored", async () => {
  await using world = await behindARun(bash("echo $STAGE $(echo $OWN | wc -c)"), "Second.");
  const env = { STAGE: "staging", OWN: "only-the-sender", OPENAI_API_KEY: world.provider.key };
  const second = world.json("run", "two", "--session", "s", "--model", models.openai, { env });
  await world.untilQueued(1);
  world.open();
  expect([(await world.first).text, (await second).text]).toEqual(["First.", "Second."]);
  expect(lastResult(world)).toBe("staging 16");
  const files = readdirSync(world.home).filter((name) => name.startsWith("offshoot.db"));
  const stored = Buffer.concat(files.map((name) => readFileSync(join(world.home, name))));
  expect(["Second.", env.OWN, env.OPENAI_API_KEY].map((text) => stored.includes(text))).toEqual([true, false, false]);
  await world.expectNothingLeft();
});

test.runIf(has("bubblewrap", hasBubblewrap))("a confined sender stays confined behind an unconfined run", async () => {
  await using world = await behindARun(bash("echo out > $HOME/escaped; echo $STAGE"), "Second.");
  await using sender = await world.openWith({ STAGE: "staging", OFFSHOOT_CONFINE: "on" });
  const second = runInput(sender, await world.session(), { text: "two" });
  await world.untilQueued(1);
  world.open();
  await Promise.all([world.first, second]);
  expect(lastResult(world)).toContain("staging");
  expect(textAt(world.env.HOME, "escaped")).toBeUndefined();
});

test("senders take their turns in order, and the session never looks interrupted between them", async () => {
  await using world = await behindARun(...["b", "c", "d"].flatMap((text) => [printStage, text]));
  await using staging = await world.openWith({ STAGE: "staging" });
  const session = await world.session();
  const runs = [];
  for (const runtime of [staging, world.runtime, staging])
    runs.push(await runtime.runs.submit(session, { kind: "prompt", text: "next" }));
  world.open();
  expect((await world.first).session.status).toBe("running");
  expect((await Promise.all(runs.map(({ result }) => result))).map(({ text }) => text)).toEqual(["b", "c", "d"]);
  expect(world.provider.requests.at(-1).results.map(({ text }) => text)).toEqual(["staging", "prod", "staging"]);
  await world.expectNothingLeft();
});

test("the prompt of a sender that was killed is run by the holder", async () => {
  await using world = await behindARun(printStage, "Second.");
  const sender = world.start("run", "two", "--session", "s", { env: { STAGE: "staging" } });
  await world.untilQueued(1);
  await sender.kill();
  world.open();
  await until(async () => (await world.entries()).at(-1).text === "Second.");
  expect(lastResult(world)).toBe("prod");
});

test("input is left to a live sender until it is gone, and a resume says so", async () => {
  await using world = await behindARun(printStage, "Second.");
  const sender = await world.openWith({ STAGE: "staging" });
  const session = await world.session();
  await sender.runs.accept(session, { kind: "prompt", text: "two" });
  world.open();
  await world.first;
  await expect(world.runtime.runs.resume(session).result).rejects.toMatchObject({ code: "busy" });
  await sender[Symbol.asyncDispose]();
  expect(await world.status()).toBe("interrupted");
  expect((await world.runtime.runs.resume(session).result).text).toBe("Second.");
  expect(lastResult(world)).toBe("prod");
});

test("an approved call runs in the approver's process, with a prompt whose sender has stopped waiting", async () => {
  await using world = await createRunWorld({ env: prod });
  world.agent("careful", "tools: [bash]\napprove: [bash]");
  world.provider.reply(printStage, "First.", "Second.");
  await world.first("one", { agent: "careful" });
  const session = await world.session();
  expect((await runInput(world.runtime, session, { text: "two" })).status).toBe("waiting");

  await using approver = await openRuntime({ env: { ...world.env, STAGE: "staging" }, cwd: world.repo });
  const row = await approver.runs.accept(session, { kind: "approve" });
  // Another process gets to the lease first, and must leave the answer alone.
  const goal = { kind: "run", runId: row.runId };
  expect(await localEngine.advanceTo(world.runtime, session.id, goal, { deadline: Date.now() + 100 })).toBe(false);
  await approver.runs.attach(session, row, { untilIdle: true }).result;
  expect(lastResult(world)).toBe("staging");
  expect((await world.entries()).at(-1).text).toBe("Second.");
});

test("a prompt that is sent to a server runs with the server's environment", async () => {
  await using world = await behindARun(printStage, "Second.");
  await using server = await serveInProcess({ ...world, env: { ...world.env, STAGE: "server" } });
  const { id } = await world.session();
  const event = { type: "message", steer: false, data: { role: "user", content: "two" } };
  expect((await server.request("POST", `/v1/sessions/${id}/events`, event)).status).toBe(202);
  world.open();
  await world.first;
  await server.settled(id);
  expect(lastResult(world)).toBe("server");
});

test("a prompt that is sent again with its key runs in the process that now waits for it", async () => {
  await using world = await behindARun(printStage, "Second.");
  const session = await world.session();
  const prompt = { kind: "prompt", text: "two", idempotencyKey: "k" };
  {
    await using gone = await world.openWith({ STAGE: "gone" });
    await gone.runs.accept(session, prompt);
  }
  await using sender = await world.openWith({ STAGE: "staging" });
  const second = await sender.runs.submit(session, prompt);
  world.open();
  expect([(await world.first).text, (await second.result).text]).toEqual(["First.", "Second."]);
  expect(lastResult(world)).toBe("staging");
  await world.expectNothingLeft();
});

test("an extension's prompt runs in its own process, when another has the session", async () => {
  await using world = await behindARun(printStage, "Second.");
  await using sender = await world.openWith({ STAGE: "staging" });
  await new SessionBinding(sender, (await world.session()).id, world.repo).sendUserMessage("two", false);
  world.open();
  await until(async () => (await world.entries()).at(-1).text === "Second.");
  expect(lastResult(world)).toBe("staging");
});

test("a resume gives its own run's result, although the next sender has started by then", async () => {
  await using world = await createRunWorld();
  const { open, opened } = gate();
  world.provider.reply("Ready.", hang("Resumed.", opened), hang());
  await world.first("start");
  const session = await world.session();
  await world.runtime.runs.accept(session, { kind: "prompt", text: "one" });

  // This process is slow from the moment that it hands the session over.
  const { leases } = world.runtime.store;
  const tryAcquire = leases.tryAcquire.bind(leases);
  vi.spyOn(leases, "tryAcquire").mockImplementationOnce(async (resource) => {
    const lease = await tryAcquire(resource);
    return {
      ...lease,
      [Symbol.asyncDispose]: () => lease[Symbol.asyncDispose]().then(() => world.provider.received(3)),
    };
  });
  const resumed = world.runtime.runs.resume(session, {}, { untilIdle: true });
  await world.provider.received(2);
  await using sender = await world.open();
  await sender.runs.submit(session, { kind: "prompt", text: "two" });
  open();
  expect(await resumed.result).toMatchObject({ status: "completed", text: "Resumed." });
});

test("two servers that are both full do not wait for each other", async () => {
  await using world = await createRunWorld();
  await using one = await serveInProcess(world, { maxRuns: 1 });
  await using two = await serveInProcess(world, { maxRuns: 1 });
  const { open, opened } = gate();
  world.provider.reply(...Array.from({ length: 6 }, () => hang("Done.", opened)));
  const [a, b] = [(await one.client.sessions.create()).id, (await two.client.sessions.create()).id];
  const event = { type: "message", steer: false, data: { role: "user", content: "go" } };
  const send = (server, id) => server.request("POST", `/v1/sessions/${id}/events`, event);
  await Promise.all([send(one, a), send(two, b)]);
  await world.provider.received(2);
  await Promise.all([send(two, a), send(one, b)]);
  await Promise.all([send(one, a), send(two, b)]);
  open();
  await Promise.all([one.settled(a), two.settled(b)]);
  expect(world.provider.requests).toHaveLength(6);
});
