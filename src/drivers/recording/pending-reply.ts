import { isCall, type ReportedCall, type ReportedText } from "./reports.ts";

type Item = (ReportedText & { readonly messageId?: string | null; unshown: string }) | ReportedCall;

/** The texts and calls that an outside agent has reported since its last stored reply, in order. */
export class PendingReply {
  #items: Item[] = [];

  addText(type: ReportedText["type"], text: string, messageId?: string | null): void {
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

  addCall(call: ReportedCall): void {
    if (!this.has(call)) this.#items.push(call);
  }

  has(call: ReportedCall): boolean {
    return this.#items.includes(call);
  }

  get hasReadyCall(): boolean {
    return this.#items.some((item) => isCall(item) && item.hasAllArgs);
  }

  /** Takes the text that has not been shown yet. Text after a call is held back, since it belongs to a later reply. */
  takeUnshown(): ReportedText[] {
    const texts: ReportedText[] = [];
    for (const item of this.#items) {
      if (isCall(item)) break;
      if (item.unshown) texts.push({ type: item.type, text: item.unshown });
      item.unshown = "";
    }
    return texts;
  }

  /** Takes out `needed` and the calls that have all their arguments, with the texts that come before them. */
  takeCalls(needed?: ReportedCall): (ReportedText | ReportedCall)[] {
    const isReady = (item: Item) => isCall(item) && (item.hasAllArgs || item === needed);
    const end = this.#items.findLastIndex(isReady);
    const taken = this.#items.filter((item, index) => index <= end && (!isCall(item) || isReady(item)));
    this.#items = this.#items.filter((item) => !taken.includes(item));
    return taken;
  }

  /** Takes out everything. A call whose arguments never came cannot have been made, and is dropped. */
  takeTexts(): ReportedText[] {
    return this.#items.splice(0).flatMap((item) => (isCall(item) ? [] : [item]));
  }
}
