import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { resultRows } from "../../src/cli/chat/draw/calls.ts";
import { loadHighlighting, mostHighlighted } from "../../src/cli/chat/draw/code.ts";
import { Markdown } from "../../src/cli/chat/draw/markdown.ts";
import { diffRows } from "../../src/cli/chat/draw/reports.ts";
import { linesOf } from "../../src/cli/chat/draw/rows.ts";

const painter = { paint: (style, text) => (text.trim() ? `<${style}>${text}</>` : text) };
const drawn = (rows) => rows.flatMap((row) => linesOf(row, 200, painter));

function render(pieces) {
  const markdown = new Markdown(() => 200);
  return drawn([...pieces.flatMap((piece) => markdown.add(piece)), ...markdown.end()]);
}

beforeAll(() => vi.stubEnv("NO_COLOR", "") && loadHighlighting());
afterAll(() => vi.unstubAllEnvs());

test("a string of several lines is one, however it was streamed", () => {
  const reply = '```python\nx = """one\nif two"""  # c\n```\nafter';
  expect(render([reply])).toEqual(['  x = <yellow>"""one</>', '  <yellow>if two"""</>  <gray># c</>', "after"]);
  expect(render([...reply])).toEqual(render([reply]));
});

test("code is previewed while it streams, and kept if its fence never closes", () => {
  const markdown = new Markdown(() => 200);
  expect(markdown.add("```js\nlet a\nlet")).toEqual([]);
  const shown = ["  <magenta>let</> a", "  <magenta>let</>"];
  expect([drawn(markdown.preview()), drawn(markdown.end())]).toEqual([shown, shown]);
});

test("an escape in code does not get through", () => {
  expect(render(['```js\n"\x1b[2J\x1b]0;t\x07" \x1b[31m\x9b\u202e\n```\n']).join()).not.toMatch(/[\p{Cc}\u202e]/u);
});

test("only the start of a huge block is highlighted, and no line is lost", () => {
  const comment = `// ${"word ".repeat(19)}.`;
  const count = mostHighlighted / 50;
  const lines = render(["```js\n", `${comment}\n`.repeat(count), "```\n"]);
  expect([lines.length, lines[0], lines.at(-1)]).toEqual([count, `  <gray>${comment}</>`, `  <cyan>${comment}</>`]);
});

test("an edit and a patch are highlighted by their file's name", () => {
  const input = JSON.stringify({ path: "a.py", old_text: "pass\nx = 1", new_text: "pass\nx = 2" });
  const edit = resultRows({ name: "edit", input }, { text: "", changed: [], changedLocal: [] }, false);
  const patch = "diff --git a/a.py b/a.py\n--- a/a.py\n+++ b/a.py\n@@ -1,2 +1,2 @@\n pass\n-x = 1\n+x = 2\n";
  const changes = ["<dim,magenta>pass</>", "<red>x = 1</>", "<green>x = </><cyan>2</>"].map((text) =>
    expect.stringContaining(text),
  );
  expect(drawn(edit).slice(1)).toEqual(changes);
  expect(drawn(diffRows({ files: [], patch }, "s")).slice(2, 5)).toEqual(changes);
});

test("the rest of a wrapped line in a diff does not look like a line of its own", () => {
  const patch = "diff --git a/a b/a\n@@ -1 +1,2 @@\n+one two three four\n five\n";
  const lines = diffRows({ files: [], patch }, "s").flatMap((row) => linesOf(row, 14, { paint: (_, text) => text }));
  expect(lines.slice(2, 5)).toEqual(["+one two three", "↪four", " five"]);
});
