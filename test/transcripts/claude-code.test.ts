import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { refused } from "../files/bench.ts";
import { claude } from "./samples.ts";
import { createReader, fuzzing } from "./support.ts";

const read = createReader();
const linesOf = async (rows) => (await read(rows)).lines;

/** A prompt with the id `name`, and a reply whose id is that in capitals. */
const turn = (name, parent) => [claude.user(name, parent, name), claude.block(name.toUpperCase(), name, name, "ok")];
const turns = (...names) => names.flatMap((name) => [`user: ${name}`, "assistant: ok"]);
const progress = (uuid, parent) => claude.row(uuid, parent, "progress", { data: { type: "hook_progress" } });
const rewind = (leaf = "00000000-0000-0000-0000-000000000000") => ({ ...claude.tip(leaf), explicit: true });
const command = (uuid, parent, name) => claude.user(uuid, parent, `<command-name>${name}</command-name>`);
const meta = (uuid, parent, text, more) => claude.user(uuid, parent, text, { isMeta: true, ...more });
const shell = (parent) => [
  meta("caveat", parent, "<local-command-caveat>Do not answer.</local-command-caveat>"),
  claude.user("in", "caveat", "<bash-input>ls</bash-input>"),
  claude.user("out", "in", "<bash-stdout>a</bash-stdout>"),
];
const shellLines = ["note: The user ran: ls", "note: <bash-stdout>a</bash-stdout>"];
const abandoned = (count) => `Left out of t.jsonl: ${count} records on branches that were rewound or abandoned.`;
/** Claude Code writes its record of a rewind only after the next prompt. */
const turnAfterRewind = (name, parent) => turn(name, parent).toSpliced(1, 0, rewind());
const cleared = (seq) => `compaction from ${seq}: The conversation was cleared.`;
const start = [...turn("a", null), ...turn("b", "A")];

describe("a broken chain", () => {
  test("at a hook's progress row is joined, though the pointer lags behind", async () => {
    const before = [...start, claude.row("t", "B", "system", { subtype: "turn_duration" })];
    for (const pointer of [[], [claude.tip("B")], [claude.tip("t")]]) {
      expect(await read([...before, ...pointer, progress("p", "gone"), ...turn("c", "p")])).toMatchObject({
        lines: turns("a", "b", "c"),
        notices: [expect.stringContaining("lacks the parent of 1 record")],
      });
    }
  });

  test("at the first row gives what the file has", async () => {
    expect(await read(turn("a", "elsewhere"))).toMatchObject({
      lines: turns("a"),
      notices: ["What came before line 1 is not in t.jsonl."],
    });
  });

  test("is not joined to a subagent, to late progress, or to what was rewound", async () => {
    const subagent = claude.user("s", null, "A task", { isSidechain: true });
    expect(await read([...start, subagent, progress("p", "a"), ...turn("c", "gone")])).toMatchObject({
      lines: turns("a", "b", "c"),
      notices: [expect.any(String), "Left out of t.jsonl: 1 record of subagents' own conversations."],
    });
    expect(await linesOf([...start, rewind("A"), ...turn("c", "gone")])).toEqual(turns("a", "c"));
  });

  test("gives the newer of two branches of one missing parent", async () => {
    expect(await linesOf([...start, ...turn("c", "gone"), ...turn("d", "gone")])).toEqual(turns("a", "b", "d"));
  });

  test("is joined though a row precedes its parent, but a cycle is refused", async () => {
    expect(await linesOf([...start, ...turn("c", "gone").reverse(), ...turn("d", "C")])).toEqual(
      turns("a", "b", "c", "d"),
    );
    await refused(read(turn("a", "A")), "bad_input", "its parents form a cycle");
  });

  test.each(["gone", "C", undefined])(
    "at a compaction whose logical parent is %s keeps the rows before",
    async (logicalParentUuid) => {
      const rows = [
        ...start,
        claude.row("k", null, "system", { subtype: "compact_boundary", logicalParentUuid }),
        claude.user("s", "k", "S", { isCompactSummary: true }),
        ...turn("c", "s"),
      ];
      expect(await read(rows)).toMatchObject({
        lines: [...turns("a", "b"), "compaction from 5: S", ...turns("c")],
        notices: [],
      });
    },
  );
});

describe("a second root", () => {
  const afterClear = [...start, claude.tip("B"), progress("p", null), ...turn("c", "p")];

  test("keeps the conversation before it, out of the model's context", async () => {
    expect(await read(afterClear)).toMatchObject({
      lines: [...turns("a", "b"), cleared(5), ...turns("c")],
      notices: [expect.stringContaining("starts afresh on line 6")],
    });
  });

  test("keeps in the context what the user ran after it, and clears nothing if no prompt follows", async () => {
    const lines = [...turns("a", "b"), ...shellLines];
    expect(await linesOf([...start, ...shell(null), ...turn("c", "out")])).toEqual([
      ...lines,
      cleared(5),
      ...turns("c"),
    ]);
    expect(await read([...start, ...shell(null)])).toMatchObject({ lines, notices: [] });
  });

  test("after a rewind to the first prompt leaves the rewound branch out", async () => {
    const before = [...start, claude.tip("B")];
    expect(await read([...before, ...turnAfterRewind("c", null)])).toMatchObject({
      lines: turns("c"),
      notices: [abandoned(4)],
    });
    expect(await linesOf([...before, ...shell(null), rewind()])).toEqual(shellLines);
  });

  test("is not what a rewind to a later prompt makes, though its record names no row", async () => {
    const rows = [...start, claude.tip("B"), ...turnAfterRewind("c", "A")];
    expect(await read(rows)).toMatchObject({ lines: turns("a", "c"), notices: [abandoned(2)] });
  });

  test("that was itself rewound still keeps the conversation before it", async () => {
    expect(await read([...afterClear, ...turnAfterRewind("d", null)])).toMatchObject({
      lines: [...turns("a", "b"), cleared(5), ...turns("d")],
      notices: [abandoned(2), expect.stringContaining("starts afresh")],
    });
  });
});

describe("the end of the conversation", () => {
  test("is not lost to a shell command or to progress that hangs from the first row", async () => {
    for (const pointer of [[], [claude.tip("out")]]) {
      const lines = [...turns("a", "b"), ...shellLines];
      expect(await read([...start, ...shell("a"), ...pointer])).toMatchObject({ lines, notices: [] });
    }
    expect(await linesOf([...start, progress("p", "a")])).toEqual(turns("a", "b"));
  });

  test("is where a rewind left it, though nothing or only a command followed", async () => {
    for (const after of [[rewind("A")], [rewind("A"), claude.tip("A")], [command("x", "A", "/exit")]])
      expect(await read([...start, ...after])).toMatchObject({ lines: turns("a"), notices: [abandoned(2)] });
  });
});

describe("rows that are left out", () => {
  test("get no notice if they are bookkeeping, and are named if their kind is unknown", async () => {
    const rows = [
      ...turn("a", null),
      command("x", "A", "/exit"),
      progress("p", "A"),
      { type: "pr-link", prNumber: 1 },
      { type: "queue-operation", content: "b" },
      claude.row("v", "A", "spoken_words", {}),
      claude.user("b", "v", "b"),
      claude.block("B", "b", "m", { type: "server_tool_use" }),
    ];
    expect(await read(rows)).toMatchObject({ notices: [], unknown: ["spoken_words", "server_tool_use"] });
  });

  test("are counted exactly, whatever the rows' parents and the rewinds", async () => {
    const step = fc.record({ parent: fc.oneof(fc.nat(), fc.constantFrom(null, "gone", "lost")), rewinds: fc.nat(5) });
    const property = fc.asyncProperty(fc.array(step, { minLength: 1 }), async (steps) => {
      const rows = steps.flatMap(({ parent, rewinds }, n) => {
        const id = typeof parent === "number" ? `U${parent % (n || 1)}` : parent;
        return [...(rewinds ? [] : [rewind(id ?? undefined)]), ...turn(`u${n}`, n ? id : null), claude.tip(`U${n}`)];
      });
      const { lines, notices } = await read(rows);
      const left = Number(/Left out of t.jsonl: (\d+)/.exec(notices.join())?.[1] ?? 0);
      expect(lines.filter((line) => !line.startsWith("compaction")).length + left).toBe(2 * steps.length);
      expect(lines.at(-2)).toBe(`user: u${steps.length - 1}`);
    });
    await fc.assert(property, fuzzing);
  });
});

describe("an expansion", () => {
  const skill = "Base directory for this skill: /skills/tidy\n\nSort the imports.";

  test("of a skill that the user named follows that prompt", async () => {
    const rows = [command("1", null, "/tidy"), meta("2", "1", skill), claude.block("3", "2", "m", "ok")];
    expect(await linesOf(rows)).toEqual(["user: /tidy", `note: /tidy expanded to:\n${skill}`, "assistant: ok"]);
  });

  test.each([
    ["names the call", "Sort the imports.", { sourceToolUseID: "c1" }],
    ["does not name the call", skill, {}],
  ])("of a skill that the model called follows the results, if it %s", async (_, text, more) => {
    const rows = [
      claude.user("u", null, "Tidy up"),
      claude.block("b1", "u", "m1", claude.call("c1", "Skill", {})),
      claude.block("b2", "b1", "m1", claude.call("c2", "Read", {})),
      claude.result("r1", "b1", "c1", "Launching skill: tidy"),
      meta("e", "r1", text, more),
      claude.result("r2", "b2", "c2", "a"),
    ];
    for (const parent of ["e", "r2"]) {
      expect((await linesOf([...rows, claude.block("b3", parent, "m2", "ok")])).slice(2)).toEqual([
        "ok 0: Launching skill: tidy",
        "ok 1: a",
        `note: The skill expanded to:\n${text}`,
        "assistant: ok",
      ]);
    }
  });

  test.each([
    "Caveat: The messages below were generated by the user while running local commands.",
    "Continue from where you left off.",
  ])("is not what Claude Code adds after a command that it ran itself: %s", async (added) => {
    const output = claude.user("2", "1", "<local-command-stdout>Set.</local-command-stdout>");
    const rows = [command("1", null, "/model"), output, meta("3", "2", added), ...turn("a", "3")];
    expect(await linesOf(rows)).toEqual(turns("a"));
  });
});
