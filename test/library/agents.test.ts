import { existsSync } from "node:fs";
import { join } from "node:path";
import { createAnthropic } from "@ai-sdk/anthropic";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { ask, bash, defineAgent, defineTool, OffshootError, open, write } from "../../src/index.ts";
import { call, hang, httpError, models } from "../support/provider/index.ts";
import { createWorld, textAt } from "../support/world.ts";
import { createProgram, gate, kindsOf, tool } from "./program.ts";

test("an agent on a model of the AI SDK is prompted, forked, and found again after a close", async () => {
  await using world = await createWorld();
  const { provider, home, repo } = world;
  const model = createAnthropic({ baseURL: `${provider.url}/anthropic/v1`, apiKey: provider.key })("claude-sonnet-5-5");
  const lookup = defineTool({
    name: "lookup",
    description: "Finds an order",
    schema: z.object({ id: z.string() }),
    replay: "safe",
    handler: async ({ id }) => `order ${id}`,
  });
  const support = defineAgent({
    name: "support",
    model,
    prompt: "Be kind.",
    tools: [lookup],
    hooks: {},
    maxTurns: 500,
  });
  provider.reply(call("lookup", { id: "12" }), "On its way.");

  await using offshoot = await open({ home, agents: [support], extensions: [] });
  const session = await offshoot.createSession({ agent: "support", name: "ticket-7" });
  const withFiles = await offshoot.createSession({ agent: "support", repo });
  const result = await session.prompt("Where is order 12?");
  const entries = await session.entries();
  const fork = await session.fork({ at: entries[0].seq });

  expect(result).toMatchObject({ status: "completed", text: "On its way.", session: { name: "ticket-7" } });
  expect(provider.requests[1]).toMatchObject({ tools: [{ name: "lookup" }], results: [{ text: "order 12" }] });
  expect(provider.requests[1].system).toContain("Be kind.");
  expect(kindsOf(entries)).toEqual(["user", "assistant", "tool_result", "assistant"]);
  expect(await fork.entries()).toEqual(entries.slice(0, 1));
  expect([session.sandboxId, withFiles.sandboxId]).toEqual([undefined, expect.any(String)]);
  await offshoot.close();

  await using later = await open({ home, agents: [support] });
  expect(await (await later.getSession("ticket-7")).resume()).toEqual(result);
  expect(provider.requests).toHaveLength(2);
});

describe("runs", () => {
  test("one that fails resolves, and the session goes on", async () => {
    await using program = await createProgram();
    const { session, provider } = program;
    provider.reply(httpError(400, { error: { message: "Not today" } }), "Better.");
    expect(await session.prompt("One")).toMatchObject({ status: "failed", error: { code: "model_failed" } });
    expect(await session.prompt("Two")).toMatchObject({ status: "completed", text: "Better." });
  });

  test("maxTurns is the agent's, unless the prompt has its own", async () => {
    await using program = await createProgram({ maxTurns: 2, tools: [tool("spin", () => "again")] });
    const { session, provider } = program;
    provider.respond(call("spin"));
    expect((await session.prompt("One")).status).toBe("max_turns");
    expect(provider.requests).toHaveLength(2);
    await session.prompt("Two", { maxTurns: 3 });
    expect(provider.requests).toHaveLength(5);
  });

  test("prompts sent at once run in the order of the calls, and each gets its own result", async () => {
    await using program = await createProgram();
    const { session, provider } = program;
    provider.respond(({ text }) => `Heard ${text.match(/prompt \d/g).at(-1)}`);
    const slowToPrepare = [
      { type: "text", text: "prompt 1" },
      { type: "file", name: "notes.txt", data: Buffer.from("Some notes") },
    ];
    const results = await Promise.all([slowToPrepare, "prompt 2", "prompt 3"].map((each) => session.prompt(each)));
    expect(results.map(({ text }) => text)).toEqual(["Heard prompt 1", "Heard prompt 2", "Heard prompt 3"]);
    expect(provider.requests[2].text).toMatch(/Some notes.*prompt 2.*prompt 3/s);
  });

  test("entries are read by range", async () => {
    await using program = await createProgram();
    const { session, provider } = program;
    provider.respond("Yes.");
    for (const text of ["a", "b", "c"]) await session.prompt(text);
    const seqs = async (range) => (await session.entries(range)).map(({ seq }) => seq);
    expect(await seqs({ after: 4 })).toEqual([5, 6]);
    expect(await seqs({ after: 1, limit: 2 })).toEqual([2, 3]);
    expect(await seqs({ last: 2 })).toEqual([5, 6]);
    expect(await seqs({ after: 5, last: 3 })).toEqual([6]);
    for (const range of [{ after: 9 }, { limit: 0 }, { last: 0 }]) expect(await seqs(range)).toEqual([]);
  });

  test("a steering message joins the run, which goes on though its sender closes", async () => {
    await using program = await createProgram();
    const { session, provider } = program;
    const reply = gate();
    provider.reply(hang("In red.", reply.opened), "In blue.");
    const running = session.prompt("Paint it");
    await provider.received(1);
    const other = await program.openAnother();
    const { runId } = await (await other.getSession("s")).steer("Make it blue");
    await other.close();
    reply.open();
    expect(await running).toMatchObject({ status: "completed", text: "In blue.", runId });
    expect(provider.requests[1].prompt).toBe("Make it blue");
  });

  test("steering an idle session starts a run", async () => {
    await using program = await createProgram();
    program.provider.reply("Hello.");
    const events = program.session.events();
    const { runId } = await program.session.steer("Hi");
    for await (const { type } of events) if (type === "result") break;
    expect((await program.session.entries()).at(-1)).toMatchObject({ text: "Hello.", runId });
  });

  test("a stop ends the run, and hands queued prompts back", async () => {
    await using program = await createProgram();
    const { session, provider } = program;
    provider.reply(hang());
    const running = session.prompt("One");
    await provider.received(1);
    const queued = session.prompt("Two");
    expect(await session.stop()).toMatchObject({ status: "idle", cancelled: ["Two"] });
    expect((await running).status).toBe("stopped");
    expect(await queued).toMatchObject({ status: "stopped", cancelled: ["Two"] });
  });

  test("a signal stops its own run, or withdraws its own prompt", async () => {
    await using program = await createProgram();
    const { session, provider } = program;
    const first = new AbortController();
    provider.reply(hang());
    const running = session.prompt("One", { signal: first.signal });
    await provider.received(1);
    const withdrawn = await session.prompt("Two", { signal: AbortSignal.abort() });
    expect(withdrawn).toMatchObject({ status: "stopped", cancelled: ["Two"], session: { status: "running" } });
    first.abort();
    expect((await running).status).toBe("stopped");
    expect(provider.requests).toHaveLength(1);
  });

  test("a call waits for approval, which may come from a later program", async () => {
    const paid = [];
    const pay = tool("pay", ({ to }) => `Payment ${paid.push(to)}`, { schema: z.object({ to: z.string() }) });
    await using program = await createProgram({ tools: [pay, ask], approve: ["pay"] });
    const { provider } = program;
    provider.reply(call("pay", { to: "a" }), call("pay", { to: "b" }), call("ask", { question: "Who?" }), "Done.");
    expect(await program.session.prompt("Pay")).toMatchObject({ status: "waiting", question: { wants: "approval" } });
    await program.offshoot.close();
    expect(paid).toEqual([]);

    const session = await (await program.openAnother()).getSession("s");
    await expect(session.answer("Yes")).rejects.toMatchObject({ code: "bad_input" });
    await expect(session.deny({ signal: undefined })).rejects.toMatchObject({ code: "bad_input" });
    expect((await session.approve()).question.text).toBe('pay {"to":"b"}');
    expect((await session.deny("Too much")).question).toMatchObject({ wants: "answer", text: "Who?" });
    expect((await session.answer("Nobody")).status).toBe("completed");
    await expect(session.approve()).rejects.toMatchObject({ code: "refused" });
    expect(paid).toEqual(["a"]);
    const results = provider.requests.at(-1).results.map(({ text }) => text);
    expect(results).toEqual(["Payment 1", expect.stringContaining("Too much"), "Nobody"]);
  });

  test("a key gives one run, however many send it and whenever", async () => {
    await using program = await createProgram();
    const { session, provider } = program;
    const elsewhere = await (await program.openAnother()).getSession("s");
    const send = (to) => to.prompt("Ship it", { idempotencyKey: "order-12" });
    provider.reply("Shipped.", "Other.");
    const results = await Promise.all([session, session, elsewhere].map(send));
    await session.prompt("Something else");
    results.push(await send(elsewhere));
    for (const result of results) expect(result).toMatchObject({ runId: results[0].runId, text: "Shipped." });
    expect(provider.requests).toHaveLength(2);
    await expect(session.prompt("Sink it", { idempotencyKey: "order-12" })).rejects.toMatchObject({ code: "conflict" });
  });
});

describe("history", () => {
  test("a fork takes a place, a name, an agent and a model, and leaves its source alone", async () => {
    const critic = defineAgent({ name: "critic", prompt: "You find fault." });
    await using program = await createProgram({}, { agents: [critic] });
    const { session, provider } = program;
    provider.respond("Yes.");
    for (const text of ["First", "Second"]) await session.prompt(text);
    const entries = await session.entries();

    const fork = await session.fork({ before: entries[2].id, name: "other", agent: "critic", model: models.openai });
    expect([fork.name, fork.selectedText]).toEqual(["other", "Second"]);
    await fork.prompt("Instead");
    const sent = provider.requests.at(-1);
    expect(sent.protocol).toBe("openai");
    expect(sent.text).toMatch(/You find fault.*First.*Instead/s);
    expect(sent.text).not.toMatch(/Second|You help/);
    expect(await session.entries()).toEqual(entries);
    expect(await session.info()).toMatchObject({ agent: "helper", model: models.anthropic });
  });

  test("files are forked, compared, rewound and merged along with it", async () => {
    await using program = await createProgram({ tools: [write] }, { files: { a: "0\n" } });
    const { session, provider, world } = program;
    for (const content of ["1\n", "2\n"]) {
      provider.reply(call("write", { path: "a", content }), "Written.");
      await session.prompt(`Write ${content}`);
    }
    const second = (await session.entries()).findLast(({ kind }) => kind === "user");
    const fork = await session.fork({ before: second.seq });
    expect(textAt(await fork.path(), "a")).toBe("1\n");
    expect((await fork.diff({ other: session })).patch).toContain("-1\n+2\n");

    expect(await session.rewind({ before: second.seq })).toMatchObject({ changed: ["a"] });
    expect((await session.diff()).patch).toContain("-0\n+1\n");
    await session.rewind({ undo: true });
    expect(textAt(world.repo, "a")).toBe("0\n");
    expect(await session.merge()).toMatchObject({ files: ["a"], into: "main" });
    expect(textAt(world.repo, "a")).toBe("2\n");
  });

  test("without files it is rewound and compacted, and what needs files is refused", async () => {
    await using program = await createProgram();
    const { session, provider, offshoot } = program;
    provider.reply("About apples. ".repeat(200), "About pears.", "The summary.", "Yes.");
    for (const text of ["Apples", "Pears"]) await session.prompt(text);
    await session.rewind({ to: 2 });
    expect((await session.compact()).entry).toMatchObject({ kind: "compaction", seq: 3 });
    await session.prompt("Plums");
    expect(provider.requests.at(-1).text).toContain("The summary.");
    expect(provider.requests.at(-1).text).not.toMatch(/About apples|Pears/);

    for (const method of ["path", "diff", "merge", "commit", "sync"])
      await expect(session[method](), method).rejects.toMatchObject({ message: expect.stringContaining("no files") });
    expect(await offshoot.listSessions()).toHaveLength(1);
  });

  test("the command line reads and forks a session whose agent is in code, but does not run it", async () => {
    await using program = await createProgram();
    const { session, provider, world } = program;
    provider.reply("Hello.");
    await session.prompt("Hi");
    await world.json("fork", "s", "--name", "copy");
    const { code, stderr } = await world.offshoot("run", "More", "--session", "s");
    expect([code, stderr]).toEqual([1, expect.stringContaining("The agent 'helper' is defined in code")]);
    expect(await world.entries("s")).toEqual(await session.entries());
    expect(await (await program.offshoot.getSession("copy")).entries()).toEqual(await session.entries());
  });
});

describe("misuse", () => {
  test("a bad definition is refused before a home is made", async () => {
    await using world = await createWorld({ git: false });
    const home = join(world.root, "unmade");
    const one = tool("one", () => "");
    const cases = [
      [[{ name: "a", tools: [one, one] }], "two tools named 'one'"],
      [[{ name: "a", tools: [bash, tool("bash", () => "")] }], "two tools named 'bash'"],
      [[{ name: "a" }, { name: "a" }], "two agents named 'a'"],
      [[{ name: "a", tools: [one], approve: ["won"] }], "approval for 'won'"],
      [[{ name: "a", tools: [{ ...one, schema: z.string() }] }], "not an object"],
      [[{ name: "a", tools: [{ ...one, schema: { type: "object" } }] }], "cannot describe itself"],
      [[{ name: "a", tools: [{ ...one, schema: z.object({ at: z.date() }) }] }], "has no JSON Schema"],
      [[{ name: "a", tools: [{ ...one, handler: undefined }] }], "no handler"],
      [[{ name: "a", hooks: { onStart() {} } }], "no hook 'onStart'"],
      [[{ name: "a", hooks: { onPreToolUse: true } }], "not a function"],
      [[{ name: "a", model: createAnthropic() }], "not a model"],
      [[{ name: "a", model: 5 }], "not a model"],
      [[{ name: "a", maxTurns: -1 }], "maxTurns"],
      [[{}], "no name"],
    ];
    for (const [agents, words] of cases) {
      const error = await open({ home, agents }).catch((thrown) => thrown);
      expect(error, words).toBeInstanceOf(OffshootError);
      expect(error).toMatchObject({ code: "bad_input", message: expect.stringContaining(words) });
    }
    expect(existsSync(home)).toBe(false);
  });

  test("a bad call is refused before anything is stored", async () => {
    await using program = await createProgram();
    const { offshoot, session } = program;
    const create = (options) => () => offshoot.createSession({ agent: "helper", ...options });
    const cases = [
      ["not_found", create({ agent: "nobody" })],
      ["not_found", create({ thread: { mode: "fork", threadId: "none" } })],
      ["not_found", create({ sandbox: { mode: "continue", sandboxId: "none" } })],
      ["not_found", create({ repo: "/no/such/folder" })],
      ["bad_input", create({ thread: { mode: "continue" } })],
      ["bad_input", create({ sandbox: { mode: "inherit" } })],
      ["bad_input", create({ metadata: { count: 1n } })],
      ["model_unavailable", create({ model: "nowhere/model" })],
      ["not_found", () => offshoot.getSession("nothing")],
      ["bad_input", () => session.prompt(" ")],
      ["bad_input", () => session.prompt({ text: "Hi" })],
      ["bad_input", () => session.prompt([{ type: "image", data: "https://localhost/a.png" }])],
      ["bad_input", () => session.prompt("Hi", { signal: new AbortController() })],
      ["bad_input", () => session.prompt("Hi", { output: { type: "object" } })],
      ["bad_input", () => session.prompt("Hi", { idempotencyKey: "" })],
      ["not_found", () => session.prompt("Hi", { agent: "nobody" })],
      ["bad_input", () => session.entries({ last: -1 })],
      ["bad_input", () => session.fork({ at: 1, before: 1 })],
      ["not_found", () => session.fork({ at: 9 })],
      ["bad_input", () => session.rewind({})],
    ];
    for (const [index, [code, attempt]] of cases.entries()) {
      const error = await attempt().catch((thrown) => thrown);
      expect
        .soft(error, `case ${index}`)
        .toMatchObject({ name: "OffshootError", code, hint: expect.stringMatching(/./) });
    }
    expect(await offshoot.listSessions()).toMatchObject([{ name: "s", status: "idle" }]);
    expect(await session.entries()).toEqual([]);
  });

  test("closing stops a run, and all use after it is refused", async () => {
    await using program = await createProgram();
    const { offshoot, session, provider } = program;
    provider.reply(hang());
    const running = session.prompt("Hi");
    await provider.received(1);
    await Promise.all([offshoot.close(), offshoot.close()]);
    expect(await running).toMatchObject({ status: "stopped", session: { status: "idle" } });
    const uses = [() => session.prompt("Hi"), () => session.entries(), async () => session.events()];
    for (const use of [...uses, () => session.fork(), () => offshoot.createSession(), () => offshoot.getSession("s")])
      await expect(use()).rejects.toMatchObject({ code: "closed" });
  });
});
