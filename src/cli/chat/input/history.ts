import { appendFileSync, readFileSync, writeFileSync } from "node:fs";
import { orUndefined } from "../../../core/errors.ts";
import { getString, tryParseJson } from "../../../core/text/json.ts";

const kept = 500;
const longestStored = 20_000;

/** Earlier messages, in a file of JSON lines that every chat appends to. It is a convenience, so errors are ignored. */
export class History {
  readonly #file: string;
  readonly #texts: string[];
  #stepsBack = 0;
  #draft = "";

  constructor(file: string) {
    this.#file = file;
    const lines = orUndefined(() => readFileSync(file, "utf8").trimEnd().split("\n")) ?? [];
    if (lines.length > 2 * kept) orUndefined(() => writeFileSync(file, `${lines.slice(-kept).join("\n")}\n`));
    this.#texts = lines.slice(-kept).flatMap((line) => getString(tryParseJson(line)) ?? []);
  }

  get isBrowsing(): boolean {
    return this.#stepsBack > 0;
  }

  add(text: string): void {
    this.leave();
    if (text === this.#texts.at(-1)) return;
    this.#texts.push(text);
    if (text.length <= longestStored)
      orUndefined(() => appendFileSync(this.#file, `${JSON.stringify(text)}\n`, { mode: 0o600 }));
  }

  /** The text one step older or newer, if there is one. Past the newest is what was being written. */
  step(by: 1 | -1, current: string): string | undefined {
    const stepsBack = this.#stepsBack - by;
    if (stepsBack < 0 || stepsBack > this.#texts.length) return undefined;
    if (!this.isBrowsing) this.#draft = current;
    this.#stepsBack = stepsBack;
    return stepsBack === 0 ? this.#draft : this.#texts.at(-stepsBack);
  }

  leave(): void {
    this.#stepsBack = 0;
  }
}
