// Changes to the folder that are not those of the call that is running, and words that are not those of this recording.
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { hookedAgents } from "../../src/drivers/hooks/agents.ts";
import { writeTranscript } from "../../src/drivers/hooks/transcript.ts";
import { openSandbox } from "../../src/sandbox/checkpoints/sandbox.ts";
import { getRecording } from "../../src/store/conversation/recordings.ts";
import { readEntries } from "../../src/store/conversation/threads.ts";
import { createBench, refused } from "../files/bench.ts";
import { textAt, until, writeFiles } from "../support/world.ts";
import { startFakeAgent } from "./fake-agent.ts";
import { agentNames } from "./support.ts";

/** Writes the file in which Claude Code says what it is doing. */
const setStatus = ({ env }, status) =>
  writeFiles(env.HOME, {
    [`.claude/sessions/${process.pid}.json`]: JSON.stringify({ status, statusUpdatedAt: Date.now() }),
  });

const hookLog = async ({ runtime, session }) => (await getRecording(runtime.store.db, session.id)).hooks;

describe("edits in the user's folder while the agent asks about a call", () => {
  async function askedAbout(bench, name) {
    const agent = await startFakeAgent(bench, name, { here: true });
    await agent.prompt("Go");
    agent.rows.calls({ id: "c1" });
    await agent.startCall("c1");
    await agent.hook("PermissionRequest");
    writeFiles(bench.repo, { mine: "1\n" });
    rmSync(join(bench.repo, "a"));
    // A file's time is only as fine as the kernel's tick.
    await sleep(20);
    return agent;
  }

  async function finish(bench, agent) {
    writeFiles(bench.repo, { theirs: "1\n" });
    await agent.endCall("c1");
    agent.rows.result("c1");
    await agent.reply("Done.");
    return agent.exit();
  }

  test("are the user's under Claude Code, and outlast a rewind", async () => {
    await using bench = await createBench();
    await using agent = await askedAbout(bench, "claude");
    setStatus(bench, "waiting");
    await agent.hook("SubagentStop");
    setStatus(bench, "idle");
    await agent.hook("SubagentStop");
    await sleep(20);
    expect((await finish(bench, agent)).slice(2, 4)).toEqual(["note [a,mine]", "ok [theirs]"]);
    await bench.rewind("s", { at: 1 });
    expect(["mine", "a", "theirs"].map((path) => textAt(bench.repo, path))).toEqual(["1\n", undefined, undefined]);
  });

  test("cannot be told apart under Codex, so a rewind asks first", async () => {
    await using bench = await createBench();
    await using agent = await askedAbout(bench, "codex");
    expect((await finish(bench, agent))[2]).toBe("ok [a,mine,theirs] ~");
    await refused(bench.rewind("s", { at: 1 }), "conflict", "mine");
  });
});

test("what a command of Codex's writes after its call is not taken for edits by hand", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "codex", { here: true });
  await agent.prompt("Go");
  agent.rows.calls({ id: "build" });
  await agent.startCall("build", { tool_name: "Bash" });
  agent.rows.result("build", "Process running with session ID 1");
  await agent.untilEntries(3);
  writeFiles(bench.repo, { built: "1\n" });
  await agent.call("next", { b: "1\n" });
  await agent.endCall("build");
  await agent.call("last", { c: "1\n" });
  await agent.reply("Done.");
  expect((await agent.exit()).filter((line) => !line.startsWith("assistant"))).toEqual([
    "user Go",
    "ok",
    "ok [b,built] ~",
    "ok [c]",
  ]);
});

test("a side chat of Codex's does not take the session's place", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "codex");
  const meta = { type: "session_meta", payload: { id: "side", thread_source: "tui_side_chat" } };
  writeFiles(bench.root, { "side.jsonl": `${JSON.stringify(meta)}\n` });
  const side = { session_id: "side", transcript_path: join(bench.root, "side.jsonl") };
  await agent.prompt("Go");
  agent.rows.calls({ id: "c1" });
  await agent.startCall("c1");
  await agent.hook("UserPromptSubmit", { ...side, prompt: "By the way" });
  await agent.hook("Stop", side);
  writeFiles(agent.folder, { a: "1\n" });
  await agent.endCall("c1");
  agent.rows.result("c1");
  await agent.reply("Done.");
  expect(await agent.exit()).toEqual(["user Go", "assistant", "ok [a]", "assistant Done."]);
});

test("a prompt that the user's own hook has blocked is not kept", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "claude");
  await agent.hook("UserPromptSubmit", { prompt: "My password is hunter2" });
  expect((await hookLog(agent)).prompts).toHaveLength(1);
  setStatus(bench, "idle");
  await until(async () => (await hookLog(agent)).prompts.length === 0);
  expect(await agent.exit({ wasKilled: true })).toEqual([]);
});

test("a session whose subagent works on in the background cannot be merged", async () => {
  await using bench = await createBench();
  await using agent = await startFakeAgent(bench, "claude");
  setStatus(bench, "busy");
  await agent.prompt("Go");
  await agent.call("c1", { a: "1\n" });
  await agent.reply("It goes on.");
  await refused(bench.merge("s"), "busy", "is open in Claude Code's own terminal");
  setStatus(bench, "idle");
  await agent.hook("SubagentStop", { agent_id: "sub" });
  await until(() => bench.merge("s").catch(() => false));
  expect(textAt(bench.repo, "a")).toBe("1\n");
});

describe.each(agentNames)("%s", (name) => {
  test("has the turns of a conversation from before it was recorded, with no claim to their files", async () => {
    await using bench = await createBench();
    await using agent = await startFakeAgent(bench, name);
    agent.rows.prompt("Yesterday");
    agent.rows.calls({ id: "old" });
    agent.rows.result("old");
    agent.rows.reply("Did it.");
    await agent.prompt("Today");
    await agent.call("new", { a: "1\n" });
    await agent.reply("Done.");
    expect(await agent.exit()).toEqual([
      ...["user Yesterday", "assistant", "ok", "assistant Did it."],
      ...["user Today", "assistant", "ok [a]", "assistant Done."],
    ]);
    await bench.fork("s", "f", { at: 3 });
    expect(bench.notices.join()).toContain("No files were kept with that entry");
  });

  test("is told at its next prompt of a branch that was merged in meanwhile", async () => {
    await using bench = await createBench();
    await using agent = await startFakeAgent(bench, name);
    await agent.prompt("Go");
    await agent.reply("Done.");
    bench.commit({ other: "1\n" });
    await until(() => bench.sync("s").catch(() => false));
    const told = await agent.hook("UserPromptSubmit", { prompt: "Next" });
    expect(told.hookSpecificOutput.additionalContext).toContain("merged");
  });

  test("gets back the secrets that it has seen, and the other agent gets masks that are explained", async () => {
    const secret = "tok-0123456789abcdef";
    await using bench = await createBench({ files: { ".gitignore": ".env\n" } });
    await using agent = await startFakeAgent(bench, name);
    await agent.prompt("Go");
    await agent.call("c1", { ".env": `API_TOKEN=${secret}\n` }, { output: `API_TOKEN=${secret}` });
    await agent.reply("Done.");
    await agent.exit();
    const { runtime, session, folder } = agent;
    const subject = {
      session,
      entries: await readEntries(runtime.store.db, session.threadId),
      sandbox: await openSandbox(runtime, session.sandboxId),
    };
    for (const reader of agentNames) {
      const { path } = await writeTranscript(hookedAgents[reader], { cwd: folder, env: bench.env }, subject);
      const text = readFileSync(path, "utf8");
      expect([text.includes(secret), text.includes("never write such a mask")]).toEqual([
        reader === name,
        reader !== name,
      ]);
    }
  });
});
