// A support agent: typed tools, a refund that waits for a person, and a typed final answer.
import { defineAgent, defineTool, open } from "offshoot";
import { scriptedModel } from "offshoot/testing";
import { z } from "zod";

const orders = new Map([["12", { item: "teapot", cents: 2400, status: "lost in the post" }]]);

const lookup = defineTool({
  name: "lookup",
  description: "Finds an order",
  schema: z.object({ id: z.string() }),
  replay: "safe", // It only reads, so it may run again after a crash.
  handler: ({ id }) => JSON.stringify(orders.get(id) ?? "There is no such order."),
});

const refund = defineTool({
  name: "refund",
  description: "Pays an order back",
  schema: z.object({ id: z.string(), cents: z.int().positive() }),
  handler: ({ id, cents }) => `Refunded ${cents} cents for order ${id}.`,
});

const support = defineAgent({
  name: "support",
  model:
    process.env.OFFSHOOT_MODEL ||
    scriptedModel([
      { calls: [{ tool: "lookup", args: { id: "12" } }] },
      { calls: [{ tool: "refund", args: { id: "12", cents: 2400 } }] },
      '{ "reply": "Your teapot was lost, so we have paid you back.", "refundedCents": 2400 }',
    ]),
  prompt: "You answer a shop's customers. Refund orders that are lost.",
  tools: [lookup, refund],
  approve: ["refund"],
});

await using offshoot = await open({ agents: [support] });
const session = await offshoot.createSession({ agent: support });

const output = z.object({ reply: z.string(), refundedCents: z.int() });
let result = await session.prompt("Where is order 12?", { output });
// A wait is stored, and holds no process: the approval could come next week, from another one.
while (result.status === "waiting") {
  console.log(`Approving: ${result.question.text}`);
  result = await session.approve({ output });
}
if (result.status !== "completed") throw new Error(result.error?.message ?? result.status);
console.log(`${result.output.reply} (${(result.output.refundedCents / 100).toFixed(2)})`);
