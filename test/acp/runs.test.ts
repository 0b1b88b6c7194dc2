import { rmSync } from "node:fs";
import { join } from "node:path";
import sharp from "sharp";
import { describe, expect, test } from "vitest";
import { compactSession } from "../../src/sessions/history/compact.ts";
import { createSession } from "../../src/sessions/lifecycle/create.ts";
import { endless } from "../runs/support.ts";
import { has, hasBubblewrap } from "../support/needs.ts";
import { textAt, until } from "../support/world.ts";
import { createAcpWorld, forever, keyless } from "./support.ts";

const call = (toolCallId, fields) => ({
  update: { sessionUpdate: "tool_call", toolCallId, title: toolCallId, ...fields },
});
const change = (toolCallId, fields) => ({ update: { sessionUpdate: "tool_call_update", toolCallId, ...fields } });
const cost = (amount) => ({
  update: { sessionUpdate: "usage_update", used: 1, size: 9, cost: { amount, currency: "USD" } },
});

test("a turn becomes entries with their files, needs no key, and is taken up again by its own session", async () => {
  await using world = await createAcpWorld({ env: keyless, can: ["load"] });
  const usage = { totalTokens: 115, inputTokens: 10, cachedReadTokens: 100, outputTokens: 5 };
  world.turns(
    [
      ...[{ say: "I will " }, { say: "write." }, { run: "echo 1 > a; echo wrote" }, { until: "stored" }],
      ...[{ update: { sessionUpdate: "from_the_future" } }, { sh: "echo 2 > unreported" }],
      ...[{ say: "Done." }, cost(0.25), { end: { usage } }],
    ],
    [{ say: "Again." }, cost(0.75)],
  );
  const running = world.ask("write a");
  await world.untilOutline("user", "assistant", "ok");
  world.release("stored");
  expect(await running).toMatchObject({
    ...{ status: "completed", text: "Done.", session: { agent: "guest", model: "acp/guest" } },
    usage: { inputTokens: 110, cacheReadTokens: 100, outputTokens: 5, costUsd: 0.25 },
  });
  const [, reply, result, last] = await world.entries();
  expect(reply).toMatchObject({
    text: "I will write.",
    toolCalls: [{ name: "shell", title: "echo 1 > a; echo wrote" }],
  });
  expect(result).toMatchObject({ text: "wrote\n", changed: ["a"], approximate: true });
  expect([last.changed, last.approximate]).toEqual([["unreported"], undefined]);
  expect(world.heard("session/new")).toMatchObject([{ cwd: await world.folder() }]);
  expect([textAt(world.repo, "a"), world.isAlive()]).toEqual(["0\n", false]);

  // What `session/load` plays back is not stored, and what the agent knows is not sent again.
  expect(await world.next("more")).toMatchObject({ text: "Again.", usage: { costUsd: 0.5 } });
  expect(world.heard("session/load")).toHaveLength(1);
  expect(world.prompts()).toEqual(["write a", "more"]);
  await expect(compactSession(world.runtime, await world.session())).rejects.toMatchObject({ code: "refused" });
  await world.expectNothingLeft();
});

test("calls that overlap, come in pieces or never end still make a thread that any model takes", async () => {
  await using world = await createAcpWorld();
  const output = (data) => ({ _meta: { terminal_output_delta: { data } } });
  world.turns([
    call("slow", { kind: "execute", status: "in_progress", name: "no such tool!" }),
    { until: "stored" },
    change("slow", output("half ")),
    call("pieces", { kind: "edit", name: "Edit", title: "Edit p", rawInput: {} }),
    change("pieces", { rawInput: { path: "p" } }),
    change("pieces", { rawInput: { path: "p", content: "whole" } }),
    change("pieces", { status: "failed", content: [{ type: "content", content: { type: "text", text: "No room." } }] }),
    change("pieces", { title: "a late word" }),
    change("slow", { status: "completed", ...output("and half") }),
    call("lost", { status: "in_progress", rawInput: "not an object" }),
    { say: "Finished." },
  ]);
  const running = world.ask("go");
  await world.untilOutline("user", "assistant");
  world.release("stored");
  expect(await running).toMatchObject({ status: "completed", text: "Finished." });
  expect(await world.outline()).toEqual([
    "user",
    "assistant",
    "ok",
    "assistant",
    "error",
    "note",
    "assistant",
    "interrupted",
    "assistant",
  ]);
  expect((await world.entries())[3].toolCalls).toMatchObject([{ name: "Edit", title: "p" }]);

  for (const model of ["anthropic/claude-sonnet-5-5", "openai/gpt-6.1-sol", "google/gemini-4-argon", "chat/qwen3"]) {
    world.provider.reply("Taken over.");
    expect(await world.next("and you?", { model })).toMatchObject({
      text: "Taken over.",
      session: { agent: "default" },
    });
    const { calls, text } = world.provider.requests.at(-1);
    expect(calls.map(({ args }) => args)).toEqual([
      { title: "slow" },
      { path: "p", content: "whole" },
      { input: "not an object" },
    ]);
    expect(text).toMatch(/No room\..*has finished\.\nhalf and half/s);
  }
});

test("it is given its prompt, options, servers, attachments and keys, and no key is stored", async () => {
  await using world = await createAcpWorld({
    can: ["images"],
    env: { OFFSHOOT_TOKEN: "our-own-token", SECRET: "the-agents-secret" },
    acp: { options: { model: "large", mode: "careful" }, env: { GIVEN: `\${SECRET}` } },
    file: { prompt: "Be brief.", mcp: { docs: { command: "docs-server", env: { A: "b" } } } },
  });
  world.turns([{ run: 'echo "$ANTHROPIC_API_KEY $GIVEN [$OFFSHOOT_TOKEN]" | tee ~/seen' }]);
  const png = await sharp({ create: { width: 2, height: 2, channels: 3, background: "red" } })
    .png()
    .toBuffer();
  await world.ask("look", {
    attach: [
      { name: "a.png", bytes: png },
      { name: "b.txt", bytes: Buffer.from("words") },
    ],
  });

  expect(world.heard("session/prompt")[0].prompt).toEqual([
    { type: "text", text: "Be brief." },
    { type: "image", mimeType: "image/png", data: png.toString("base64") },
    { type: "text", text: '<file name="b.txt">\nwords\n</file>' },
    { type: "text", text: "look" },
  ]);
  expect(world.heard("session/set_config_option")).toMatchObject([{ configId: "model", value: "large" }]);
  expect(world.heard("session/set_mode")).toMatchObject([{ modeId: "careful" }]);
  expect(world.heard("session/new")[0].mcpServers).toEqual([
    { name: "docs", command: "docs-server", args: [], env: [{ name: "A", value: "b" }] },
  ]);
  expect(textAt(world.user, "seen")).toBe(`${world.provider.key} the-agents-secret []\n`);
  expect((await world.entries())[2].text).toBe(`\${ANTHROPIC_API_KEY} \${SECRET} []\n`);
});

test("a steering prompt is heard after the call under way, a queued one after the run, and a limit holds", async () => {
  await using world = await createAcpWorld();
  world.turns(
    [{ run: "until [ -e ~/sent ]; do sleep 0.01; done" }, forever],
    [{ say: "Steered." }],
    [{ run: "true" }, forever],
  );
  const running = world.ask("first");
  await world.untilOutline("user", "assistant");
  const session = await world.session();
  const queued = await world.runtime.runs.accept(session, { kind: "prompt", text: "queued", maxTurns: 1 });
  await world.runtime.runs.accept(session, { kind: "prompt", text: "steer", steer: true });
  world.release("sent");

  expect(await running).toMatchObject({ status: "completed", text: "Steered." });
  expect(await world.runtime.runs.attach(session, queued).result).toMatchObject({ status: "max_turns" });
  expect(world.prompts()).toEqual(["first", "steer", "queued"]);
  expect(await world.outline()).toEqual([
    "user",
    "assistant",
    "ok",
    "user",
    "assistant",
    "user",
    "assistant",
    "ok",
    "max_turns",
  ]);
});

test("a stop cancels the turn, and ends the processes of an agent that pays no heed", async () => {
  await using world = await createAcpWorld({ can: ["resume", "deaf"] });
  const { command, isAlive } = endless();
  world.turns([{ run: `echo 1 > a; setsid ${command}` }]);
  const running = world.ask("go");
  await world.untilOutline("user", "assistant");
  await until(isAlive);
  await world.runtime.runs.stop(await world.session());

  expect((await running).status).toBe("stopped");
  expect(world.heard("session/cancel")).toHaveLength(1);
  expect([world.isAlive(), isAlive()]).toEqual([false, false]);
  expect((await world.entries())[2]).toMatchObject({ status: "interrupted", changed: ["a"] });
  await world.expectNothingLeft();
});

describe("a bad agent", () => {
  test.each([
    ["exits at once", "echo out of cheese >&2; exit 3", "it exited with code 3"],
    ["prints junk", "echo out of cheese >&2; echo Welcome!; cat >/dev/null", "not the protocol: Welcome!"],
    ["prints without end", "echo out of cheese >&2; head -c 40000000 /dev/zero; cat >/dev/null", "over 32 MiB"],
  ])("that %s fails the run with its stderr", async (_, script, reason) => {
    await using world = await createAcpWorld({ acp: { command: "sh", args: ["-c", script] } });
    const { status, error } = await world.ask("go");
    expect([status, error.message]).toEqual(["failed", expect.stringContaining(reason)]);
    expect(error.message).toContain("out of cheese");
  });

  test("that hangs is given up", async () => {
    await using world = await createAcpWorld({ acp: { command: "sh", args: ["-c", "cat >/dev/null"], timeout: 0.1 } });
    expect((await world.ask("go")).error.message).toContain("it said nothing for 0.1 seconds");
  });

  test("that dies in its turn loses no work, and the session goes on, even if the agent has forgotten it", async () => {
    await using world = await createAcpWorld();
    world.turns(
      [call("c", { status: "in_progress" }), { sh: "echo 1 > a" }, { say: "Half a wo" }, { exit: 7 }],
      [{ fail: "auth" }],
      [{ say: "Back." }],
    );
    expect((await world.ask("first")).error.message).toMatch(/exited with code 7.*out of cheese/s);
    expect((await world.entries()).slice(2)).toMatchObject([
      { status: "interrupted", changed: ["a"] },
      { text: "Half a wo" },
      { status: "failed" },
    ]);
    expect((await world.next("second")).error.hint).toContain("Sign in");

    rmSync(join(world.user, `session-${world.heard("session/prompt")[0].sessionId}`));
    expect(await world.next("third")).toMatchObject({ status: "completed", text: "Back." });
    expect(world.prompts()[2]).toMatch(/taking over.*first.*Half a wo.*second.*third$/s);
  });

  test("is not prompted in another mode than was asked for", async () => {
    await using world = await createAcpWorld({ acp: { options: { mode: "carefull" } } });
    expect((await world.ask("go")).error.hint).toContain("'careful'");
    expect(world.prompts()).toEqual([]);
  });
});

test("what an outside agent cannot do is refused before anything is stored", async () => {
  await using world = await createAcpWorld({ env: { PATH: "/usr/bin:/bin" } });
  const refusal = ({ maxCostUsd, ...choices }) =>
    createSession(world.runtime, { agent: "guest", ...choices, prompt: { text: "go", maxCostUsd } }).catch(
      ({ message, hint }) => `${message} ${hint}`,
    );
  expect(await refusal({ agent: "codex" })).toContain("npm install -g @agentclientprotocol/codex-acp");
  expect(await refusal({ model: "openai/x" })).toContain("Leave out --model");
  expect(await refusal({ maxCostUsd: 1 })).toContain("--max-turns");
  expect(await refusal({ network: false })).toContain("needs the network");
  expect(await world.runtime.store.db.selectFrom("sessions").selectAll().execute()).toEqual([]);
});

test.skipIf(!has("bubblewrap", hasBubblewrap))(
  "confined, it reaches neither the user's checkout nor the store",
  async () => {
    await using world = await createAcpWorld({ env: { OFFSHOOT_CONFINE: "on" } });
    const attempts = [
      `echo 1 > ${world.repo}/a`,
      `test -e ${world.home}/offshoot.db`,
      "echo 1 > ~/own",
      "echo 1 > a && git commit -qam Mine",
    ];
    world.turns(attempts.map((run) => ({ run })));
    await world.ask("go");
    expect((await world.entries()).flatMap(({ status }) => status ?? [])).toEqual(["error", "error", "ok", "ok"]);
    expect(world.git("log", "-1", "--format=%s", "session/s")).toBe("Mine");
  },
);

test("a turn that the agent cancels by itself is stopped, and not completed", async () => {
  await using world = await createAcpWorld();
  world.turns([{ end: { stopReason: "cancelled" } }]);
  expect(await world.ask("go")).toMatchObject({ status: "stopped" });
});
