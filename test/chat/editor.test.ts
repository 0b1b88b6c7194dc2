import { expect, test } from "vitest";
import { Editor } from "../../src/cli/chat/input/editor.ts";
import { KeyDecoder } from "../../src/cli/chat/input/keys.ts";

function typed(input, columns = 80) {
  const editor = Object.assign(new Editor(), { columns });
  for (const key of new KeyDecoder().feed(input)) editor.press(key);
  return editor;
}

const [left, up, home] = ["\x1b[D", "\x1b[A", "\x1b[H"];
const paste = (text) => `\x1b[200~${text}\x1b[201~`;

test.each([
  ["Backspace takes a whole emoji", "a👩‍👩‍👧\x7f", "a|"],
  ["Left passes a letter with its accent", `ae\u0301${left}`, "a|e\u0301"],
  ["Delete", `ab${home}\x1b[3~`, "|b"],
  ["words, in any script", "один два\x1b[1;5D", "один |два"],
  ["Ctrl-W and Ctrl-Y", "run src/a.ts\x17\x01\x19", "src/a.ts|run "],
  ["Alt-Backspace", "src/a.ts\x1b\x7f", "src/a.|"],
  ["Ctrl-U keeps the other lines", "one\ntwo\x15", "one\n|"],
  ["Ctrl-K at the end joins lines", `one\ntwo${up}\x0b`, "one|two"],
  ["each way to a new line", "a\nb\x1b\rc\\\rd\x1b[13;2ue", "a\nb\nc\nd\ne|"],
  ["Up keeps the column among wide characters", `日本語\nabcd${up}`, "日本|語\nabcd"],
  ["undo", "keep this\x15\x1f", "keep this|"],
  ["a paste holds no keys and no escapes", paste("a\r\nb\x1b[31m\x03"), "a\nb|"],
  ["a long paste is deleted as one", `x${paste("line\n".repeat(50))}\x7f`, "x|"],
  ["unknown sequences type nothing", "a\x1b[15~\x1bOPb", "ab|"],
])("%s", (_, input, expected) => {
  const { text, cursor } = typed(input);
  expect(`${text.slice(0, cursor)}|${text.slice(cursor)}`).toBe(expected);
});

test("it wraps between words, and the cursor follows", () => {
  const { rows, x, y } = typed("one two 日本語日本語", 10).layout();
  expect([rows.map(({ text }) => text), x, y]).toEqual([["one two ", "日本語日本", "語"], 2, 2]);
});

test("keys are the same wherever the input is split", () => {
  const input = `${left}${paste("a long paste\rof two lines")}\x1b\r${up}`;
  for (let at = 0; at <= input.length; at++) {
    const decoder = new KeyDecoder();
    expect([...decoder.feed(input.slice(0, at)), ...decoder.feed(input.slice(at))]).toEqual([
      { name: "left" },
      { name: "paste", text: "a long paste\nof two lines" },
      { name: "alt+enter" },
      { name: "up" },
    ]);
  }
});

test("Esc is told from the start of a sequence by a pause", () => {
  const decoder = new KeyDecoder();
  expect([decoder.feed("\x1b"), decoder.flush(), decoder.flush()]).toEqual([[], [{ name: "escape" }], []]);
});
