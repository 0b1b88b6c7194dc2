import { expect, test } from "vitest";
import { Markdown } from "../../src/cli/chat/draw/markdown.ts";
import { linesOf, widthOf } from "../../src/cli/chat/draw/rows.ts";

const plain = { paint: (_, text) => text };
const drawn = (rows, columns = 30, painter = plain) => rows.flatMap((row) => linesOf(row, columns, painter));

function render(pieces, columns = 30, painter = plain) {
  const markdown = new Markdown(() => columns);
  return drawn([...pieces.flatMap((piece) => markdown.add(piece)), ...markdown.end()], columns, painter);
}

const sample = `
## Plan

Call \`f<T>(a && b)\`, as [the docs](https://example.com) say.


- an item that is too long for one line
  1. 日本語のテキストは空白なしで折り返します

\`\`\`\`md
# not a heading
\`\`\`
\`\`\`\`

| File | Change |
|---|---|
| a.ts | **two** words and several more |
> quoted, and long enough to be wrapped`;

test("each kind of block", () => {
  expect(render([sample])).toEqual([
    ...["Plan", "", "Call f<T>(a && b), as the docs", "(https://example.com) say.", ""],
    ...["• an item that is too long for", "  one line", "  1. 日本語のテキストは空白な", "     しで折り返します", ""],
    ...["  # not a heading", "  ```", ""],
    ...["File  Change", "────  ────────────────────────", "a.ts  two words and several", "      more"],
    ...["│ quoted, and long enough to", "│ be wrapped"],
  ]);
});

test("how it was streamed makes no difference, and it fits any width", () => {
  for (let columns = 8; columns <= 60; columns++) {
    const lines = render([...sample], columns);
    expect(lines).toEqual(render([sample], columns));
    expect(Math.max(...lines.map((line) => widthOf(line)))).toBeLessThanOrEqual(columns);
  }
});

test("a line is final once it ends, inside a code block too", () => {
  const markdown = new Markdown(() => 30);
  expect(drawn(markdown.add("```\none\ntw"))).toEqual(["  one"]);
  expect(drawn(markdown.preview())).toEqual(["  tw"]);
  expect(drawn(markdown.add("o\n"))).toEqual(["  two"]);
});

test("emphasis is styled, and what only looks like it is left alone", () => {
  const painter = { paint: (style, text) => `<${style}>${text}</>` };
  expect(render(["**a *b*** snake_case_name ~/x ~/y 2 * 3"], 80, painter)).toEqual([
    "<bold>a </><bold,italic>b</> snake_case_name ~/x ~/y 2 * 3",
  ]);
});

test("an escape does not get through, even in two pieces", () => {
  expect(render(["a\x1b", "[2Jb\x1b]0;title\x07c\x9b\u202e"])).toEqual(["abc"]);
});
