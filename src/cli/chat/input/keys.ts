/** `name` is a key with its modifiers, as in `ctrl+a` or `alt+left`; or `text` or `paste`, which come with `text`. */
export interface Key {
  readonly name: string;
  readonly text?: string;
}

export function directionOf({ name }: Key): 1 | -1 | undefined {
  if (name === "up" || name === "ctrl+p") return -1;
  return name === "down" || name === "ctrl+n" ? 1 : undefined;
}

const esc = "\x1b";
const [pasteStart, pasteEnd] = [`${esc}[200~`, `${esc}[201~`];

const byLetter: Readonly<Record<string, string>> = { A: "up", B: "down", C: "right", D: "left", H: "home", F: "end" };
const byNumber: Readonly<Record<string, string>> = {
  1: "home",
  3: "delete",
  4: "end",
  5: "pageup",
  6: "pagedown",
  7: "home",
  8: "end",
};
const byCharacter: Readonly<Record<string, string>> = {
  "\r": "enter",
  "\t": "tab",
  "\x7f": "backspace",
  "\b": "backspace",
  [esc]: "escape",
  "\x1f": "ctrl+_",
};

const nameOf = (character: string): string =>
  byCharacter[character] ?? (character < " " ? `ctrl+${String.fromCharCode(character.charCodeAt(0) + 96)}` : character);

function sequenceName(parameters: string, final: string): string {
  const [first = "", modifiers = "1", third = ""] = parameters.split(";");
  // Two ways in which terminals report such keys as Shift+Enter.
  const code = Number(final === "u" ? first : final === "~" && first === "27" ? third : Number.NaN);
  const key = code < 128 ? nameOf(String.fromCharCode(code)) : final === "~" ? byNumber[first] : byLetter[final];
  const held = ["shift+", "alt+", "ctrl+"].filter((_, bit) => (Number(modifiers) - 1) & (1 << bit));
  return final === "Z" ? "shift+tab" : held.join("") + (key ?? "unknown");
}

/** Turns what a terminal sends into keys. A sequence or a paste may be split anywhere between reads. */
export class KeyDecoder {
  #held = "";
  #paste: string[] | undefined;

  /** Whether the buffered input could be the Esc key itself, which only a wait for more input can show. */
  get isUndecided(): boolean {
    return this.#held !== "" && !this.#paste;
  }

  feed(chunk: string): Key[] {
    this.#held += chunk;
    const keys: Key[] = [];
    for (let key = this.#next(); key; key = this.#next()) keys.push(key);
    return keys;
  }

  /** Call this when no more input has come in time, so that a lone escape byte counts as the Esc key. */
  flush(): Key[] {
    return this.isUndecided && this.#held === esc ? [this.#take(1, "escape")] : [];
  }

  #next(): Key | undefined {
    if (!this.#paste && this.#held.startsWith(pasteStart)) {
      this.#paste = [];
      this.#held = this.#held.slice(pasteStart.length);
    }
    if (this.#paste) return this.#continuePaste(this.#paste);
    const held = this.#held;
    if (!held) return undefined;
    const [text] = /^\P{Cc}+/u.exec(held) ?? [];
    if (text) return { ...this.#take(text.length, "text"), text };
    if (held[0] !== esc) return this.#take(1, nameOf(held.charAt(0)));

    const rest = held.slice(1);
    const [sequence, parameters = "", final = ""] = /^[[O]([0-?]*)[ -/]*([@-~])/.exec(rest) ?? [];
    if (sequence) return this.#take(1 + sequence.length, sequenceName(parameters, final));
    if (/^([[O][ -?]*)?$/.test(rest)) return undefined;
    return /^([a-z\r\b\x7f])/.test(rest) ? this.#take(2, `alt+${nameOf(rest.charAt(0))}`) : this.#take(1, "escape");
  }

  #continuePaste(pieces: string[]): Key | undefined {
    const end = this.#held.indexOf(pasteEnd);
    const taken = end < 0 ? Math.max(0, this.#held.length - pasteEnd.length) : end;
    pieces.push(this.#held.slice(0, taken));
    this.#held = this.#held.slice(taken);
    if (end < 0) return undefined;
    this.#paste = undefined;
    return { ...this.#take(pasteEnd.length, "paste"), text: pieces.join("").replace(/\r\n?/g, "\n") };
  }

  #take(length: number, name: string): Key {
    this.#held = this.#held.slice(length);
    return { name };
  }
}
