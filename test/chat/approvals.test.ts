import { expect, test } from "vitest";
import { linesOf } from "../../src/cli/chat/draw/rows.ts";
import { Transcript } from "../../src/cli/chat/transcript.ts";

/** What the chat draws when a call that was announced with no arguments is asked about in these words. */
function drawn(name, text) {
  const transcript = new Transcript(
    () => 80,
    () => {},
  );
  const show = (entry) => transcript.show({ type: "entry", entry });
  show({ kind: "assistant", text: "", toolCalls: [{ name, input: "{}" }] });
  show({ kind: "question", wants: "approval", callIndex: 0, tool: name, text });
  const lines = transcript.take().flatMap((row) => linesOf(row, 80, { paint: (_, text) => text }));
  return lines.map((line) => line.trim()).filter(Boolean);
}

test.each([
  ["bash", { command: "ls\nrm a", timeout: 5 }, ["? bash ls", "rm a", "timeout: 5"]],
  ["bash", { command: "ls \u202e\x1b[2K" }, ["? bash ls \\u{202e}\\u{1b}[2K"]],
  ["edit", { file_path: "a", old_string: "0", new_string: "1" }, ["? edit a", "- 0", "+ 1"]],
  ["write", { path: "a", content: "1\n", mode: "755" }, ["? write a", "mode: 755", "+ 1"]],
  ["edit", { title: "Writing to a", diff: "-0\n+1\n" }, ["? edit", "title: Writing to a", "-0", "+1"]],
  ["edit", { filePath: "a", content: "whole file" }, ["? edit a", "content: whole file"]],
  ["edit", { path: "a", edits: [{ from: 1 }] }, ["? edit a", 'edits: [{"from":1}]']],
  ["m__send", { to: "all", path: "a" }, ["? m__send", "to: all", "path: a"]],
])("the approval of %s %j shows all that was asked", (name, args, lines) => {
  expect(drawn(name, `${name} ${JSON.stringify(args)}`)).toEqual(lines);
});

test("a subagent's question is shown in its own words", () => {
  expect(drawn("subagent", 'tester: bash {"command":"ls"}')).toEqual(['? tester: bash {"command":"ls"}']);
});
