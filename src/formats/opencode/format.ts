// What `opencode export` prints: one JSON object, with a list of messages that each have parts.
import type { ReplyPart } from "../../core/entries.ts";
import * as field from "../fields.ts";
import type { Block, Format, Item } from "../format.ts";
import { notifyLeftOut } from "../left-out.ts";
import type { Json, Source, Span } from "../source.ts";
import { spanFields, Table } from "../table.ts";
import { membersOf } from "./members.ts";

const { count, object, objects, string } = field;

/** An OpenCode export is not JSON lines, so it is recognised by its start. */
export const looksLikeOpenCode = (head: string): boolean =>
  /^\s*(?:Exporting session.*\s+)?\{\s*"(?:info"\s*:\s*\{|messages"\s*:\s*\[\s*(?:\]|\{\s*"(?:info|parts)"))/.test(
    head,
  );

export const openCode: Format = {
  program: "OpenCode",
  writes: () => false,

  read(source, context) {
    const messages = new Table(spanFields);
    const kept = new Set<string>();
    let session: Json = {};
    for (const [key, span] of membersOf(source, "messages")) {
      if (key === "info") session = source.read(span);
      if (key !== "messages") continue;
      const { info, parts } = source.read(span);
      if (!string(object(info).role) || !Array.isArray(parts))
        throw source.damaged(span, "the message has no role or no parts");
      messages.push(span);
      for (const part of objects(parts)) if (string(part.tail_start_id)) kept.add(string(part.tail_start_id));
    }
    const title = string(session.title).replace(/^(?:New|Child) session - \d.*/, "");
    const revertedFrom = object(session.revert).messageID;
    notifyLeftOut(context, source.name, countFrom(source, messages, revertedFrom), "abandoned");
    const items = itemsOf(source, messages, kept, revertedFrom);
    return { id: string(session.id), title, folder: string(session.directory), items };
  },
};

/** How many messages there are from the one with this id on. */
function countFrom(source: Source, messages: Iterable<Span>, id: unknown): number {
  if (id === undefined) return 0;
  let found = 0;
  for (const span of messages) if (found > 0 || object(source.read(span).info).id === id) found += 1;
  return found;
}

function* itemsOf(source: Source, messages: Iterable<Span>, kept: Set<string>, revertedFrom: unknown): Generator<Item> {
  let keptFrom: string | undefined;
  for (const span of messages) {
    const message = source.read(span);
    const [info, parts] = [object(message.info), objects(message.parts)];
    const id = string(info.id);
    if (id === revertedFrom) return; // Until the next prompt deletes them, reverted messages are still listed.
    if (kept.has(id)) yield { kind: "mark", name: id };
    const request = parts.find((part) => part.type === "compaction");
    if (request) keptFrom = string(request.tail_start_id);
    const items = info.role === "user" ? promptItems(parts) : replyItems(info, parts, keptFrom);
    for (const item of items) yield { ...item, time: object(info.time).created };
  }
}

const fileOf = ({ url, filename }: Json): Block => field.fileAt(string(url), string(filename) || undefined);

function promptItems(parts: readonly Json[]): Item[] {
  const blocks = parts.flatMap((part): Block[] => {
    if (part.type === "file") return [fileOf(part)];
    if (part.type === "subtask") return [string(part.prompt)];
    return part.type === "text" && !part.synthetic && !part.ignored ? [string(part.text)] : [];
  });
  return blocks.length > 0 ? [{ kind: "user", blocks }] : [];
}

function replyItems(info: Json, parts: readonly Json[], keptFrom: string | undefined): Item[] {
  // On a user's message, `summary` is an object.
  if (info.summary === true) {
    const text = field.wordsIn(parts.map((part) => (part.type === "text" ? string(part.text) : "")));
    return info.error ? [] : [{ kind: "compaction", text, kept: [keptFrom] }];
  }
  const { input, output, reasoning, cache } = object(info.tokens);
  const reply: Item = {
    kind: "assistant",
    model: `opencode/${string(info.modelID)}`,
    parts: parts.flatMap(replyPartsOf),
    finish: info.finish === "length" ? "length" : "stop",
    usage: field.usageFrom(input, count(output) + count(reasoning), object(cache).read, object(cache).write),
  };
  const { name, data } = object(info.error);
  const ending = name === "MessageAbortedError" ? field.stopped : field.failed(string(object(data).message));
  return [reply, ...parts.flatMap(resultsOf), ...(info.error ? [ending] : [])];
}

function replyPartsOf(part: Json): ReplyPart[] {
  if (part.type === "tool") return [field.toolCall(part.callID, part.tool, object(part.state).input)];
  return part.type === "text" || part.type === "reasoning" ? [{ type: part.type, text: string(part.text) }] : [];
}

/** A call and its result are one part. */
function resultsOf(part: Json): Item[] {
  const { status, output, error, attachments } = object(part.state);
  if (part.type !== "tool" || (status !== "completed" && status !== "error")) return [];
  const blocks = [string(status === "error" ? error : output), ...objects(attachments).map(fileOf)];
  return [{ kind: "result", callId: string(part.callID), failed: status === "error", blocks }];
}
