import type { Format, Item } from "../format.ts";
import type { Source } from "../source.ts";
import { layoutOf, type Step } from "./branch.ts";
import { ClaudeCodeReader } from "./reader.ts";

export const claudeCode: Format = {
  program: "Claude Code",
  writes: (record) => typeof record.sessionId === "string" && typeof record.uuid === "string",

  read(source, context) {
    const { id, title, steps } = layoutOf(source, context);
    return { id, title, items: itemsOf(source, steps) };
  },
};

function* itemsOf(source: Source, steps: Iterable<Step>): Generator<Item> {
  const reader = new ClaudeCodeReader({ keepsRows: false });
  for (const { preserved, blocks, others } of steps) {
    for (const name of preserved) yield { kind: "mark", name };
    for (const spans of [blocks, others]) {
      for (const span of spans) for (const { item } of reader.add(source.read(span))) yield item;
      for (const { item } of reader.flush()) yield item;
    }
  }
}
