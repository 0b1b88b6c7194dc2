// The next request is sent while a command's checkpoint is taken. These tests hold the process just before that commits.

import { existsSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { bash as bashTool, defineAgent, open } from "../../src/index.ts";
import { CliPool } from "../support/cli.ts";
import {
  calls,
  hang,
  httpError,
  models,
  outOfQuota,
  overloaded,
  say,
  think,
  tooLong,
} from "../support/provider/index.ts";
import { bash, textAt, until, writeFiles } from "../support/world.ts";
import { createRunWorld, isSummaryRequest } from "./support.ts";

// A process reads where to pause only once, so these tests have processes of their own.
const pausing = new CliPool();
afterAll(() => pausing.close());

function startPaused(world, { args = [], mode = "auto" } = {}) {
  const env = { OFFSHOOT_OVERLAP: mode, OFFSHOOT_PAUSE_AT: "files_captured" };
  const running = world.startIn(pausing, "run", "go", "--name", "s", "--events", ...args, { env });
  let count = 0;
  const paused = () => until(() => running.stderr.split("Paused at").length - 1 > count, "a pause");
  return Object.assign(running, {
    paused,
    async commit() {
      await paused();
      count += 1;
      running.kill("SIGUSR2");
    },
  });
}

/** Lets each checkpoint commit only once the request that follows it has arrived. */
async function commitAfterRequests(world, running, ...counts) {
  for (const count of counts) {
    await world.provider.received(count);
    await running.commit();
  }
  return running.done;
}

const eventsOf = ({ stdout }) =>
  stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

test("the model is asked before the checkpoint commits, and nothing is shown or run until it has", async () => {
  await using world = await createRunWorld();
  const { provider } = world;
  provider.reply(bash("echo 1 > a; echo printed"), { ...bash("echo 2 > b"), text: ["Next, b."] }, say(["Done."]));
  const running = startPaused(world);
  expect((await provider.received(2)).results).toMatchObject([{ text: "printed" }]);
  await running.paused();
  expect((await world.json("show", "s")).entries).toHaveLength(2);
  expect(running.stdout).not.toMatch(/tool_result|Next, b/);
  expect(existsSync(join(await world.folder(), "b"))).toBe(false);

  const ended = await commitAfterRequests(world, running, 2, 3);
  expect([ended.code, provider.requests.length]).toEqual([0, 3]);
  const shown = eventsOf(ended).flatMap(({ type, entry, delta }) =>
    type === "entry" ? [entry.kind] : type === "text" ? [delta] : [],
  );
  expect(shown.join("|")).toBe("user|assistant|tool_result|Next, b.|assistant|tool_result|Done.|assistant");
  expect((await world.entries()).map(({ changed }) => changed)).toEqual([[], [], ["a"], [], ["b"], []]);
  await world.expectNothingLeft();
});

test.each(Object.values(models))("%s gets the same requests early as it does in turn", async (model) => {
  async function requestsWith(mode) {
    // The first message names the latest commit, so both repositories must have the same one.
    const date = "2020-01-01T00:00:00Z";
    await using world = await createRunWorld({ env: { GIT_AUTHOR_DATE: date, GIT_COMMITTER_DATE: date } });
    world.provider.reply(think("First a.", bash("echo 1 > a")), bash("echo no; exit 3"), bash("seq 100000"), "Done.");
    const running = startPaused(world, { mode, args: ["--model", model] });
    await commitAfterRequests(world, running, ...(mode === "on" ? [2, 3, 4] : [1, 2, 3]));
    // The session's id is its cache key, and the path of a saved output is made of ids too.
    const { id } = await world.session();
    return world.provider.requests.map(({ body }) =>
      JSON.stringify(body)
        .replaceAll(id, "")
        .replace(/\/[\w/.-]+\.log/g, ""),
    );
  }
  const early = await requestsWith("on");
  expect(early).toHaveLength(4);
  expect(early).toEqual(await requestsWith("off"));
});

test("a crash before the commit leaves no trace of the early reply, and repeats no command", async () => {
  await using world = await createRunWorld();
  world.provider.reply(bash("echo once >> log"), bash("echo early >> log"), "Recovered.");
  const running = startPaused(world);
  await Promise.all([world.provider.received(2), running.paused()]);
  await running.kill();

  expect(await world.runtime.runs.resume(await world.session()).result).toMatchObject({ text: "Recovered." });
  expect(await world.outline()).toEqual(["user", "assistant", "interrupted", "assistant"]);
  expect(textAt(await world.folder(), "log")).toBe("once\n");
  await world.expectNothingLeft();
});

test("a message that steers meanwhile is not passed over: the reply is discarded, and its cost is counted", async () => {
  await using world = await createRunWorld();
  const usage = { input: 1000, output: 10 };
  const { provider } = world;
  provider.reply(
    { ...bash("true"), usage },
    { ...bash("touch early"), text: ["Unwanted"], usage },
    say("Steered.", { usage }),
  );
  const running = startPaused(world);
  await provider.received(2);
  world.start("run", "turn left", "--session", "s", "--steer");
  await world.untilQueued(1);
  await running.commit();

  const ended = await running.done;
  expect(provider.requests.at(-1).prompt).toBe("turn left");
  expect(ended.stdout + provider.requests.at(-1).text).not.toContain("Unwanted");
  expect(await world.outline()).toEqual(["user", "assistant", "ok", "note", "user", "assistant"]);
  expect(existsSync(join(await world.folder(), "early"))).toBe(false);
  expect((await world.json("show", "s")).session.usage).toMatchObject({ inputTokens: 3000, outputTokens: 30 });
});

test("one that is still streaming is aborted, and the model is asked again", async () => {
  await using world = await createRunWorld();
  world.provider.reply(bash("true"), hang(say(["Unwanted"])), "Steered.");
  const running = startPaused(world);
  await world.provider.received(2);
  await world.runtime.runs.accept(await world.session(), { kind: "prompt", text: "turn left", steer: true });
  await running.commit();
  expect(await running.done).toMatchObject({ code: 0, stdout: expect.not.stringContaining("Unwanted") });
  expect(await world.outline()).toEqual(["user", "assistant", "ok", "user", "assistant"]);
});

test.each(["before", "after"])(
  "a stop %s the commit keeps the result and its files, and ends the request",
  async (when) => {
    await using world = await createRunWorld();
    world.provider.reply(bash("echo 1 > a"), hang(say(["Half"])));
    const running = startPaused(world);
    await world.provider.received(2);
    if (when === "after") await running.commit().then(() => until(() => running.stdout.includes("Half")));
    const stopping = world.runtime.runs.stop(await world.session());
    if (when === "before") await world.untilQueued(1).then(running.commit);
    await stopping;
    expect((await running.done).stdout.includes("Half")).toBe(when === "after");
    expect(await world.outline()).toEqual(["user", "assistant", "ok", "stopped"]);
    expect((await world.entries())[2].changed).toEqual(["a"]);
    await world.expectNothingLeft();
  },
);

test("an early request is retried, and one that fails for good ends the run after the result", async () => {
  await using world = await createRunWorld();
  world.provider.reply(bash("echo 1 > a"), overloaded(), outOfQuota());
  const ended = await commitAfterRequests(world, startPaused(world), 3);
  const shown = eventsOf(ended).map(({ type, entry }) => entry?.kind ?? type);
  expect(shown.slice(shown.indexOf("tool_result"))).toEqual(["tool_result", "retry", "end", "result"]);
  expect(await world.outline()).toEqual(["user", "assistant", "ok", "failed"]);
  expect(world.provider.requests).toHaveLength(3);
});

test("one that is too long leads to a compaction, as any other does", async () => {
  await using world = await createRunWorld();
  const { provider } = world;
  provider.reply(bash("seq 3000"), bash("seq 3000"), tooLong());
  provider.respond((request) => (isSummaryRequest(request) ? "The gist." : "Done."));
  expect((await commitAfterRequests(world, startPaused(world), 2, 3)).code).toBe(0);
  expect((await world.outline()).slice(-3)).toEqual(["ok", "compaction", "assistant"]);
});

test("what a provider refused in one early request is left out of the next", async () => {
  await using world = await createRunWorld();
  const refusal = httpError(400, { error: { message: "max_tokens must be at most 4000" } });
  world.provider.reply(bash("true"), refusal, bash("true"), "Done.");
  await commitAfterRequests(world, startPaused(world), 3, 4);
  expect(world.provider.requests.slice(2).map(({ maxOutputTokens }) => maxOutputTokens)).toEqual([4000, 4000]);
});

test("a path that a scan finds skipped is told of one turn later, and no request is wasted", async () => {
  await using world = await createRunWorld();
  world.provider.reply(bash("mkfifo pipe"), bash("true"), bash("true"), "Done.");
  await commitAfterRequests(world, startPaused(world, { mode: "on" }), 2, 2, 4);
  const notes = world.provider.requests.map(({ text }) => text.split("Checkpoints skip").length - 1);
  expect(notes).toEqual([0, 0, 1, 1]);
});

test.each([
  ["it is turned off", { mode: "off" }],
  ...["message_end", "turn_end", "turn_start", "context"].map((event) => [`an extension hears ${event}`, { event }]),
  ["the reply has another call", { first: calls(bash("true"), bash("true")) }],
  ["the run has no turn left", { args: ["--max-turns", 1], requests: 1 }],
  ["a compaction is due", { args: ["--context-window", 6000], first: bash("seq 6000") }],
])(
  "the checkpoint commits first if %s",
  async (_, { mode = "on", event, first = bash("true"), args = [], requests = 2 }) => {
    await using world = await createRunWorld();
    writeFiles(world.root, { "listener.mjs": `export default (api) => api.on("${event}", () => {});` });
    const extension = event ? ["--extension", join(world.root, "listener.mjs")] : [];
    world.provider.reply(first);
    world.provider.respond("Done.");
    const running = startPaused(world, { mode, args: [...args, ...extension] });
    await running.paused();
    expect((await world.json("show", "s")).entries).toHaveLength(2);
    expect(world.provider.requests).toHaveLength(1);
    for (const _ of first.calls) await running.commit();
    await running.done;
    expect(world.provider.requests.filter((request) => !isSummaryRequest(request))).toHaveLength(requests);
  },
);

test.each(["onPostToolUse", "onTurnComplete"])("the hook %s is called before the next request", async (name) => {
  await using world = await createRunWorld({ env: { OFFSHOOT_OVERLAP: "on" } });
  const seen = [];
  const hooks = { [name]: () => void seen.push(world.provider.requests.length) };
  const agent = defineAgent({ name: "hooked", prompt: "Work.", tools: [bashTool], hooks });
  await using offshoot = await open({ env: world.env, agents: [agent] });
  const session = await offshoot.createSession({ agent, repo: world.repo });
  world.provider.reply(bash("seq 3000 | xargs touch"), "Done.");
  await session.prompt("go");
  expect([seen[0], world.provider.requests.length]).toEqual([1, 2]);
});
