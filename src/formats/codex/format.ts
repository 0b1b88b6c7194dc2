// Codex: a list of the items that its model was sent, among events that repeat them for display.
import assert from "node:assert";
import * as field from "../fields.ts";
import type { Format, Item, ReadContext } from "../format.ts";
import { spanFields, Table } from "../table.ts";
import { recordsIn, type Segment, segmentsOf, threadNames } from "./files.ts";
import { promptIn } from "./items.ts";
import { CodexReader } from "./reader.ts";

const { count, object, string } = field;

const rowFields = [...spanFields, "segment", "isPrompt"] as const;
type Rows = Table<(typeof rowFields)[number]>;

const rowTypes = new Set(["response_item", "turn_context", "token_usage_record", "compacted"]);

/** The item types that are imported, and those that only set the model up. */
export const knownItems =
  /^(?:(?:agent_)?message|reasoning|(?:function|custom_tool|local_shell)_call(?:_output)?|additional_tools|tool_search_\w+|configuration_update|\w*compaction\w*)$/;

export const codex: Format = {
  program: "Codex",
  writes: ({ type, payload }) => (type === "session_meta" || type === "response_item") && typeof payload === "object",

  read(given, context) {
    const segments = segmentsOf(given, context);
    const rows = new Table(rowFields);
    for (const [index, segment] of segments.entries()) {
      for (const [record, span] of recordsIn(segment, context)) {
        const payload = object(record.payload);
        const isItem = record.type === "response_item";
        if (isItem && (payload.type === "message" ? !field.isContent(payload.content) : !payload.type))
          throw segment.source.damaged(span, "the item has no content");
        if (isItem && !knownItems.test(string(payload.type))) context.skipKind(string(payload.type));
        if (payload.type === "thread_rolled_back") rollBack(rows, count(payload.num_turns));
        if (rowTypes.has(string(record.type)) || payload.type === "turn_aborted")
          rows.push({ ...span, segment: index, isPrompt: Number(isItem && promptIn(payload).length > 0) });
      }
    }
    const id = string(segments.at(-1)?.meta.id);
    return { id, title: threadNames(context.path).get(id) ?? "", items: itemsOf(segments, rows, context) };
  },
};

function rollBack(rows: Rows, turns: number): void {
  for (let left = turns; left > 0 && rows.length > 0; ) if (rows.pop().isPrompt) left -= 1;
}

function* itemsOf(segments: readonly Segment[], rows: Rows, { notify }: ReadContext): Generator<Item> {
  let line = 0;
  const reader = new CodexReader({
    keepsRows: false,
    onOpaqueCompaction: () =>
      notify(`Only OpenAI can read the compaction on line ${line}, so all before it stays in view.`),
  });
  for (const row of rows) {
    const { source } = segments[row.segment] ?? assert.fail("A row is of no segment.");
    line = row.line;
    for (const { item } of reader.add(source.read(row))) yield item;
  }
  for (const { item } of reader.flush()) yield item;
}
