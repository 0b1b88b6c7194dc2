import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { callsOf } from "../../src/core/entries.ts";
import { OffshootError } from "../../src/core/errors.ts";
import { maxRecordBytes } from "../../src/formats/source.ts";
import { refused } from "../files/bench.ts";
import { claude, codex, jsonl, openCode, pi, stories } from "./samples.ts";
import { createReader, fuzzing, withEdits } from "./support.ts";

const read = createReader();
const linesOf = async (...args) => (await read(...args)).lines;
const byLine = Object.entries(stories).filter(([program]) => program !== "OpenCode");

describe.each(Object.entries(stories))("a transcript of %s", (program, story) => {
  test("gives its live branch, with calls paired and nothing that the program added", async () => {
    const { from, lines, bodies, notices, unknown } = await read(story);
    expect(from).toBe(program);
    expect(lines).toEqual([
      "user: Find the café's port",
      'assistant: Looking. [read {"path":"a"}] [read {"path":"b"}]',
      "ok 0: port 81",
      "error 1: no b",
      "assistant: It is 81.",
      expect.stringMatching(/^compaction from 6: (Summary: )?The port is 81\.$/),
      "user: Make it 82",
      "assistant: Made.",
    ]);
    expect(bodies[0].attachments).toMatchObject([{ mediaType: "image/png" }]);
    expect(bodies[1].parts).toContainEqual({ type: "reasoning", text: "Two places." });
    expect(bodies[1].usage).toMatchObject({ inputTokens: 31, outputTokens: 5, cacheReadTokens: 20 });
    expect(JSON.stringify(bodies)).not.toMatch(/ABANDONED|INJECTED|c2ln/);
    const abandoned = program === "OpenCode" ? "1 record" : "2 records";
    expect(notices).toEqual([`Left out of t.jsonl: ${abandoned} on branches that were rewound or abandoned.`]);
    expect(unknown).toEqual(program === "pi" ? ["from_a_later_version"] : []);
  });

  test.each([
    ["CRLF", story.replaceAll("\n", "\r\n")],
    ["a byte order mark", `\ufeff${story}`],
    ["blank lines", `\ufeff\n \n${story.replaceAll("\n", "\n\t\r\n\n")}`],
    ["no last newline", story.trimEnd()],
    ["UTF-16", Buffer.from(`\ufeff${story}`, "utf16le")],
  ])("reads the same with %s", async (_, saved) => {
    expect(await read(saved)).toEqual(await read(story));
  });

  test("that was saved in another encoding is refused by its line", async () => {
    await expect(read(Buffer.from(story, "latin1"))).rejects.toThrow(/line \d+: it is not UTF-8/);
  });
});

test("a tree of thousands of rows gives its branch, though each parent comes after its child", async () => {
  const said = Array.from({ length: 5000 }, (_, n) => `turn ${n}`);
  const [header, ...rows] = pi.chat(...said);
  const lines = await linesOf([header, ...rows.slice(0, -1).reverse(), rows.at(-1)]);
  expect(lines).toEqual(said.map((words, n) => `${n % 2 ? "assistant" : "user"}: ${words}`));
});

describe.each(byLine)("in a transcript of %s", (_, story) => {
  test("a cut-off last line is left out, with a notice", async () => {
    const { lines, notices } = await read(`${story}{"type":"mess`);
    expect(lines).toEqual(await linesOf(story));
    expect(notices).toEqual([
      expect.stringContaining(`Line ${story.split("\n").length}, the last of t.jsonl, is cut`),
      ...(await read(story)).notices,
    ]);
  });

  test.each([
    ["nothing", ""],
    ["NUL bytes", "\0\0\0"],
    ["a carriage return", "\r"],
  ])("whole records that share a line, with %s between them, are each read", async (_, between) => {
    expect(await read(story.replaceAll("\n", between))).toEqual(await read(story));
  });

  test("a whole record that shares a line with half of one is refused by that line", async () => {
    const lines = story.split("\n");
    for (const joined of [lines[2].slice(0, 30) + lines[3], lines[2] + lines[3].slice(0, 30), `${lines[2]}{x}`])
      await refused(read(lines.toSpliced(2, 2, joined).join("\n")), "bad_input", "line 3: it is not valid JSON");
  });

  test("damage to any other line is reported by its number", async () => {
    const lines = story.trimEnd().split("\n");
    for (let index = 0; index < lines.length - 1; index++) {
      const damaged = lines.with(index, lines[index].slice(0, 30)).join("\n");
      await refused(read(damaged), "bad_input", `t.jsonl, line ${index + 1}: it is not valid JSON`);
    }
  });
});

test("an unknown format says which are known, and an overlong record is refused unread", async () => {
  for (const content of ["", "hello\n", '{"a":1}\n', "[1]", Buffer.from([0, 1, 2, 255])])
    await refused(read(content), "bad_input", "pi, Claude Code, Codex, OpenCode and Offshoot");
  const long = Buffer.concat([Buffer.from(jsonl([pi.header()])), Buffer.alloc(maxRecordBytes + 1, "x")]);
  await refused(read(long), "bad_input", "line 2: the record is over 32 MiB");
});

test("a line separator in a string ends no line, and a line may be longer than what is read at once", async () => {
  const long = "é".repeat(300_000);
  expect(await linesOf(pi.chat("a\u2028b", long))).toEqual(["user: a\u2028b", `assistant: ${long}`]);
});

test("brackets, quotes and backslashes in a string do not end a record that shares its line", async () => {
  const said = ['}{ "', "é}\\"];
  expect(await linesOf(jsonl(pi.chat(...said)).replaceAll("\n", ""))).toEqual([
    `user: ${said[0]}`,
    `assistant: ${said[1]}`,
  ]);
});

describe("pi", () => {
  test("a missing parent and a cycle are reported by their line", async () => {
    await refused(read([...pi.chat("a"), pi.reply("b", "gone", "b")]), "bad_input", "line 3: its parent, gone, is");
    const cycle = [pi.header(), pi.user("a", "a", "a"), pi.reply("b", "a", "b"), pi.user("c", "b", "c")];
    await refused(read(cycle), "bad_input", "line 2: its parents form a cycle");
  });

  test("a compaction keeps what it names, in version 1 too", async () => {
    const chat = pi.chat("a", "b", "c", "d");
    const compaction = pi.entry("k", "e3", "compaction", { summary: "S", firstKeptEntryId: "e2" });
    expect((await linesOf([...chat, compaction])).at(-1)).toBe("compaction from 3: S");
    const old = [...chat, { type: "compaction", summary: "S", firstKeptEntryIndex: 3 }].map(
      ({ id, parentId: _, version: __, ...rest }) => (rest.type === "session" ? { id, ...rest } : rest),
    );
    expect(await linesOf(old)).toEqual(await linesOf([...chat, compaction]));
  });

  test("edits of the context are applied, and what the user did not say is no prompt", async () => {
    const records = [
      ...pi.chat("a", "failed try", "long"),
      pi.entry("1", "e2", "context_edit", { targetId: "e1", replacement: null }),
      pi.entry("2", "1", "context_edit", { targetId: "e2", replacement: { content: "short" } }),
      pi.message("3", "2", "bashExecution", { command: "ls", output: "a\n", exitCode: 0 }),
      pi.message("4", "3", "bashExecution", { command: "cat key", output: "k", excludeFromContext: true }),
      pi.entry("5", "4", "branch_summary", { summary: "Tried b." }),
      pi.message("6", "5", "assistant", { content: [], stopReason: "error", errorMessage: "Overloaded" }),
    ];
    expect(await linesOf(records)).toEqual([
      "user: a",
      "user: short",
      "note: The user ran: ls\n<output>\na\n</output>",
      "custom: pi.command",
      expect.stringMatching(/^note: .*\nTried b\.$/),
      "end: Overloaded",
    ]);
  });

  test("every call gets one result, and a result without a call is kept as a note", async () => {
    const records = [
      ...pi.chat("a"),
      pi.reply("1", "e0", "Two.", pi.call("same", "x", {}), pi.call("same", "y", {}), pi.call("lost", "z", {})),
      pi.result("2", "1", "same", "first"),
      pi.user("3", "2", "typed meanwhile"),
      pi.result("4", "3", "same", "second"),
      pi.result("5", "4", "other", "stray"),
    ];
    expect((await linesOf(records)).slice(2)).toEqual([
      "ok 0: first",
      "ok 1: second",
      expect.stringMatching(/^interrupted 2: The transcript has no result/),
      "user: typed meanwhile",
      expect.stringMatching(/^note: .*stray/s),
    ]);
  });

  test("a damaged image is named in its place, since it would fail every request", async () => {
    const image = { type: "image", data: Buffer.from("\x89PNG\r\n\x1a\nbroken", "latin1").toString("base64") };
    const { bodies, notices } = await read([pi.header(), pi.user("a", null, "See", image)]);
    expect(bodies).toEqual([{ kind: "user", text: expect.stringMatching(/^See\n.*damaged image/) }]);
    expect(notices).toHaveLength(1);
  });
});

describe("Claude Code", () => {
  const start = [claude.user("u", null, "a"), claude.block("b", "u", "m1", "b")];

  test("the pointer chooses between branches, and without one the newest is live", async () => {
    const rewound = [...start, claude.user("x", "b", "older"), claude.user("y", "b", "newer")];
    expect((await linesOf(rewound)).at(-1)).toBe("user: newer");
    expect((await linesOf([...rewound, claude.tip("x"), claude.tip("unwritten")])).at(-1)).toBe("user: older");
  });

  test("a compaction keeps its preserved rows, and one that begins the file is all that is left of before", async () => {
    const compactMetadata = { preservedMessages: { uuids: ["b"] } };
    const compaction = [
      claude.row("k", null, "system", { subtype: "compact_boundary", logicalParentUuid: "b", compactMetadata }),
      claude.user("s", "k", "S", { isCompactSummary: true }),
    ];
    expect(await linesOf([...start, ...compaction])).toEqual(["user: a", "assistant: b", "compaction from 2: S"]);
    expect(await read(compaction)).toMatchObject({ lines: ["compaction from 1: S"], notices: [expect.any(String)] });
  });

  test("commands that the model answered, queued prompts and interruptions are the user's", async () => {
    const records = [
      claude.user(
        "1",
        null,
        "<command-message>fix</command-message><command-name>/fix</command-name><command-args>7</command-args>",
      ),
      claude.user("2", "1", "The long text of the command", { isMeta: true }),
      claude.block("3", "2", "m1", "Fixing."),
      claude.row("4", "3", "attachment", { attachment: { type: "queued_command", prompt: "And test it" } }),
      claude.user("5", "4", "[Request interrupted by user]"),
      claude.user("side", null, "A subagent's task", { isSidechain: true }),
    ];
    expect(await linesOf(records)).toEqual([
      "user: /fix 7",
      "note: /fix expanded to:\nThe long text of the command",
      "assistant: Fixing.",
      "user: And test it",
      "end: The run was stopped.",
    ]);
  });

  test("a row whose parent is missing follows the row before it, with a notice of its line", async () => {
    expect(await read([...start, claude.user("c", "gone", "c")])).toMatchObject({
      lines: ["user: a", "assistant: b", "user: c"],
      notices: ["t.jsonl lacks the parent of 1 record, first on line 3. The file's order is followed there."],
    });
  });
});

describe("Codex", () => {
  const base = jsonl(codex.file("t1", [codex.user("a"), codex.reply("b"), codex.user("ABANDONED")]));
  const after = (id, from, end, words) => jsonl(codex.file(id, [codex.user(words)], { id: from, end }));

  test("lines that are missing from the middle are told of", async () => {
    const { notices } = await read(base.split("\n").toSpliced(1, 1).join("\n"));
    expect(notices).toEqual([expect.stringContaining("line 2: records are missing before it")]);
  });
  const day = (number, name) => `sessions/2026/03/0${number}/${name}`;

  test("a fork has its base up to the cut, from whichever day's folder", async () => {
    const beside = {
      [day(1, codex.name("t1"))]: base,
      "session_index.jsonl": '{"id":"t2","thread_name":"Ports"}\n{"id',
    };
    expect(await read(after("t2", "t1", 3, "c"), { name: day(2, codex.name("t2")), beside })).toMatchObject({
      title: "Ports",
      lines: ["user: a", "assistant: b", "user: c"],
      notices: [],
    });
  });

  test("any file of a reverted session gives the session as it now is", async () => {
    const beside = {
      [codex.name("t1", "s1")]: after("t1", "t1", 3, "c"),
      [codex.name("t1", "s2")]: after("t1", "s1", 5, "d"),
    };
    const { lines, notices } = await read(base, { name: codex.name("t1"), beside });
    expect(lines).toEqual(["user: a", "assistant: b", "user: c", "user: d"]);
    expect(notices).toEqual([
      expect.stringContaining(codex.name("t1", "s2")),
      expect.stringContaining(`${codex.name("t1")}: 1 record on branches that were rewound`),
    ]);
  });

  test("a base that is missing, too short, damaged or in a cycle is reported", async () => {
    const withBase = (content) =>
      read(after("t2", "t1", 3, "c"), {
        name: codex.name("t2"),
        beside: content ? { [codex.name("t1")]: content } : {},
      });
    const lines = base.split("\n");
    await refused(withBase(), "bad_input", "line 1: its base file, rollout-…t1.jsonl, is missing");
    await refused(withBase(lines.slice(0, 2).join("\n")), "bad_input", "t1.jsonl, line 2: the file ends here");
    await refused(withBase(lines.with(1, "{").join("\n")), "bad_input", "t1.jsonl, line 2: it is not valid JSON");
    await refused(withBase(after("t1", "t2", 1, "x")), "bad_input", "line 1: the files that it continues from form a");
  });

  test("free-text calls become objects, and a compaction keeps the prompts that Codex kept", async () => {
    const history = [codex.user("a").payload, codex.message("user", "Intro. S", "compaction.summary").payload];
    const records = [
      codex.user("a"),
      codex.item("custom_tool_call", { call_id: "c", name: "exec", input: "run()" }),
      codex.item("custom_tool_call_output", { call_id: "c", output: [{ type: "input_text", text: "ran" }] }),
      codex.reply("S"),
      codex.row("compacted", { message: "Intro. S", replacement_history: history }),
      codex.row("compacted", { message: "", replacement_history: [{ type: "compaction", encrypted_content: "x" }] }),
    ];
    expect(await read(codex.file("t", records))).toMatchObject({
      lines: [
        "user: a",
        'assistant:  [exec {"input":"run()"}]',
        "ok 0: ran",
        "compaction from 4: S\n\nThe user's prompts until then:\n<prompt>\na\n</prompt>",
      ],
      notices: [expect.stringContaining("Only OpenAI can read the compaction on line 7")],
    });
  });
});

describe("OpenCode", () => {
  const story = stories.OpenCode;

  test("it may be on one line, or follow the line of progress", async () => {
    for (const saved of [JSON.stringify(JSON.parse(story)), `Exporting session: ses_1\n${story}`])
      expect(await read(saved)).toEqual(await read(story));
  });

  test("wherever it is cut off, or has lost a line of its messages, it is refused or loses no message", async () => {
    const lines = story.split("\n");
    await refused(read(lines.slice(0, 40).join("\n")), "bad_input", "line 40: the file is cut off");
    await refused(read(lines.with(39, "damaged").join("\n")), "bad_input", "line 40: it is not valid JSON");
    for (const [index, line] of lines.entries()) {
      if (index < 9 || !/[{}[\]],?$/.test(line) || line.includes("{}")) continue;
      await expect(read(lines.toSpliced(index, 1).join("\n"))).rejects.toThrow(/line \d+: /);
    }
  });

  test("a file outside the transcript is named and never read, and a call that was running has no result", async () => {
    const messages = [
      openCode.message("1", "user", [{ type: "file", filename: "notes", url: `file://${import.meta.filename}` }]),
      openCode.message("2", "assistant", [openCode.tool("c", "bash", { status: "running", input: {} })], {
        error: { name: "MessageAbortedError" },
      }),
    ];
    expect(await linesOf(openCode.file(messages))).toEqual([
      "user: (notes was attached, and is not in the transcript.)",
      "assistant:  [bash {}]",
      expect.stringMatching(/^interrupted 0/),
      "end: The run was stopped.",
    ]);
  });
});

describe.each(Object.entries(stories))("a mangled transcript of %s", (program, story) => {
  const plain = story.replaceAll(/iVBOR[^"]*/g, ""); // Decoding the image would take most of the time.

  async function isRefusedOrWhole(content) {
    const { bodies = [] } = await read(content).catch((error) => {
      expect(error).toBeInstanceOf(OffshootError);
      expect(error.code).toBe("bad_input");
      return {};
    });
    for (const [index, body] of bodies.entries()) {
      const calls = body.kind === "assistant" ? [...callsOf(body).keys()] : [];
      const results = bodies.slice(index + 1, index + 1 + calls.length);
      expect(results.map(({ callIndex }) => callIndex).sort()).toEqual(calls);
      if ("text" in body) expect(typeof body.text).toBe("string");
      if (body.kind === "compaction") expect(body.keptFrom).toBeLessThanOrEqual(index + 1);
    }
  }

  test("with any value in any field is refused, or gives entries whose calls all have results", async () => {
    const isWhole = program === "OpenCode";
    const json = isWhole ? plain : `[${plain.trimEnd().replaceAll("\n", ",")}]`;
    const odd = fc.constantFrom("u1", "a2", "c1", "k", "__proto__", "user", "assistant", { toString: 1 });
    const property = fc.asyncProperty(withEdits(json, odd), (value) =>
      isRefusedOrWhole(isWhole ? JSON.stringify(value) : value),
    );
    await fc.assert(property, fuzzing);
  });

  test("with any bytes cut, moved or put in likewise", async () => {
    const place = fc.nat({ max: plain.length });
    const property = fc.asyncProperty(place, fc.nat({ max: 400 }), place, fc.string(), (at, length, from, junk) =>
      isRefusedOrWhole(
        plain.slice(0, at) + junk + plain.slice(from, from + junk.length * 30) + plain.slice(at + length),
      ),
    );
    await fc.assert(property, fuzzing);
  });
});
