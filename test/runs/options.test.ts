import { once } from "node:events";
import { expect, test } from "vitest";
import { spawnNode } from "../support/node.ts";
import { call, models, say } from "../support/provider/index.ts";
import { bash, main } from "../support/world.ts";
import { createRunWorld } from "./support.ts";

/** OpenRouter states each reply's cost, so no price list comes into it. */
const priced = "openrouter/some/model";
const costing = (cost, reply) => ({ ...reply, usage: { input: 2_000, output: 10, cost } });

test("--max-turns ends the run with every call settled, holds across a crash, and binds no later run", async () => {
  await using world = await createRunWorld();
  world.provider.respond(bash("true"));
  await world.offshoot("run", "go", "--name", "s", "--max-turns", 2, {
    env: { OFFSHOOT_CRASH_AT: "result_committed" },
  });
  expect((await world.json("resume", { exit: 1 })).status).toBe("max_turns");
  expect(await world.outline()).toEqual(["user", "assistant", "ok", "assistant", "ok", "max_turns"]);
  expect((await world.runtime.runs.resume(await world.session()).result).status).toBe("max_turns");
  world.provider.reply(bash("true"), bash("true"), "Done.");
  expect((await world.next("go on")).status).toBe("completed");
});

test("--max-cost ends the run once it is spent, and is refused where the price is unknown", async () => {
  await using world = await createRunWorld();
  world.provider.respond(costing(0.25, bash("true")));
  const result = await world.json("run", "go", "--name", "s", "--model", priced, "--max-cost", 0.6, { exit: 1 });
  expect(result).toMatchObject({ status: "max_cost", usage: { costUsd: 0.75 } });
  await expect(world.next("more", { model: models.chat, maxCostUsd: 1 })).rejects.toThrow("price of chat/qwen3");
  expect(world.provider.requests).toHaveLength(3);
});

test("a run counts its own usage, a session that of its runs, and a fork nothing that it inherited", async () => {
  await using world = await createRunWorld();
  world.provider.reply(costing(0.25, bash("true")));
  world.provider.respond(costing(0.5, say("Done.")));
  await world.first("one", { model: priced });
  expect(await world.next("two")).toMatchObject({
    usage: { inputTokens: 2_000, outputTokens: 10, costUsd: 0.5 },
    session: { usage: { inputTokens: 6_000, outputTokens: 30, costUsd: 1.25 } },
  });
  expect((await world.json("fork", "s", "three")).session.usage).toMatchObject({ inputTokens: 2_000, costUsd: 0.5 });
});

test("--model is remembered, whatever the default is", async () => {
  await using world = await createRunWorld();
  world.provider.respond("Done.");
  await world.first("one");
  await world.json("run", "two", "--continue", "--model", models.openai);
  expect((await world.next("three")).session.model).toBe(models.openai);
  expect(world.provider.requests.map(({ protocol }) => protocol)).toEqual(["anthropic", "openai", "openai"]);
});

test("--events prints the run as JSON lines, in order", async () => {
  await using world = await createRunWorld();
  world.provider.reply(bash("echo hi"), say(["Do", "ne."]));
  const { stdout } = await world.offshoot("run", "go", "--name", "s", "--events");
  const events = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));
  const isInput = ({ type }) => type === "tool_input";
  expect(events.flatMap((event) => (isInput(event) ? event.delta : [])).join("")).toBe('{"command":"echo hi"}');
  expect(
    events.filter((event) => !isInput(event)).map(({ type, entry, delta }) => entry?.kind ?? delta ?? type),
  ).toEqual([
    ...["session", "user", "assistant", "tool_start", "hi\n", "tool_result"],
    ...["Do", "ne.", "assistant", "result"],
  ]);
  expect(await world.entries()).toMatchObject(events.flatMap(({ entry }) => entry ?? []));
});

test("a run goes on to its end when nobody reads its output any more", async () => {
  await using world = await createRunWorld();
  world.provider.reply(bash("echo hi"), "Done.");
  const child = spawnNode([main, "run", "go", "--name", "s"], { cwd: world.repo, env: world.env });
  child.stdout.destroy();
  expect(await once(child, "exit")).toEqual([0, null]);
  expect(await world.outline()).toEqual(["user", "assistant", "ok", "assistant"]);
});

test.each([
  ["AGENTS.md", { "AGENTS.md": "Use tabs.", "CLAUDE.md": "Use spaces." }],
  ["CLAUDE.md", { "CLAUDE.md": "Use tabs." }],
])("the system prompt has %s and the subfolder, and no request has an absolute path", async (file, files) => {
  await using world = await createRunWorld({ files: { ...files, "web/app/x": "x\n" } });
  world.provider.reply(
    call("read", { path: "missing" }),
    call("grep", { pattern: "x" }),
    call("glob", { pattern: "**" }),
    "Done.",
  );
  await world.json("run", "go", { cwd: "web/app" });
  const { system, text } = world.provider.requests.at(-1);
  expect(system).toContain(`from ${file}\n\nUse tabs.`);
  expect(system).toContain('subfolder "web/app"');
  expect(system.includes("from CLAUDE.md\n\nUse spaces.")).toBe(file === "AGENTS.md");
  expect(text).not.toContain(world.root);
});

test("long output is cut for the model, and can be read back in a fork whose source is gone", async () => {
  await using world = await createRunWorld();
  world.provider.reply(bash("seq 100000"), "Done.");
  await world.first("count");
  const [{ text }] = world.provider.requests[1].results;
  expect(text).not.toContain("\n50000\n");
  const [path] = /\$OFFSHOOT_OUTPUT\/\w+\.log/.exec(text);

  await world.json("fork", "s", "--name", "f");
  await world.json("rm", "s");
  world.provider.reply(bash(`sed -n 60000p "${path}"`), call("read", { path, offset: 50_000, limit: 1 }), "Done.");
  await world.json("run", "look", "--session", "f");
  const [, bySed, byRead] = world.provider.requests.at(-1).results;
  expect([bySed.text, byRead.text]).toEqual(["60000", expect.stringContaining("50000")]);
});
