import type { ReportedCall } from "../acp/call.ts";

export interface Words {
  readonly type: "text" | "reasoning";
  text: string;
}

type Item = (Words & { readonly messageId?: string | null; unshown: string }) | ReportedCall;

export const isCall = (item: Words | ReportedCall): item is ReportedCall => !("type" in item);

/** What an outside agent has said and begun since its last stored reply, in order. */
export class Draft {
  #items: Item[] = [];

  say(type: Words["type"], text: string, messageId?: string | null): void {
    const last = this.#items.at(-1);
    if (last && !isCall(last) && last.type === type && last.messageId === messageId) {
      last.text += text;
      last.unshown += text;
    } else if (text) {
      // Where a reply is shown whole, its parts are paragraphs.
      const before = this.#items.findLast((item) => isCall(item) || item.type === type);
      this.#items.push({ type, text, messageId, unshown: before && !isCall(before) ? `\n\n${text}` : text });
    }
  }

  add(call: ReportedCall): void {
    if (!this.has(call)) this.#items.push(call);
  }

  has(call: ReportedCall): boolean {
    return this.#items.includes(call);
  }

  get hasWholeCall(): boolean {
    return this.#items.some((item) => isCall(item) && item.isWhole);
  }

  /** The words that have not been shown yet. Those after a call are held back, since they belong to a later reply. */
  unshown(): Words[] {
    const words: Words[] = [];
    for (const item of this.#items) {
      if (isCall(item)) break;
      if (item.unshown) words.push({ type: item.type, text: item.unshown });
      item.unshown = "";
    }
    return words;
  }

  /** Takes out the whole calls and `needed`, with the words that come before them. */
  takeCalls(needed?: ReportedCall): (Words | ReportedCall)[] {
    const isReady = (item: Item) => isCall(item) && (item.isWhole || item === needed);
    const end = this.#items.findLastIndex(isReady);
    const taken = this.#items.filter((item, index) => index <= end && (!isCall(item) || isReady(item)));
    this.#items = this.#items.filter((item) => !taken.includes(item));
    return taken;
  }

  /** Takes out all. A call whose arguments never came cannot have been made, and is dropped. */
  takeWords(): Words[] {
    return this.#items.splice(0).flatMap((item) => (isCall(item) ? [] : [item]));
  }
}
