import { createAnthropic } from "@ai-sdk/anthropic";
import { expect, test } from "vitest";
import { scopeOf } from "../../src/app/scope.ts";
import { readSession, updateSession } from "../../src/store/conversation/sessions.ts";
import { scriptedModel } from "../../src/testing.ts";
import { call, hang } from "../support/provider/index.ts";
import { createDatabase, dialects } from "../support/stores.ts";
import { until } from "../support/world.ts";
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

test("a subagent that has its parent's model object continues on the one that the parent is given again", async () => {
  await using program = await createProgram({ subagents: [{ name: "child", ...paying }] });
  const { provider, session } = program;
  const { used, modelOf } = customersOf(provider);
  provider.reply(call("subagent", { agent: "child", prompt: "Go" }), call("pay"), "Inner.", "Done.");
  await session.prompt("Pay", { model: modelOf("before") });
  await program.offshoot.close();

  const again = await (await program.openAnother()).getSession("s");
  await again.configure({ model: modelOf("after") });
  expect((await again.approve()).text).toBe("Done.");
  expect(used).toEqual(["before", "before", "after", "after"]);
});

test("a prompt that is repeated after a restart runs on the model object that it is given then", async () => {
  await using program = await createProgram();
  const { provider, offshoot } = program;
  const { used, modelOf } = customersOf(provider);
  const options = (name, when) => ({ idempotencyKey: "key", model: modelOf(`${name} ${when}`) });
  for (const name of ["queued", "timed"]) await offshoot.createSession({ agent: "helper", name });
  const send = async (from, name, when, at?) =>
    (await from.getSession(name)).send("Go", { ...options(name, when), at });
  provider.reply(hang(), "One.", "Two.", "Three.");
  await send(offshoot, "s", "before");
  await provider.received(1);
  const closing = offshoot.close({ suspend: true });
  await send(offshoot, "queued", "before");
  await send(offshoot, "timed", "before", new Date());
  await scopeOf(offshoot).runtime.runs.suspend(0);
  await closing;

  const later = await program.openAnother();
  for (const name of ["s", "queued"])
    expect((await (await later.getSession(name)).prompt("Go", options(name, "after"))).status).toBe("completed");
  await send(later, "timed", "after", new Date());
  await provider.received(4);
  expect(used).toEqual(["s before", "s after", "queued after", "timed after"]);
});

test("a timed prompt whose model object has gone waits, and holds up no later one", async () => {
  await using program = await createProgram();
  const { provider, session, offshoot, notices } = program;
  const { used, modelOf } = customersOf(provider);
  const at = new Date(Date.now() + 86_400_000);
  await session.send("Gone", { at, model: modelOf("ann") });
  await session.send("Next", { at });
  await offshoot.close();
  const reader = await program.openAnother();
  await scopeOf(reader).runtime.store.db.updateTable("timed_prompts").set({ due_at: 0 }).execute();

  provider.reply("Done.");
  const again = await (await program.openAnother(undefined, { resume: true })).getSession("s");
  await until(async () => (await again.entries()).at(-1)?.text === "Done.");
  expect([(await again.timedPrompts()).map(({ text }) => text), used]).toEqual([["Gone"], []]);
  expect(notices).toEqual([expect.stringContaining("this process does not have")]);
});

test("a model's name cannot stand for another agent's object, and the release's second object is not an id", async () => {
  await using program = await createProgram({}, { agents: [{ name: "staff", model: scriptedModel(["Staff."]) }] });
  const { session, provider } = program;
  await expect(session.prompt("Hi", { model: "any/model#agent:staff" })).rejects.toMatchObject({ code: "bad_input" });
  const { db } = scopeOf(session).runtime.store;
  const { settings } = await readSession(db, session.id);
  await updateSession(db, session.id, { settings: { ...settings, model: "anthropic/claude-sonnet-5-5#2" } });
  await expect(session.prompt("Hi")).rejects.toMatchObject({ code: "model_unavailable" });
  expect(provider.requests).toEqual([]);
});

test.each(dialects)("on %s, a model object is let go of once nothing that is stored needs it", async (dialect) => {
  await using database = await createDatabase(dialect);
  await using program = await createProgram(paying, { env: { OFFSHOOT_DATABASE_URL: database.where.databaseUrl } });
  const { session, offshoot } = program;
  const { runtime } = scopeOf(offshoot);
  const saying = (text) => ({ agent: "helper", model: scriptedModel([text, text, text]) });
  await session.configure(saying("Forked."));
  const fork = await session.fork();
  await session.configure(saying("Replaced."));
  await session.prompt("Pay", { model: scriptedModel([{ calls: [{ tool: "pay", args: {} }] }, "Paid."]) });
  await session.send("Queued", saying("Queued."));
  await session.send("Later", { ...saying("Timed."), at: new Date(Date.now() + 86_400_000) });
  const removed = await offshoot.createSession(saying("Removed."));
  await removed.remove();
  const host = await offshoot.createHost(saying("Hosted."));
  await host.session.configure({ model: "anthropic/claude-sonnet-5-5" });

  await runtime.models.prune();
  expect(runtime.models.size).toBe(7); // An operation may be about to store one that is so new.
  await runtime.models.prune(Infinity);
  expect(runtime.models.size).toBe(6);
  await host.newSession();
  const results = [fork, await offshoot.undoRemove(removed.id), host.session].map((each) => each.prompt("Hi"));
  expect((await Promise.all(results)).map(({ text }) => text)).toEqual(["Forked.", "Removed.", "Hosted."]);
});
