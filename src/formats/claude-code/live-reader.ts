import { string } from "../fields.ts";
import type { Reading } from "../format.ts";
import type { Jump, LiveReader, Update } from "../native.ts";
import type { Json } from "../source.ts";
import { promptInRow } from "./items.ts";
import { ClaudeCodeReader, keyOf } from "./reader.ts";

const knownTypes = new Set(["user", "assistant", "attachment", "system"]);

interface TreeRow {
  readonly key: string;
  readonly parentId: string;
  readonly isMessage: boolean;
}

/** Reads Claude Code's rows in the file's order, and reports where the tree branches. No hook tells of `/rewind`. */
export class LiveClaudeCodeReader implements LiveReader {
  readonly #onUnknown: (kind: string) => void;
  readonly #tree = new Map<string, TreeRow>();
  /** The rows of the latest turn. A prompt that hangs from any other starts a branch. */
  #turn = new Set<string>();
  #reader = new ClaudeCodeReader({ keepsRows: true });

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
    if (row.type === "last-prompt" && row.explicit) return this.#goBack(string(row.leafUuid));
    const [id, type] = [string(row.uuid), string(row.type)];
    if (!id || !("parentUuid" in row) || row.isSidechain || this.#tree.has(id)) return [];
    const parentId = string(row.parentUuid) || string(row.logicalParentUuid);
    const isPrompt = type === "user" && promptInRow(row) !== "";
    const jumps = isPrompt ? this.#jumpsTo(parentId) : [];
    if (isPrompt) this.#turn = new Set();
    this.#turn.add(id);
    const isMessage = type === "assistant" || (type === "user" && !row.isMeta) || row.subtype === "compact_boundary";
    this.#tree.set(id, { key: keyOf(row), parentId, isMessage });
    if (knownTypes.has(type)) return [...jumps, ...this.#reader.add(row)];
    if (type !== "progress") this.#onUnknown(type);
    return [];
  }

  #jumpsTo(parentId: string): Update[] {
    if (this.#turn.size === 0) return [];
    let id = parentId;
    for (const [each, row] of this.#pathFrom(parentId)) {
      if (row.isMessage) return this.#turn.has(each) ? [] : this.#goBack(each);
      id = row.parentId;
    }
    // A parent that is in no file says nothing of where the agent is.
    const hasMessages = [...this.#turn].some((each) => this.#tree.get(each)?.isMessage);
    return id || !hasMessages ? [] : this.#jump({ jump: "clear" });
  }

  #goBack(id: string): Update[] {
    const path = [...this.#pathFrom(id)];
    const updates = this.#jump({ jump: "back", keys: path.map(([, { key }]) => key) });
    this.#turn = new Set(path.find(([, { isMessage }]) => isMessage)?.slice(0, 1) as string[] | undefined);
    return updates;
  }

  #jump(jump: Jump): Update[] {
    const before = this.#reader.flush();
    return [...before, jump];
  }

  /** The row with this id, and those above it. */
  *#pathFrom(start: string): Generator<[string, TreeRow]> {
    // A damaged file could hold a cycle.
    for (let [id, left] = [start, this.#tree.size]; left > 0; left--) {
      const row = this.#tree.get(id);
      if (!row) return;
      yield [id, row];
      id = row.parentId;
    }
  }
}
