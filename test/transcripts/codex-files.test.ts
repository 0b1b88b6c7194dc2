import { describe, expect, test } from "vitest";
import { refused } from "../files/bench.ts";
import { codex, jsonl, stories, zstd } from "./samples.ts";
import { createReader } from "./support.ts";

const read = createReader();

describe("a compressed file", () => {
  const name = "t.jsonl.zst";
  /** A header and three prompts, as the zstd command packed them. */
  const packed = Buffer.from(
    "KLUv/QRYVQMAYkYUF5C1bbaWyTYSyQ2qBCX+n9GMjnLKzOwgwloOAAZDdSx+MQW2YnU9jFS24g9O9Qh9D3HFTHolrOW1GRfHiRkXlwZyyVZ8e0RgHtWrzfgJWScBBwALk1gxRuui1WwQihQBVIV+0E1BAfNo6KU=",
    "base64",
  );

  test("reads as the plain one, in one frame or several", async () => {
    expect((await read(packed, { name })).lines).toEqual(["user: turn 0", "user: turn 1", "user: turn 2"]);
    const frames = Buffer.concat(stories.Codex.split(/(?<=\n)/).map((line) => zstd([line])));
    expect((await read(frames, { name })).bodies).toEqual((await read(stories.Codex)).bodies);
  });

  test("is found as the base of a fork", async () => {
    const beside = { [`${codex.name("t1")}.zst`]: zstd([jsonl(codex.file("t1", [codex.user("a"), codex.user("b")]))]) };
    const fork = codex.file("t2", [codex.user("c")], { id: "t1", end: 2 });
    expect((await read(fork, { name: codex.name("t2"), beside })).lines).toEqual(["user: a", "user: c"]);
  });

  test("is refused wherever it is cut off, and if it is no zstd", async () => {
    for (let length = 1; length < packed.length; length++)
      await refused(read(packed.subarray(0, length), { name }), "bad_input", "t.jsonl.zst cannot be unpacked as zstd");
    await refused(read(stories.Codex, { name }), "bad_input", "cannot be unpacked as zstd");
  });

  test("cannot fill the disk or the memory", async () => {
    await refused(read(zstd(Array(1000).fill(128 * 1024)), { name }), "bad_input", "unpacks to over");
    await refused(read(zstd([stories.Codex], 30), { name }), "bad_input", "needs over 128 MiB of memory");
  });
});

describe("the older form", () => {
  const rows = [
    codex.message("user", "<environment_context>\n<cwd>/work</cwd>\n</environment_context>"),
    codex.message("user", "List it"),
    codex.item("reasoning", { summary: [{ text: "With ls." }] }),
    codex.item("function_call", { call_id: "c", name: "shell", arguments: '{"command":["ls"]}' }),
    codex.item("function_call_output", { call_id: "c", output: "a" }),
    codex.reply("One file."),
  ];

  test("gives the entries that today's does, at the time of its header", async () => {
    const older = await read(codex.olderFile("t", rows));
    expect(older.lines).toEqual([
      "user: List it",
      'assistant:  [shell {"command":["ls"]}]',
      "ok 0: a",
      "assistant: One file.",
    ]);
    expect(older).toEqual(await read(codex.file("t", rows)));
    expect(new Set(older.times)).toEqual(new Set([Date.parse(rows[0].timestamp)]));
  });

  test("may be continued in today's", async () => {
    expect((await read([...codex.olderFile("t", rows), codex.user("More")])).lines.at(-1)).toBe("user: More");
  });

  test("is refused without its header", () =>
    refused(read(codex.olderFile("t", rows).slice(1)), "bad_input", "line 1: Codex's session_meta should come"));
});

test("an unknown kind of row or item is named, and bookkeeping is not", async () => {
  const rows = [
    ...["world_state", "event_msg", "spoken_words"].map((type) => codex.row(type, {})),
    ...["ghost_snapshot", "web_search_call"].map((type) => codex.item(type, {})),
  ];
  expect((await read(codex.file("t", rows))).unknown).toEqual(["spoken_words", "web_search_call"]);
});
