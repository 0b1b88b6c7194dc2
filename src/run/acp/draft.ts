import type { ReportedCall } from "../../agents/acp/call.ts";

export interface Words {
  readonly type: "text" | "reasoning";
  text: string;
}

type Item = (Words & { readonly messageId?: string | null; shown: number }) | ReportedCall;

export const isCall = (item: Words | ReportedCall): item is ReportedCall => !("type" in item);

/** What an outside agent has said and begun since its last stored reply, in order. */
export class Draft {
  #items: Item[] = [];

  say(type: Words["type"], text: string, messageId?: string | null): void {
    const last = this.#items.at(-1);
    if (last && !isCall(last) && last.type === type && last.messageId === messageId) last.text += text;
    else if (text) this.#items.push({ type, text, messageId, shown: 0 });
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
    const end = this.#items.findIndex(isCall);
    const words = this.#items.slice(0, end < 0 ? undefined : end).flatMap((item) => (isCall(item) ? [] : [item]));
    return words.flatMap((each) => {
      const isLater = each.shown === 0 && each !== words.find(({ type }) => type === each.type);
      const text = each.text.slice(each.shown);
      each.shown = each.text.length;
      return text ? [{ type: each.type, text: isLater ? `\n\n${text}` : text }] : [];
    });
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
