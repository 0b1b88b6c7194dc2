import { Editor } from "./editor.ts";
import type { History } from "./history.ts";
import type { Key } from "./keys.ts";

export interface CommandName {
  readonly name: string;
  readonly description: string;
}

/** The editor in which prompts are written, with its history and the completion of commands. */
export class Composer {
  readonly editor = new Editor();
  /** The index of the selected completion. */
  selected = 0;
  readonly #history: History;
  readonly #commands: () => readonly CommandName[];

  constructor(history: History, commands: () => readonly CommandName[]) {
    this.#history = history;
    this.#commands = commands;
  }

  get completions(): readonly CommandName[] {
    const { text } = this.editor;
    // A command that is recalled opens no list, which would take Up and Down for itself.
    if (!/^\/\S*$/.test(text) || this.#history.isBrowsing) return [];
    const isExact = ({ name }: CommandName) => Number(`/${name}` === text);
    return this.#commands()
      .filter(({ name }) => `/${name}`.startsWith(text))
      .sort((a, b) => isExact(b) - isExact(a));
  }

  /** Returns the text if the key sends it. */
  press(key: Key): string | undefined {
    const { editor, completions } = this;
    const completion = completions[this.selected];
    const by = directionOf(key);
    if (completion && by) {
      this.selected = (this.selected + by + completions.length) % completions.length;
      return undefined;
    }
    this.selected = 0;
    if (completion && (key.name === "tab" || key.name === "enter")) editor.set(`/${completion.name} `);
    if (editor.press(key)) {
      if (!editor.text) this.#history.leave();
    } else if (by) {
      const recalled = this.#history.step(by, editor.value);
      if (recalled !== undefined) editor.set(recalled);
    } else if (key.name === "enter") {
      const text = editor.value.trimEnd();
      this.clear();
      if (text) this.#history.add(text);
      return text || undefined;
    }
    return undefined;
  }

  clear(): void {
    this.editor.set("");
    this.#history.leave();
    this.selected = 0;
  }

  /** Puts a message that was refused or cancelled back in the editor, before whatever is being written. */
  handBack(text: string): void {
    this.editor.set([text, this.editor.value].filter(Boolean).join("\n"));
    this.selected = 0;
  }
}

export function directionOf({ name }: Key): 1 | -1 | undefined {
  if (name === "up" || name === "ctrl+p") return -1;
  return name === "down" || name === "ctrl+n" ? 1 : undefined;
}
