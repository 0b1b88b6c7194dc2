import { object, string } from "../fields.ts";
import { entryField, type Item, type Reading, type RowReader } from "../format.ts";
import type { Json } from "../source.ts";
import { preservedBy } from "./branch.ts";
import { addedTextIn, replyItems, rowItems } from "./items.ts";

export const keyOf = (row: Json): string => string(row[entryField]) || string(row.uuid);

/** Reads the rows of Claude Code's tree. A reply has a row for each block, and a slash command may have several. */
export class ClaudeCodeReader implements RowReader {
  readonly #keepsRows: boolean;
  /** The rows since the last item. */
  #rows: Json[] = [];
  #blocks: Json[] = [];
  /** A slash command is a prompt only if the model answers it. The others, such as `/model`, steer the program. */
  #command: { row: Json; text: string; hasRun?: true } | undefined;
  #kept: string[] = [];

  constructor({ keepsRows }: { keepsRows: boolean }) {
    this.#keepsRows = keepsRows;
  }

  get hasWholeReply(): boolean {
    return Boolean(object(this.#blocks.at(-1)?.message).stop_reason);
  }

  add(row: Json): Reading[] {
    const last = this.#blocks.at(-1);
    const isSameReply = row.type === "assistant" && object(last?.message).id === object(row.message).id;
    const earlier = isSameReply && row.apiBlockIndex !== 0 ? [] : this.flush();
    if (row.type !== "assistant") return [...earlier, ...this.#readOther(row)];
    this.#blocks.push(row);
    return earlier;
  }

  flush(): Reading[] {
    const isPartial = !this.hasWholeReply;
    const blocks = this.#blocks.splice(0);
    const [first] = blocks;
    if (!first) return [];
    const items = replyItems(blocks);
    const prompt = items[0]?.kind === "assistant" ? this.#takeCommand() : [];
    return [...prompt, ...this.#readingsOf(items, first, blocks).map((reading) => ({ ...reading, isPartial }))];
  }

  #readOther(row: Json): Reading[] {
    if (row.subtype === "compact_boundary") this.#kept = preservedBy(row);
    // A command that printed its own output expands to nothing, whatever Claude Code adds next.
    const printed = string(object(row.message).content ?? row.content).startsWith("<local-command-std");
    if (printed && this.#command) this.#command.hasRun = true;
    const added = addedTextIn(row);
    // This is all that says why the agent goes on after its last reply.
    if (added.startsWith("Stop hook feedback:")) return this.#readingsOf([{ kind: "note", text: added }], row);
    if (
      added &&
      ((this.#command && !this.#command.hasRun) ||
        row.sourceToolUseID ||
        added.startsWith("Base directory for this skill"))
    ) {
      const text = `${this.#command?.text.split(" ", 1)[0] ?? "The skill"} expanded to:\n${added}`;
      return [...this.#takeCommand(), ...this.#readingsOf([{ kind: "note", text }], row)];
    }
    const said = rowItems(row, this.#kept);
    const command = said.find((each) => each.kind === "command");
    if (said.length > 0) this.#command = command && { row, text: command.text };
    return this.#readingsOf(
      said.filter((each) => each.kind !== "command"),
      row,
    );
  }

  #takeCommand(): Reading[] {
    const command = this.#command;
    this.#command = undefined;
    return command ? this.#readingsOf([{ kind: "user", blocks: [command.text] }], command.row, []) : [];
  }

  #readingsOf(items: readonly Item[], first: Json, own: readonly Json[] = [first]): Reading[] {
    if (this.#keepsRows) this.#rows.push(...own);
    const rows = items.length > 0 ? this.#rows.splice(0) : [];
    return items.map((item, index) => ({
      item: { time: first.timestamp, ...item },
      key: keyOf(first) + (index > 0 ? `/${index}` : ""),
      rows: items.length === 1 ? rows : [],
    }));
  }
}
