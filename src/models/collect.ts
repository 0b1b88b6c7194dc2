import type { LanguageModelV3StreamPart, SharedV3ProviderMetadata } from "@ai-sdk/provider";
import type { ReplyPart } from "../core/entries.ts";
import { wellFormedJson } from "../core/repair/json.ts";
import { getPath, isObject } from "../core/text/json.ts";
import { wellFormed } from "../core/text/text.ts";
import { holdsRefusal } from "./finish.ts";
import { finishedTexts } from "./finished-text.ts";
import type { ModelEvent } from "./model.ts";
import { countsIn, type Finish } from "./reply-usage.ts";

interface Block {
  readonly type: ReplyPart["type"];
  readonly id: string;
  /** How many calls came before it. */
  readonly callIndex: number;
  name: string;
  text: string;
  /** The first half of a character that a delta ended on. It is shown with the next. */
  held: string;
  metadata: SharedV3ProviderMetadata | undefined;
}

/** Puts a reply together from the parts of its stream, showing its words as they come. */
export class ReplyCollector {
  finish: Finish | undefined;
  /** The latest event, as the server sent it. */
  lastEvent: unknown;
  hasRefusal = false;
  /** The counts of tokens that the server has sent so far, under its own names. */
  counts: Record<string, unknown> = {};
  readonly #blocks: Block[] = [];
  readonly #open = new Map<string, Block>();
  readonly #finishedTexts = new Map<string, string>();
  readonly #onEvent: (event: ModelEvent) => void;
  #calls = 0;

  constructor(onEvent: (event: ModelEvent) => void) {
    this.#onEvent = onEvent;
  }

  /** Throws what an `error` part holds. */
  add(part: LanguageModelV3StreamPart): void {
    switch (part.type) {
      case "text-start":
      case "text-delta":
      case "text-end":
      case "reasoning-start":
      case "reasoning-delta":
      case "reasoning-end": {
        const type = part.type.startsWith("text") ? "text" : "reasoning";
        const block = this.#block(type, part.id, part.providerMetadata);
        if ("delta" in part) this.#write(block, part.delta);
        if (part.type.endsWith("end")) this.#close(block);
        break;
      }
      case "tool-input-start":
        if (!part.providerExecuted) this.#block("tool_call", part.id, part.providerMetadata).name = part.toolName;
        break;
      case "tool-input-delta": {
        // The partial input is kept for a call that the output limit cuts off, which may never be finished.
        const block = this.#open.get(`tool_call ${part.id}`);
        if (block) this.#write(block, part.delta);
        break;
      }
      case "tool-call": {
        if (part.providerExecuted) break;
        const block = this.#block("tool_call", part.toolCallId, part.providerMetadata);
        block.name = part.toolName;
        // Some providers send a call whole, with no deltas before it.
        if (part.input.startsWith(block.text)) this.#write(block, part.input.slice(block.text.length));
        block.text = part.input;
        this.#close(block);
        break;
      }
      case "raw": {
        this.lastEvent = part.rawValue;
        this.hasRefusal ||= holdsRefusal(part.rawValue);
        const counts = countsIn(part.rawValue);
        if (isObject(counts)) this.counts = { ...this.counts, ...counts };
        for (const { id, text } of finishedTexts(part.rawValue)) this.#finishedTexts.set(id, text);
        break;
      }
      case "finish":
        this.finish = part;
        break;
      case "error":
        if (part.error instanceof Error || getPath(part.error, "statusCode") !== undefined) throw part.error;
        // The adapter kept only the fields that it knows, and the cause may be in another.
        throw getPath(this.lastEvent, "error") ?? part.error;
    }
  }

  /** The size of all that the model has written so far. */
  get bytes(): number {
    return this.#blocks.reduce((sum, { text }) => sum + Buffer.byteLength(text), 0);
  }

  /** The reply, once its stream has ended. */
  parts(): ReplyPart[] {
    for (const block of this.#open.values()) this.#close(block);
    if (!this.#blocks.some((block) => block.type === "text" && block.text)) {
      for (const text of new Set(this.#finishedTexts.values())) this.#write(this.#block("text", "", undefined), text);
    }
    const isCutOff = this.finish?.finishReason.unified === "length";
    return this.#blocks.flatMap(({ type, id, name, text, metadata }): ReplyPart[] => {
      const signed = metadata && { metadata };
      if (type === "tool_call") {
        // A call with no arguments streams no text at all.
        return [wellFormedJson({ type, id, name, input: text.trim() || isCutOff ? text : "{}", ...signed })];
      }
      return text || (type === "reasoning" && signed) ? [wellFormedJson({ type, text, ...signed })] : [];
    });
  }

  #block(type: Block["type"], id: string, metadata: SharedV3ProviderMetadata | undefined): Block {
    let block = this.#open.get(`${type} ${id}`);
    if (!block) {
      block = { type, id, callIndex: this.#calls, name: "", text: "", held: "", metadata: undefined };
      this.#open.set(`${type} ${id}`, block);
      this.#blocks.push(block);
      if (type === "tool_call") this.#calls++;
    }
    // A signature may come with any part of its block.
    for (const [provider, fields] of Object.entries(metadata ?? {})) {
      block.metadata = { ...block.metadata, [provider]: { ...block.metadata?.[provider], ...fields } };
    }
    return block;
  }

  #write(block: Block, delta: string): void {
    block.text += delta;
    const unshown = block.held + delta;
    block.held = /[\ud800-\udbff]/.test(unshown.slice(-1)) ? unshown.slice(-1) : "";
    this.#show(block, unshown.slice(0, unshown.length - block.held.length));
  }

  #show(block: Block, text: string): void {
    if (!text) return;
    const { type, id, name, callIndex } = block;
    const delta = wellFormed(text);
    if (type !== "tool_call") this.#onEvent({ type, delta });
    else this.#onEvent({ type: "tool_input", callIndex, toolCallId: wellFormed(id), tool: wellFormed(name), delta });
  }

  #close(block: Block): void {
    if (block.type === "text" && !block.text) this.#write(block, this.#finishedTexts.get(block.id) ?? "");
    this.#show(block, block.held);
    this.#open.delete(`${block.type} ${block.id}`);
  }
}
