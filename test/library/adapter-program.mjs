// A caller that keeps its messages in a file, and kills itself in its tool if told to. Arguments: that file, and flags.
import { appendFileSync, readFileSync } from "node:fs";
import { open } from "offshoot";
import { createAgentStateManager, createSession } from "offshoot/session";
import { z } from "zod";

const [file, ...flags] = process.argv.slice(2);
const log = (...words) => appendFileSync(file, `${JSON.stringify(words)}\n`);
const stateManager = createAgentStateManager({ initialState: { systemPrompt: "Pay." } });
const offshoot = await open();
const session = await createSession({
  offshoot,
  agentName: "cashier",
  thread: { mode: "new", threadId: "order-7" },
  buildContextMessage: () => [{ type: "text", text: "Pay for order 7." }],
  runAgent() {
    const hasPaid = readFileSync(file, "utf8").includes('["result"');
    const rawToolCalls = hasPaid ? [] : [{ id: "c", name: "pay", args: {} }];
    return { message: { text: hasPaid ? "Paid." : "Paying." }, rawToolCalls, usage: { inputTokens: 1 } };
  },
  threadOps: {
    appendSystemMessage: (_, id) => log("system", id),
    appendHumanMessage: (_, id, content) => log("human", id, content),
    appendAgentMessage: (_, id, message) => log("agent", id, message),
    appendToolResult: (id, { content }) => log("result", id, content),
  },
  sandboxOps: {
    createSandbox: async () => log("create") ?? { sandboxId: `box-${process.pid}`, stateUpdate: { till: 3 } },
    destroySandbox: async (id) => log("destroy", id),
  },
  tools: {
    pay: {
      ...{ name: "pay", description: "Pays", schema: z.object({}) },
      replay: flags.includes("safe") ? "safe" : undefined,
      handler(_, { sandboxId, idempotencyKey }) {
        log("pay", sandboxId, idempotencyKey, stateManager.get("till"));
        if (flags.includes("die")) process.kill(process.pid, "SIGKILL");
        return "Charged.";
      },
    },
  },
});
console.log(JSON.stringify(await session.runSession({ stateManager })));
await offshoot.close();
