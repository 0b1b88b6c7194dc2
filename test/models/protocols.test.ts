import { describe, expect, test } from "vitest";
import { callsOf, textOf } from "../../src/core/entries.ts";
import { call, calls, cutOff, models, say, think } from "../support/provider/index.ts";
import { attachment, converse, note, reply, result, toolCall, user } from "./support.ts";

describe.each(Object.values(models))("%s", (id) => {
  test("a run of reasoning, calls and text goes there and back", async () => {
    await using chat = await converse(id);
    chat.add(user("List the files"));
    const first = await chat.turn(
      think("I should look.", {
        ...calls(call("bash", { command: "ls" }), call("bash", { command: "pwd" })),
        text: "On it.",
      }),
    );
    chat.add(result(1, "/here"), result(0, "a.txt"));
    const second = await chat.turn("There is one.");

    expect(first).toMatchObject({ kind: "assistant", model: id, finish: "stop" });
    expect(first.parts.map((part) => part.type)).toEqual(["reasoning", "text", "tool_call", "tool_call"]);
    expect(callsOf(first).map((each) => JSON.parse(each.input))).toEqual([{ command: "ls" }, { command: "pwd" }]);
    expect(textOf(second)).toBe("There is one.");
    expect(chat.shown("text").join("")).toBe("On it.There is one.");
    expect(chat.shown("reasoning").join("")).toBe("I should look.");

    const sent = chat.requests[1];
    expect(sent.system).toBe("You are a test.");
    expect(sent.tools).toMatchObject([{ name: "bash", schema: { required: ["command"] } }]);
    expect(sent.reasoning).toEqual(["I should look."]);
    expect(sent.results).toMatchObject([
      { id: callsOf(first)[0].id, text: "a.txt" },
      { id: callsOf(first)[1].id, text: "/here" },
    ]);
    expect(sent.maxOutputTokens).toBeGreaterThan(4_096);
    expect(chat.refusals).toEqual([]);
  });

  test("usage counts cached input within the input", async () => {
    await using chat = await converse(id);
    chat.add(user("Hello"));
    const { usage } = await chat.turn(say("Hi", { usage: { input: 1_000, cacheRead: 600, output: 50 } }));
    expect(usage).toMatchObject({ inputTokens: 1_000, cacheReadTokens: 600, outputTokens: 50 });
    expect(usage.costUsd === null).toBe(!chat.model.priced);
  });

  test.each([
    ["length", "length"],
    // Responses gives a reason only for a reply that is incomplete.
    ["unknown", id === models.openai ? "length" : "stop"],
  ])("a reply that ends with %s is kept as %s", async (finish, kept) => {
    await using chat = await converse(id);
    chat.add(user("Hello"));
    expect(await chat.turn(say("So far", { finish }))).toMatchObject({ finish: kept, parts: [{ text: "So far" }] });
  });

  test("text that came with no deltas is kept, and shown once", async () => {
    await using chat = await converse(id);
    chat.add(user("Hello"));
    expect(textOf(await chat.turn(say("All at once.", { noDeltas: true })))).toBe("All at once.");
    expect(chat.shown("text").join("")).toBe("All at once.");
  });

  test("blank text, an empty result and a reply of reasoning alone do not spoil later requests", async () => {
    await using chat = await converse(id);
    chat.add(user("Go"));
    await chat.turn(call("bash", { command: "true" }, { text: "" }));
    chat.add(result(0, "", { status: "error" }));
    await chat.turn(think("Only a thought."));
    chat.add(user("And?"));
    await chat.turn(say(" \n"));
    await chat.turn("Done.");
    expect(chat.refusals).toEqual([]);
    expect(chat.requests[3].results).toMatchObject([{ text: "(no output)" }]);
    expect(chat.requests[3].text).not.toContain("Only a thought.");
  });

  test("every string that is sent, shown or returned is well formed", async () => {
    await using chat = await converse(id);
    chat.add(user("cut \ud83d"), reply([toolCall("a", '{"\\ud83d":"\\ude00"}')]), result(0, "nul \0 half \ude00"));
    const answer = await chat.turn(say(["split \ud83d", "\ude00 lone \ud83d"]), { system: "system \ud83d" });
    expect(textOf(answer)).toBe("split 😀 lone \ufffd");
    expect(chat.shown("text")).toEqual(["split ", "😀 lone ", "\ufffd"]);
    expect(chat.requests[0].results[0].text).toBe("nul ␀ half \ufffd");
    expect(chat.requests[0].calls[0].args).toEqual({ "\ufffd": "\ufffd" });
  });

  test("images and text files reach the model, from a prompt and from a result", async () => {
    await using chat = await converse(id);
    chat.add(
      user("Look", { attachments: [attachment("a.png"), attachment("notes.txt", "text/plain")] }),
      reply([toolCall("a"), toolCall("b")]),
      result(0, "Read b.png", { attachments: [attachment("b.png")] }),
      result(1, "Failed", { status: "error", attachments: [attachment("c.png")] }),
    );
    await chat.turn("Seen.");
    expect(chat.requests[0].images).toHaveLength(3);
    expect(chat.requests[0].text).toContain("The text of notes.txt");
    expect(chat.refusals).toEqual([]);
  });

  test("an image over the limit is replaced by a note", async () => {
    await using chat = await converse(id);
    chat.add(user("Look", { attachments: [attachment("huge.png", "image/png", { bytes: 21_000_000 })] }));
    await chat.turn("I cannot see it.");
    expect(chat.requests[0].images).toEqual([]);
    expect(chat.requests[0].text).toMatch(/huge\.png .* over this model's limit/);
  });

  test("with no tools, none are declared and earlier calls are told as text", async () => {
    await using chat = await converse(id);
    chat.add(user("Go"), reply([toolCall("a", '{"command":"ls"}')]), result(0, "a.txt"), note("The folder moved."));
    await chat.turn("Fine.", { tools: [] });
    expect(chat.requests[0].body.tools).toBeUndefined();
    expect(chat.requests[0].calls).toEqual([]);
    expect(chat.requests[0].text).toMatch(/"command":"ls".*a\.txt.*The folder moved/s);
  });

  test("a call to a tool with an impossible name can be replayed", async () => {
    await using chat = await converse(id);
    chat.add(user("Go"));
    expect(callsOf(await chat.turn(call("no such.tool")))[0].name).toBe("no such.tool");
    chat.add(result(0, "Unknown tool", { status: "error" }));
    await chat.turn("Sorry.");
    expect(chat.requests[1].calls[0].name).toMatch(/^no_such_tool_/);
  });
});

describe.each([models.anthropic, models.openai, models.chat])("broken arguments from %s", (id) => {
  test.each([
    ["not JSON", call("bash", "{command: ls}"), "{command: ls}", "stop"],
    ["not an object", call("bash", "[1]"), "[1]", "stop"],
    ["cut off", cutOff("bash", '{"command": "l'), '{"command": "l', "length"],
    ["absent", call("bash", ""), "{}", "stop"],
  ])("%s: stored as written, and replayed as {}", async (_name, answer, input, finish) => {
    await using chat = await converse(id);
    chat.add(user("Go"));
    expect(await chat.turn(answer)).toMatchObject({ finish, parts: [{ type: "tool_call", name: "bash", input }] });
    chat.add(result(0, "Bad arguments", { status: "error" }));
    await chat.turn("Sorry.");
    expect(chat.requests[1].calls[0].args).toEqual({});
    expect(chat.refusals).toEqual([]);
  });
});

test("no model is sent another's reasoning, and each gets its own back", async () => {
  const ids = [...Object.values(models), "anthropic/claude-opus-5-5"];
  await using chat = await converse(ids[0]);
  chat.add(user("Go"));
  for (const model of ids) {
    await chat.turn(think(`Thought of ${model}`, call("bash", { command: "ls" })), { model });
    chat.add(result(0, "ok"));
  }
  const stored = structuredClone(chat.entries);
  for (const model of ids) {
    await chat.turn(call("bash", { command: "ls" }), { model });
    chat.add(result(0, "ok"));
    expect(chat.requests.at(-1).reasoning).toEqual([`Thought of ${model}`]);
  }
  expect(chat.entries.slice(0, stored.length)).toEqual(stored);
  expect(chat.refusals).toEqual([]);
});

test.each([...Object.values(models), "chat/mistral-large"])("%s gets the same legal ids each time", async (id) => {
  await using chat = await converse(id);
  chat.add(user("Go"));
  for (const stored of ["f.x:0", "f_x_0", "x".repeat(83)]) {
    chat.add(reply([toolCall(stored), toolCall("again")]), result(0, `for ${stored}`), result(1, "for again"));
  }
  await chat.turn("One.");
  chat.add(user("More"));
  await chat.turn("Two.");
  const [first, second] = chat.requests.map((request) => request.calls.map((each) => each.id));
  expect(new Set(first).size).toBe(6);
  expect(second).toEqual(first);
  expect(chat.requests[0].results[0]).toMatchObject({ id: first[0], text: "for f.x:0" });
  expect(chat.refusals).toEqual([]);
});
