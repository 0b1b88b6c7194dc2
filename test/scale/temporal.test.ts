// Runs on Temporal workers, with servers of this file's own, since it restarts them.

import { spawnSync } from "node:child_process";
import {
  cpSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { historyToJSON } from "@temporalio/common/proto-utils";
import { Worker } from "@temporalio/worker";
import { afterAll, describe, expect, test } from "vitest";
import { z } from "zod";
import { diagnose } from "../../src/admin/doctor.ts";
import { listRunners, runnerOf } from "../../src/admin/runners.ts";
import { builtinTools, defineTool } from "../../src/index.ts";
import { workflowBundle } from "../../src/runs/engines/temporal/bundle.ts";
import { temporalSettings } from "../../src/runs/engines/temporal/settings.ts";
import { removeFolder } from "../../src/sandbox/system/disk.ts";
import { findSession } from "../../src/sessions/find.ts";
import { handOver, readHandover } from "../../src/store/coordination/handovers.ts";
import { readRunners } from "../../src/store/coordination/runners.ts";
import { listen } from "../http/support.ts";
import * as client from "../library/chat-client.ts";
import { describeEngine } from "../runs/engine-contract.ts";
import { gate } from "../runs/support.ts";
import { ask, server as pageServer } from "../services/support.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { call, calls, hang, say } from "../support/provider/index.ts";
import { serveInProcess } from "../support/server.ts";
import { bash, textAt, until, write, writeFiles } from "../support/world.ts";
import { chat, inSpan, outline, registerSdk, startCollector, traceIdsOf } from "../tracing/support.ts";
import { changedIn, createCluster, resultsOf, untilListening } from "./cluster.ts";
import { hasPostgres, hasTemporal, sizeOf, startPostgres, startTemporal } from "./servers.mjs";

const recorded = resolve("test/scale/history.json");

const hasServers = has("PostgreSQL's programs", hasPostgres) && has("Temporal (temporal on PATH)", hasTemporal);

describe.runIf(hasServers)("on Temporal", async () => {
  if (!hasServers) return void test.skip("runs");
  const bundled = mkdtempSync(join(tmpdir(), "offshoot-bundle-"));
  // So that the long run continues as new.
  const settings = { "limit.historyCount.suggestContinueAsNew": 80 };
  const [postgres, temporal, bundle] = await Promise.all([
    startPostgres(),
    startTemporal(settings),
    workflowBundle(bundled),
  ]);
  afterAll(async () => {
    await Promise.all([postgres.close(), temporal.close()]);
    removeFolder(bundled);
  });

  /** A short lease is for tests in which a worker dies. Another is started only then, so none can be overtaken early. */
  async function cluster(leaseSeconds = 60) {
    const env = {
      OFFSHOOT_DATABASE_URL: await postgres.createDatabase(),
      OFFSHOOT_TEMPORAL_ADDRESS: temporal.address,
      OFFSHOOT_LEASE_SECONDS: String(leaseSeconds),
    };
    const world = await createCluster(env, { bundled });
    const [effects, go] = [join(world.root, "effects"), join(world.root, "go")];
    return {
      ...world,
      /** A command with an effect outside its folder, that then waits for `release`. */
      held: (word) =>
        bash(`echo ${word} | tee half >> ${effects}; until [ -e ${go} ]; do sleep 0.05; done; echo ${word} ended`),
      effect: (word) => bash(`echo ${word} >> ${effects}`),
      effects: () => (textAt(effects) ?? "").split("\n").slice(0, -1),
      release: () => writeFileSync(go, ""),
    };
  }

  describeEngine("Temporal", async () => {
    const world = await cluster();
    await world.startWorker("worker");
    return world;
  });

  const replay = (history) => Worker.runReplayHistory({ workflowBundle: bundle }, history);

  test("a worker is killed in a tool and its home deleted, and another goes on with the files", async () => {
    await using world = await cluster(3);
    world.push();
    const first = await world.spawnWorker("first");
    const laptop = await world.open("laptop");
    const session = await laptop.createSession({ repo: world.repo });
    world.provider.reply(
      bash("echo 1 > committed && git add committed && git commit -qm mine"),
      write("loose", "2\n"),
      world.held("once"),
      bash("git log --format=%s; ls; cat loose"),
      "Done",
    );
    const running = session.prompt("Go");
    await until(() => world.effects().length > 0);
    await first.kill();
    removeFolder(join(world.root, "first"));
    {
      using _ = world.hideRepository();
      expect((await session.info()).status).toBe("running");
      const second = await world.startWorker("second");
      expect(await running).toMatchObject({ status: "completed", text: "Done" });
      const isOnline = async ({ runnerId }) =>
        (await listRunners(laptop.runtime)).find(({ id }) => id === runnerId).online;
      await until(() => isOnline(second));
      expect(await isOnline(first)).toBe(false);
    }
    const { results } = world.provider.requests.at(-1);
    expect(results[2].text).toContain("It ran on a machine that is gone");
    expect(results[3].text).toContain("mine\nFirst\na\ncommitted\nloose\n2");
    expect(world.effects()).toEqual(["once"]);
    await session.merge();
    expect(world.git("log", "--format=%s")).toBe("Go\nmine\nFirst");

    const [history] = await temporal.historiesOf(session.id);
    await replay(history);
    if (process.env.OFFSHOOT_RECORD_HISTORY) writeFileSync(recorded, historyToJSON(history));
  });

  test("a run stays in its sender's trace when its worker is killed and another goes on", async () => {
    using sdk = registerSdk();
    using collector = await startCollector();
    await using world = await cluster(3);
    const laptop = await world.open("laptop");
    Object.assign(world.env, collector.env, { OTEL_BSP_SCHEDULE_DELAY: "10" });
    const first = await world.spawnWorker("first");
    const session = await laptop.createSession({ repo: world.repo });
    world.provider.reply(world.held("once"), "Done");
    const running = inSpan("request", () => session.prompt("Go"));
    await until(() => world.effects().length > 0 && collector.spans().length > 0);
    await first.kill();
    // So this one's spans are sent only as it exits.
    world.env.OTEL_BSP_SCHEDULE_DELAY = "600000";
    const second = await world.spawnWorker("second");
    expect(await running).toMatchObject({ status: "completed" });
    expect(await second.kill("SIGTERM")).toMatchObject({ code: 0 });

    const spans = [...collector.spans(), ...sdk.spans()];
    expect(outline(spans)).toEqual([
      ...[chat, "request", "  invoke_agent default: completed"],
      ...["    execute_tool bash: interrupted", `    ${chat}`],
    ]);
    expect(traceIdsOf(spans)).toHaveLength(1);
  });

  test("a session from files runs on a worker, and its client reads and restores them with no folder", async () => {
    await using world = await cluster();
    await world.startWorker("worker");
    const session = await (await world.open("laptop")).createSession({ files: { a: "1\n" } });
    world.provider.reply(bash("echo 2 >> a"), "Done", bash("cat a"), "Done");
    await session.prompt("Add");
    expect(`${await session.readFile("a")}`).toBe("1\n2\n");
    await session.restore({ at: 1 });
    await session.prompt("Look");
    expect(world.provider.requests.at(-1).results.at(-1).text.trim()).toBe("1");
    expect(existsSync(join(world.homeOf("laptop"), "sandboxes"))).toBe(false);
  });

  test("a history that an earlier version recorded replays, and one that this workflow could not make does not", async () => {
    const text = readFileSync(recorded, "utf8");
    await replay(JSON.parse(text));
    await expect(replay(JSON.parse(text.replaceAll('"advance"', '"other"')))).rejects.toThrow(/nondeterminism/i);
  });

  test("a frozen worker that wakes after the takeover commits nothing, and begins no call", async () => {
    await using world = await cluster(4);
    const frozen = await world.spawnWorker("frozen");
    const session = await (await world.open("laptop")).createSession({ repo: world.repo });
    const last = gate();
    world.provider.reply(calls(world.held("first"), world.effect("second")), () => last.opened.then(() => "Done"));
    const running = session.prompt("Go");
    await until(() => world.effects().length > 0);
    process.kill(frozen.pid, "SIGSTOP");
    await world.startWorker("other");
    await world.provider.received(2);

    // It wakes to find its call finished, and the next one before it, while the run is still open.
    const before = await session.entries();
    world.release();
    process.kill(frozen.pid, "SIGCONT");
    await until(() => frozen.stderr.includes("has been taken over"));
    expect(await session.entries()).toEqual(before);
    last.open();
    expect((await running).status).toBe("completed");
    expect(world.effects()).toEqual(["first", "second"]);
    expect(await resultsOf(session)).toEqual(["interrupted", "ok"]);
    expect(await changedIn(session)).toEqual([]);
    expect(world.provider.requests).toHaveLength(2);
  });

  test("nothing is lost when each server restarts in a tool, and an approval outlasts every process", async () => {
    await using world = await cluster(3);
    writeFiles(world.root, { "careful.yaml": "name: careful\nprompt: Take care.\napprove: [write]\n" });
    const worker = await world.spawnWorker("worker");
    const after = gate();
    world.provider.reply(
      world.held("one"),
      () => after.opened.then(() => world.effect("two")),
      write("b", "3\n"),
      "Done",
    );
    const run = world.start("--json", "run", "Go", "--name", "s", "--agent", join(world.root, "careful.yaml"));

    // The call ends while its result has nowhere to go.
    await until(() => world.effects().length > 0);
    await postgres.stop();
    world.release();
    const state = join(world.root, "worker/state");
    const output = join(state, readdirSync(state)[0], "output");
    const logs = () => readdirSync(output).filter((name) => name.endsWith(".log"));
    await until(() => logs().every((name) => textAt(output, name)?.includes("one ended") ?? true));
    await postgres.start();
    await world.provider.received(2);
    await temporal.stop();
    await temporal.start();
    after.open();
    expect(await run.done).toMatchObject({ code: 3 });

    await Promise.all([worker.kill(), postgres.stop(), temporal.stop()]);
    await Promise.all([postgres.start(), temporal.start()]);
    const session = await (await world.open("laptop")).getSession("s");
    await until(async () => (await session.info()).status === "waiting");
    await world.startWorker("worker");
    expect(await session.approve()).toMatchObject({ status: "completed", text: "Done" });
    expect(await resultsOf(session)).toEqual(["ok", "ok", "ok"]);
    expect(world.provider.requests.at(-1).results[0].text).toContain("one ended");
    expect([world.effects(), await changedIn(session)]).toEqual([
      ["one", "two"],
      ["b", "half"],
    ]);
  });

  test("200 turns with results of 400 KB take little history, across continue-as-new", async () => {
    await using world = await cluster();
    const result = "x".repeat(400_000);
    let turns = 0;
    const model = {
      ...{ specificationVersion: "v3", provider: "test", modelId: "instant", supportedUrls: {} },
      async doStream() {
        const part =
          ++turns > 200
            ? { type: "text-delta", id: "t", delta: "Done" }
            : { type: "tool-call", toolCallId: `c${turns}`, toolName: "big", input: "{}" };
        const usage = { inputTokens: { total: 0 }, outputTokens: { total: 0 } };
        return { stream: ReadableStream.from([part, { type: "finish", finishReason: { unified: "stop" }, usage }]) };
      },
    };
    const big = defineTool({ name: "big", description: "Says a lot.", schema: z.object({}), handler: () => result });
    const agents = [{ name: "talker", model, tools: [big], contextWindow: 1e9 }];
    await world.startWorker("worker", { agents });
    const laptop = await world.open("laptop", { agents });
    const session = await laptop.createSession({ agent: "talker" });
    expect(await session.prompt("Go", { maxTurns: 201 })).toMatchObject({ status: "completed", text: "Done" });
    const stored = await laptop.runtime.store.db
      .selectFrom("entries")
      .select("seq")
      .where("payload", "like", `%${"x".repeat(100)}%`)
      .execute();
    expect(stored).toHaveLength(200);

    const histories = await temporal.historiesOf(session.id);
    expect(histories.length).toBeGreaterThan(1);
    expect(sizeOf(histories).events).toBeLessThanOrEqual(200);
    expect(sizeOf(histories).bytes).toBeLessThanOrEqual(200 * 200);
    for (const history of histories) await replay(history);
  });

  test("with one slot, a parent waits for two subagents, and a sender needs no key and sees the reply stream", async () => {
    await using world = await cluster();
    const child = { name: "child", prompt: "<child>", tools: builtinTools };
    const agents = [{ name: "lead", prompt: "<lead>", tools: builtinTools, subagents: [child] }];
    await world.startWorker("worker", { agents, concurrency: 1 });
    const laptop = await world.open("laptop", { agents, env: { ...world.env, ANTHROPIC_API_KEY: undefined } });
    const session = await laptop.createSession({ agent: "lead", repo: world.repo });
    const rest = gate();
    world.provider.respond(({ system, prompt, results }) => {
      if (system.includes("<child>")) return results.length > 0 ? `Wrote ${prompt}` : write(prompt, "1\n");
      const tasks = ["x", "y"].map((task) => call("subagent", { agent: "child", prompt: task }));
      return results.length > 0 ? hang(say(["Both ", "done"]), rest.opened) : calls(...tasks);
    });
    const events = session.events();
    await untilListening(laptop, await world.open("worker"));
    const running = session.prompt("Split it");
    let streamed = "";
    for await (const event of events) {
      if (event.type === "text") streamed += event.delta;
      if (streamed === "Both done") rest.open();
      if (event.type === "result") break;
    }
    expect([streamed, (await running).text, await changedIn(session)]).toEqual(["Both done", "Both done", ["x", "y"]]);
    for (const { id } of await session.children()) expect(await temporal.historiesOf(id)).toHaveLength(1);

    // Removed from the laptop, its folder goes from the worker.
    expect(readdirSync(join(world.root, "worker/sandboxes"))).toHaveLength(1);
    await session.remove({ force: true });
    await (await world.open("worker")).gc();
    expect(readdirSync(join(world.root, "worker/sandboxes"))).toEqual([]);
  });

  test("useChat streams a worker's run, joins it from another server, approves and edits", async () => {
    await using world = await cluster();
    const agents = [{ name: "lead", tools: builtinTools, approve: ["write"] }];
    await world.startWorker("worker", { agents });
    const env = { ...world.env, ANTHROPIC_API_KEY: undefined };
    const [one, two] = [await world.open("one", { agents, env }), await world.open("two", { agents, env })];
    const session = await one.createSession({ agent: "lead", repo: world.repo });
    const rest = gate();
    world.provider.reply(hang(say("Writing.", write("x", "1\n")), rest.opened), "Written.", "Nothing.");
    const first = client.chatWith(session);
    await untilListening(one, await world.open("worker"));
    const sending = first.sendMessage({ text: "Write x" });
    await client.until(() => expect(client.textOf(first.lastMessage)).toBe("Writing."));

    const second = await client.reload(await two.getSession(session.id));
    const resuming = second.resumeStream();
    await client.until(() => expect(second.messages).toHaveLength(2));
    rest.open();
    await Promise.all([sending, resuming]);
    expect(second.messages).toEqual(first.messages);
    await client.respond(second, true);
    expect([client.textOf(second.lastMessage), await changedIn(session)]).toEqual(["Writing.|Written.", ["x"]]);
    await first.sendMessage({ text: "Do nothing", messageId: first.messages[0].id });
    expect([first.error, client.textsOf(first), await changedIn(session)]).toEqual([
      undefined,
      ["Do nothing", "Nothing."],
      [],
    ]);
    await client.expectHistory(first, session);
  });

  test("a drain lets go of a parent without stopping its subagent, and both go on elsewhere", async () => {
    await using world = await cluster(20);
    const agents = [{ name: "lead", prompt: "<lead>", subagents: [{ name: "child", prompt: "<child>" }] }];
    const first = await world.startWorker("first", { agents, graceSeconds: 3600 });
    const laptop = await world.open("laptop", { agents });
    const session = await laptop.createSession({ agent: "lead" });
    const reply = gate();
    world.provider.reply(call("subagent", { agent: "child", prompt: "Think" }), hang("Thought", reply.opened), "Done");
    const running = session.prompt("Go");
    await world.provider.received(2);
    const closing = first.close();
    await until(async () => (await laptop.runtime.store.leases.holderOf(`session:${session.id}`))?.isQueue);
    reply.open();
    await closing;
    await world.startWorker("second", { agents });
    expect((await running).text).toBe("Done");
    expect(world.provider.requests.map(({ results }) => results.at(-1)?.text)).toEqual([
      undefined,
      undefined,
      "Thought",
    ]);
  });

  test("an outside agent runs on a worker, and waits there for its approval", async () => {
    await using world = await cluster();
    const acp = { command: process.execPath, args: [resolve("test/acp/agent.mjs"), "resume"] };
    writeFiles(world.homeOf("laptop"), { "agents/guest.yaml": JSON.stringify({ name: "guest", acp }) });
    writeFiles(world.env.HOME, {
      "turns.json": JSON.stringify([[{ run: "echo 1 > b", asks: true }, { say: "Wrote." }]]),
    });
    await world.startWorker("worker");
    const session = await (await world.open("laptop")).createSession({ agent: "guest", repo: world.repo });
    expect((await session.prompt("Go")).status).toBe("waiting");
    expect(await session.approve()).toMatchObject({ status: "completed", text: "Wrote." });
    expect([await changedIn(session), existsSync(join(world.root, "laptop/sandboxes"))]).toEqual([["b"], false]);
  });

  test("two servers on one database share a run's stream, and tasks and races go to the worker", async () => {
    await using world = await cluster();
    const { runnerId } = await world.startWorker("worker");
    const keyless = (name) => ({ env: { ...world.on(name).env, ANTHROPIC_API_KEY: undefined } });
    await using one = await serveInProcess(world, keyless("one"));
    await using two = await serveInProcess(world, keyless("two"));
    expect((await two.request("GET", "/v1/runners")).json.data).toMatchObject([{ runner_id: runnerId, online: true }]);

    const { id } = await one.client.sessions.create();
    using stream = await listen(two, id);
    await untilListening(two.scope, one.scope);
    const rest = gate();
    world.provider.reply(hang("Half", rest.opened), "Steered");
    await one.client.sessions.prompt(id, "Go");
    expect((await stream.upTo("response.output_text.delta")).at(-1).delta).toBe("Half");
    await two.client.sessions.prompt(id, "And this");
    rest.open();
    expect(await one.settled(id)).toMatchObject({ status: "idle", runner_id: runnerId });
    await expect(one.client.sessions.update(id, { runner_id: "nobody" })).rejects.toMatchObject({ status: 400 });
    expect(world.provider.requests.map(({ prompt }) => prompt)).toEqual(["Go", "And this"]);

    world.provider.respond(({ results }) => (results.length > 0 ? "Done" : write("b", "1\n")));
    const repositories = [{ repository_id: (await one.client.repositories.add(world.repo)).id }];
    const task = await one.client.tasks.create({ title: "Add b", repositories, start_agent: true });
    await until(async () => (await two.client.tasks.get(task.id)).workflow_step_id === "review");
    expect((await two.client.tasks.sessions(task.id)).data).toMatchObject([{ runner_id: runnerId }]);

    const race = await one.client.races.create({
      prompt: "Add b",
      workspace: world.repo,
      count: 2,
      check: "test -f b",
    });
    await until(async () => (await two.client.races.get(race.id)).status === "completed");
    expect((await two.client.races.get(race.id)).entrants.map(({ passed }) => passed)).toEqual([true, true]);
    await two.client.tasks.merge(task.id);
    expect(textAt(world.repo, "b")).toBe("1\n");
  });

  test("a stop, or cancelling the workflow, ends the command and closes the run", async () => {
    await using world = await cluster();
    const ends = [];
    const agents = [
      { name: "coder", tools: builtinTools, hooks: { onSessionEnd: ({ exitReason }) => void ends.push(exitReason) } },
    ];
    await world.startWorker("worker", { agents });
    const laptop = await world.open("laptop", { agents: [{ ...agents[0], hooks: undefined }] });
    const session = await laptop.createSession({ agent: "coder", repo: world.repo });
    for (const [index, stop] of [() => session.stop(), () => temporal.workflowOf(session.id).cancel()].entries()) {
      world.provider.reply(world.held("begun"));
      const running = session.prompt("Go");
      await until(() => world.effects().length > index);
      await expect(session.rewind({ before: 1 })).rejects.toMatchObject({ code: "busy" });
      await stop();
      expect((await running).status).toBe("stopped");
    }
    await expect(temporal.workflowOf(session.id).result()).rejects.toMatchObject({
      cause: { name: "CancelledFailure" },
    });
    expect([ends, await resultsOf(session), await changedIn(session)]).toEqual([
      ["cancelled", "cancelled"],
      ["interrupted", "interrupted"],
      ["half"],
    ]);
  });

  test("with no worker a run is queued and can be stopped; one whose signal was lost is found by the sweep", async () => {
    await using world = await cluster(2);
    const laptop = await world.open("laptop");
    const { runtime } = laptop;
    const session = await laptop.createSession();
    const finding = async (env) =>
      (await diagnose({ env: { ...world.env, ...env }, cwd: world.repo })).find(({ name }) => name === "workers");
    expect(await finding({})).toMatchObject({ status: "warning", hint: "Start one with 'offshoot worker'." });
    const elsewhere = { OFFSHOOT_TEMPORAL_NAMESPACE: "nowhere" };
    const unknown = { message: expect.stringMatching(/nowhere (is|was) not found/) };
    expect(await finding(elsewhere)).toMatchObject(unknown);
    await expect(world.startWorker("worker", { env: { ...world.env, ...elsewhere } })).rejects.toMatchObject(unknown);

    const queued = session.prompt("Never mind");
    await until(() => world.notices.some((text) => text.startsWith("No worker is online")));
    expect(await session.stop()).toMatchObject({ status: "idle", cancelled: ["Never mind"] });
    expect((await queued).status).toBe("stopped");
    await session.rename("free");

    await world.startWorker("worker");
    world.provider.reply("Found");
    await runtime.runs.accept(await findSession(runtime, "free"), { kind: "prompt", text: "Go" });
    await handOver(runtime.store.db, session.id, []);
    await until(async () => (await session.entries()).at(-1).text === "Found");

    // What a worker cannot do, it gives back with the reason, and does not try for ever.
    const coded = await world.open("laptop", { agents: [{ name: "coded" }] });
    const { id } = await coded.createSession({ agent: "coded" });
    await coded.runtime.runs.accept(await findSession(runtime, id), { kind: "prompt", text: "Go" });
    await handOver(runtime.store.db, id, []);
    const failure = await until(async () => (await readHandover(runtime.store.db, id)).failure);
    expect(failure.code).toBe("agent_unavailable");
    await until(async () => (await (await coded.getSession(id)).info()).status === "interrupted");
  });

  test("a session stays on its runner; on SIGTERM that finishes the call in hand, and another goes on", async () => {
    await using world = await cluster(20);
    const first = await world.spawnWorker("first");
    const twin = world.startWorker("first", { env: { ...world.env, OFFSHOOT_LEASE_SECONDS: "1" } });
    await expect(twin).rejects.toThrow("already has a worker");
    const laptop = await world.open("laptop");
    const session = await laptop.createSession({ repo: world.repo });
    const record = await findSession(laptop.runtime, session.id);
    world.provider.reply(world.held("one"), bash("cat half"), "Done");
    const running = session.prompt("Go");
    await until(() => world.effects().length > 0);
    const second = await world.startWorker("second");
    expect(await runnerOf(laptop.runtime, record)).toBe(first.runnerId);

    const exit = first.kill("SIGTERM");
    await until(async () => (await readRunners(laptop.runtime.store)).some(({ isDraining }) => isDraining));
    world.release();
    expect(await exit).toMatchObject({ code: 0 });
    expect((await running).status).toBe("completed");
    expect(await resultsOf(session)).toEqual(["ok", "ok"]);
    expect(world.provider.requests.at(-1).results[1].text).toContain("one");
    expect(await runnerOf(laptop.runtime, record)).toBe(second.runnerId);
  });

  test("a suspending sender leaves its run to a worker, which also starts its timed prompt, with their contexts", async () => {
    await using world = await cluster();
    const [held, seen] = [gate(), []];
    const look = defineTool({
      ...{ name: "look", description: "", schema: z.object({}) },
      handler: (_, { runContext }) => seen.push(runContext) && held.opened,
    });
    const model = ({ runContext }) => seen.push(`model for ${runContext}`) && world.env.OFFSHOOT_MODEL;
    await world.startWorker("worker", { agents: [{ name: "helper", tools: [look], model }] });
    const sender = await world.open("sender", { agents: [{ name: "helper", model: () => "never/asked" }] });
    const session = await sender.createSession({ agent: "helper", name: "s" });
    world.provider.reply(call("look"), "One.", call("look"), "Two.");
    await session.send("Later", { at: new Date(Date.now() + 86_400_000), runContext: "bob" });
    const running = session.prompt("Now", { runContext: "ann" });
    await until(() => seen.includes("ann"));
    await expect(session.prompt("Own", { model: () => "only/here" })).rejects.toMatchObject({ code: "busy" });
    await sender.close({ suspend: true });
    expect(await running).toMatchObject({ status: "suspended", session: { status: "running" } });

    const reader = await world.open("reader");
    await reader.runtime.store.db.updateTable("timed_prompts").set({ due_at: 0 }).execute();
    held.open();
    const again = await reader.getSession("s");
    await until(async () => (await again.entries()).at(-1).text === "Two.");
    expect(seen).toEqual(["model for ann", "ann", "model for bob", "bob"]);
    expect(await resultsOf(again)).toEqual(["ok", "ok"]);
  });

  test("a worker that is closed in a tool leaves the run open, and a guard in code keeps runs from workers without it", async () => {
    await using world = await cluster(20);
    const guard = (api) =>
      api.on("tool_call", ({ toolName }) => (toolName === "write" ? { block: true, reason: "No." } : undefined));
    const plain = await world.startWorker("worker");
    const laptop = await world.open("laptop", { extensions: [guard] });
    const session = await laptop.createSession({ repo: world.repo });
    const runner = async () => runnerOf(laptop.runtime, await findSession(laptop.runtime, session.id));
    world.provider.reply(write("b", "1\n"), "Done");
    await session.prompt("Go");
    expect(await runner()).toBe(laptop.runtime.store.runnerId);
    await plain.close();

    const guarded = await world.startWorker("worker", { extensions: [guard] });
    world.provider.reply(world.held("once"), write("b", "1\n"), "Done");
    const running = session.prompt("Again");
    await until(() => world.effects().length > 0);
    await guarded.close();
    expect(await resultsOf(session)).toEqual(["not_run"]);
    await world.startWorker("worker", { extensions: [guard] });
    expect((await running).status).toBe("completed");
    expect([await resultsOf(session), world.effects(), await changedIn(session)]).toEqual([
      ["not_run", "interrupted", "not_run"],
      ["once"],
      ["half"],
    ]);
    expect(await runner()).toBe(guarded.runnerId);
  });

  test.skipIf(!has("bubblewrap", hasBubblewrap))(
    "a strictly isolated session is so on every worker, and its service follows it",
    async () => {
      await using world = await cluster();
      const strict = (who) => ({ isolation: "strict", commandEnv: { WHO: who } });
      await world.startWorker("plain");
      const [host, laptop] = [await world.open("host", strict("host")), await world.open("laptop")];
      const session = await host.createSession({ repo: world.repo });
      async function look(session) {
        world.provider.reply(bash('echo "$WHO $HOME" | tee page'), "Done");
        await session.prompt("Go");
        return world.provider.requests.at(-1).results.at(-1).text;
      }
      expect(await look(session)).toBe("host /home/agent");
      const service = await session.service({ command: `node -e '${pageServer}'` });
      expect(await look(await laptop.getSession(session.id))).toBe(" /home/agent");
      await world.startWorker("strict", strict("worker"));
      expect(await look(session)).toBe("worker /home/agent");
      await until(async () => (await ask(service).catch(() => ({}))).page === "worker /home/agent\n");
    },
  );
});

test("without Temporal's packages, the error gives the command that installs them", async () => {
  await using world = await createCluster({ OFFSHOOT_TEMPORAL_ADDRESS: "127.0.0.1:1" });
  const installed = join(world.root, "installed");
  for (const part of ["dist/cli", "package.json"]) cpSync(part, join(installed, part), { recursive: true });
  for (const name of Object.keys(JSON.parse(readFileSync("package.json", "utf8")).dependencies)) {
    mkdirSync(dirname(join(installed, "node_modules", name)), { recursive: true });
    symlinkSync(resolve("node_modules", name), join(installed, "node_modules", name));
  }
  for (const args of [["worker"], ["run", "Go"]]) {
    const { status, stderr } = spawnSync(process.execPath, [join(installed, "dist/cli/main.js"), ...args], {
      cwd: world.repo,
      env: world.env,
      encoding: "utf8",
    });
    expect([status, stderr]).toEqual([1, expect.stringContaining("npm install @temporalio/client @temporalio/worker")]);
  }
  expect(existsSync(join(world.home, "sandboxes"))).toBe(false);
});

test.each([
  [{ ADDRESS: "" }, "ADDRESS is not set"],
  [{ ADDRESS: "http://localhost:7233" }, "ADDRESS is not host:port"],
  [{ TLS_CERT: "package.json" }, "TLS_KEY is not set"],
  [{ TLS_CA: "nowhere.pem" }, "TLS_CA cannot be read"],
  [{ TLS: "maybe" }, "TLS cannot be 'maybe'"],
])("the settings %o are refused", (given, message) => expect(() => settingsOf(given)).toThrow(message));

test("an API key turns TLS on, unless that is turned off", () => {
  const tlsOf = (given) => Boolean(settingsOf(given).connection.tls);
  expect([{}, { API_KEY: "k" }, { API_KEY: "k", TLS: "off" }].map(tlsOf)).toEqual([false, true, false]);
});

function settingsOf(given) {
  const all = Object.entries({ ADDRESS: "localhost:7233", ...given });
  return temporalSettings(Object.fromEntries(all.map(([name, value]) => [`OFFSHOOT_TEMPORAL_${name}`, value])));
}
