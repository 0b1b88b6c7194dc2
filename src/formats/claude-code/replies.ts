import { contentOf, object, string } from "../fields.ts";
import type { Json } from "../source.ts";
import { Table } from "../table.ts";
import { digestOf, none } from "../tree.ts";

const roles = { block: 0, result: 1, other: 2 };

/**
 * Which rows of a Claude Code tree are the parts of one reply: its blocks, a row for each, and their results. Each
 * result hangs from the row of its own call, so with parallel calls no one path through the tree meets them all.
 */
export class Replies {
  /** A row for each row of the tree. `reply` is the latest reply above it, unless a prompt has come since. */
  readonly #rows = new Table(["role", "reply", "earlierPart"]);
  readonly #replies = new Table(["key", "lastPart"]);

  /** Takes the tree's next row. */
  add(record: Json, parent: number): void {
    const above = parent === none ? none : this.#rows.get(parent, "reply");
    const { role, reply } = this.#classify(
      record,
      above,
      parent !== none && this.#rows.get(parent, "role") === roles.result,
    );
    const row = this.#rows.push({ role, reply, earlierPart: none });
    if (!this.isPart(row)) return;
    this.#rows.set(row, "earlierPart", this.#replies.get(reply, "lastPart"));
    this.#replies.set(reply, "lastPart", row);
  }

  isBlock(row: number): boolean {
    return this.#rows.get(row, "role") === roles.block;
  }

  isPart(row: number): boolean {
    return this.#rows.get(row, "role") !== roles.other && this.#rows.get(row, "reply") !== none;
  }

  /** The parts of the reply that `row` is in or follows, in the file's order. */
  partsAt(row: number): number[] {
    const reply = this.#rows.get(row, "reply");
    if (reply === none) return [];
    const parts: number[] = [];
    for (let part = this.#replies.get(reply, "lastPart"); part !== none; part = this.#rows.get(part, "earlierPart"))
      parts.push(part);
    return parts.reverse();
  }

  #classify(record: Json, above: number, followsResult: boolean): { role: number; reply: number } {
    const message = object(record.message);
    if (record.type === "assistant") {
      // Some gateways give every reply the same id.
      const { key } = digestOf(string(message.id) + string(record.requestId) || string(record.uuid));
      const isSameReply = above !== none && this.#replies.get(above, "key") === key && record.apiBlockIndex !== 0;
      return { role: roles.block, reply: isSameReply ? above : this.#replies.push({ key, lastPart: none }) };
    }
    if (record.type !== "user") return { role: roles.other, reply: above };
    if (contentOf(message.content).some(({ type }) => type === "tool_result"))
      return { role: roles.result, reply: above };
    // What a skill expanded to hangs from its call's result, and the next reply may hang from another result.
    if (record.isMeta && followsResult) return { role: roles.result, reply: above };
    return { role: roles.other, reply: record.isMeta ? above : none };
  }
}
