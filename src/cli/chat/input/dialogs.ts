import { Editor } from "./editor.ts";
import { directionOf, type Key } from "./keys.ts";

export interface Choice {
  readonly value: string;
  readonly label: string;
  readonly detail?: string;
  /** Shown in full below the list, while the choice is selected. */
  readonly note?: string;
  /** Tab and Shift-Tab jump between the choices that have this. */
  readonly isHeading?: boolean;
  /** Only the arrow keys reach it, so that no typed word can pick it by accident. */
  readonly arrowsOnly?: boolean;
}

export interface Question {
  readonly title: string;
  /** A question without choices asks for text. */
  readonly choices?: readonly Choice[];
  /** The choice that is selected at first. */
  readonly start?: number;
  readonly placeholder?: string;
  /** The text that the answer starts as. */
  readonly draft?: string;
  /** What Enter does, if not `choose` or `send`. */
  readonly enter?: string;
  /** What Esc does, if not `cancel`. */
  readonly escape?: string;
  /** Text that matches no choice is an answer too. */
  readonly takesText?: boolean;
  /** A choice matches only by the start of its label, so that stray typing does not pick it. */
  readonly strict?: boolean;
  /** Is given what was typed, if the question ends with no answer. */
  onUnsent?(text: string): void;
  /** More matches for what is typed: the values of choices, each with the text that matched. */
  search?(text: string): Promise<ReadonlyMap<string, string>>;
  /** Withdraws the question. */
  readonly signal?: AbortSignal;
}

export class Dialog {
  readonly question: Question;
  readonly editor = new Editor();
  readonly settle: (answer: string | undefined) => void;
  selected: number;
  readonly #changed: () => void;
  #found: ReadonlyMap<string, string> = new Map();

  constructor(question: Question, settle: Dialog["settle"], changed: () => void) {
    this.question = question;
    this.settle = settle;
    this.selected = question.start ?? 0;
    this.#changed = changed;
    if (question.draft) this.editor.set(question.draft);
  }

  get matches(): Choice[] {
    const { choices = [], strict } = this.question;
    const typed = this.editor.text.trim().toLowerCase();
    if (!typed) return [...choices];
    if (strict) return choices.filter(({ label, arrowsOnly }) => !arrowsOnly && label.toLowerCase().startsWith(typed));
    const words = typed.split(/\s+/);
    const isMatch = ({ label, detail = "", note = "" }: Choice) =>
      words.every((word) => `${label} ${detail} ${note}`.toLowerCase().includes(word));
    const found = choices.filter((choice) => this.#found.has(choice.value) && !isMatch(choice));
    return [...choices.filter(isMatch), ...found.map((each) => ({ ...each, detail: this.#found.get(each.value) }))];
  }

  press(key: Key): void {
    const { editor, matches, question } = this;
    const page = key.name === "pageup" ? -8 : key.name === "pagedown" ? 8 : 0;
    const by = directionOf(key);
    const before = editor.text;
    if (by && matches.length > 0) this.selected = (this.selected + by + matches.length) % matches.length;
    else if (page) this.selected = Math.max(0, Math.min(matches.length - 1, this.selected + page));
    else if (key.name === "tab" || key.name === "shift+tab") this.#jump(matches, key.name === "tab" ? 1 : -1);
    else if (!before && matches.length > 0 && (key.name === "home" || key.name === "end"))
      this.selected = key.name === "home" ? 0 : matches.length - 1;
    else if (editor.press(key)) {
      if (editor.text !== before) this.#filter();
    } else if (key.name === "enter") {
      const text = editor.value.trim();
      const answer = matches[this.selected]?.value;
      if (answer !== undefined) this.settle(answer);
      else if (question.takesText ? text : !question.choices) this.settle(text);
    }
  }

  clear(): void {
    this.editor.set("");
    this.#filter();
  }

  #jump(matches: readonly Choice[], by: 1 | -1): void {
    const headings = matches.flatMap(({ isHeading }, at) => (isHeading && (at - this.selected) * by > 0 ? at : []));
    this.selected = headings.at(by > 0 ? 0 : -1) ?? this.selected;
  }

  #filter(): void {
    const { text } = this.editor;
    this.selected = text.trim() ? 0 : (this.question.start ?? 0);
    this.#found = new Map();
    if (!text.trim()) return;
    const show = (found: ReadonlyMap<string, string>) => {
      if (text === this.editor.text) this.#found = found;
      this.#changed();
    };
    // If the search fails, the labels are still matched.
    this.question.search?.(text).then(show, () => {});
  }
}

/** The questions that wait for the user. They are shown one at a time. */
export class Dialogs {
  readonly #changed: () => void;
  #waiting: Dialog[] = [];
  #isClosed = false;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  get current(): Dialog | undefined {
    return this.#waiting[0];
  }

  /** Resolves to a choice's value or the typed text, or to undefined if the question was cancelled. */
  ask(question: Question): Promise<string | undefined> {
    if (this.#isClosed) return Promise.resolve(undefined);
    return new Promise((resolve) => {
      const settle = (answer: string | undefined) => {
        if (!this.#waiting.includes(dialog)) return;
        this.#waiting = this.#waiting.filter((other) => other !== dialog);
        if (answer === undefined && dialog.editor.text.trim()) question.onUnsent?.(dialog.editor.value);
        resolve(answer);
        this.#changed();
      };
      const dialog = new Dialog(question, settle, this.#changed);
      question.signal?.addEventListener("abort", () => settle(undefined));
      this.#waiting.push(dialog);
      this.#changed();
    });
  }

  async confirm(title: string, more: Partial<Question> = {}): Promise<boolean> {
    return (await this.ask({ title, choices: yesOrNo, strict: true, placeholder: "y or n", ...more })) === "yes";
  }

  /** Cancels every open question, and every later one. */
  close(): void {
    this.#isClosed = true;
    for (const dialog of this.#waiting) dialog.settle(undefined);
  }
}

export const yesOrNo: readonly Choice[] = [
  { value: "yes", label: "Yes" },
  { value: "no", label: "No" },
];
