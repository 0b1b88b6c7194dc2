// What a recorder keeps beside the entries, on each database: the agent's own rows, and the recording.
import { describe, expect, test } from "vitest";
import { maskOf } from "../../src/core/secrets/masking.ts";
import { findSession } from "../../src/sessions/find.ts";
import { readAgentRows } from "../../src/store/conversation/agent-rows.ts";
import { getRecording, sessionsRecording } from "../../src/store/conversation/recordings.ts";
import { createBenchOn } from "../files/bench-on.ts";
import { fake } from "../secrets/support.ts";
import { dialects } from "../support/stores.ts";
import { startFakeAgent } from "./fake-agent.ts";
import { agentNames } from "./support.ts";

async function keptRows({ runtime }, session, agent) {
  const { threadId } = await findSession(runtime, session);
  return JSON.stringify([...(await readAgentRows(runtime.store.db, threadId, agent)).values()]);
}

describe.each(dialects)("on %s", (dialect) => {
  test.each(agentNames)("secrets are masked in the entries, the rows and the recording of %s", async (name) => {
    const [token, key] = [fake("token"), fake("key")];
    await using bench = await createBenchOn(dialect, { files: { ".gitignore": ".env\n" } });
    bench.env.GITHUB_TOKEN = token;
    await using agent = await startFakeAgent(bench, name);
    const recording = async () => JSON.stringify(await getRecording(agent.runtime.store.db, agent.session.id));
    const [prompt, args] = [`Use ${token}`, { command: `login ${token}` }];
    await agent.hook("UserPromptSubmit", { prompt });
    await agent.runCall("c1", { ".env": `API_KEY=${key}\n` }, { tool_input: args });
    const pending = await recording();
    expect(pending).toContain(`login ${maskOf("GITHUB_TOKEN")}`);
    agent.rows.prompt(prompt);
    agent.rows.calls({ id: "c1", args });
    agent.rows.result("c1", `Got ${key} and a \0`);
    await agent.reply(`It is ${key}.`);
    await agent.exit();

    const stored = [JSON.stringify(await bench.show("s")), await keptRows(agent, "s", name)];
    for (const text of stored)
      for (const words of [`Use ${maskOf("GITHUB_TOKEN")}`, `Got ${maskOf("API_KEY")}`]) expect(text).toContain(words);
    for (const text of [...stored, pending, await recording()])
      for (const secret of [token, key]) expect(text).not.toContain(secret);
  });

  test("rm and gc erase the rows and the recording, apart from the rows that a fork inherits", async () => {
    await using bench = await createBenchOn(dialect);
    await using agent = await startFakeAgent(bench, "claude");
    const { db } = agent.runtime.store;
    const rowCount = async () => (await db.selectFrom("agent_rows").select("entry_id").execute()).length;
    for (const word of ["shared", "private"]) {
      await agent.prompt(`Say ${word}`);
      await agent.reply(`It is ${word}.`);
    }
    await agent.exit();
    await bench.fork("s", "f", { at: 2 });
    expect([await rowCount(), await sessionsRecording(db, agent.conversationId)]).toEqual([4, [agent.session.id]]);
    expect(await keptRows(agent, "f", "codex")).toBe("[]");

    await bench.remove("s", { force: true });
    await bench.gc();
    expect([await rowCount(), await sessionsRecording(db, agent.conversationId)]).toEqual([2, []]);
    expect(await keptRows(agent, "f", "claude")).toMatch(/(?=.*Say shared)(?=.*It is shared)/);
    await bench.remove("f", { force: true });
    await bench.gc();
    expect(await rowCount()).toBe(0);
  });
});
