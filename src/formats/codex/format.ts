// Codex: a list of the items that its model was sent, among events that repeat them for display.
import assert from "node:assert";
import * as field from "../fields.ts";
import type { Format, Item, ReadContext } from "../format.ts";
import { notifyLeftOut } from "../left-out.ts";
import type { Json } from "../source.ts";
import { spanFields, Table } from "../table.ts";
import { recordsIn, type Segment, segmentsOf, threadNames } from "./files.ts";
import { itemOf, partsOf, promptIn } from "./items.ts";
import { folderInRow, isOlderForm, modernRow } from "./older-form.ts";
import { CodexReader } from "./reader.ts";

const { count, object, string } = field;

const rowFields = [...spanFields, "segment", "isPrompt"] as const;
type Rows = Table<(typeof rowFields)[number]>;

const rowTypes = new Set(["response_item", "turn_context", "token_usage_record", "compacted"]);

/** The item types that are imported, and those that only set the model up. */
export const knownItems =
  /^(?:(?:agent_)?message|reasoning|(?:function|custom_tool|local_shell)_call(?:_output)?|additional_tools|tool_search_\w+|configuration_update|\w*compaction\w*)$/;

/** The rows and items that hold no conversation, or repeat it for display. */
const bookkeeping = /^(?:session_meta|event_msg|world_state|\w+_metadata|security_risk_score|ghost_snapshot)$/;

export const codex: Format = {
  program: "Codex",
  writes: (record) =>
    isOlderForm(record) ||
    ((record.type === "session_meta" || record.type === "response_item") && typeof record.payload === "object"),

  read(given, context) {
    const segments = segmentsOf(given, context);
    const id = string(segments.at(-1)?.meta.id);
    const rows = new Table(rowFields);
    let folder = string(segments.at(-1)?.meta.cwd);
    for (const [index, segment] of segments.entries()) {
      let [abandoned, end] = [0, 0];
      for (const [record, span] of recordsIn(segment, context)) {
        const payload = object(record.payload);
        const isItem = record.type === "response_item";
        if (isItem && (payload.type === "message" ? !field.isContent(payload.content) : !payload.type))
          throw segment.source.damaged(span, "the item has no content");
        const kind = string(isItem ? payload.type : record.type);
        if (!(isItem ? knownItems.test(kind) : rowTypes.has(kind)) && !bookkeeping.test(kind)) context.skipKind(kind);
        if (payload.type === "thread_rolled_back") abandoned += rollBack(segments, rows, count(payload.num_turns));
        if (rowTypes.has(string(record.type)) || payload.type === "turn_aborted")
          rows.push({ ...span, segment: index, isPrompt: Number(isItem && promptIn(payload).length > 0) });
        folder ||= folderInRow(record);
        end = span.end;
      }
      // Past the cut of a fork's base is another session, which nobody abandoned.
      if (segment.cut !== Infinity && segment.meta.id === id) abandoned += countConversationAfter(segment, end);
      notifyLeftOut(context, segment.source.name, abandoned, "abandoned");
    }
    return { id, folder, title: threadNames(context.path).get(id) ?? "", items: itemsOf(segments, rows, context) };
  },
};

const isConversation = ({ type, payload }: Json): boolean =>
  type === "response_item" && (partsOf(object(payload)).length > 0 || itemOf(object(payload)) !== undefined);

/** Drops the last `turns` turns, and gives how many of their rows held conversation. */
function rollBack(segments: readonly Segment[], rows: Rows, turns: number): number {
  let dropped = 0;
  for (let left = turns; left > 0 && rows.length > 0; ) {
    const row = rows.pop();
    if (row.isPrompt) left -= 1;
    if (isConversation(readRow(segments, row))) dropped += 1;
  }
  return dropped;
}

function countConversationAfter({ source }: Segment, offset: number): number {
  let found = 0;
  for (const [record, { start }] of source.intactRecords()) if (start >= offset && isConversation(record)) found += 1;
  return found;
}

/** Items of the older form have no times of their own, so they get the session's. */
function readRow(segments: readonly Segment[], row: ReturnType<Rows["at"]>): Json {
  const { source, meta } = segments[row.segment] ?? assert.fail("A row is of no segment.");
  const record = modernRow(source.read(row));
  return { ...record, timestamp: record.timestamp ?? meta.timestamp };
}

function* itemsOf(segments: readonly Segment[], rows: Rows, { notify }: ReadContext): Generator<Item> {
  let line = 0;
  const reader = new CodexReader({
    keepsRows: false,
    onOpaqueCompaction: () =>
      notify(`Only OpenAI can read the compaction on line ${line}, so all before it stays in view.`),
  });
  for (const row of rows) {
    line = row.line;
    for (const { item } of reader.add(readRow(segments, row))) yield item;
  }
  for (const { item } of reader.flush()) yield item;
}
