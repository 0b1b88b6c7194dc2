import { once } from "node:events";
import { get } from "node:http";
import fc from "fast-check";
import { expect, test } from "vitest";
import { createClient } from "../../src/client.ts";
import { open } from "../../src/index.ts";
import { maxBacklogChars } from "../../src/runs/events/ordering.ts";
import { gate } from "../runs/support.ts";
import { call, calls, cutSocket, hang, models, say, think } from "../support/provider/index.ts";
import { bash, until } from "../support/world.ts";
import { expectShape, isIdle, listen, sharedServer, textsOf } from "./support.ts";

const { world, server, provider, sessions, turn, heldReply } = await sharedServer();
const typesOf = (frames) => frames.map(({ type }) => type);
const textIn = (frames) =>
  frames.flatMap(({ type, delta }) => (/^(response.output_)?text/.test(type) ? delta : [])).join("");
/** The first frame has an id too, which says where the stream begins. */
const storedIn = (frames) => frames.filter(({ id, type }) => id && type !== "session.heartbeat");

test("a run is streamed in order: its input, deltas, items, and its end", async () => {
  const { id } = await sessions.create({ workspace: world.repo });
  using stream = await listen(server, id);
  provider.reply(think("?", bash("echo out")), say(["Hel", "lo."]));
  const { response_id } = await sessions.prompt(id, "go");
  const frames = await stream.upTo(isIdle);
  expect(
    frames.map((frame) => [frame.type, frame.status ?? frame.item?.type ?? frame.delta ?? ""].join(" ").trim()),
  ).toEqual([
    "session.heartbeat",
    "session.status running",
    "session.input.consumed",
    "response.created",
    "response.in_progress",
    "response.reasoning_text.delta ?",
    "response.output_item.done reasoning",
    "response.output_item.done function_call",
    "response.function_call_output.delta out",
    "response.output_item.done function_call_output",
    "response.output_text.delta Hel",
    "response.output_text.delta lo.",
    "response.output_item.done message",
    "response.completed",
    "session.status idle",
  ]);
  expect(frames.at(-2).response).toMatchObject({ id: response_id, status: "completed", model: "default" });
  expect(new Set(frames.flatMap((frame) => frame.call_id ?? frame.item?.call_id ?? [])).size).toBe(1);
  expect(frames.flatMap(({ item }) => item ?? [])).toEqual((await sessions.items(id)).data.slice(1));
});

test("a reply with no deltas gets one, and a retry says that those before it are void", async () => {
  const { id } = await sessions.create({ model_override: models.openai });
  using stream = await listen(server, id);
  provider.reply(cutSocket("Half"), say("Whole.", { noDeltas: true }));
  await sessions.prompt(id, "go");
  expect((await stream.upTo("response.retry")).at(-1)).toMatchObject({ source: "llm", attempt: 1 });
  expect(textIn(await stream.upTo(isIdle))).toBe("Whole.");
});

test("a run that is steered during its last reply completes once", async () => {
  const { id } = await sessions.create();
  using stream = await listen(server, id);
  const held = heldReply("Almost.");
  await sessions.prompt(id, "go");
  await held.asked;
  await sessions.prompt(id, "also this");
  provider.reply("Both.");
  held.release();
  const types = typesOf(await stream.upTo(isIdle));
  expect(types.filter((type) => /created|completed/.test(type))).toEqual(["response.created", "response.completed"]);
  expect(types.at(-2)).toBe("response.completed");
});

test("Last-Event-ID goes on from any frame, with no gap and no repeat", async () => {
  const { id } = await sessions.create();
  using live = await listen(server, id);
  provider.reply(think("Hm.", { text: "Two calls.", ...calls(call("x"), call("ask", { question: "Sure?" })) }));
  await sessions.prompt(id, "one");
  const question = (await server.settled(id)).pending_elicitations[0];
  provider.reply("Done.");
  await sessions.answer(id, question.elicitation_id, "Yes.");
  await server.settled(id);
  const held = heldReply(hang());
  held.release();
  await sessions.prompt(id, "two");
  await held.asked;
  await sessions.stop(id);
  const [heartbeat, ...rest] = await live.upTo("response.cancelled");
  const all = [heartbeat, ...storedIn(rest)];
  expect(all.length).toBeGreaterThan(18);
  for (const [index, frame] of all.slice(0, -1).entries()) {
    using again = await listen(server, id, { lastEventId: frame.id });
    expect(storedIn(await again.upTo("response.cancelled"))).toEqual(all.slice(index + 1));
  }
  const bad = await server.request("GET", `/v1/sessions/${id}/stream`, undefined, { "last-event-id": "nope" });
  expect(bad.status).toBe(400);
});

test("a reader who comes in the middle of a reply gets its past, and then the text so far", async () => {
  const { id } = await sessions.create();
  await turn(id, "earlier");
  using early = await listen(server, id, { query: "?format=entries" });
  const { open, opened } = gate();
  provider.reply(hang(say(["So ", "far"]), opened));
  await sessions.prompt(id, "go");
  await early.upTo(({ delta }) => delta === "far");
  await sessions.prompt(id, "next", { steer: false });

  using late = await listen(server, id, { query: "?format=entries&after=1" });
  expect(await late.upTo("text")).toMatchObject([
    { type: "session.heartbeat" },
    { type: "open" },
    { entry: { seq: 2, text: "Done: earlier" } },
    { entry: { seq: 3, text: "go" } },
    { session: { status: "running" }, queued: [{ text: "next" }] },
    { delta: "So far" },
  ]);
  provider.reply("Next.");
  open();
  const frames = await late.upTo(isIdle);
  expect(frames.flatMap(({ entry }) => entry ?? [])).toEqual((await sessions.entries(id, { after: 3 })).entries);
});

test("a stream tells of a rewind, also to one who was away, and ends with its session", async () => {
  const { id } = await sessions.create();
  for (const text of ["one", "two"]) await turn(id, text);
  const { entries } = await sessions.entries(id);
  const frames = [];
  const following = (async () => {
    for await (const frame of sessions.follow(id, { after: 4 })) frames.push(frame);
  })();
  await until(() => frames.some(isIdle));
  await sessions.rewind(id, { to: 2 });
  await turn(id, "other");
  const story = (all) => all.flatMap(({ type, seq, entry }) => (type === "rewound" ? seq : (entry?.text ?? [])));
  using away = await listen(server, id, { query: "?format=entries", lastEventId: entries[3].id });
  expect(story(await away.upTo("session"))).toEqual([2, "other", "Done: other"]);
  await until(() => story(frames).length === 3);
  await sessions.remove(id);
  await following;
  expect([...story(frames), frames.at(-1).type]).toEqual([2, "other", "Done: other", "removed"]);
});

test("the client connects again by itself, and misses nothing", async () => {
  const { id } = await sessions.create();
  // Every connection is cut in the middle of its fourth frame.
  const unreliable = async (url, options) => {
    let text = "";
    const cut = new TransformStream({
      transform(chunk, controller) {
        text += Buffer.from(chunk);
        const frames = text.split("\n\n");
        if (frames.length <= 3) return;
        controller.enqueue(Buffer.from(`${frames.slice(0, 3).join("\n\n")}\n\nevent: ha`));
        controller.terminate();
      },
    });
    return new Response((await fetch(url, options)).body.pipeThrough(cut));
  };
  const texts = [];
  let drops = 0;
  const client = createClient({ url: server.url, token: server.token, fetch: unreliable });
  await turn(id, "one");
  await turn(id, "two");
  for await (const frame of client.sessions.follow(id, { after: 0, onDisconnect: () => drops++ }))
    if (frame.type === "entry" && texts.push(frame.entry.text) === 4) break;
  expect([texts, drops]).toEqual([["one", "Done: one", "two", "Done: two"], 3]);
  await expect(sessions.stream("nope").next()).rejects.toMatchObject({ name: "ApiError", status: 404 });
});

test("a reader that takes nothing is dropped, and holds nothing once it is gone", async () => {
  const { id } = await sessions.create();
  const headers = { authorization: `Bearer ${server.token}` };
  const [response] = await once(get(`${server.url}/v1/sessions/${id}/stream`, { headers }), "response");
  response.on("error", () => {}).pause();
  const { live } = server.scope.runtime;
  await until(() => live.isWatched(id));
  // The system's own buffers take some first.
  const delta = "x".repeat(maxBacklogChars / 4);
  await until(() => live.announce(id, { type: "reasoning", delta }).then(() => !live.isWatched(id)));
  expect(response.complete).toBe(false);
  response.destroy();
});

test("one stream tells which sessions another program has changed", async () => {
  const changes = server.client.changes();
  const next = async (fits) => {
    for (let frame = (await changes.next()).value; !fits(frame); ) frame = (await changes.next()).value;
  };
  await next(({ type }) => type === "open");
  await using other = await open({ env: world.env });
  const session = await other.createSession();
  await next(({ session_ids }) => session_ids?.includes(session.id));
  await changes.return();
});

test("any page of items or entries is that slice of the whole", async () => {
  const { id } = await sessions.create();
  for (const text of ["one", "two", "three"])
    await turn(id, text, think("Hm.", { text: "Calls.", ...calls(call("x"), call("y"), call("z")) }));
  const held = heldReply("Done.");
  await sessions.prompt(id, "four");
  await held.asked;
  for (const text of ["five", "six"]) await sessions.prompt(id, text);
  const whole = await sessions.items(id);
  expectShape("GET /v1/sessions/{id}/items", whole);
  expect([whole.data.length, textsOf(whole.data.slice(-3))]).toEqual([33, ["four", "five", "six"]]);

  const place = fc.option(fc.nat(32), { nil: undefined, freq: 3 });
  const query = fc.tuple(fc.integer({ min: 1, max: 12 }), fc.constantFrom("asc", "desc"), place, place);
  const property = fc.asyncProperty(query, async ([limit, order, after, before]) => {
    const all = order === "asc" ? whole.data : whole.data.toReversed();
    const range = all.slice((after ?? -1) + 1, before);
    const data = before !== undefined && after === undefined ? range.slice(-limit) : range.slice(0, limit);
    const page = await sessions.items(id, { limit, order, after: all[after]?.id, before: all[before]?.id });
    expect([page.data, page.has_more, page.last_id]).toEqual([data, range.length > limit, data.at(-1)?.id ?? null]);
  });
  await fc.assert(property, { seed: 6, numRuns: 100 });

  const seqs = async (range) => {
    const { entries, has_more } = await sessions.entries(id, range);
    return [entries.map(({ seq }) => seq), has_more];
  };
  expect(await seqs({ limit: 2 })).toEqual([[18, 19], true]);
  expect(await seqs({ limit: 2, before: 3 })).toEqual([[1, 2], false]);
  expect(await seqs({ limit: 2, after: 16 })).toEqual([[17, 18], true]);
  expect(await seqs({ at: "2" })).toEqual([[1, 2], false]);
  await sessions.stop(id);
  held.release();
});
