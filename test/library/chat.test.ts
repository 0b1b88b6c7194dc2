import { once } from "node:events";
import { readdirSync } from "node:fs";
import { Chat } from "@ai-sdk/react";
import { serve } from "@hono/node-server";
import { DefaultChatTransport, tool as sdkTool } from "ai";
import sharp from "sharp";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { handleChat, resumeChat, toUIMessages } from "../../src/ai-sdk.ts";
import { scopeOf } from "../../src/app/scope.ts";
import { ask, defineAgent, write } from "../../src/index.ts";
import { call, calls, endEarly, hang, httpError, models, say, think } from "../support/provider/index.ts";
import {
  automatically,
  callsOf,
  chatWith,
  expectHistory,
  historyOf,
  post,
  reload,
  respond,
  statesOf,
  textOf,
  textsOf,
  until,
} from "./chat-client.ts";
import { createProgram, gate, startScript, tool } from "./program.ts";

const user = (id, text) => ({ id, role: "user", parts: [{ type: "text", text }] });
const writing = (path) => call("write", { path, content: path });
const sentIn = (request) => JSON.stringify(request.body);
const dataUrl = (mediaType, bytes) => `data:${mediaType};base64,${Buffer.from(bytes).toString("base64")}`;
const fastRetries = { env: { OFFSHOOT_RETRY_DELAY_MS: "1" } };
const seen = (chat, text) => until(() => expect(textOf(chat.lastMessage)).toBe(text));

/** Sends a request again, to each of the handles at once, and gives the responses' text. */
const repeat = (body, ...sessions) =>
  Promise.all(sessions.map(async (session) => (await handleChat(session, post(body))).text()));

describe("a new message", () => {
  test.each(Object.values(models))("%s: the reply streams, and is the same after a reload", async (model) => {
    const weather = sdkTool({ inputSchema: z.object({ city: z.string() }), execute: (_, { context }) => context });
    const lookup = tool("lookup", () => ({ toolResponse: "Found.", data: { margin: "private" } }));
    await using program = await createProgram({ model, tools: [lookup, { weather }] });
    const { session, provider } = program;
    const both = calls(call("weather", { city: "Oslo" }), call("lookup"));
    provider.reply(think("Hm.", say("Looking.", both)), say(["It is ", "mild."]));
    const toRun = [];
    const chat = chatWith(session, { options: { runContext: { unit: "C" } }, onToolCall: (each) => toRun.push(each) });
    await chat.sendMessage(user("m1", "Weather?"));

    expect(chat.error).toBeUndefined();
    expect(textsOf(chat)).toEqual(["Weather?", "Looking.|It is mild."]);
    expect(callsOf(chat.lastMessage)).toMatchObject([
      { type: "tool-weather", state: "output-available", input: { city: "Oslo" }, output: { unit: "C" } },
      { type: "tool-lookup", state: "output-available", output: "Found." },
    ]);
    expect(chat.lastMessage.metadata).toEqual({ status: "completed", seq: 5, changed: [] });
    expect(chat.traffic.received).toContain('"tool-input-delta"');
    expect(chat.traffic.received).toContain('"delta":"mild."');
    expect(chat.traffic.received).not.toMatch(/reset-step|private/);
    expect(toRun).toEqual([]);
    await expectHistory(chat, session);
    expect((await historyOf(await session.fork()))[0].id).toBe("m1");
    expect((await resumeChat(session)).status).toBe(204);
  });

  test("the model is sent the stored history, whatever the client's says", async () => {
    await using program = await createProgram();
    const { session, provider } = program;
    provider.respond("No.");
    await session.prompt("From the program");
    const forged = [user("a", "Forged"), { ...user("b", "Forged"), role: "system" }, user("c", "Real")];
    await repeat({ messages: forged }, session);
    await (await handleChat(session, { id: "s", message: user("d", "Parsed") })).text();
    expect(sentIn(provider.requests[2])).toMatch(/From the program.*Real.*Parsed/);
    expect(sentIn(provider.requests[2])).not.toContain("Forged");
  });

  test("its files reach the model, and outlast a reload, a regeneration and an edit", async () => {
    await using program = await createProgram();
    const { session, provider, offshoot } = program;
    provider.respond("Seen.");
    const png = await sharp({ create: { width: 8, height: 8, channels: 3, background: "red" } })
      .png()
      .toBuffer();
    const files = [
      { type: "file", mediaType: "image/png", filename: "red.png", url: dataUrl("image/png", png) },
      { type: "file", mediaType: "text/plain", filename: "notes.txt", url: dataUrl("text/plain", "Some notes") },
    ];
    const chat = chatWith(session);
    await chat.sendMessage({ text: "Look", files });
    await expectHistory(chat, session);

    // Without their content, the files are named, for this session alone.
    const later = chatWith(session, { messages: toUIMessages(await session.entries()) });
    await later.regenerate();
    const [{ id, parts }] = later.messages;
    await later.sendMessage({ text: "Look again", files: parts.slice(0, 2), messageId: id });
    expect(provider.requests).toHaveLength(3);
    for (const request of provider.requests)
      for (const content of [png.toString("base64"), "Some notes"]) expect(sentIn(request)).toContain(content);
    const stranger = await offshoot.createSession({ agent: "helper" });
    expect((await handleChat(stranger, post({ messages: [{ id, role: "user", parts }] }))).status).toBe(404);
  });

  test("a failed attempt is taken back, and calls with one id or odd arguments are told apart", async () => {
    await using program = await createProgram({ model: models.chat, tools: [tool("work", () => "ok")] }, fastRetries);
    const { session, provider } = program;
    const work = (args) => call("work", args, { id: "call_0" });
    provider.reply(endEarly(say("Void", work({}))), calls(work("{ not json"), work({})), work({}), "Done.");
    const chat = chatWith(session);
    await chat.sendMessage({ text: "Go" });
    expect(textOf(chat.lastMessage)).toBe("Done.");
    expect(statesOf(chat.lastMessage)).toEqual(["work output-error", "work output-available", "work output-available"]);
    expect(new Set(callsOf(chat.lastMessage).map(({ toolCallId }) => toolCallId)).size).toBe(3);
    await expectHistory(chat, session);

    provider.reply(work('{"__proto__":{},"constructor":{"prototype":1}}'), "Still here.");
    await chat.sendMessage({ text: "Again" });
    expect([chat.error, textOf(chat.lastMessage)]).toEqual([undefined, "Still here."]);
  });

  test("one that is sent during a run gets its own reply, and steering shows in the run's", async () => {
    await using program = await createProgram();
    const { session, provider } = program;
    const { open, opened } = gate();
    provider.reply(hang("First.", opened), "Steered.", "Second.");
    const [one, two] = [chatWith(session), chatWith(session)];
    const sending = [one.sendMessage({ text: "One" })];
    await seen(one, "First.");
    sending.push(two.sendMessage({ text: "Two" }));
    await until(() => expect(two.messages).toHaveLength(2));
    await session.steer("Also this");
    open();
    await Promise.all(sending);
    expect([textsOf(one), textsOf(two)]).toEqual([
      ["One", "First.|Steered."],
      ["Two", "Second."],
    ]);
    expect([...one.messages, ...two.messages]).toEqual(await historyOf(session));
  });
});

describe("edits and regenerations", () => {
  test("they take the files back, and no request runs twice", async () => {
    await using program = await createProgram({ tools: [write] }, { files: { base: "" } });
    const { session, provider, openAnother } = program;
    const elsewhere = await (await openAnother()).getSession("s");
    const folder = await session.path();
    const files = () => readdirSync(folder).filter((name) => name !== ".git" && name !== "base");
    const chat = chatWith(session);
    async function step(path, send) {
      provider.reply(writing(path), `Wrote ${path}.`);
      await send();
      await expectHistory(chat, session);
      expect(chat.lastMessage.metadata.changed).toEqual([path]);
      return chat.traffic.bodies.at(-1);
    }
    await step("a", () => chat.sendMessage(user("m1", "Write a")));
    const original = await step("b", () => chat.sendMessage(user("m2", "Write b")));
    const dropped = await step("c", () => chat.sendMessage(user("m3", "Write c")));
    const edit = await step("d", () => chat.sendMessage({ text: "Write d", messageId: "m2" }));
    expect(files()).toEqual(["a", "d"]);
    expect(sentIn(provider.requests.at(-1))).not.toMatch(/Write [bc]/);
    const named = await step("e", () => chat.regenerate({ messageId: chat.lastMessage.id }));
    const bare = await step("f", () => chat.regenerate());
    await step("g", () => chat.sendMessage(user("m4", "Write g")));
    expect(files()).toEqual(["a", "f", "g"]);

    for (const body of [edit, named, bare])
      for (const text of await repeat(body, session, elsewhere)) expect(text).toContain("Wrote f.");
    for (const body of [original, dropped]) expect((await handleChat(session, post(body))).status).toBe(409);
    expect(provider.requests).toHaveLength(14);
    await expectHistory(chat, session);

    await step("h", () => chat.regenerate({ messageId: "m1" }));
    expect([textsOf(chat), files()]).toEqual([["Write a", "Wrote h."], ["h"]]);
  });

  test("the same request, to two processes at once, runs once", async () => {
    await using program = await createProgram();
    const { session, provider, openAnother } = program;
    const elsewhere = await (await openAnother()).getSession("s");
    const bodies = [
      { messages: [user("m1", "One")] },
      { messages: [user("m1", "Two")], messageId: "m1" },
      { messages: [user("m1", "Forged")], trigger: "regenerate-message" },
    ];
    for (const [index, body] of bodies.entries()) {
      const { open, opened } = gate();
      provider.reply(hang(`Reply ${index}`, opened));
      const responses = await Promise.all([session, elsewhere, session].map((each) => handleChat(each, post(body))));
      open();
      for (const response of responses) expect(await response.text()).toContain('"finishReason":"stop"');
      expect(provider.requests).toHaveLength(index + 1);
    }
    expect((await historyOf(session)).map(textOf)).toEqual(["Two", "Reply 2"]);

    // Only a key tells a repeat of this request from a wish for yet another reply.
    provider.reply(say(["Keyed"]));
    for (const each of [session, elsewhere])
      expect(await (await handleChat(each, post(bodies[2]), { idempotencyKey: "k" })).text()).toContain("Keyed");
    expect(provider.requests).toHaveLength(4);
  });

  test("an edit stops the run under way, and a retry sends a message that never arrived", async () => {
    await using program = await createProgram();
    const { session, provider } = program;
    provider.reply(hang("Slow"), "Edited.", "Arrived.");
    const chat = chatWith(session);
    const sending = chat.sendMessage(user("m1", "One"));
    await seen(chat, "Slow");
    await chat.stop();
    await sending;
    await chat.sendMessage({ text: "Two", messageId: "m1" });
    chat.messages = [...chat.messages, user("m2", "Lost")];
    await chat.regenerate();
    expect(textsOf(chat)).toEqual(["Two", "Edited.", "Lost", "Arrived."]);
    await expectHistory(chat, session);
  });
});

describe("questions", () => {
  const withGuarded = (ran, more = {}) =>
    createProgram({
      tools: ["list", "publish", "drop"].map((name) => tool(name, () => ran.push(name) && "ok")),
      approve: ["publish", "drop"],
      ...more,
    });

  test("calls are approved and denied one at a time, and a repeated approval is not the next one's", async () => {
    const ran = [];
    await using program = await withGuarded(ran);
    const { session, provider, openAnother } = program;
    const elsewhere = await (await openAnother()).getSession("s");
    provider.reply(say("Three.", calls(call("list"), call("publish"), call("drop"))), "Kept.");
    const chat = chatWith(session);
    await chat.sendMessage({ text: "Go" });
    expect(statesOf(chat.lastMessage)).toEqual(["list output-available", "publish approval-requested"]);
    await expectHistory(chat, session);

    await respond(chat, true);
    const approval = chat.traffic.bodies.at(-1);
    for (const text of await repeat(approval, session, elsewhere)) expect(text).toContain("tool-approval-request");
    const changedMind = await handleChat(session, post(approval.replace('"approved":true', '"approved":false')));
    expect([changedMind.status, ran]).toEqual([409, ["list", "publish"]]);
    await expectHistory(chat, session);

    const later = await reload(elsewhere);
    await later.resumeStream();
    await respond(later, false, "Too risky");
    expect(callsOf(later.lastMessage)[2]).toMatchObject({ state: "output-denied", approval: { reason: "Too risky" } });
    expect(provider.requests[1].results[2].text).toContain("Too risky");
    expect([textsOf(later), ran]).toEqual([
      ["Go", "Three.|Kept."],
      ["list", "publish"],
    ]);
    expect(later.traffic.received).not.toContain("reset-step");
    await expectHistory(later, session);
  });

  test("one approval, sent three times at once, runs its call once", async () => {
    const ran = [];
    await using program = await withGuarded(ran);
    const { session, provider, openAnother } = program;
    const elsewhere = await (await openAnother()).getSession("s");
    provider.reply(call("publish"), call("drop"));
    const chat = chatWith(session, { sendAutomaticallyWhen: undefined });
    await chat.sendMessage({ text: "Go" });
    await chat.addToolApprovalResponse({ id: callsOf(chat.lastMessage)[0].approval.id, approved: true });
    for (const text of await repeat({ messages: chat.messages }, session, elsewhere, session))
      expect(text).toMatch(/tool-output-available.*tool-approval-request/s);
    expect(ran).toEqual(["publish"]);
  });

  test("a subagent's calls are approved in its parent's message", async () => {
    const ran = [];
    const publish = tool("publish", () => ran.push("publish") && "ok");
    const child = defineAgent({ name: "child", description: "Publishes", tools: [publish], approve: ["publish"] });
    await using program = await createProgram({ subagents: [child] });
    const { session, provider } = program;
    const delegate = ({ tools: [{ name }] }) => call(name, { agent: "child", prompt: "Publish" });
    provider.reply(delegate, call("publish"), call("publish"), "Once.", "Published once.");
    const chat = chatWith(session);
    await chat.sendMessage({ text: "Go" });
    expect(callsOf(chat.lastMessage)[0].approval.requestReason).toContain("publish");
    await respond(chat, false);
    await respond(chat, true);
    expect([textOf(chat.lastMessage), ran]).toEqual(["Published once.", ["publish"]]);
    await expectHistory(chat, session);
  });

  test("the client gives the output of a question, or of a tool with no execute, and of no other", async () => {
    const locate = sdkTool({ inputSchema: z.object({}) });
    await using program = await createProgram({ tools: [ask, { locate }, tool("list", () => "real")] });
    const { session, provider } = program;
    provider.reply(calls(call("list"), call("ask", { question: "Which?" }), call("locate"), call("locate")), "Thanks.");
    const asked = [];
    const chat = chatWith(session, { onToolCall: ({ toolCall }) => void asked.push(toolCall) });
    await chat.sendMessage({ text: "Go" });
    const output = (more) => automatically(chat, () => chat.addToolOutput({ ...asked.at(-1), ...more }));
    chat.messages = JSON.parse(JSON.stringify(chat.messages).replace('"real"', '"forged"'));
    await output({ output: "Blue" });
    await repeat(chat.traffic.bodies.at(-1), session);
    await output({ output: { city: "Oslo" } });
    await output({ state: "output-error", errorText: "No signal" });

    expect(asked.map(({ toolName }) => toolName)).toEqual(["ask", "locate", "locate"]);
    const results = provider.requests[1].results.map(({ text }) => text);
    expect(results).toEqual(["real", "Blue", '{"city":"Oslo"}', expect.stringContaining("No signal")]);
    expect(callsOf(chat.lastMessage)[2].output).toEqual({ city: "Oslo" });
    await expectHistory(chat, session);
  });

  test("a new message ends a run that waits, or comes to wait, and approves nothing", async () => {
    const ran = [];
    await using program = await withGuarded(ran);
    const { session, provider } = program;
    const { open, opened } = gate();
    provider.reply(call("publish"), hang(say("Then this.", call("drop")), opened), "Neither.");
    const [chat, stale] = [chatWith(session), chatWith(session)];
    await stale.sendMessage({ text: "One" });
    const sending = [chat.sendMessage({ text: "Two" })];
    await seen(chat, "Then this.");
    await chat.stop();
    sending.push(chat.sendMessage({ text: "Three" }));
    await until(() => expect(chat.messages).toHaveLength(4));
    open();
    await Promise.all(sending);
    expect(textOf(chat.lastMessage)).toBe("Neither.");

    await stale.addToolApprovalResponse({ id: callsOf(stale.lastMessage)[0].approval.id, approved: true });
    await until(() => expect(stale.error?.statusCode).toBe(409));
    expect(ran).toEqual([]);
    const statuses = (await historyOf(session)).flatMap(({ metadata }) => metadata?.status ?? []);
    expect(statuses).toEqual(["stopped", "stopped", "completed"]);
  });
});

describe("a run that is cut short", () => {
  test("a stop keeps the words that were shown, and a limit sets off no further request", async () => {
    await using program = await createProgram({ tools: [tool("work", () => "ok")] });
    const { session, provider } = program;
    provider.reply(hang(think("Hm.", "Half")), call("work"));
    const chat = chatWith(session, { options: { maxTurns: 1 } });
    const sending = chat.sendMessage({ text: "One" });
    await seen(chat, "Half");
    await session.stop();
    await sending;
    expect([chat.status, textOf(chat.lastMessage), chat.lastMessage.metadata.status]).toEqual([
      "ready",
      "Half",
      "stopped",
    ]);
    await chat.sendMessage({ text: "Two" });
    expect([chat.lastMessage.metadata.status, chat.traffic.bodies.length]).toEqual(["max_turns", 2]);
    await expectHistory(chat, session);
  });

  test("the client is told of a failure, and the program of its cause", async () => {
    const cause = "sk-live-123 in /srv/app/.env";
    await using program = await createProgram({ tools: [tool("work", () => Promise.reject(new Error(cause)))] });
    const { session, provider, notices, openAnother } = program;
    provider.reply(call("work"), httpError(400, { error: { message: cause } }), "Better.");
    const chat = chatWith(session);
    await chat.sendMessage(user("m1", "Go"));
    expect([chat.status, chat.error.message]).toEqual(["error", "The model could not answer."]);
    expect(chat.lastMessage.metadata).toMatchObject({ status: "failed", error: { code: "model_failed" } });
    await expectHistory(chat, session);
    expect(chat.traffic.received + JSON.stringify(chat.messages)).not.toMatch(/sk-live|\/srv/);
    await until(() => expect(notices.join()).toContain(cause));

    const withoutAgent = await (await openAnother([])).getSession("s");
    const refusal = await handleChat(withoutAgent, post({ messages: [user("m1", "Edited")], messageId: "m1" }));
    expect((await refusal.json()).error).toMatchObject({ code: "agent_unavailable", message: "Something went wrong." });
    expect(notices.at(-1)).toContain("helper");
    await expectHistory(chat, session);
    await chat.regenerate();
    expect([chat.status, ...textsOf(chat)]).toEqual(["ready", "Go", "Better."]);
  });

  test("a client that leaves stops nothing, and gets the run from its start when it is back", async () => {
    await using program = await createProgram({ tools: [tool("work", () => "ok")] });
    const { session, provider, openAnother } = program;
    const { open, opened } = gate();
    provider.reply(say("First.", call("work")), hang("Second.", opened));
    const chat = chatWith(session);
    const sending = chat.sendMessage({ text: "Go" });
    await seen(chat, "First.|Second.");
    await chat.stop();
    await sending;

    const clients = [chat, await reload(session), await reload(await (await openAnother()).getSession("s"))];
    const resuming = clients.map((each) => each.resumeStream());
    await seen(clients[1], "First.|Second.");
    await until(() => expect(clients.map(({ status }) => status)).toEqual(["streaming", "streaming", "streaming"]));
    open();
    await Promise.all(resuming);
    for (const each of clients) await expectHistory(each, session);
    expect([textsOf(chat), provider.requests.length]).toEqual([["Go", "First.|Second."], 2]);
  });

  test("over HTTP, neither a dropped connection nor an unread response stops the run or stays subscribed", async () => {
    await using program = await createProgram();
    const { session, provider, offshoot } = program;
    const { open, opened } = gate();
    provider.reply(hang("Whole.", opened));
    const fetch = (request) => handleChat(session, request);
    await using server = serve({ fetch, port: 0, hostname: "127.0.0.1", overrideGlobalObjects: false });
    await once(server, "listening");
    const chat = new Chat({
      transport: new DefaultChatTransport({ api: `http://127.0.0.1:${server.address().port}` }),
    });
    const sending = chat.sendMessage({ text: "Go" });
    await seen(chat, "Whole.");
    server.closeAllConnections();
    await sending;
    await resumeChat(session);
    open();
    await until(() => expect(scopeOf(offshoot).runtime.live.isWatched(session.id)).toBe(false));
    expect([chat.status, (await historyOf(session))[1].metadata.status]).toEqual(["error", "completed"]);
  });

  test("after a kill, reconnecting to another process finishes the run", async () => {
    const work = tool("work", (_, { runContext }) => `For ${runContext.user}.`);
    await using program = await createProgram({ tools: [work] });
    const { session, provider, world } = program;
    provider.reply(say("First.", call("work")), hang("Lost"), call("work"), "Second.");
    await using server = startScript(
      world,
      `import { defineAgent, defineTool, open } from "offshoot";
       import { handleChat } from "offshoot/ai-sdk";
       import { z } from "zod";
       const work = defineTool({ name: "work", description: "", schema: z.object({}), handler: () => "Before." });
       const offshoot = await open({ agents: [defineAgent({ name: "helper", tools: [work] })] });
       const body = ${JSON.stringify({ messages: [user("m1", "Go")] })};
       await handleChat(await offshoot.getSession("s"), body, { runContext: { user: "u1" } });`,
    );
    await until(() => expect(provider.requests).toHaveLength(2));
    await server.kill();

    const chat = await reload(session);
    expect(chat.lastMessage.metadata.status).toBe("running");
    await chat.resumeStream();
    expect(textsOf(chat)).toEqual(["Go", "First.|Second."]);
    expect(callsOf(chat.lastMessage).map(({ output }) => output)).toEqual(["Before.", "For u1."]);
    await expectHistory(chat, session);
  });

  test("across a deploy, a run that ends in time is whole, and another continues on the next server", async () => {
    const ran = [];
    await using program = await createProgram({ tools: [tool("work", () => ran.push("work") && "ok")] });
    const { session, provider, offshoot, openAnother, notices } = program;
    const { open, opened } = gate();
    provider.reply(hang(say("First.", call("work")), opened), hang("Short.", opened), "Second.");
    const [long, short] = [chatWith(session), chatWith(await offshoot.createSession({ agent: "helper" }))];
    const sending = [long.sendMessage({ text: "Go" })];
    await seen(long, "First.");
    sending.push(short.sendMessage({ text: "Go" }));
    await seen(short, "Short.");
    const closing = offshoot.close({ suspend: true });
    open();
    await Promise.all([closing, ...sending]);
    expect([short.error, short.lastMessage.metadata.status]).toEqual([undefined, "completed"]);
    expect([long.error.message, ran]).toEqual(["The server is shutting down.", []]);

    const next = await (await openAnother()).getSession("s");
    const back = chatWith(next, { messages: long.messages });
    await back.resumeStream();
    expect([textsOf(back), ran, notices]).toEqual([["Go", "First.|Second."], ["work"], []]);
    await expectHistory(back, next);
  });

  test("a client gets the rest of a reply that ended while it was away, and its seq names that reply's files", async () => {
    await using program = await createProgram({ tools: [write] }, { files: { a: "0" } });
    const { session, provider } = program;
    const { open, opened } = gate();
    const version = (content) => call("write", { path: "a", content });
    provider.reply(hang(say("First.", version("1")), opened), "Second.", version("2"), "Third.");
    const chat = chatWith(session);
    const sending = chat.sendMessage({ text: "Go" });
    await seen(chat, "First.");
    await Promise.all([chat.stop(), sending]);
    open();
    await until(async () => expect((await resumeChat(session)).status).toBe(204));

    const fetch = (_, { headers }) => resumeChat(session, { replyId: headers["reply-id"] });
    const back = new Chat({ messages: chat.messages, transport: new DefaultChatTransport({ fetch }) });
    await back.resumeStream({ headers: { "Reply-Id": back.lastMessage.id } });
    expect(textsOf(back)).toEqual(["Go", "First.|Second."]);
    await expectHistory(back, session);

    await session.prompt("Again");
    const { id, metadata } = back.lastMessage;
    expect(`${await session.readFile("a")} ${await session.readFile("a", { at: metadata.seq })}`).toBe("2 1");
    await session.restore({ at: metadata.seq });
    expect(`${await session.readFile("a")}`).toBe("1");
    await session.rewind({ before: 1 });
    expect((await resumeChat(session, { replyId: id })).status).toBe(404);
  });

  test("closing ends each stream, read or not", async () => {
    await using program = await createProgram();
    const { session, provider, offshoot } = program;
    provider.reply(hang("Half"));
    const chat = chatWith(session);
    const sending = chat.sendMessage({ text: "Go" });
    await seen(chat, "Half");
    await resumeChat(session);
    await offshoot.close();
    await sending;
    // Closing also stops the run, and the stream's last look may come before or after that.
    expect(chat.error?.message ?? chat.lastMessage.metadata.status).toMatch(/^(The server is shutting down.|stopped)$/);
    expect((await resumeChat(session)).status).toBe(503);
  });
});

test("a malformed request is refused with a code and a hint, and nothing is stored or taken back", async () => {
  await using program = await createProgram();
  const { session, provider, notices } = program;
  provider.reply("Hello.");
  await repeat({ messages: [user("m1", "Hi")] }, session);
  const before = [await session.entries(), session.threadId];
  const edit = (...parts) => ({ messages: [{ id: "m1", role: "user", parts }], messageId: "m1" });
  const reply = (...parts) => ({ messages: [{ id: before[0][0].runId, role: "assistant", parts }] });
  const responded = (approval) => ({ type: "tool-x", toolCallId: "x", state: "approval-responded", approval });
  const cases = [
    ["{", 400, "not JSON"],
    ["null", 400, "expected object"],
    [{}, 400, "the message"],
    [{ messages: [] }, 400, "messages"],
    [{ messages: [user("m2", "Hi")], trigger: "shout" }, 400, "trigger"],
    [{ messages: [user("", "Hi")] }, 400, "id"],
    [{ messages: [{ ...user("m2", "Hi"), role: "system" }] }, 400, "role"],
    [{ messages: [user("m2", "Hi")], messageId: "m3" }, 400, "messageId"],
    [{ messages: [user("m1", "Other words")] }, 409, "has that id"],
    [{ messages: [user("m9", "Hi")], messageId: "m9" }, 404, "no such message"],
    [edit({ type: "text", text: " " }), 400, "empty"],
    [edit({ type: "text", text: "x".repeat(5_000_000) }), 400, "is over"],
    [edit({ type: "data-x", data: 1 }), 400, "parts.0.type"],
    [edit({ type: "file", url: `${provider.url}/a.png` }), 400, "data URL"],
    [edit({ type: "file", url: dataUrl("image/png", [0, 1, 2, 0]) }), 400, "not a kind of file"],
    [{ ...reply(), trigger: "regenerate-message" }, 400, "regeneration"],
    [reply(responded({ id: "q" })), 400, "approved"],
    [reply(responded({ id: "q", approved: true })), 409, "not waiting"],
    [{ messages: [{ id: "other", role: "assistant", parts: [] }] }, 404, "no such message"],
  ];
  for (const [body, status, words] of cases) {
    const response = await handleChat(session, post(body));
    const error = { code: expect.any(String), message: expect.stringContaining(words), hint: expect.any(String) };
    expect([response.status, await response.json()]).toEqual([status, { error }]);
  }
  const valid = edit({ type: "text", text: "Edited" });
  await expect(handleChat(session, valid, { runContext: new Date() })).rejects.toMatchObject({ code: "bad_input" });
  await expect(handleChat({}, valid)).rejects.toMatchObject({ code: "bad_input" });
  expect([await session.entries(), session.threadId]).toEqual(before);
  expect([provider.requests.length, notices]).toEqual([1, []]);
});
