// Turns a transcript's items into entries: results paired with their calls, and files made fit for every provider.
import { type Attachment, callsOf, type EntryBody, type ToolCall } from "../core/entries.ts";
import { OffshootError } from "../core/errors.ts";
import { nonEmpty } from "../core/groups.ts";
import { isBlank } from "../core/repair/reply.ts";
import { clip, printable, wellFormed } from "../core/text/text.ts";
import { noUsage } from "../core/usage.ts";
import { prepareAttachment } from "../tools/attachments.ts";
import { wordsIn } from "./fields.ts";
import type { Block, Item } from "./format.ts";

export interface Timed {
  readonly body: EntryBody;
  /** Unix milliseconds. */
  readonly time: number;
  /** The item's own `key`. */
  readonly key: string | undefined;
}

export interface Conversion {
  putBlob(bytes: Uint8Array): Promise<string>;
  notify(text: string): void;
}

/** An item, with a result's place among the calls of the reply before it. */
type Paired =
  | Exclude<Item, { kind: "result" }>
  | (Extract<Item, { kind: "result" }> & { readonly callIndex: number; readonly tool: string });

export const statusOf = ({ cutOff, failed }: Extract<Item, { kind: "result" }>) => cutOff ?? (failed ? "error" : "ok");

const noResult = "The transcript has no result for this call. It may or may not have run.";

/** Puts each reply's results right after it, and gives one to every call. */
function* paired(items: Iterable<Item>): Generator<Paired> {
  /** The open calls by id, which need not be unique. Each list has the last call first. */
  let open = new Map<string, { call: ToolCall; callIndex: number }[]>();
  let unanswered = 0;
  let waiting: Paired[] = [];
  function* settle(): Generator<Paired> {
    const lost = [...open.values()].flatMap((calls) => calls.splice(0));
    const result = { kind: "result", failed: true, blocks: [noResult], cutOff: "interrupted" } as const;
    for (const { call, callIndex } of lost.sort((a, b) => a.callIndex - b.callIndex))
      yield { ...result, callId: call.id, callIndex, tool: call.name };
    yield* waiting;
    [waiting, unanswered] = [[], 0];
  }

  for (const item of items) {
    if (item.kind === "result") {
      const asked = open.get(item.callId);
      const next = asked?.pop();
      if (next) {
        yield { ...item, callIndex: next.callIndex, tool: next.call.name };
        unanswered -= 1;
      } else if (!asked) {
        const text = `A tool's result came apart from its call:\n<result>\n${wordsIn(item.blocks)}\n</result>`;
        waiting.push({ kind: "note", text, time: item.time });
      }
    } else if (item.kind === "assistant" || item.kind === "compaction") {
      yield* settle();
      yield item;
      const calls = item.kind === "assistant" ? callsOf(item) : [];
      [open, unanswered] = [new Map(), calls.length];
      for (const [callIndex, call] of [...calls.entries()].reverse()) {
        const same = open.get(call.id) ?? [];
        same.push({ call, callIndex });
        open.set(call.id, same);
      }
    } else waiting.push(item);
    if (unanswered === 0) yield* waiting.splice(0);
  }
  yield* settle();
}

export async function* entriesOf(items: Iterable<Item>, conversion: Conversion): AsyncGenerator<Timed> {
  const marks = new Map<string | undefined, number>();
  let [seq, time, model] = [1, Date.now(), ""];
  for (const { time: given, key, ...item } of paired(items)) {
    time = new Date(typeof given === "string" || typeof given === "number" ? given : time).getTime() || time;
    let body: EntryBody | undefined;
    switch (item.kind) {
      case "mark":
        marks.set(item.name, seq);
        break;
      case "user":
        body = { kind: "user", ...(await storedContentOf(item.blocks, conversion)) };
        break;
      case "result": {
        const { callIndex, tool } = item;
        const status = statusOf(item);
        body = { kind: "tool_result", callIndex, tool, status, ...(await storedContentOf(item.blocks, conversion)) };
        break;
      }
      case "assistant": {
        const parts = item.parts.filter((part) => part.type === "tool_call" || !isBlank(part.text));
        model = item.model;
        if (parts.length > 0) body = { ...item, parts };
        break;
      }
      case "compaction":
        // Without a summary, a compaction would only hide the history.
        if (isBlank(item.text) && !item.cleared) break;
        body = {
          kind: "compaction",
          text: item.text,
          cleared: item.cleared,
          keptFrom: item.kept?.map((name) => marks.get(name)).find(Boolean) ?? seq,
          model,
          usage: noUsage,
        };
        break;
      default:
        body = item;
    }
    if (!body) continue;
    yield { body, time, key };
    seq += 1;
  }
}

export async function storedContentOf(blocks: readonly Block[], { putBlob, notify }: Conversion) {
  const words: string[] = [];
  const attachments: Attachment[] = [];
  for (const block of blocks) {
    if (typeof block === "string") {
      words.push(block);
      continue;
    }
    const name = clip(printable(block.name ?? `attachment-${attachments.length + 1}`), 200);
    try {
      attachments.push(await prepareAttachment(name, Buffer.from(block.base64, "base64"), putBlob));
    } catch (error) {
      if (!(error instanceof OffshootError) || error.code !== "bad_input") throw error;
      notify(`An attachment was left out: ${error.message}`);
      words.push(`(Left out: ${error.message})`);
    }
  }
  return { text: wellFormed(wordsIn(words)), attachments: nonEmpty(attachments) };
}
