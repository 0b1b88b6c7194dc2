// Writes a history as the rows of a Claude Code transcript.
import { randomUUID } from "node:crypto";
import type { AttachmentPart } from "../../core/repair/attachments.ts";
import { masksIn } from "../../core/secrets/masking.ts";
import { mapStrings } from "../../core/text/json.ts";
import { contentOf, object, string } from "../fields.ts";
import { entryField } from "../format.ts";
import type { Message, NativeFormat } from "../native.ts";
import type { Json } from "../source.ts";

export const claudeCodeRows: NativeFormat["rowsOf"] = (messages, { id: sessionId, cwd, movePaths }) => {
  const written: Json[] = [];
  for (const message of messages) {
    for (const row of message.kind === "own" ? message.rows : [rowOf(message, cwd)]) {
      const thinking = contentOf(object(row.message).content).filter(({ type }) => type === "thinking");
      // The signature of reasoning covers its text, so the provider would refuse it with a secret masked.
      if (thinking.some((block) => masksIn(string(block.thinking)).length > 0)) continue;
      const moved = thinking.length > 0 ? { ...row, cwd } : mapStrings(row, movePaths);
      // The rows make one chain, whatever order they were first written in. A compaction starts a new one.
      const above = written.at(-1)?.uuid ?? null;
      const link =
        row.subtype === "compact_boundary" ? { parentUuid: null, logicalParentUuid: above } : { parentUuid: above };
      written.push({ ...moved, ...link, sessionId, [entryField]: message.entryId });
    }
  }
  return written;
};

function rowOf(message: Exclude<Message, { kind: "own" }>, cwd: string): Json {
  const timestamp = new Date(message.time).toISOString();
  const head = { uuid: randomUUID(), timestamp, cwd, isSidechain: false, userType: "external" };
  const user = (content: unknown) => ({ ...head, type: "user", message: { role: "user", content } });
  switch (message.kind) {
    case "prompt":
    case "note":
      return user(message.parts.map(blockOf));
    case "result": {
      const { callId, failed, parts } = message;
      const content = parts.filter(({ type }) => !failed || type === "text").map(blockOf);
      return user([{ type: "tool_result", tool_use_id: callId, content, is_error: failed }]);
    }
    case "reply": {
      const content = message.parts.map((part) =>
        typeof part === "string" ? { type: "text", text: part } : { type: "tool_use", ...part },
      );
      const stop_reason = content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn";
      const usage = { input_tokens: 0, output_tokens: 0 };
      const reply = { id: `msg_${message.entryId}`, type: "message", role: "assistant", content, stop_reason, usage };
      return { ...head, type: "assistant", message: { ...reply, model: "offshoot" } };
    }
  }
}

function blockOf(part: AttachmentPart): Json {
  if (part.type === "text") return part;
  const source = { type: "base64", media_type: part.mediaType, data: part.data };
  return { type: part.mediaType.startsWith("image/") ? "image" : "document", source };
}
