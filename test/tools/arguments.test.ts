import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { approvalRows } from "../../src/cli/chat/draw/calls.ts";
import { uncheckedObject } from "../../src/core/schema.ts";
import * as library from "../../src/index.ts";
import { readArguments } from "../../src/tools/arguments.ts";
import { builtinTools } from "../../src/tools/builtin.ts";
import { benchWith, markdown } from "../agents/support.ts";
import { call } from "../support/provider/index.ts";
import { bash, writeFiles } from "../support/world.ts";
import { toolBench } from "./bench.ts";

const argumentsFor = (name, given) =>
  readArguments(
    builtinTools.find((tool) => tool.name === name),
    given,
  );
const pair = { old_text: "a", new_text: "b" };

test.each([
  ["read", { path: "a", offset: "48", limit: null }, { path: "a", offset: 48 }],
  ["read", '{"file_path": "404", "limit": ""}', { path: "404" }],
  [
    "edit",
    { filePath: "a", old_string: "a", new_string: "b", replace_all: "False" },
    { path: "a", ...pair, replace_all: false },
  ],
  [
    "edit",
    { path: "a", edits: '[{"oldText": "a", "newText": "b", "replace_all": null}]' },
    { path: "a", edits: [pair] },
  ],
  ["bash", { cmd: "ls", timeout_ms: 5000, run_in_background: "true" }, { command: "ls", timeout: 5, background: true }],
  [
    "grep",
    { pattern: "a", "-i": true, "-n": true, "-C": "2", output_mode: "content" },
    { pattern: "a", ignore_case: true, context: 2 },
  ],
  [
    "grep",
    { query: "a", output_mode: "files_with_matches", head_limit: 3 },
    { pattern: "a", names_only: true, limit: 3 },
  ],
])("%s understands %j", async (name, given, value) => {
  expect(await argumentsFor(name, given)).toEqual({ json: value, value });
});

test.each([
  ["bash", { command: "rm a", cwd: "b" }, 'no argument "cwd". It takes: command, timeout, background.'],
  ["edit", { path: "a", edits: [{ ...pair, dry_run: true }] }, 'no argument "edits.0.dry_run"'],
  ["read", { path: "a", file_path: "b" }, 'no argument "file_path"'],
  ["grep", { pattern: "a", output_mode: "count" }, 'no argument "output_mode"'],
  ["read", { path: "a", offset: "soon" }, "offset: Invalid input"],
  ["write", { path: "a", content: 1.1 }, "content: Invalid input"],
  ["write", { path: "a", content: null }, "content: Invalid input"],
])("%s refuses %j", async (name, given, cause) => {
  expect((await argumentsFor(name, given)).problems).toContain(cause);
});

test("a user's tool is told what its schema drops, and a server's tool gets all that was sent", async () => {
  const schema = z.object({ ids: z.array(z.int()), note: z.string().nullable().optional() });
  expect(await readArguments({ name: "t", schema }, { ids: "[1]", note: null, force: true })).toMatchObject({
    value: { ids: [1], note: null },
    remark: expect.stringContaining('t has no argument "force"'),
  });
  const passed = { name: "t", schema: uncheckedObject({ type: "object", properties: {} }) };
  expect(await readArguments(passed, { more: "1" })).toEqual({ json: { more: "1" }, value: { more: "1" } });
});

test("several edits are made in order, and all or none", async () => {
  const { ok, fails, at } = toolBench({ f: "a\r\nc\r\nc\r\n" });
  const edits = [pair, { old_text: "b\nc", new_text: "x\nc" }];
  expect(await fails("edit", { path: "f", edits: [...edits, { old_text: "c", new_text: "y" }] })).toMatch(
    /^No edit was made, since edit 3 of 3 failed: old_text is in f 2 times/,
  );
  expect(await fails("edit", { path: "f", old_text: "a", edits })).toContain("Give both");
  expect(readFileSync(at("f"), "utf8")).toBe("a\r\nc\r\nc\r\n");
  await ok("edit", {
    path: "f",
    old_text: "",
    new_text: "",
    edits: [...edits, { old_text: "c", new_text: "y", replace_all: true }],
  });
  expect(readFileSync(at("f"), "utf8")).toBe("x\r\ny\r\ny\r\n");
});

test("an approval shows every edit, however it was sent", () => {
  const edits = [
    { old_string: "one", new_string: "1" },
    JSON.stringify({ old_text: "two", new_text: "2", replace_all: true }),
  ];
  const rows = approvalRows({ name: "edit", input: JSON.stringify({ file_path: "f", edits }) });
  const lines = rows.map(({ spans }) => spans.map(([text]) => text).join(""));
  expect(lines).toEqual(["edit f", "edit 1", "one", "1", "edit 2, at every match", "two", "2"]);
});

test("grep gives the lines around matches, or only names", async () => {
  const { ok } = toolBench({ a: "1\nx\nx\n4\n5\n6\nX\n8\n", b: "x\n2\n" });
  const grep = async (args) => (await ok("grep", { pattern: "x", ...args })).replaceAll("\n", " ");
  expect(await grep({ context: 1, ignore_case: true })).toBe(
    "a-1-1 a:2:x a:3:x a-4-4 -- a-6-6 a:7:X a-8-8 -- b:1:x b-2-2",
  );
  expect(await grep({ before: 5, path: "a" })).toBe("a-1-1 a:2:x a:3:x");
  expect(await grep({ after: 1, limit: 2 })).toMatch(/^a:2:x a:3:x a-4-4 \[These are the first 2 matches/);
  expect(await grep({ names_only: true, context: 3 })).toBe("a b");
});

test("the file tools read what a confined command may, and take arguments as they come", async () => {
  await using bench = await benchWith({ "Shot 1\u202fPM.txt": "one\ntwo\n" }, { ".aws/credentials": "MARK hidden" });
  const sibling = join(bench.root, "sibling");
  writeFiles(sibling, {
    "src/a.ts": "MARK sibling",
    ".gitignore": "out/",
    "out/b.ts": "MARK built",
    ".env": "MARK=env",
  });
  symlinkSync(bench.home, join(sibling, "home"));
  mkdirSync(join(bench.root, "tmp"));
  bench.env.TMPDIR = join(bench.root, "tmp");
  const source = await bench.edited("source", "echo MARK source > f");
  await bench.fork("source", "s");
  const results = async (name, ...replies) =>
    (await bench.send("Go", { name, replies })).results.slice(-replies.length).map(({ text }) => text);
  const read = (path) => call("read", { path });

  const steps = [
    [
      bash(`echo logged > $TMPDIR/x.log; ln -s ${source} s; ln -s ~/.aws aws`, { description: "Log" }),
      /^\[No output.\]\n\[Ignored: .*"description"/,
    ],
    [read(join(bench.root, "tmp/x.log")), /^1\tlogged$/],
    [call("read", { file_path: "Shot 1 PM.txt", offset: "2", limit: null }), /^2\ttwo$/],
    [call("edit", { path: "Shot 1 PM.txt", old_text: "o", new_text: "0", replace_all: "false" }), /is in .* 2 times/],
    [call("write", { path: "Shot 1\u202fPM.txt", content: "", append: true }), /not run.*no argument "append"/s],
    [call("read", { path: "Shot 1 PM.txt", offset: null }), /^1\tone\n2\ttwo$/],
    [call("grep", { pattern: "MARK", path: bench.root, names_only: "true" }), /^\S+sibling\/src\/a.ts$/],
    [call("glob", { pattern: `${sibling}/**/*.ts` }), /^\S+sibling\/src\/a.ts$/],
    [read(join(source, "f")), /forked from/],
    [call("grep", { pattern: "MARK", path: "s" }), /through a symlink .* forked from/],
    [read(join(sibling, "home/offshoot.db")), /Offshoot's own folders/],
    [read("~/.aws/credentials"), /credentials.*allow_read/],
    [call("glob", { pattern: "*", path: "aws" }), /credentials.*allow_read/],
    [read(join(sibling, ".env")), /holds secrets.*allow_read/],
    [read("/proc/self/environ"), /processes/],
    [call("write", { path: join(sibling, "new"), content: "" }), /outside the sandbox/],
  ];
  expect(await results("s", ...steps.map(([step]) => step))).toEqual(
    steps.map(([, text]) => expect.stringMatching(text)),
  );

  await bench.create("here", { here: true });
  await bench.fork("here", "away");
  expect(await results("away", read(join(bench.repo, "a")))).toEqual([expect.stringMatching(/forked from/)]);
  writeFiles(bench.home, { "agents/reader.yaml": "name: reader\ntools: [read]" });
  await bench.create("reader", { agent: "reader" });
  expect(await results("reader", read(join(sibling, "src/a.ts")))).toEqual([
    expect.stringMatching(/outside the sandbox/),
  ]);
});

test("neither a repository's skill nor a program's own bash lets an agent read outside", async () => {
  const files = { "~/notes/SKILL.md": markdown("name: notes\ndescription: x", "Read them.") };
  await using bench = await benchWith(files, { "notes/diary": "private", ".claude/skills/own/more": "shared" });
  writeFiles(bench.env.HOME, { ".claude/skills/own/SKILL.md": markdown("description: x", "Read more.") });
  mkdirSync(join(bench.repo, ".claude/skills"), { recursive: true });
  symlinkSync("../../~/notes", join(bench.repo, ".claude/skills/notes"));
  const remote = { name: "bash", description: "Runs it elsewhere.", schema: z.object({}), handler: () => "" };
  const agents = [
    { name: "reader", tools: [library.read, library.skill], personalFiles: true },
    { name: "remote", tools: [library.read, remote] },
    { name: "local", tools: library.builtinTools },
  ];
  await using offshoot = await library.open({ env: bench.env, agents });
  const seenBy = async (agent, path) => {
    bench.provider.reply(call("read", { path }), "Done.");
    await (await offshoot.createSession({ repo: bench.repo, agent, withChanges: true })).prompt("Go");
    return bench.provider.requests.at(-1).results[0].text;
  };
  expect(await seenBy("reader", "~/notes/diary")).toMatch(/outside the sandbox/);
  expect(await seenBy("reader", "~/.claude/skills/own/more")).toBe("1\tshared");
  expect(await seenBy("remote", "~/notes/diary")).toMatch(/outside the sandbox/);
  expect(await seenBy("local", "~/notes/diary")).toBe("1\tprivate");
});
