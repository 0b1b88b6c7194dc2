import { expect, test } from "vitest";
import { z } from "zod";
import { ask } from "../../src/tools/ask.ts";
import { builtinTools } from "../../src/tools/builtin.ts";
import { toolBench } from "./bench.ts";

test("each tool has its documented arguments, and only those that read may be replayed", () => {
  const summary = builtinTools.map(({ name, schema, replay }) => {
    const { properties, required } = z.toJSONSchema(schema);
    const args = Object.keys(properties).map((key) => (required.includes(key) ? key : `${key}?`));
    return `${name}(${args.join(", ")})${replay ? " safe" : ""}`;
  });
  expect(summary).toEqual([
    "bash(command, timeout?, background?)",
    "read(path, offset?, limit?) safe",
    "write(path, content)",
    "edit(path, old_text?, new_text?, replace_all?, edits?)",
    "grep(pattern, path?, glob?, ignore_case?, context?, before?, after?, names_only?, limit?) safe",
    "glob(pattern, path?) safe",
    "ask(question)",
    "blame(path, from?, to?) safe",
  ]);
  expect(ask.question({ question: "Which one?" })).toBe("Which one?");
});

test("a result is never blank, and a failure says how it ended", async () => {
  const { ok, fails } = toolBench();
  expect(await ok("bash", { command: "echo hi", timeout: 0 })).toBe("hi");
  expect(await ok("bash", { command: "true", timeout: 1e12 })).toBe("[No output.]");
  expect(await fails("bash", { command: "echo no; exit 3" })).toBe("no\n[Exit code 3.]");
  expect(await fails("bash", { command: "sleep 600", timeout: 0.1 })).toMatch(/^\[Timed out after 0.1 seconds/);
});

test("what is cut from long output can be read and searched, in a fork too", async () => {
  const { call, ok } = toolBench();
  const { text, keepLog } = await call("bash", { command: "seq 100000" });
  const [path] = /\$OFFSHOOT_OUTPUT\/\w+\.log/.exec(text);
  expect(keepLog).toBe(true);
  expect(await ok("read", { path, offset: 50_000, limit: 1 })).toMatch(/^50000\t50000\n/);
  expect(await ok("grep", { path, pattern: "^50000$" })).toBe(`${path}:50000:50000`);

  const fork = toolBench();
  expect(await fork.fails("read", { path })).toContain("was not kept");
  fork.keptLogs.set("old", "a\0\x1b[1mb\n");
  expect(await fork.ok("read", { path: "$OFFSHOOT_OUTPUT/old.log" })).toBe("1\ta␀b");
  expect(await fork.fails("read", { path: "$OFFSHOOT_OUTPUT/../old.log" })).toContain("only commands' logs");
  expect(await fork.fails("write", { path, content: "" })).toContain("only commands' logs");
});

test("a background command says where its log is and how to end it", async () => {
  const { call } = toolBench();
  const { text, isError } = await call("bash", { command: "sleep 600", background: true }, { idempotencyKey: "k" });
  expect(isError).toBe(false);
  expect(text).toMatch(/\$OFFSHOOT_OUTPUT\/k\.log\n.*echo > "\$OFFSHOOT_OUTPUT\/k\.stop"/);
});
