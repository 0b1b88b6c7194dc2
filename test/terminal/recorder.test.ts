// The recorder, given hooks and rows in the orders that are hard to get from a real agent.
import { appendFileSync, rmSync, statSync, truncateSync } from "node:fs";
import { describe, expect, test, vi } from "vitest";
import { hookTimeoutMs } from "../../src/drivers/hooks/protocol.ts";
import { createBench } from "../files/bench.ts";
import { textAt, until, writeFiles } from "../support/world.ts";
import { startFakeAgent } from "./fake-agent.ts";
import { agentNames } from "./support.ts";

describe.each(agentNames)("the recorder of %s", (name) => {
  test("gives each call its own files when the rows come after all the hooks, and after its own restart", async () => {
    await using bench = await createBench();
    await using agent = await startFakeAgent(bench, name);
    await agent.hook("UserPromptSubmit", { prompt: "Go" });
    await agent.runCall("c1", { a: "1\n" });
    await agent.runCall("c2", { a: "2\n", b: "2\n" });
    await agent.replaceRecorder();
    agent.rows.prompt("Go");
    for (const id of ["c1", "c2"]) {
      agent.rows.calls({ id });
      agent.rows.result(id);
    }
    await agent.reply("Done.");
    expect(await agent.exit()).toEqual(["user Go", "assistant", "ok [a]", "assistant", "ok [a,b]", "assistant Done."]);
    const versions = [];
    for (const at of [1, 3, 4]) versions.push(textAt(await bench.fork("s", `f${at}`, { at }), "a"));
    expect(versions).toEqual(["0\n", "1\n", "1\n"]);
  });

  test("keeps a call that only its hook has told of when the agent is killed", async () => {
    await using bench = await createBench();
    await using agent = await startFakeAgent(bench, name);
    await agent.hook("UserPromptSubmit", { prompt: "Go" });
    await agent.startCall("c1", { tool_input: { command: "pay" } });
    writeFiles(agent.folder, { paid: "1\n" });
    expect(await agent.exit({ wasKilled: true })).toEqual(["user Go", "assistant", "interrupted [paid]"]);
    expect((await agent.entries())[1].toolCalls).toMatchObject([{ input: '{"command":"pay"}' }]);
  });

  test("tells the user once of an unknown row, an unknown event and a damaged line, and continues", async () => {
    await using bench = await createBench();
    await using agent = await startFakeAgent(bench, name);
    await agent.prompt("Go");
    agent.rows.unknown("hologram");
    agent.rows.unknown("hologram");
    appendFileSync(agent.path, '{"type": "us\0\n');
    expect(await agent.hook("Teleport")).toEqual({});
    const { systemMessage } = await agent.reply("Done.");
    expect(systemMessage.match(/'hologram'|'Teleport'|is damaged/g).sort()).toEqual([
      "'Teleport'",
      "'hologram'",
      "is damaged",
    ]);
    await agent.prompt("Again");
    await agent.call("c1", { a: "1\n" });
    expect(await agent.reply("Done again.")).toEqual({});
    expect(await agent.exit()).toEqual([
      ...["user Go", "assistant Done."],
      ...["user Again", "assistant", "ok [a]", "assistant Done again."],
    ]);
  });

  test("records nothing twice when the transcript shrinks, and waits for the rest of half a line", async () => {
    await using bench = await createBench();
    await using agent = await startFakeAgent(bench, name);
    await agent.prompt("Go");
    await agent.call("c1", { a: "1\n" });
    const { size } = statSync(agent.path);
    appendFileSync(agent.path, `${JSON.stringify({ type: "withdrawn", padding: "x".repeat(5000) })}\n`);
    await agent.hook("SubagentStop");
    truncateSync(agent.path, size);
    agent.rows.reply("Done.");
    const rest = textAt(agent.path).slice(size + 20);
    truncateSync(agent.path, size + 20);
    await agent.hook("SubagentStop");
    appendFileSync(agent.path, rest);
    expect(await agent.exit()).toEqual(["user Go", "assistant", "ok [a]", "assistant Done."]);
    expect(agent.notices()).toBe("");
  });

  test("records from the hooks alone when there is no transcript, and says what is missing", async () => {
    await using bench = await createBench();
    await using agent = await startFakeAgent(bench, name, { transcript: false });
    await agent.hook("UserPromptSubmit", { prompt: "Go" });
    await agent.runCall("c1", { a: "1\n" });
    await agent.hook("Stop", { last_assistant_message: "Done." });
    expect(await agent.exit()).toEqual(["user Go", "assistant", expect.stringMatching(/ \[a\]$/), "assistant Done."]);
    expect((await agent.entries())[2].text, "the hooks saw the call end").not.toContain("interrupted before");
    expect(agent.notices()).toContain("keeps no transcript");
  });
});

test("of Codex's calls, only those that overlap are approximate", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "codex");
  await agent.prompt("Go");
  agent.rows.calls({ id: "slow" }, { id: "quick" });
  await agent.startCall("slow");
  await agent.runCall("quick", { q: "1\n" });
  writeFiles(agent.folder, { s: "1\n" });
  await agent.endCall("slow");
  for (const id of ["slow", "quick"]) agent.rows.result(id);
  await agent.call("alone", { a: "1\n" });
  await agent.reply("Done.");
  expect((await agent.exit()).slice(2, 6)).toEqual(["ok [s] ~", "ok [q] ~", "assistant", "ok [a]"]);
  const fork = await bench.fork("s", "f", { at: 4 });
  expect(["q", "s", "a"].map((path) => textAt(fork, path))).toEqual(["1\n", "1\n", "0\n"]);
});

test("the calls of one reply of Claude Code's are exact, though one hook tells of the end of all", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "claude");
  await agent.prompt("Go");
  agent.rows.calls({ id: "x" }, { id: "y" });
  for (const id of ["x", "y"]) {
    await agent.startCall(id);
    writeFiles(agent.folder, { [id]: "1\n" });
  }
  await agent.hook("PostToolBatch", { tool_calls: [{ tool_use_id: "x" }, { tool_use_id: "y" }] });
  for (const id of ["x", "y"]) agent.rows.result(id);
  await agent.reply("Done.");
  expect(await agent.exit()).toEqual(["user Go", "assistant", "ok [x]", "ok [y]", "assistant Done."]);
});

test.each([
  ["claude", "Agent"],
  ["codex", "wait_agent"],
])("a subagent's work in %s belongs to the call of %s, or else gets a note", async (name, tool) => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, name);
  await agent.prompt("Go");
  agent.rows.calls({ id: "parent", name: tool });
  await agent.runCall("n1", { x: "1\n" }, { agent_id: "sub" });
  await agent.runCall("n2", { y: "1\n" }, { agent_id: "sub" });
  await agent.hook("SubagentStop", { agent_id: "sub" });
  agent.rows.result("parent");
  await agent.reply("Done.");
  await agent.runCall("n3", { z: "1\n" }, { agent_id: "background" });
  await agent.prompt("Next");
  await agent.reply("Fine.");
  expect(await agent.exit()).toEqual([
    ...["user Go", "assistant", "ok [x,y]", "assistant Done."],
    ...["note [z]", "user Next", "assistant Fine."],
  ]);
});

test("two agents in one folder are told so, and are approximate only while both are at work", async () => {
  await using bench = await createBench();
  await using first = await startFakeAgent(bench, "claude", { here: true });
  await using second = await startFakeAgent(bench, "codex", { here: true, name: "t" });
  await first.prompt("One");
  first.rows.calls({ id: "c1" });
  await first.startCall("c1");
  await second.prompt("Two");
  await second.call("c2", { y: "1\n" });
  writeFiles(bench.repo, { x: "1\n" });
  await first.endCall("c1");
  first.rows.result("c1");
  await first.reply("Done.");
  await second.reply("Done.");
  expect((await second.exit())[2]).toBe("ok [y] ~");

  await first.prompt("Alone");
  await first.call("c3", { z: "1\n" });
  await first.reply("Done.");
  expect((await first.exit()).filter((line) => line.startsWith("ok"))).toEqual(["ok [x,y] ~", "ok [z]"]);
  for (const agent of [first, second]) expect(agent.notices()).toContain(`Another agent is at work in ${bench.repo}`);
});

describe.each(agentNames)("a gap in the hooks of %s", (name) => {
  const resultsIn = (lines) => lines.filter((line) => /^(ok|error)/.test(line));

  test("makes the step that has the missed calls' files approximate, for whichever recorder finds it", async () => {
    await using bench = await createBench();
    await using agent = await startFakeAgent(bench, name);
    await agent.prompt("Go");
    await agent.call("c1", { w: "1\n" });
    agent.rows.calls({ id: "c2" });
    await agent.startCall("c2");
    await agent.replaceRecorder(() => {
      writeFiles(agent.folder, { x: "1\n", y: "1\n" });
      agent.rows.result("c2");
      agent.rows.calls({ id: "c3" });
      agent.rows.result("c3");
    });
    expect(resultsIn(await agent.exit({ wasKilled: true }))).toEqual(["ok [w]", "ok [x,y] ~", "ok ~"]);
    expect(agent.notices()).toContain("ran with no checkpoint");
  });

  test("that a failing store has made is marked, is taken for no edit by hand, and then closes", async () => {
    await using bench = await createBench();
    await using agent = await startFakeAgent(bench, name, { here: true });
    await agent.prompt("Go");
    const failing = vi.spyOn(agent.runtime.store, "transaction").mockRejectedValue(new Error("The disk is full."));
    await agent.runCall("c1", { x: "1\n" });
    failing.mockRestore();
    await agent.runCall("c2", { y: "1\n" });
    await agent.runCall("c3", { z: "1\n" });
    for (const id of ["c1", "c2", "c3"]) {
      agent.rows.calls({ id });
      agent.rows.result(id);
    }
    await agent.reply("Done.");
    const lines = await agent.exit();
    expect(resultsIn(lines)).toEqual(["ok ~", "ok [x,y] ~", "ok [z]"]);
    expect(lines.join()).not.toContain("note");
  });
});

test("a store that does not answer keeps the agent waiting for one hook only", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "claude");
  await agent.prompt("Go");
  const { store } = agent.runtime;
  let comeBack = () => {};
  const away = new Promise((resolve) => {
    comeBack = resolve;
  });
  const hanging = vi.spyOn(store, "transaction").mockImplementation(async (work) => {
    await away;
    return store.transaction(work);
  });
  agent.rows.calls({ id: "c1" });
  const first = agent.startCall("c1");
  await until(() => hanging.mock.calls.length > 0);
  const clock = vi.spyOn(Date, "now").mockReturnValue(Date.now() + hookTimeoutMs);
  writeFiles(agent.folder, { x: "1\n" });
  agent.rows.result("c1");
  await agent.call("c2", { y: "1\n" });
  await agent.reply("Done.");
  for (const spy of [clock, hanging]) spy.mockRestore();
  comeBack();
  await first;
  expect(agent.notices()).toContain("is stuck");
  expect((await agent.exit()).filter((line) => line.startsWith("ok"))).toEqual(["ok [x,y] ~", "ok ~"]);
});

test("the user is told when a call deletes the folder, and a command that then cannot start is an error", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "codex");
  await agent.prompt("Go");
  agent.rows.calls({ id: "c1" });
  await agent.startCall("c1");
  rmSync(agent.folder, { recursive: true });
  await agent.endCall("c1");
  agent.rows.result("c1");
  agent.rows.calls({ id: "c2" });
  agent.rows.result("c2", 'exec_command failed: CreateProcess { message: "No such file or directory" }');
  await agent.reply("Done.");
  expect((await agent.exit()).slice(2, 5)).toEqual(["ok", "assistant", "error"]);
  expect(agent.notices()).toBe(`${agent.folder} is gone. The session keeps the files as they last were.`);
});

test("a prompt is known to have been sent after a failure, so that a restart does not send it again", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "claude");
  await agent.prompt("Go");
  await agent.reply("Done.");
  const failing = vi.spyOn(agent.runtime.store, "transaction").mockRejectedValue(new Error("The disk is full."));
  await agent.hook("SubagentStop");
  failing.mockRestore();
  await agent.exit();
  expect(agent.prompts()).toEqual(["Go"]);
});

test("what a Stop hook of the user's sends Claude Code back to do is a note", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "claude");
  await agent.prompt("Go");
  await agent.reply("Done.");
  agent.rows.added("Stop hook feedback:\nThe tests fail.");
  await agent.call("c1", { a: "1\n" });
  await agent.reply("Fixed.");
  expect(await agent.exit()).toEqual(["user Go", "assistant Done.", "note", "assistant", "ok [a]", "assistant Fixed."]);
  expect((await agent.entries())[2].text).toContain("The tests fail.");
});

test("a conversation that is cleared stays so, though nothing is said afterwards", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "claude");
  await agent.prompt("Go");
  await agent.reply("Done.");
  await agent.hook("SessionStart", { session_id: "next", transcript_path: `${agent.path}.next` });
  expect(await agent.exit()).toEqual(["user Go", "assistant Done.", "compaction"]);
  expect((await agent.entries())[2].cleared).toBe(true);
});
