import { toFailure } from "../../../core/errors.ts";
import { mentionOf, openMention } from "../../../core/text/mentions.ts";
import { clip, firstLine } from "../../../core/text/text.ts";
import type { NamedBytes } from "../../../sessions/files/mentions.ts";
import { Editor } from "./editor.ts";
import { FileIndex } from "./file-index.ts";
import type { History } from "./history.ts";
import { Images, imagePathsIn, readImage } from "./images.ts";
import { directionOf, type Key } from "./keys.ts";
import { shellCommandIn, slashCommandIn } from "./submission.ts";

export interface CommandName {
  readonly name: string;
  readonly description: string;
  /** What to type after the name. */
  readonly argumentHint?: string;
}

export interface Completion {
  readonly label: string;
  readonly detail?: string;
  /** `text` takes the place of what lies between `start` and the cursor. */
  readonly start: number;
  readonly text: string;
  /** Enter also sends the message. */
  readonly sends: boolean;
}

export interface ComposerOptions {
  readonly history: History;
  commands(): readonly CommandName[];
  /** Called when a command is started, so that the list of them can be brought up to date. */
  findCommands(): Promise<void>;
  files(): Promise<readonly string[]>;
  warn(text: string): void;
  changed(): void;
}

/** The editor in which prompts are written, with its history, its images, and the completion of commands and files. */
export class Composer {
  readonly editor = new Editor();
  readonly images = new Images();
  /** The index of the selected completion. */
  selected = 0;
  readonly #options: ComposerOptions;
  #files: FileIndex | undefined;
  #listing: Promise<unknown> | undefined;
  /** The list stays closed until the text changes. */
  #closedAt: string | undefined;

  constructor(options: ComposerOptions) {
    this.#options = options;
  }

  get completions(): readonly Completion[] {
    const { text } = this.editor;
    if (!this.#mayComplete) return [];
    if (/^\/\S*$/.test(text)) return this.#commandCompletions(text);
    const { start = 0, typed } = this.#mention ?? {};
    return ((typed !== undefined && this.#files?.find(typed)) || []).map((path) => {
      const mention = mentionOf(path);
      const isTyped = path === typed;
      // A folder stays open, so that the list goes on to what is in it.
      const staysOpen = mention.endsWith("/") && !isTyped;
      return { label: path, start, text: staysOpen ? mention : `${mention} `, sends: isTyped };
    });
  }

  /** A mention is being typed, and there is nothing to complete it from yet. */
  get isListingFiles(): boolean {
    return !this.#files && this.#mention !== undefined;
  }

  get isListOpen(): boolean {
    return this.isListingFiles || this.completions.length > 0;
  }

  /** Text that is recalled opens no list, which would take Up and Down for itself. */
  get #mayComplete(): boolean {
    return !this.#options.history.isBrowsing && this.editor.text !== this.#closedAt;
  }

  get #mention() {
    const { text, cursor } = this.editor;
    const isInWord = /\S/.test(text.charAt(cursor));
    return !this.#mayComplete || isInWord || shellCommandIn(text) !== undefined
      ? undefined
      : openMention(text.slice(0, cursor));
  }

  /** Returns the text if the key sends it. */
  press(key: Key): string | undefined {
    const { editor, completions } = this;
    const completion = completions[this.selected] ?? completions[0];
    const by = directionOf(key);
    if (completion && by) {
      this.selected = (this.selected + by + completions.length) % completions.length;
      return undefined;
    }
    this.selected = 0;
    if (completion && (key.name === "tab" || key.name === "enter")) {
      if (completion.start === 0 && completion.text.startsWith("/")) editor.set(completion.text);
      else editor.replaceFrom(completion.start, completion.text);
      if (!completion.sends) return undefined;
    }
    const [before, from, wasInMention] = [editor.text, editor.cursor, this.#mention !== undefined];
    const sent = this.#edit(key);
    if (key.text && editor.text !== before) this.#attachPaths(key.text, from);
    if (!before && editor.text.startsWith("/")) this.#findCommands();
    if (this.#mention && !(wasInMention && this.#files)) this.#listFiles();
    return sent;
  }

  clear(): void {
    this.editor.set("");
    this.#options.history.leave();
    this.selected = 0;
  }

  /** Keeps what is being written in the history, for a chat that ends under it. */
  saveDraft(): void {
    if (this.editor.text.trim()) this.#options.history.add(this.editor.value);
  }

  /** The start of a command is of no use without the list, so it goes too. */
  closeList(): void {
    if (this.#mention) this.#closedAt = this.editor.text;
    else this.clear();
  }

  /** The session has changed, and its files with it. */
  forgetFiles(): void {
    this.#files = undefined;
    this.#listing = undefined;
  }

  insertImage(image: NamedBytes): void {
    this.#insertImages([image], this.editor.cursor);
  }

  /** Puts a message that was refused or cancelled back in the editor, before whatever is being written. */
  handBack(text: string): void {
    if (!text) return;
    const written = this.editor.value;
    // A message that was stored may look like a command, and so may what is being written.
    const message = this.#isCommand(text) ? ` ${text}` : text;
    if (this.#isCommand(written)) this.#setAside([written]);
    this.#show(written && !this.#isCommand(written) ? `${message}\n${written}` : message);
  }

  /** Hands back commands too. One that was joined to other text would run that as well, so it is set aside instead. */
  handBackAll(texts: readonly string[]): void {
    const [only] = texts.length === 1 && !this.editor.text ? texts : [];
    if (only) {
      this.#show(only);
      return;
    }
    this.#setAside(texts.filter((text) => this.#isCommand(text)));
    this.handBack(texts.filter((text) => !this.#isCommand(text)).join("\n"));
  }

  #setAside(commands: readonly string[]): void {
    for (const command of commands) {
      this.#options.history.add(command);
      this.#options.warn(`Up brings back: ${clip(firstLine(command), 60)}`);
    }
  }

  #show(text: string): void {
    this.editor.set(text);
    this.#closedAt = this.editor.text;
    this.selected = 0;
    this.#options.changed();
  }

  #isCommand(text: string): boolean {
    return (shellCommandIn(text) ?? slashCommandIn(text, this.#options.commands())) !== undefined;
  }

  #edit(key: Key): string | undefined {
    const { editor } = this;
    const { history } = this.#options;
    const by = directionOf(key);
    if (editor.press(key)) {
      if (editor.text !== this.#closedAt) this.#closedAt = undefined;
      if (!editor.text || key.text === "@") history.leave();
    } else if (by) {
      const recalled = history.step(by, editor.value);
      if (recalled !== undefined) editor.set(recalled);
    } else if (key.name === "enter") {
      const text = editor.value.trimEnd();
      this.clear();
      if (text) history.add(text);
      return text || undefined;
    }
    return undefined;
  }

  #commandCompletions(text: string): Completion[] {
    const typed = text.slice(1);
    const commands = this.#options.commands();
    const matches = new Set([
      ...commands.filter(({ name }) => name === typed),
      ...commands.filter(({ name }) => name.startsWith(typed)),
      ...commands.filter(({ name }) => name.includes(`:${typed}`)),
    ]);
    return [...matches].map(({ name, description, argumentHint }) => ({
      label: `/${name}`,
      detail: [argumentHint, description].filter(Boolean).join("  "),
      start: 0,
      text: `/${name} `,
      sends: !argumentHint || name === typed,
    }));
  }

  #findCommands(): void {
    const { findCommands, warn, changed } = this.#options;
    findCommands().then(changed, (error: unknown) =>
      warn(`The commands in files cannot be listed: ${toFailure(error).message}`),
    );
  }

  /** Files come and go, so each new mention lists them again. The last list serves meanwhile. */
  #listFiles(): void {
    if (this.#listing) return;
    const listing = this.#options
      .files()
      .catch((error: unknown) => {
        this.#options.warn(`The files cannot be listed: ${toFailure(error).message}`);
        return [];
      })
      .then((files) => {
        if (this.#listing !== listing) return;
        [this.#files, this.#listing] = [new FileIndex(files), undefined];
        this.#options.changed();
      });
    this.#listing = listing;
  }

  /** The paths have been inserted as text first, so an undo brings them back in place of the images. */
  #attachPaths(pasted: string, from: number): void {
    const before = this.editor.text.slice(0, from);
    // A command takes the path itself, and so does a path that is typed on from `@`.
    if (this.#isCommand(before) || before.endsWith("@")) return;
    try {
      const images = imagePathsIn(pasted).map(readImage);
      if (images.length > 0) this.#insertImages(images, from);
    } catch (error) {
      const { message, hint } = toFailure(error);
      this.#options.warn(`${message} ${hint}`);
    }
  }

  #insertImages(images: readonly NamedBytes[], from: number): void {
    const gap = /\S/.test(this.editor.text.charAt(from - 1)) ? " " : "";
    this.editor.replaceFrom(from, gap + images.map((image) => `${this.images.add(image)} `).join(""));
  }
}
