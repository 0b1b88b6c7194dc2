import { join } from "node:path";
import { expect, test } from "vitest";
import { historyOf, maxHistoryChars } from "../../src/drivers/acp/history.ts";
import { forkSession } from "../../src/sessions/lifecycle/fork.ts";
import { rewindSession } from "../../src/sessions/rewind/rewind.ts";
import { importSession } from "../../src/transcripts/import.ts";
import { endless } from "../runs/support.ts";
import { bash, textAt, until, writeFiles } from "../support/world.ts";
import { claude, codex, jsonl, openCode, pi } from "../transcripts/samples.ts";
import { createAcpWorld } from "./support.ts";

test("kill -9 leaves no process, and the agent's own session is told of the call that was cut off", async () => {
  await using world = await createAcpWorld({ can: ["resume", "deaf"], env: { OFFSHOOT_CONFINE: "off" } });
  const { command, isAlive } = endless();
  // Named like a tool of ours, which must not make it ours to run.
  const call = { toolCallId: "c", title: "c", name: "bash", rawInput: { command: "echo 1 >> a" } };
  world.turns(
    [{ update: { sessionUpdate: "tool_call", ...call } }, { sh: `echo 1 >> a; setsid ${command}` }],
    [{ say: "Done." }],
  );
  const run = world.start("run", "go", "--agent", "guest", "--name", "s");
  await world.untilOutline("user", "assistant");
  await until(isAlive);
  await run.kill();
  await until(() => !world.isAlive() && !isAlive());
  expect(await world.status()).toBe("interrupted");

  expect(await world.json("resume", "s")).toMatchObject({ status: "completed", text: "Done." });
  const [first, second] = world.heard("session/prompt");
  expect(second.sessionId).toBe(first.sessionId);
  expect(world.prompts()[1]).toMatch(/interrupted.*changed these files: a\..*Continue the work/s);
  expect(textAt(await world.folder(), "a")).toBe("0\n1\n");
  await world.expectNothingLeft();
});

test("changes that a crash left without an entry are kept, and an agent that cannot resume is told all", async () => {
  await using world = await createAcpWorld({ can: [] });
  world.turns([{ sh: "echo 1 > b" }], [{ say: "Done." }]);
  await world.offshoot("run", "go", "--agent", "guest", "--name", "s", {
    env: { OFFSHOOT_CRASH_AT: "outside_turn_ended" },
  });
  expect((await world.runtime.runs.resume(await world.session()).result).text).toBe("Done.");
  expect(world.prompts()[1]).toMatch(/^go\n.*last turn was interrupted.*files were changed: b\.$/);
  expect((await world.entries())[1]).toMatchObject({ kind: "note", changed: ["b"] });
});

test("a call that was stored as the holder died is interrupted, and never run by us", async () => {
  await using world = await createAcpWorld();
  world.turns([{ run: "sleep 600" }], [{ say: "Done." }]);
  const env = { OFFSHOOT_CRASH_AT: "outside_calls_stored" };
  expect((await world.offshoot("run", "go", "--agent", "guest", "--name", "s", { env })).signal).toBe("SIGKILL");
  expect((await world.runtime.runs.resume(await world.session()).result).text).toBe("Done.");
  expect(await world.outline()).toEqual(["user", "assistant", "interrupted", "assistant"]);
});

test("a fork and a rewind start the agent afresh, with nothing from after the cut", async () => {
  await using world = await createAcpWorld();
  world.turns(
    [{ run: "echo 1 > a; echo $PWD/a" }, { until: "stored" }, { run: "echo LATER > a" }, { say: "Said LATER." }],
    [{ run: "cat a; echo forked > a" }],
    [{ run: "cat a" }],
  );
  const running = world.ask("first");
  await world.untilOutline("user", "assistant", "ok");
  world.release("stored");
  await running;

  const { session, row } = await forkSession(world.runtime, await world.session(), {
    name: "f",
    cut: { at: "3" },
    prompt: { text: "instead" },
  });
  await world.runtime.runs.attach(session, row).result;
  const [source, fork] = [await world.folder(), await world.folder("f")];
  expect(world.heard("session/new").map(({ cwd }) => cwd)).toEqual([source, fork]);
  expect(world.prompts()[1]).toMatch(/taking over.*\[User\]\nfirst.*forked here.*instead$/s);
  expect(world.prompts()[1]).toContain(`${fork}/a`);
  expect((await world.entries("f")).at(-2).text).toBe("1\n");
  expect([textAt(source, "a"), textAt(fork, "a")]).toEqual(["LATER\n", "forked\n"]);

  const warningsAt = async (at) =>
    (await rewindSession(world.runtime, await world.session(), { at }, { dryRun: true })).warnings.join();
  // A call has the files of the result before it. A prompt and the end of a turn have exact ones.
  const said = await Promise.all(["1", "2", "3", "4", "6"].map(warningsAt));
  expect(said.map((text) => text.includes("did not wait"))).toEqual([false, false, true, true, false]);
  expect(said[2]).toContain("1 command ran since then");
  expect((await world.offshoot("fork", "s", "--at", "4")).stderr).toContain("did not wait");
  await rewindSession(world.runtime, await world.session(), { at: "3" });
  await world.next("again");
  expect((await world.entries()).at(-2).text).toBe("1\n");
  expect(world.heard("session/resume")).toEqual([]);
  expect(world.prompts().join()).not.toContain("LATER");
  expect(world.prompts()[1]).not.toContain(source);
});

test("the heading names the agent and the model that the run changes to", async () => {
  await using world = await createAcpWorld();
  const heading = async (...args) => (await world.offshoot(...args)).stdout.split("\n")[0];
  world.provider.reply("First.", "Third.");
  world.turns([{ say: "Second." }], [{ say: "Cut off." }]);
  await world.first("one");
  expect(await heading("run", "two", "--session", "s", "--agent", "guest")).toBe(
    "s  session/s · acp/guest · agent guest",
  );
  await world.offshoot("run", "three", "--session", "s", { env: { OFFSHOOT_CRASH_AT: "outside_turn_ended" } });
  expect(await heading("resume", "s", "--model", "chat/qwen3")).toBe("s  session/s · chat/qwen3 · resuming");
});

test("a session moves from a model to an outside agent and back, and each hears what the other did", async () => {
  await using world = await createAcpWorld();
  world.provider.reply(bash("echo by the model"), "First.", "Third.");
  world.turns([{ run: "echo by the guest" }], [{ say: "Fourth." }]);
  await world.first("one");
  writeFiles(await world.folder(), { b: "by hand" });
  await world.next("two", { agent: "guest" });
  expect(world.prompts()[0]).toMatch(/one.*by the model.*First\..*changed outside this conversation: b\.\ntwo$/s);

  const { session } = await world.next("three", { agent: "default" });
  expect(session.model).toBe(world.env.OFFSHOOT_MODEL);
  expect(world.provider.requests.at(-1).results.at(-1).text).toBe("by the guest\n");
  await world.next("four", { agent: "guest" });
  expect(world.heard("session/new")).toHaveLength(2);
  expect(world.prompts()[1]).toMatch(/by the guest.*Third\..*four$/s);
});

const naming = (root) => `See ${root}/a, '${root}' and file://${root}/b, but not src/work/c, /works or ~/work.`;

test.each([
  ["pi", jsonl(pi.chat("one", naming("/work")))],
  ["Claude Code", jsonl([claude.user("u", null, "one"), claude.block("b", "u", "m", naming("/work"))])],
  ["Codex", jsonl(codex.file("t", [codex.user("one"), codex.reply(naming("/work"))]))],
  [
    "OpenCode",
    openCode.file([openCode.message("u", "user", ["one"]), openCode.message("a", "assistant", [naming("/work")])]),
  ],
])("the paths into the folder that %s ran in are changed to the sandbox's", async (_program, transcript) => {
  await using world = await createAcpWorld();
  writeFiles(world.root, { transcript });
  await importSession(world.runtime, join(world.root, "transcript"), { name: "s" });
  world.turns([{ say: "Seen." }]);
  await world.next("two", { agent: "guest" });
  expect(world.prompts()[0]).toContain(naming(await world.folder()));
});

test("a long history keeps its summary, its first and last prompts and its end, within the limit", async () => {
  const results = (from) =>
    Array.from({ length: 500 }, (_, n) => ({
      kind: "tool_result",
      tool: "t",
      status: "ok",
      text: `result ${from + n} `.repeat(900),
    }));
  const entries = [
    { kind: "user", text: "THE TASK" },
    ...results(0),
    { kind: "user", text: "THE LAST WORD" },
    ...results(500),
  ];
  const history = await historyOf("THE SUMMARY", entries, undefined);
  expect(history.length).toBeLessThanOrEqual(maxHistoryChars);
  expect(history.length).toBeGreaterThan(maxHistoryChars * 0.9);
  expect(history).toMatch(
    /THE SUMMARY.*THE TASK\n\n\[500 entries left out\].*THE LAST WORD\n\n\[\d+ entries left out\].*result 999 $/s,
  );
});
