import { z } from "zod";
import { scopeOf } from "../../dist/app/scope.js";
import { newId } from "../../dist/core/ids.js";
import { noUsage } from "../../dist/core/usage.js";
import { defineAgent, defineTool, open } from "../../dist/index.js";
import { indexEntry } from "../../dist/store/conversation/search-index.js";
import { insertEntry } from "../../dist/store/conversation/threads.js";
import { messageText, toolDescription } from "./work.mjs";

function instantModel(count) {
  let turn = 0;
  const usage = { inputTokens: { total: 0 }, outputTokens: { total: 0 } };
  return {
    ...{ specificationVersion: "v3", provider: "bench", modelId: "instant", supportedUrls: {} },
    async doStream() {
      const calls =
        ++turn <= count ? [{ type: "tool-call", toolCallId: `c${turn}`, toolName: "noop", input: "{}" }] : [];
      const finishReason = { unified: calls.length > 0 ? "tool-calls" : "stop" };
      const parts = [{ type: "text-delta", id: "t", delta: messageText(turn) }, ...calls];
      return { stream: ReadableStream.from([...parts, { type: "finish", finishReason, usage }]) };
    },
  };
}

export async function runTurns(home, count, onTurn) {
  const noop = defineTool({ name: "noop", description: toolDescription, schema: z.object({}), handler: onTurn });
  const agent = defineAgent({ name: "bench", model: instantModel(count), tools: [noop] });
  const offshoot = await open({ home, agents: [agent], env: {} });
  await (await offshoot.createSession({ agent })).prompt("Go.", { maxTurns: count + 1 });
  await offshoot.close();
}

export async function openStore(home) {
  const agent = defineAgent({ name: "bench", model: instantModel(0) });
  const offshoot = await open({ home, agents: [agent], env: {} });
  const { store } = scopeOf(offshoot).runtime;
  const reply = (text) => ({ model: "bench/instant", parts: [{ type: "text", text }], finish: "stop", usage: noUsage });
  return {
    /** The rows that a run writes, in one transaction. */
    async add(texts) {
      const { id, threadId } = await offshoot.createSession({ agent });
      await store.transaction(async (tx) => {
        let runId;
        for (const [index, text] of texts.entries()) {
          if (index % 2 === 0) runId = newId();
          const body = index % 2 ? { kind: "assistant", ...reply(text) } : { kind: "user", text };
          const head = { id: newId(), seq: index + 1, threadId, runId, checkpointId: null, createdAt: Date.now() };
          const entry = { ...head, ...body, changed: [], changedLocal: [] };
          await indexEntry(tx, store.dialect, await insertEntry(tx, entry), entry);
        }
      });
      return id;
    },
    load: async (id) => (await offshoot.getSession(id)).entries(),
    loadLast: async (id, last) => (await offshoot.getSession(id)).entries({ last }),
    fork: async (id) => (await offshoot.getSession(id)).fork(),
    list: () => offshoot.listSessions(),
    close: () => offshoot.close(),
  };
}
