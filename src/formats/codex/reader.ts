import { hash } from "node:crypto";
import type { ReplyPart } from "../../core/entries.ts";
import { getString } from "../../core/text/json.ts";
import { noUsage } from "../../core/usage.ts";
import { failed, object, string } from "../fields.ts";
import { entryField, type Item, type Reading, type RowReader } from "../format.ts";
import type { Json } from "../source.ts";
import { compactionOf, itemOf, partsOf, textIn, usageIn } from "./items.ts";

type Reply = Extract<Item, { kind: "assistant" }> & { readonly parts: ReplyPart[] };

interface ReaderOptions {
  readonly keepsRows: boolean;
  /** Called for a compaction whose summary is encrypted, and so makes no item. */
  onOpaqueCompaction?(): void;
}

/** Reads Codex's rows. Reasoning, words and calls are items of their own, and make one reply until something else comes. */
export class CodexReader implements RowReader {
  hasWholeReply = false;
  readonly #options: ReaderOptions;
  /** The rows since the last item. */
  #rows: Json[] = [];
  #model = "";
  /** `length` counts the rows up to its last own one. */
  #reply: { item: Reply; first: Json; length: number } | undefined;
  /** What the model wrote when it was asked to compact. It is no reply to the user. */
  #summary = "";

  constructor(options: ReaderOptions) {
    this.#options = options;
  }

  add(row: Json): Reading[] {
    const { type, timestamp: time, metadata } = row;
    if (type === "session_meta") return [];
    if (this.#options.keepsRows) this.#rows.push(row);
    const payload = object(row.payload);
    const parts = type === "response_item" ? partsOf(payload) : [];
    let item: Item | undefined;
    if (type === "turn_context") this.#model = string(payload.model) || this.#model;
    else if (type === "token_usage_record") this.#endReply({ usage: usageIn(object(payload.usage)) });
    else if (object(metadata).compaction_output) this.#summary = textIn(parts) || this.#summary;
    else if (parts.length > 0) return this.#addParts(row, parts);
    else if (type === "compacted") item = this.#compaction(payload);
    else if (payload.type === "task_complete" && payload.error)
      item = failed(getString(payload.error, "message") ?? "");
    else if (payload.type === "task_complete") this.#endReply({});
    else item = itemOf(payload);
    return item ? [...this.flush(), this.#reading({ ...item, time }, row, this.#rows.length)] : [];
  }

  flush(): Reading[] {
    const reply = this.#reply;
    [this.#reply, this.hasWholeReply] = [undefined, false];
    return reply ? [this.#reading(reply.item, reply.first, reply.length)] : [];
  }

  #addParts(row: Json, parts: readonly ReplyPart[]): Reading[] {
    // Replies that Offshoot wrote have no usage between them.
    const earlier = this.#reply && row[entryField] !== this.#reply.first[entryField] ? this.flush() : [];
    const model = `codex/${this.#model}`;
    const item: Reply = { kind: "assistant", model, parts: [], finish: "stop", usage: noUsage, time: row.timestamp };
    this.#reply ??= { item, first: row, length: 0 };
    for (const part of parts) this.#reply.item.parts.push(part);
    [this.#reply.length, this.hasWholeReply] = [this.#rows.length, false];
    return earlier;
  }

  #endReply(changes: Partial<Reply>): void {
    if (!this.#reply) return;
    this.#reply = { ...this.#reply, item: { ...this.#reply.item, ...changes }, length: this.#rows.length };
    this.hasWholeReply = true;
  }

  #compaction(payload: Json): Item | undefined {
    // Older versions do not mark the summary, but it is what the message ends with.
    const words = textIn(this.#reply?.item.parts ?? []);
    if (!this.#summary && words && string(payload.message).endsWith(words))
      [this.#summary, this.#reply] = [words, undefined];
    const item = compactionOf(payload, this.#summary);
    this.#summary = "";
    if (!item) this.#options.onOpaqueCompaction?.();
    return item;
  }

  /** Older rows have no ids, so the key is a hash. */
  #reading(item: Item, first: Json, length: number): Reading {
    if (!this.#options.keepsRows) return { item, key: "", rows: [] };
    const key =
      string(first[entryField]) || hash("sha256", JSON.stringify([first.timestamp, first.payload])).slice(0, 32);
    return { item, key, rows: this.#rows.splice(0, length) };
  }
}
