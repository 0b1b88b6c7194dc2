import { contentOf, object, string } from "../fields.ts";
import type { Reading } from "../format.ts";
import type { LiveReader, Update } from "../native.ts";
import type { Json } from "../source.ts";
import { rowItems } from "./items.ts";
import { ClaudeCodeReader, keyOf } from "./reader.ts";

const knownTypes = new Set(["user", "assistant", "attachment", "system"]);

interface TreeRow {
  readonly id: string;
  readonly key: string;
  readonly parentId: string;
  readonly isMessage: boolean;
}

/** Reads Claude Code's rows in the file's order, and reports where the tree branches. No hook tells of `/rewind`. */
export class LiveClaudeCodeReader implements LiveReader {
  readonly #onUnknown: (kind: string) => void;
  readonly #tree = new Map<string, TreeRow>();
  readonly #reader = new ClaudeCodeReader({ keepsRows: true });
  /** The messages from the user's latest input on. Input that hangs from any other starts a branch. */
  #turn = new Set<string>();

  constructor(onUnknown: (kind: string) => void) {
    this.#onUnknown = onUnknown;
  }

  get hasWholeReply(): boolean {
    return this.#reader.hasWholeReply;
  }

  flush(): Reading[] {
    return this.#reader.flush();
  }

  add(row: Json): Update[] {
    const [id, type] = [string(row.uuid), string(row.type)];
    if (!id || !("parentUuid" in row) || row.isSidechain || this.#tree.has(id)) return [];
    const parentId = string(row.parentUuid) || string(row.logicalParentUuid);
    const isMessage = type === "assistant" || (type === "user" && !row.isMeta) || row.subtype === "compact_boundary";
    const isResult = contentOf(object(row.message).content).some((block) => block.type === "tool_result");
    const isInput = isMessage && type === "user" && !isResult && !row.isCompactSummary && !isInterruption(row);
    const jump = isInput ? this.#jumpTo(parentId) : [];
    if (isInput) this.#turn = new Set();
    if (isMessage) this.#turn.add(id);
    this.#tree.set(id, { id, key: keyOf(row), parentId, isMessage });
    if (knownTypes.has(type)) return [...jump, ...this.#reader.add(row)];
    if (type !== "progress") this.#onUnknown(type);
    return [];
  }

  #jumpTo(parentId: string): Update[] {
    let missingId = parentId;
    for (const row of this.#pathFrom(parentId)) {
      if (row.isMessage && this.#turn.has(row.id)) return [];
      missingId = row.isMessage ? "" : row.parentId;
      if (row.isMessage) break;
    }
    // A parent that is in no file says nothing of where the agent is.
    if (missingId || this.#turn.size === 0) return [];
    return [...this.#reader.flush(), { backTo: Array.from(this.#pathFrom(parentId), ({ key }) => key) }];
  }

  /** The row with this id, and those above it. */
  *#pathFrom(id: string): Generator<TreeRow> {
    let row = this.#tree.get(id);
    // A damaged file could hold a cycle.
    for (let left = this.#tree.size; row && left > 0; left--, row = this.#tree.get(row.parentId)) yield row;
  }
}

const isInterruption = (row: Json): boolean => rowItems(row).some(({ kind }) => kind === "end");
