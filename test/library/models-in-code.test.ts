import { createAnthropic } from "@ai-sdk/anthropic";
import { expect, test } from "vitest";
import { scriptedModel } from "../../src/testing.ts";
import { call } from "../support/provider/index.ts";
import { createProgram, tool } from "./program.ts";

const paying = { tools: [tool("pay", () => "Paid.")], approve: ["pay"] };

/** Models of one id, as each customer's key gives. `used` has the customer of each request. */
function customersOf(provider, used = []) {
  const modelOf = (customer) =>
    createAnthropic({
      baseURL: `${provider.url}/anthropic/v1`,
      apiKey: provider.key,
      fetch: (...request) => used.push(customer) && fetch(...request),
    })("claude-sonnet-5-5");
  return { used, modelOf };
}

test("after a restart, a session's model object is replaced by no other of its id, nor by the environment's key", async () => {
  await using program = await createProgram(paying);
  const { provider, offshoot } = program;
  const { used, modelOf } = customersOf(provider);
  const first = await offshoot.createSession({ agent: "helper", name: "first", model: modelOf("first") });
  provider.reply(call("pay"));
  expect((await first.prompt("Pay")).session.model).toBe("anthropic/claude-sonnet-5-5");
  await offshoot.close();

  const later = await program.openAnother();
  const again = await later.getSession("first");
  await expect(again.approve()).rejects.toMatchObject({ code: "model_unavailable" });
  const second = await later.createSession({ agent: "helper", model: modelOf("second") });
  await expect(again.approve()).rejects.toMatchObject({ code: "model_unavailable" });
  await again.configure({ model: modelOf("first") });
  const plain = await later.createSession({ agent: "helper", model: "anthropic/claude-sonnet-5-5" });
  provider.reply("One.", "Two.", "On the environment's key.");
  const results = [await again.approve(), await second.prompt("Hi"), await plain.prompt("Hi")];
  expect(results.map(({ status }) => status)).toEqual(["completed", "completed", "completed"]);
  expect(used).toEqual(["first", "first", "second"]);
});

test("a model function is asked at each run, after a restart, and for a subagent", async () => {
  const asked = [];
  const model = async ({ runContext, metadata }) => {
    asked.push(runContext.user);
    return modelOf(`${metadata.customer} ${runContext.user}`);
  };
  const definition = { ...paying, model, subagents: [{ name: "child" }] };
  await using program = await createProgram(definition, { metadata: { customer: "acme" } });
  const { provider, session } = program;
  const { used, modelOf } = customersOf(provider);
  provider.reply("Hello.", call("pay"), call("subagent", { agent: "child", prompt: "Go" }), "Inner.", "Paid.");
  await session.prompt("Hi", { runContext: { user: "ann" } });
  await session.prompt("Pay", { runContext: { user: "bob" } });
  await program.offshoot.close();

  const again = await (await program.openAnother()).getSession("s");
  expect(await again.approve()).toMatchObject({ text: "Paid.", session: { model: "function" } });
  expect(asked).toEqual(["ann", "bob", "bob", "bob"]);
  expect(used).toEqual(["acme ann", ...Array(4).fill("acme bob")]);
  expect((await again.entries()).at(-1).model).toBe("anthropic/claude-sonnet-5-5");
});

test("a function that gives no usable model fails the run, and no other model is asked", async () => {
  const models = { none: undefined, number: 5, unpriced: scriptedModel(["Hi."]), id: "anthropic/claude-sonnet-5-5" };
  await using program = await createProgram({ model: ({ runContext }) => models[runContext.name] });
  const { session, provider } = program;
  for (const runContext of [undefined, { name: "none" }, { name: "number" }])
    expect((await session.prompt("Hi", { runContext })).error.code).toBe("model_unavailable");
  const limited = await session.prompt("Hi", { runContext: { name: "unpriced" }, maxCostUsd: 1 });
  expect(limited.error.message).toContain("cannot be kept");
  expect(provider.requests).toEqual([]);
  provider.reply("Hello.");
  expect((await session.prompt("Hi", { runContext: { name: "id" }, maxCostUsd: 1 })).text).toBe("Hello.");
});
