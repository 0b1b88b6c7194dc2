// Writes a history as the rows of a Codex transcript: items for its model, and events from which it draws the screen.
import { randomUUID } from "node:crypto";
import type { AttachmentPart } from "../../core/repair/attachments.ts";
import { mapStrings } from "../../core/text/json.ts";
import { version } from "../../package.ts";
import { object, string } from "../fields.ts";
import { entryField } from "../format.ts";
import type { Message, NativeFormat } from "../native.ts";
import type { Json } from "../source.ts";

export const codexRows: NativeFormat["rowsOf"] = (messages, { id, cwd, provider, movePaths }) => {
  const timestamp = new Date().toISOString();
  const meta = { id, session_id: id, timestamp, cwd, originator: "offshoot", cli_version: version, source: "cli" };
  const rows: Json[] = [
    { timestamp, type: "session_meta", payload: { ...meta, model_provider: provider, history_mode: "paginated" } },
  ];
  /** The turn that has started and not ended. */
  let turnId: string | undefined;
  const add = (row: Json) => {
    const payload = object(row.payload);
    if (payload.type === "task_started") endTurn();
    if (payload.type === "task_started") turnId = string(payload.turn_id);
    if (payload.type === "task_complete" || payload.type === "turn_aborted") turnId = undefined;
    rows.push("thread_id" in payload ? { ...row, payload: { ...payload, thread_id: id } } : row);
  };
  const endTurn = () => {
    const { timestamp = "", [entryField]: entryId } = rows.at(-1) ?? {};
    if (turnId) add({ timestamp, [entryField]: entryId, ...event({ type: "task_complete", turn_id: turnId }) });
  };

  for (const message of messages) {
    const head = { timestamp: new Date(message.time).toISOString(), [entryField]: message.entryId };
    if (message.kind === "prompt") add({ ...head, ...event({ type: "task_started", turn_id: randomUUID() }) });
    for (const row of message.kind === "own" ? message.rows : rowsOf(message, turnId))
      add({ ...head, ...mapStrings(row, movePaths), [entryField]: message.entryId });
  }
  endTurn();
  return rows.map((row, ordinal) => ({ ...row, ordinal }));
};

const event = (payload: Json): Json => ({ type: "event_msg", payload });
const item = (payload: Json): Json => ({ type: "response_item", payload });

function rowsOf(message: Exclude<Message, { kind: "own" }>, turnId: string | undefined): Json[] {
  const shown = (type: string, content: Json) => {
    const completed = { type: "item_completed", thread_id: "", turn_id: turnId, completed_at_ms: message.time };
    return turnId ? [event({ ...completed, item: { type, id: randomUUID(), content: [content] } })] : [];
  };
  switch (message.kind) {
    case "note":
      return [item({ type: "message", role: "user", content: message.parts.map(blockOf) })];
    case "prompt": {
      const text = message.parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n");
      return [...rowsOf({ ...message, kind: "note" }, turnId), ...shown("UserMessage", { type: "text", text })];
    }
    case "result": {
      const [first] = message.parts;
      const output = message.parts.length === 1 && first?.type === "text" ? first.text : message.parts.map(blockOf);
      return [item({ type: "function_call_output", call_id: message.callId, output })];
    }
    case "reply":
      return message.parts.flatMap((part) =>
        typeof part === "string"
          ? [
              ...shown("AgentMessage", { type: "Text", text: part }),
              item({ type: "message", role: "assistant", content: [{ type: "output_text", text: part }] }),
            ]
          : [item({ type: "function_call", call_id: part.id, name: part.name, arguments: JSON.stringify(part.input) })],
      );
  }
}

const blockOf = (part: AttachmentPart): Json =>
  part.type === "text"
    ? { type: "input_text", text: part.text }
    : { type: "input_image", image_url: `data:${part.mediaType};base64,${part.data}` };
