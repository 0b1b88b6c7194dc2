import { describe, expect, test } from "vitest";
import { z } from "zod";
import { gate } from "../library/program.ts";
import { call, calls, hang, models, say, tooLong } from "../support/provider/index.ts";
import { textAt, until, write } from "../support/world.ts";
import { createHosted, never, on, recorder } from "./hosted.ts";

const echo = (text, id = undefined) => call("echo", { text }, { id });
const oops = () => Promise.reject(new Error("Oops"));
const watched = "agent_start turn_start message_update message_end turn_end agent_end agent_settled".split(" ");
const all = ["input", "before_agent_start", "context", "tool_call", "tool_result", ...watched];

test("a run's events come in order, with what happened", async () => {
  const { extension, events } = recorder(all);
  await using hosted = await createHosted([on({ input: () => ({}) }), extension]);
  hosted.provider.reply(echo("x", "c1"), say(["Do", "ne."]));
  const { usage } = await hosted.host.session.prompt("Go");
  const stored = (await hosted.host.session.entries()).map((entry) => ({ type: "message_end", entry }));
  const about = { toolName: "echo", toolCallId: "c1", input: { text: "x" } };
  const request = { type: "context", purpose: "reply", messages: expect.any(Array) };
  expect(events).toEqual([
    { type: "input", text: "Go", source: "user" },
    stored[0],
    { type: "before_agent_start", prompt: "Go", systemPrompt: hosted.provider.requests[0].system },
    { type: "agent_start" },
    { type: "turn_start", turn: 1 },
    request,
    stored[1],
    { type: "tool_call", ...about },
    { type: "tool_result", ...about, content: "x", isError: false },
    stored[2],
    { type: "turn_end", turn: 1, toolCallCount: 1, changed: [], changedLocal: [], usage: stored[1].entry.usage },
    { type: "turn_start", turn: 2 },
    request,
    { type: "message_update", kind: "text", delta: "Do" },
    { type: "message_update", kind: "text", delta: "ne." },
    stored[3],
    { type: "turn_end", turn: 2, toolCallCount: 0, changed: [], changedLocal: [], usage: stored[3].entry.usage },
    { type: "agent_end", exitReason: "completed", turns: 2, usage },
    { type: "agent_settled" },
  ]);
});

describe("answers", () => {
  test("input changes or swallows a prompt, and what was typed is stored nowhere", async () => {
    const input = ({ text }) =>
      text === "ping" ? { action: "handled" } : { action: "transform", text: text.replace("secret", "…") };
    await using hosted = await createHosted([on({ input })]);
    const { host, provider } = hosted;
    expect(await host.session.prompt("ping")).toMatchObject({ status: "completed", runId: null });
    await host.session.prompt("It is secret");
    expect(provider.requests.map(({ prompt }) => prompt)).toEqual(["It is …"]);
    expect(await hosted.thread()).toEqual(["user: It is …", "assistant: Done."]);
    expect((await host.session.info()).title).toBe("It is …");
  });

  test("before_agent_start changes the system prompt for one run, and adds a message once", async () => {
    const adding = (word) =>
      on({
        before_agent_start: ({ prompt, systemPrompt }) =>
          prompt === "One" && { systemPrompt: `${systemPrompt} ${word}`, message: `Note ${word}` },
      });
    await using hosted = await createHosted([adding("A"), adding("B")]);
    const { host, provider } = hosted;
    provider.reply(echo("x"));
    await host.session.prompt("One");
    await host.session.prompt("Two");
    expect(provider.requests.map(({ system }) => system.endsWith(" A B"))).toEqual([true, true, false]);
    expect(provider.requests.map(({ text }) => text.match(/Note \w/g))).toEqual(Array(3).fill(["Note A", "Note B"]));
  });

  test("context changes each request, that for a summary too, and nothing that is stored", async () => {
    const purposes = [];
    function context({ messages, purpose }) {
      purposes.push(purpose);
      return { messages: JSON.parse(JSON.stringify(messages).replaceAll("hunter2", "[hidden]")) };
    }
    await using hosted = await createHosted([on({ context })]);
    const { host, provider } = hosted;
    await host.session.prompt("It is hunter2");
    await host.session.prompt("Again");
    await host.session.compact();
    expect(purposes).toEqual(["reply", "reply", "summary"]);
    expect(provider.requests.map(({ text }) => text.match(/hunter2|\[hidden]/g))).toEqual(Array(3).fill(["[hidden]"]));
    expect((await hosted.thread())[0]).toBe("user: It is hunter2");
  });

  test.each([
    ["tool_call", "blocks", () => ({ block: true, reason: "No." }), [], /^Blocked: No\.$/, true],
    ["tool_call", "throws", oops, [], /^Blocked: an extension failed \(Oops\)/, true],
    ["tool_call", "changes the input", () => ({ input: { text: "y" } }), ["y"], /^y$/, false],
    ["tool_call", "spoils the input", () => ({ input: { text: 1 } }), [], /invalid/, true],
    ["tool_result", "changes it", ({ content }) => ({ content: `${content}!`, isError: true }), ["x"], /^x!$/, true],
    ["tool_result", "throws", oops, ["x"], /result is withheld/, true],
  ])("%s that %s", async (name, _, handler, ran, text, isError) => {
    await using hosted = await createHosted([on({ [name]: handler })]);
    const { host, provider, echoed } = hosted;
    provider.reply(echo("x"));
    expect((await host.session.prompt("Go")).status).toBe("completed");
    expect(echoed).toEqual(ran);
    const [sent] = provider.requests[1].results;
    expect([sent.text, Boolean(sent.isError)]).toEqual([expect.stringMatching(text), isError]);
    expect((await host.session.entries())[2]).toMatchObject({ text: sent.text, isError });
  });

  test("a subagent is guarded too, and its extensions end with the host's", async () => {
    const ended = [];
    const guard = on({
      tool_call: ({ toolName }) => ({ block: toolName === "echo" }),
      session_shutdown: (_, ctx) => ended.push(ctx.sessionId),
    });
    await using hosted = await createHosted([guard]);
    const { host, provider, echoed } = hosted;
    provider.reply(call("subagent", { agent: "inner", prompt: "Echo" }), echo("x"));
    await host.session.prompt("Go");
    expect(provider.requests[2]).toMatchObject({ prompt: "Echo", results: [{ isError: true }] });
    expect(echoed).toEqual([]);
    const [child] = await host.session.children();
    await host.dispose();
    expect(ended).toEqual([host.session.id, child.id]);
  });

  test("a compaction is cancelled, or given its summary", async () => {
    const answers = [{ cancel: true }, { summary: "In short." }];
    const { extension, events } = recorder(["session_before_compact", "session_compact"]);
    await using hosted = await createHosted([extension, on({ session_before_compact: () => answers.shift() })]);
    const { host, provider } = hosted;
    await host.session.prompt("One");
    await expect(host.session.compact()).rejects.toMatchObject({ code: "cancelled" });
    provider.reply(tooLong());
    expect((await host.session.prompt("Two")).status).toBe("completed");
    expect(events).toMatchObject([
      { reason: "command" },
      { reason: "too_long", entries: expect.arrayContaining([expect.objectContaining({ text: "One" })]) },
      { type: "session_compact", entry: { kind: "compaction", text: "In short." } },
    ]);
    expect(provider.requests.map(({ text }) => text.includes("In short."))).toEqual([false, false, true]);
  });

  test("a rewind is cancelled, or the model is told what was left behind", async () => {
    let cancel = true;
    const session_before_rewind = ({ entries }) => ({ cancel, summary: `Tried ${entries[0].text}.` });
    await using hosted = await createHosted([on({ session_before_rewind })]);
    const { host, provider } = hosted;
    await host.session.prompt("One");
    await expect(host.session.rewind({ before: 1 })).rejects.toMatchObject({ code: "cancelled" });
    expect(await hosted.thread()).toHaveLength(2);
    cancel = false;
    await host.session.rewind({ before: 1 });
    await host.session.prompt("Two");
    expect(provider.requests[1].messages).toHaveLength(1);
    expect(provider.requests[1].text).toContain("Tried One.");
  });
});

describe("a handler that goes wrong", () => {
  test("watchers that throw are reported, and the run and the other watchers go on", async () => {
    const { extension, events } = recorder(watched);
    await using hosted = await createHosted([on(Object.fromEntries(watched.map((name) => [name, oops]))), extension]);
    expect((await hosted.host.session.prompt("Go")).status).toBe("completed");
    expect(new Set(events.map(({ type }) => type))).toEqual(new Set(watched));
    expect(hosted.notices).toEqual(events.map(({ type }) => expect.stringContaining(`its ${type} handler: Oops`)));
  });

  test.each(["input", "before_agent_start", "context"])("%s that throws fails the run, unsent", async (name) => {
    await using hosted = await createHosted([on({ [name]: oops })]);
    const error = { code: "extension_failed", message: expect.stringContaining(`${name} handler: Oops`) };
    expect(await hosted.host.session.prompt("Go")).toMatchObject({ status: "failed", error });
    expect(hosted.provider.requests).toEqual([]);
  });

  test("a prompt that input threw on is not sent with the next one either", async () => {
    await using hosted = await createHosted([on({ input: ({ text }) => text.includes("hunter2") && oops() })]);
    await hosted.host.session.prompt("It is hunter2");
    await hosted.host.session.prompt("Again");
    expect(hosted.provider.requests.map(({ text }) => text.includes("hunter2"))).toEqual([false]);
  });

  test.concurrent.each(all)("%s that hangs does not keep the session from stopping", async (name) => {
    const entered = gate();
    await using hosted = await createHosted([on({ [name]: () => entered.open() ?? never() })]);
    const { session } = hosted.host;
    hosted.provider.reply({ ...echo("x"), text: Array(100).fill("word ") });
    const running = session.prompt("Go");
    await entered.opened;
    await session.stop();
    expect((await running).status).toBe(/agent_(end|settled)/.test(name) ? "completed" : "stopped");
    expect((await session.info()).status).toBe("idle");
  });

  test.concurrent("nor does an agent_end that hangs after the stop", async () => {
    await using hosted = await createHosted([on({ agent_end: never })]);
    hosted.provider.reply(hang());
    const running = hosted.host.session.prompt("Go");
    await hosted.provider.received(1);
    await hosted.host.session.stop();
    expect((await running).status).toBe("stopped");
  });
});

describe("api", () => {
  test.each(Object.values(models))("appendEntry works at every point of a run, and %s is sent none", async (model) => {
    const names = ["session_start", ...all];
    const mark = ({ type }, _, api) => void api.appendEntry("mark", `@${type}`);
    await using hosted = await createHosted([on(Object.fromEntries(names.map((name) => [name, mark])))], { model });
    const { host, provider, notices } = hosted;
    provider.reply(calls(echo("x"), echo("y")));
    expect(await host.session.prompt("Go")).toMatchObject({ status: "completed", text: "Done." });
    const marks = (await host.session.entries()).filter(({ customType }) => customType === "mark");
    expect(new Set(marks.map(({ data }) => data.slice(1)))).toEqual(new Set(names));
    expect(provider.requests.map(({ results }) => results.map(({ text }) => text))).toEqual([[], ["x", "y"]]);
    expect(JSON.stringify(provider.requests[1].body)).not.toMatch(/@(tool|turn|agent|session)/);
    expect(notices).toEqual([]);
  });

  test("what is appended forks and rewinds with the thread, and can be labelled", async () => {
    const counts = [];
    const counter = (api) => {
      const read = async (ctx) => (await ctx.entries()).findLast(({ kind }) => kind === "custom");
      api.on("session_start", async (_, ctx) => counts.push((await read(ctx))?.data));
      api.registerCommand("count", {
        async handler(label, ctx) {
          await api.appendEntry("count", ((await read(ctx))?.data ?? 0) + 1);
          await api.setLabel((await read(ctx)).seq, label);
        },
      });
    };
    await using hosted = await createHosted([counter]);
    const { host } = hosted;
    for (const text of ["/count one", "Go", "/count two", "Go", "/count three"]) await host.session.prompt(text);
    await host.fork((await host.session.getUserMessagesForForking())[1].entryId);
    await host.session.rewind({ to: "one" });
    await host.reload();
    expect(counts).toEqual([undefined, 2, 1]);
  });

  test.each(["session_start", "turn_start", "agent_end", "agent_settled", "session_compact"])(
    "sendUserMessage from %s gets a run of its own",
    async (name) => {
      let isSent = false;
      function send(_event, _ctx, api) {
        if (!isSent) void api.sendUserMessage("More");
        isSent = true;
      }
      const { extension, events } = recorder(["input"]);
      await using hosted = await createHosted([on({ [name]: send }), extension]);
      const { session } = hosted.host;
      await session.prompt("Go");
      if (name === "session_compact") await session.compact();
      const replies = async () => (await session.entries()).filter(({ kind }) => kind === "assistant");
      await until(async () => (await replies()).length === 2);
      expect(new Set((await replies()).map(({ runId }) => runId)).size).toBe(2);
      expect(events.filter(({ source }) => source === "extension")).toMatchObject([{ text: "More" }]);
    },
  );

  test("agent_settled waits for the prompts that are queued", async () => {
    const { extension, events } = recorder(["agent_end", "agent_settled"]);
    const queue = on({ input: ({ source }, _, api) => source === "user" && api.sendUserMessage("More") });
    await using hosted = await createHosted([queue, extension]);
    await hosted.host.session.prompt("Go");
    await until(() => events.length === 3);
    expect(events.map(({ type }) => type)).toEqual(["agent_end", "agent_end", "agent_settled"]);
  });

  test("a registered tool is offered, in place of the agent's own of that name", async () => {
    const tool = { name: "echo", description: "Shouts", schema: z.object({ text: z.string() }) };
    const handler = ({ text }) => text.toUpperCase();
    await using hosted = await createHosted([(api) => api.registerTool({ ...tool, handler })]);
    hosted.provider.reply(echo("x"));
    await hosted.host.session.prompt("Go");
    const { tools, results } = hosted.provider.requests[1];
    expect(tools.filter(({ name }) => name === "echo")).toMatchObject([{ description: "Shouts" }]);
    expect(results).toMatchObject([{ text: "X" }]);
  });

  test.each([
    [(api) => api.on("tool_calls", () => {}), /no event 'tool_calls'.*tool_call/],
    [(api) => api.on("input"), /not a function/],
    [(api) => api.registerCommand("/a", { handler() {} }), /not a command/],
    [(api) => api.registerCommand(undefined, { handler() {} }), /not a command/],
    [(api) => api.registerProvider("a", {}), /not a provider/],
    [(api) => api.registerProvider("a", "http://localhost"), /not a provider/],
    [(api) => api.appendEntry("early"), /no session yet/],
  ])("misuse %# is refused, and no session is made", async (extension, message) => {
    await using hosted = await createHosted([]);
    await expect(hosted.offshoot.createHost({ agent: "main", extensions: [extension] })).rejects.toThrow(message);
    expect(await hosted.offshoot.listSessions()).toHaveLength(1);
  });
});

test("ctx has the session's folder, and the program's way to ask; with none, the answer is no", async () => {
  const seen = [];
  async function turn_end({ changed }, { cwd, exec, ui }) {
    if (changed.length === 0) return;
    seen.push(changed, textAt(cwd, "a"), await exec("cat a; exit 3"));
    seen.push(await ui.confirm("Sure?"), await ui.input("Name?"), await ui.select("Which?", ["p", "q"]));
    ui.notify("Hello");
  }
  const ui = { select: async (_, options) => options[1] };
  await using hosted = await createHosted([on({ turn_end })], { files: { a: "0" }, ui });
  hosted.provider.reply(write("a", "1"));
  await hosted.host.session.prompt("Go");
  expect(seen).toEqual([["a"], "1", { exitCode: 3, output: "1" }, false, undefined, "q"]);
  expect(hosted.notices).toEqual(["Hello"]);
});
