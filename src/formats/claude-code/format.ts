import type { Format, Item, ReadContext } from "../format.ts";
import type { Source } from "../source.ts";
import { layoutOf, type Step } from "./branch.ts";
import { ClaudeCodeReader } from "./reader.ts";

export const claudeCode: Format = {
  program: "Claude Code",
  writes: (record) => typeof record.sessionId === "string" && typeof record.uuid === "string",

  read(source, context) {
    const { id, title, steps } = layoutOf(source, context);
    return { id, title, items: itemsOf(source, steps, context) };
  },
};

/**
 * A cleared context becomes a compaction with nothing to say, so the history is shown and the model is sent what Claude
 * Code's was. It waits for the next prompt or reply, since a session that ends at the clearing would have no context at all.
 */
function* itemsOf(source: Source, steps: Iterable<Step>, { notify }: ReadContext): Generator<Item> {
  const reader = new ClaudeCodeReader({ keepsRows: false });
  let clearedLine: number | undefined;
  let hasHistory = false;
  for (const step of steps) {
    if (step.rootLine !== undefined && hasHistory) {
      clearedLine = step.rootLine;
      yield { kind: "mark", name: "cleared" };
    }
    for (const name of step.preserved) yield { kind: "mark", name };
    for (const item of itemsIn(source, reader, step)) {
      if (item.kind === "compaction") clearedLine = undefined;
      if (clearedLine !== undefined && (item.kind === "user" || item.kind === "assistant")) {
        notify(
          `The conversation starts afresh on line ${clearedLine}. What came before is shown, but is out of the model's context.`,
        );
        yield { kind: "compaction", text: "", cleared: true, kept: ["cleared"], time: item.time };
        clearedLine = undefined;
      }
      hasHistory = true;
      yield item;
    }
  }
}

function* itemsIn(source: Source, reader: ClaudeCodeReader, { blocks, others }: Step): Generator<Item> {
  for (const spans of [blocks, others]) {
    for (const span of spans) for (const { item } of reader.add(source.read(span))) yield item;
    for (const { item } of reader.flush()) yield item;
  }
}
