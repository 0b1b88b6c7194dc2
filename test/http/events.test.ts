import { join } from "node:path";
import sharp from "sharp";
import { expect, test } from "vitest";
import { collectGarbage } from "../../src/admin/gc.ts";
import { call, calls, hang, outOfQuota } from "../support/provider/index.ts";
import { bash, until, writeFiles } from "../support/world.ts";
import { expectShape, formOf, isIdle, listen, saidTo, sharedServer, textsOf } from "./support.ts";

const guard = `export default (api) => {
  api.on("tool_call", ({ input }) => (input.command?.includes("forbidden") ? { block: true, reason: "Not that." } : undefined));
  api.on("input", ({ text }) => (text.includes("hunter2") ? { action: "transform", text: "[removed]" } : undefined));
  for (const name of ["session_before_fork", "session_before_rewind"]) api.on(name, () => ({ cancel: true }));
};`;

const { world, server, provider, sessions, turn, heldReply } = await sharedServer(({ home }) => {
  writeFiles(home, {
    "agents/careful.yaml": "name: careful\napprove: [bash]\n",
    "agents/boss.yaml": "name: boss\nsubagents: [default]\n",
    "extensions/guard.mjs": guard,
  });
  return { maxRuns: 2 };
});

test("a message is stored, and the session running, before the 202; one during the run steers it", async () => {
  const { id } = await sessions.create();
  const held = heldReply("First.");
  const accepted = await server.request("POST", `/v1/sessions/${id}/events`, {
    type: "message",
    data: { role: "user", content: [{ type: "input_text", text: "one" }] },
  });
  expect(accepted).toMatchObject({ status: 202, json: { queued: true } });
  const { item_id, response_id } = accepted.json;
  const running = await sessions.get(id);
  expect(running).toMatchObject({
    status: "running",
    active_response_id: response_id,
    items: [{ id: item_id, response_id }],
  });

  await held.asked;
  expect(await sessions.prompt(id, "two")).toMatchObject({ response_id });
  const queued = await sessions.prompt(id, "three", { steer: false });
  expect(queued.response_id).not.toBe(response_id);
  expect(textsOf((await sessions.get(id)).items)).toEqual(["one", "two", "three"]);
  expect((await sessions.entries(id)).queued).toMatchObject([{ text: "two" }, { id: queued.item_id, text: "three" }]);

  provider.reply("Second.", "Third.");
  held.release();
  // With no pause between looks, so that an idle between the runs would be seen.
  let session = running;
  while (session.status === "running") session = await sessions.get(id);
  expectShape("GET /v1/sessions/{id}", session);
  expect(textsOf(session.items)).toEqual(["one", "First.", "two", "Second.", "three", "Third."]);
  expect(saidTo(provider.requests.at(-2))).toEqual(["one", "First.", "two"]);
  expect(session.runner_id).toBe((await server.client.runners()).data[0].runner_id);
  expect(session.total_cost_usd).toBeGreaterThan(0);
  const runs = () => server.log().filter((line) => line.event === "run" && line.session_id === id);
  await until(() => runs().length >= 2);
  expect(runs()).toMatchObject([{ run_id: response_id, status: "completed" }, { run_id: queued.response_id }]);
});

test("a message that is sent again with its idempotency key runs once", async () => {
  const { id } = await sessions.create();
  provider.reply("Once.");
  const send = (text) => sessions.prompt(id, text, { idempotencyKey: "k" });
  const [first, second] = await Promise.all([send("pay"), send("pay")]);
  await server.settled(id);
  expect([second, await send("pay")]).toEqual([first, first]);
  await expect(send("pay more")).rejects.toMatchObject({ status: 409 });
  expect(textsOf((await server.settled(id)).items)).toEqual(["pay", "Once."]);
});

test("an interrupt ends the model's call, hands queued prompts back, and leaves one marker", async () => {
  const { id } = await sessions.create();
  const held = heldReply(hang());
  held.release();
  await sessions.prompt(id, "essay");
  await held.asked;
  await sessions.prompt(id, "later", { steer: false });
  expect(await sessions.stop(id)).toEqual({ queued: false, cancelled: ["later"] });
  expect(await sessions.send(id, { type: "stop_session" })).toEqual({ queued: false, cancelled: [] });
  const { status, items } = await server.settled(id);
  expect([status, textsOf(items), items[1].data.role]).toEqual([
    "idle",
    ["essay", expect.stringContaining("interrupted")],
    "user",
  ]);
  await turn(id, "next");
  expect(provider.requests.at(-1).text).toContain("interrupted");
});

test("a failed run says why, in the session, its items and its stream", async () => {
  const { id } = await sessions.create();
  using stream = await listen(server, id);
  provider.reply(outOfQuota());
  await sessions.prompt(id, "go");
  const frames = await stream.upTo(({ status }) => status === "failed");
  expect(frames.slice(-3).map(({ type }) => type)).toEqual(["response.error", "response.failed", "session.status"]);
  const session = await server.settled(id);
  expect(session).toMatchObject({ status: "failed", last_task_error: { code: "model_failed" } });
  expect(session.items.at(-1)).toMatchObject({ type: "error", data: { source: "llm", code: "model_failed" } });
});

test("a client's tool is offered to the model for one run, and its output goes back", async () => {
  const { id } = await sessions.create();
  using stream = await listen(server, id);
  const parameters = { type: "object", properties: { city: { type: "string" } } };
  provider.reply(calls(call("weather", { city: "Oslo" }), call("weather", { city: "Lima" })), "Cold, then nothing.");
  await sessions.prompt(id, "weather?", { tools: [{ type: "function", function: { name: "weather", parameters } }] });
  const answer = (call_id, output) => sessions.send(id, { type: "function_call_output", data: { call_id, output } });
  for (const [city, output] of [
    ["Oslo", "cold"],
    ["Lima", ""],
  ]) {
    const { item } = (await stream.upTo((frame) => frame.item?.status === "action_required")).at(-1);
    expect(item).toMatchObject({ type: "function_call", name: "weather", arguments: JSON.stringify({ city }) });
    expect(await server.settled(id)).toMatchObject({ status: "waiting", pending_elicitations: [] });
    await expect(answer("nope", "x")).rejects.toMatchObject({ status: 409 });
    await answer(item.call_id, output);
  }
  await stream.upTo(isIdle);
  const { tools, results } = provider.requests.at(-1);
  expect(tools.find(({ name }) => name === "weather").schema).toMatchObject(parameters);
  expect(results.map(({ text }) => text)).toEqual(["cold", "(no output)"]);
  await turn(id, "thanks");
  expect(provider.requests.at(-1).tools.map(({ name }) => name)).not.toContain("weather");
});

test("approvals and questions are elicitations, and the first word on each stands", async () => {
  const { id } = await sessions.create({ agent_id: "careful", workspace: world.repo });
  using stream = await listen(server, id);
  provider.reply(bash("echo ran"), bash("touch never"), call("ask", { question: "Which?" }), "Fine.");
  await sessions.prompt(id, "go");
  async function asked(message) {
    const { id: _, ...request } = (await stream.upTo("response.elicitation_request")).at(-1);
    expect(request.params.message).toContain(message);
    expect(await server.settled(id)).toMatchObject({ status: "waiting", pending_elicitations: [request] });
    return request.elicitation_id;
  }
  const first = await asked("echo ran");
  await sessions.approve(id, first);
  expect((await stream.upTo("response.elicitation_resolved")).at(-1).elicitation_id).toBe(first);
  const second = await asked("touch never");
  await expect(sessions.approve(id, first)).rejects.toMatchObject({ status: 409 });
  await sessions.deny(id, second, "Too risky.");
  const third = await asked("Which?");
  await expect(sessions.approve(id, third)).rejects.toMatchObject({ status: 400 });
  await sessions.send(id, {
    type: "approval",
    data: { elicitation_id: third, action: "accept", content: { text: "B" } },
  });
  await server.settled(id);
  const results = provider.requests.at(-1).results.map(({ text }) => text);
  expect(results).toEqual(["ran", expect.stringMatching(/denied.*Too risky/), "B"]);
  expect(await sessions.files(id)).toEqual({ files: ["a"] });
});

test("an approval can add a rule, which is listed and can be revoked", async () => {
  const { id } = await sessions.create({ agent_id: "careful", workspace: world.repo });
  provider.reply(bash("echo one"), bash("echo two"), "Done.");
  await sessions.prompt(id, "go");
  const [{ elicitation_id, suggested_rule }] = (await server.settled(id)).pending_elicitations;
  expect(suggested_rule).toEqual({ tool: "bash", prefix: "echo" });
  await expect(sessions.approve(id, elicitation_id, { always: { prefix: "rm" } })).rejects.toMatchObject({
    status: 400,
  });
  await sessions.approve(id, elicitation_id, { always: true });
  await server.settled(id);
  expect(provider.requests.at(-1).results.map(({ text }) => text)).toEqual(["one", "two"]);
  expect(await sessions.allowed(id)).toEqual({ data: [suggested_rule] });
  await expect(sessions.revoke(id, { tool: "bash" })).rejects.toMatchObject({ status: 404 });
  expect(await sessions.revoke(id, suggested_rule)).toEqual({ data: [] });
});

test("uploaded files outlast a clean-up, reach the model, and can be had back", async () => {
  const { id } = await sessions.create();
  const png = await sharp({ create: { width: 4, height: 4, channels: 3, background: "red" } })
    .png()
    .toBuffer();
  const image = await sessions.upload(id, new Blob([png]), "dot.png");
  const page = await sessions.upload(id, new Blob([Buffer.from("\ufeff<script>é</script>", "utf16le")]), "päge.html");
  expectShape("POST /v1/sessions/{id}/resources/files", image);
  await collectGarbage(server.scope.runtime, {});
  const content = [
    { type: "input_text", text: "look" },
    { type: "input_image", file_id: image.id, filename: "dot.png" },
    { type: "input_file", file_id: page.id, filename: "päge.html" },
  ];
  provider.reply("Seen.");
  const { item_id } = await sessions.prompt(id, content);
  expect((await server.settled(id)).items[0].data.content).toEqual(content);
  expect(provider.requests.at(-1).images).toEqual([{ mediaType: "image/png", data: png.toString("base64") }]);
  expect(provider.requests.at(-1).text).toContain("<script>é</script>");
  expect(Buffer.from(await (await sessions.attachment(id, item_id, 0)).arrayBuffer())).toEqual(png);
  const { headers } = await server.request("GET", `/v1/sessions/${id}/entries/${item_id}/attachments/1`);
  expect(headers.get("content-type")).toBe("text/plain; charset=utf-8");
  expect(headers.get("content-security-policy")).toContain("sandbox");

  const upload = async (bytes) =>
    (await server.request("POST", `/v1/sessions/${id}/resources/files`, formOf({ file: new Blob([bytes]) }))).status;
  expect([await upload("\x7fELF\0\0\0\0"), await upload("x".repeat(600_000)), await upload("")]).toEqual([
    415, 413, 400,
  ]);
  await expect(sessions.prompt((await sessions.create()).id, content)).rejects.toMatchObject({ status: 400 });
});

test("compact has the model summarise, and shows as an item", async () => {
  const { id } = await sessions.create();
  for (const text of ["one", "two"]) await turn(id, `${text} ${"word ".repeat(200)}`);
  provider.reply("The gist.");
  expect(await sessions.compact(id)).toEqual({ queued: false });
  const { items } = await sessions.get(id);
  expect(items.at(-1)).toMatchObject({ type: "compaction", data: { summary: expect.stringContaining("The gist.") } });
  expect(items.map((item) => item.id)).toContain(items.at(-1).data.last_item_id);
});

test("runs past the limit wait their turn as running, and can be stopped while they wait", async () => {
  const [a, b, c, d] = await Promise.all([1, 2, 3, 4].map(async () => (await sessions.create()).id));
  const before = provider.requests.length;
  const held = [];
  for (const id of [a, b]) {
    held.push(heldReply("Done."));
    await sessions.prompt(id, "hold");
    await held.at(-1).asked;
  }
  for (const id of [c, d]) await sessions.prompt(id, id);
  expect(await sessions.get(c)).toMatchObject({ status: "running", interrupted: false });
  expect(await sessions.stop(c)).toMatchObject({ cancelled: [c] });
  expect(await sessions.entries(d)).toMatchObject({ entries: [], queued: [{ text: d }] });

  provider.reply("At last.");
  held[0].release();
  expect(textsOf((await server.settled(d)).items)).toEqual([d, "At last."]);
  held[1].release();
  await server.settled(b);
  expect(provider.requests.slice(before).map(({ prompt }) => prompt)).toEqual(["hold", "hold", d]);
});

test("a subagent's session is its parent's child", async () => {
  const { id } = await sessions.create({ agent_id: "boss" });
  await turn(id, "delegate", call("subagent", { agent: "default", prompt: "help" }), "Helped.");
  expect((await sessions.children(id)).data).toMatchObject([{ parent_session_id: id, status: "idle" }]);
});

test("extensions change prompts, and veto calls, forks and rewinds", async () => {
  const { id } = await sessions.create({ workspace: join(world.repo, ".") });
  await turn(id, "my password is hunter2", bash("touch forbidden"));
  expect(provider.requests.at(-1).text).not.toContain("my password");
  expect(provider.requests.at(-1).results[0].text).toContain("Not that.");
  expect(await sessions.files(id)).toEqual({ files: ["a"] });
  const before = [await sessions.list({ limit: 100 }), await sessions.entries(id)];
  for (const attempt of [() => sessions.fork(id), () => sessions.rewind(id, { to: 1 })])
    await expect(attempt()).rejects.toMatchObject({ status: 409, reason: "cancelled" });
  expect([await sessions.list({ limit: 100 }), await sessions.entries(id)]).toEqual(before);
});
