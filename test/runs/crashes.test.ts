import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { maxCrashesAtOneStep } from "../../src/loop/crash-loop.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { call, calls, hang, say } from "../support/provider/index.ts";
import { bash, textAt, until } from "../support/world.ts";
import { createRunWorld, endless, gate, userTexts } from "./support.ts";

const crashAt = (point) => ({ env: { OFFSHOOT_CRASH_AT: point } });
const resume = async (world) => world.runtime.runs.resume(await world.session()).result;

test("of three calls, the finished one keeps its result, the cut one says what it did, and the last still runs", async () => {
  await using world = await createRunWorld();
  const { command, isAlive } = endless();
  world.provider.reply(
    calls(bash("echo 1 >> log; echo first"), bash(`echo 2 >> log; echo partial; ${command}`), bash("echo 3 >> log")),
  );
  const running = world.start("run", "go", "--name", "s", "--events");
  await until(() => running.stdout.includes('"delta":"partial') && isAlive());
  await running.kill();
  expect(await world.status()).toBe("interrupted");

  world.provider.reply("Recovered.");
  expect(await world.json("resume")).toMatchObject({ status: "completed", text: "Recovered." });
  const [first, second] = world.provider.requests.at(-1).results;
  expect(first.text).toBe("first");
  expect(second.text).toMatch(/interrupted.*output so far:\npartial\nIt changed these files: log\./s);
  expect(textAt(await world.folder(), "log")).toBe("1\n2\n3\n");
  expect(isAlive()).toBe(false);
  await world.expectNothingLeft();
});

describe.each(["off", "on"])("with confinement %s", (mode) => {
  test.skipIf(mode === "on" && !has("bubblewrap", hasBubblewrap))(
    "a killed run's command writes nothing late",
    async () => {
      await using world = await createRunWorld({ env: { OFFSHOOT_CONFINE: mode } });
      const { command, isAlive } = endless();
      // The late write waits for a file and not for a time, so the test decides when it has its chance.
      world.provider.reply(bash(`${command} & until [ -e now ]; do sleep 0.01; done; echo late > f`));
      const running = world.start("run", "go", "--name", "s");
      await until(isAlive);
      await running.kill();

      world.provider.reply(bash("touch now; sleep 0.3"), "Recovered.");
      expect((await resume(world)).status).toBe("completed");
      expect(isAlive()).toBe(false);
      expect([textAt(await world.folder(), "now"), textAt(await world.folder(), "f")]).toEqual(["", undefined]);
    },
  );
});

test("half a reply is dropped, and the same request is sent again", async () => {
  await using world = await createRunWorld();
  world.provider.reply(hang(say(["Half a thought"])), "Whole.");
  const running = world.start("run", "go", "--name", "s", "--events");
  await until(() => running.stdout.includes("Half a thought"));
  await running.kill();
  await resume(world);
  expect(world.provider.requests[1].body).toEqual(world.provider.requests[0].body);
  expect((await world.entries()).map(({ text }) => text)).toEqual(["go", "Whole."]);
});

test.each([
  ["prompt_delivered", "ok", "once\n"],
  ["reply_received", "ok", "once\n"],
  ["intent_recorded", "interrupted", undefined],
  ["tool_ran", "interrupted", "once\n"],
  ["files_captured", "interrupted", "once\n"],
  ["result_committed", "ok", "once\n"],
])("after a crash at %s the call is %s, and is not repeated", async (point, status, log) => {
  await using world = await createRunWorld();
  world.provider.respond(({ results }) => (results.length === 0 ? bash("echo once >> log") : "Done."));
  expect((await world.offshoot("run", "go", "--name", "s", crashAt(point))).signal).toBe("SIGKILL");
  expect(await resume(world)).toMatchObject({ status: "completed", session: { status: "idle" } });
  expect(await world.outline()).toEqual(["user", "assistant", status, "assistant"]);
  expect((await world.entries())[2].changed).toEqual(log ? ["log"] : []);
  expect(textAt(await world.folder(), "log")).toBe(log);
  await world.expectNothingLeft();
});

test.each([1, 2, 3])(
  "kills at random moments lose nothing that was shown, and repeat nothing (seed %i)",
  async (seed) => {
    await using world = await createRunWorld();
    let state = seed * 7919;
    const random = (below) => {
      state = (state * 48271) % 2147483647;
      return state % below;
    };
    const steps = 12;
    world.provider.respond(({ results: { length } }) => (length < steps ? bash(`echo ${length} >> log`) : "Done."));
    await createSession(world.runtime, { name: "s", prompt: { text: "go", isUnattended: true } });

    const shown = [];
    for (let kills = 0; kills < 3 && (await world.status()) !== "idle"; kills++) {
      const running = world.start("resume", "s", "--events");
      const events = () =>
        running.stdout
          .split("\n")
          .slice(0, -1)
          .map((line) => JSON.parse(line));
      const count = 1 + random(4);
      await until(
        () => events().filter(({ type }) => type === "entry").length >= count || running.stdout.includes('"result"'),
      );
      await sleep(random(40));
      await running.kill();
      shown.push(...events().flatMap(({ entry }) => entry ?? []));
    }
    expect((await resume(world)).status).toBe("completed");

    const entries = await world.entries();
    for (const entry of shown) expect(entries[entry.seq - 1]).toMatchObject(entry);
    const results = entries.filter(({ kind }) => kind === "tool_result");
    expect(results).toHaveLength(steps);
    const written = textAt(await world.folder(), "log")
      .trimEnd()
      .split("\n")
      .map(Number);
    expect(written).toEqual([...new Set(written)]);
    expect(written).toEqual(
      expect.arrayContaining(results.flatMap(({ status }, step) => (status === "ok" ? step : []))),
    );
    await world.expectNothingLeft();
  },
);

test("a tool that is safe to replay runs again", async () => {
  await using world = await createRunWorld();
  world.provider.reply(call("read", { path: "a" }), "Read.");
  await world.offshoot("run", "go", "--name", "s", crashAt("tool_ran"));
  writeFileSync(join(await world.folder(), "a"), "since the crash\n");
  await resume(world);
  expect(await world.outline()).toEqual(["user", "assistant", "ok", "assistant"]);
  expect(world.provider.requests[1].results[0].text).toContain("since the crash");
});

test("a prompt to an interrupted session settles its open calls, and starts none of them", async () => {
  await using world = await createRunWorld();
  world.provider.reply(calls(bash("echo 1 >> log"), bash("echo 2 >> log")), "Changed course.");
  await world.offshoot("run", "go", "--name", "s", crashAt("tool_ran"));
  expect((await world.json("run", "other", "--continue")).text).toBe("Changed course.");
  expect(await world.outline()).toEqual([
    "user",
    "assistant",
    "interrupted",
    "not_run",
    "stopped",
    "user",
    "assistant",
  ]);
  expect(textAt(await world.folder(), "log")).toBe("1\n");
});

test("a queued prompt outlives both its sender and the holder", async () => {
  await using world = await createRunWorld();
  world.provider.reply(hang());
  const holder = world.start("run", "one", "--name", "s");
  await world.provider.received(1);
  const sender = world.start("run", "two", "--session", "s");
  await until(() => sender.stderr.includes("Queued"));
  await sender.kill();
  await holder.kill();
  world.provider.respond(({ prompt }) => `About ${prompt}`);
  await resume(world);
  expect((await world.entries()).map(({ text }) => text)).toEqual(["one", "About one", "two", "About two"]);
});

test("the sender of a queued prompt takes over from a holder that dies", async () => {
  await using world = await createRunWorld();
  world.provider.reply(hang(), "First.", "Second.");
  const holder = world.start("run", "one", "--name", "s");
  await world.provider.received(1);
  const second = world.next("two");
  await world.untilQueued(1);
  await holder.kill();
  expect((await second).text).toBe("Second.");
  expect(userTexts(world.provider.requests.at(-1))).toEqual(["one", "two"]);
});

test("a stop made before the crash wins, and needs no key", async () => {
  await using world = await createRunWorld();
  world.provider.reply(hang());
  const holder = world.start("run", "go", "--name", "s");
  await world.provider.received(1);
  process.kill(holder.pid, "SIGSTOP");
  const stopper = world.start("stop", "s");
  await world.untilQueued(1);
  await stopper.kill();
  await holder.kill();
  expect((await world.json("resume", { exit: 130, env: { ANTHROPIC_API_KEY: "" } })).status).toBe("stopped");
  expect(world.provider.requests).toHaveLength(1);
  await world.expectNothingLeft();
});

test.each([
  ["reply_received", "waiting for the model"],
  ["files_captured", "running bash"],
])("a run that dies at %s each time is given up, and the session goes on", async (point, doing) => {
  await using world = await createRunWorld();
  world.provider.respond(bash("echo once >> log"));
  await world.offshoot("run", "go", "--name", "s", crashAt(point));
  for (let crashes = 1; crashes < maxCrashesAtOneStep; crashes++) {
    expect((await world.offshoot("resume", crashAt(point))).signal).toBe("SIGKILL");
  }
  const { error } = await world.json("resume", { exit: 1, ...crashAt(point) });
  expect(error).toMatchObject({ code: "crash_loop", message: expect.stringContaining(doing) });
  world.provider.reply("Another way.");
  expect((await world.next("try another way")).status).toBe("completed");
  await world.expectNothingLeft();
});

test("a stop that dies at its checkpoint each time is made without one", async () => {
  await using world = await createRunWorld();
  world.provider.reply(bash("echo once >> log"), "Next.");
  const dying = crashAt("files_captured");
  await world.offshoot("run", "go", "--name", "s", dying);
  for (let crashes = 1; crashes < maxCrashesAtOneStep; crashes++) {
    expect((await world.offshoot("stop", "s", dying)).signal).toBe("SIGKILL");
  }
  expect((await world.json("stop", "s", dying)).status).toBe("idle");
  await world.next("go on");
  expect(world.provider.requests[1].text).toMatch(
    /Which files it changed is not known.*outside this conversation: log/s,
  );
  await world.expectNothingLeft();
});

test("a holder that lost its lease commits no reply", async () => {
  await using world = await createRunWorld();
  const { open, opened } = gate();
  world.provider.reply(hang(bash("touch ran"), opened));
  const running = world.start("--json", "run", "go", "--name", "s");
  await world.provider.received(1);
  await takeLeaseAway(world);
  open();
  expect(JSON.parse((await running.done).stdout).error.code).toBe("lease_lost");
  expect(await world.outline()).toEqual(["user"]);
});

test("a holder that lost its lease starts no tool", async () => {
  await using world = await createRunWorld();
  world.provider.reply(bash("touch ran"), say("Done."));
  const { session, row } = await createSession(world.runtime, { name: "s", prompt: { text: "go" } });
  let taken: Promise<unknown> | undefined;
  const onEvent = ({ entry }) => {
    if (entry?.kind === "assistant") taken = takeLeaseAway(world);
  };
  await expect(world.runtime.runs.attach(session, row, { onEvent }).result).rejects.toMatchObject({
    code: "lease_lost",
  });
  await taken;
  expect(textAt(await world.folder(), "ran")).toBeUndefined();
  expect(await world.runtime.store.db.selectFrom("intents").selectAll().execute()).toEqual([]);
});

/** As another host does when it takes a frozen holder for dead. */
const takeLeaseAway = ({ runtime }) =>
  runtime.store.db
    .updateTable("leases")
    .set((row) => ({ epoch: row("epoch", "+", 1), holder_id: null, holder: null }))
    .where("resource", "like", "session:%")
    .execute();
