import { toFailure } from "../../core/errors.ts";
import type { Ui } from "../../index.ts";
import type { Conversation } from "./conversation.ts";
import type { Dispatcher, DispatcherOptions, RunningCommand } from "./dispatcher.ts";
import { noteRow } from "./draw/reports.ts";
import { row } from "./draw/rows.ts";
import { readClipboard } from "./input/clipboard.ts";
import { Composer } from "./input/composer.ts";
import { type Dialog, Dialogs } from "./input/dialogs.ts";
import type { History } from "./input/history.ts";
import type { Key } from "./input/keys.ts";
import { Transcript } from "./transcript.ts";

export interface ControllerOptions {
  readonly history: History;
  columns(): number;
  /** Called when anything on the screen may have changed. */
  changed(): void;
  quit(): void;
}

const opening: RunningCommand = { title: "Opening", canStop: false, stop: new AbortController() };

/** The state of the chat, and what each key does to it. It draws nothing, and works before a session is open. */
export class Controller {
  readonly transcript: Transcript;
  readonly dialogs: Dialogs;
  readonly composer: Composer;
  /** Shown in place of the status line, until the next key. */
  hint = "";
  /** What has been sent, and waits for the session to open or for a command to end. */
  readonly typedAhead: string[] = [];
  readonly #options: ControllerOptions;
  #dispatcher: Dispatcher | undefined;
  #isOpen = false;
  #onOpen = (_: Dispatcher) => {};
  readonly #opened = new Promise<Dispatcher>((resolve) => {
    this.#onOpen = resolve;
  });

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.transcript = new Transcript(options.columns, options.changed);
    this.dialogs = new Dialogs(options.changed);
    this.composer = new Composer({
      history: options.history,
      commands: () => this.#dispatcher?.commands ?? [],
      findCommands: () => this.#opened.then((dispatcher) => dispatcher.findCommands()),
      files: () => this.#opened.then((dispatcher) => dispatcher.listFiles()),
      warn: (text) => this.ui.notify(text, "warning"),
      changed: options.changed,
    });
  }

  /** The dialogs and notices that extensions use. */
  readonly ui: Ui = {
    confirm: (title, message) => {
      if (message) this.transcript.print([row(["? ", ["yellow", "bold"]], [String(message)])]);
      return this.dialogs.confirm(String(title));
    },
    select: (title, options) => {
      const choices = options.map((value) => ({ value, label: String(value) }));
      return this.dialogs.ask({ title: String(title), choices });
    },
    input: (title, placeholder) => this.dialogs.ask({ title: String(title), placeholder: String(placeholder ?? "") }),
    notify: (message, level) =>
      this.transcript.print([
        noteRow(String(message), level === "error" ? "red" : level === "warning" ? "yellow" : undefined),
      ]),
  };

  /** The dialog that the keys go to. One that opens while a message is being written leaves the keys to that. */
  get focus(): Dialog | undefined {
    return this.composer.editor.text ? undefined : this.dialogs.current;
  }

  get conversation(): Conversation | undefined {
    return this.#dispatcher?.conversation;
  }

  get command(): RunningCommand | undefined {
    return this.#isOpen ? this.#dispatcher?.command : opening;
  }

  async attach(opened: Pick<DispatcherOptions, "offshoot" | "host" | "repo" | "created">): Promise<void> {
    const { dialogs, composer, transcript, typedAhead } = this;
    const { changed, quit } = this.#options;
    // It brings all the operations with it, which the first frame must not wait for.
    const { Dispatcher } = await import("./dispatcher.ts");
    const dispatcher = new Dispatcher({ ...opened, dialogs, composer, transcript, typedAhead, changed, quit });
    this.#dispatcher = dispatcher;
    await dispatcher.open();
    this.#isOpen = true;
    this.#onOpen(dispatcher);
    // A question that the session opens with comes before anything that was sent without having seen it.
    if (dialogs.current) composer.handBackAll(typedAhead.splice(0));
    for (const text of typedAhead.splice(0)) dispatcher.submit(text);
    changed();
  }

  /** A run's open question stays unanswered, and is asked again when the session is next opened. */
  close(): void {
    this.typedAhead.length = 0;
    this.#dispatcher?.command?.stop.abort();
    this.conversation?.leave();
    this.dialogs.close();
    this.composer.saveDraft();
  }

  press(key: Key): void {
    const { focus, composer, conversation, command } = this;
    const { name } = key;
    const { editor } = focus ?? composer;
    const wasWarned = this.hint !== "";
    this.hint = "";
    if (name === "ctrl+d" && !editor.text) this.#options.quit();
    else if (name === "ctrl+o") this.transcript.unfold();
    else if (name === "ctrl+v" && !focus) void this.#pasteClipboard();
    else if (name === "ctrl+c" && editor.text) (focus ?? composer).clear();
    else if (name === "ctrl+c" || name === "escape") {
      const dialog = this.dialogs.current;
      if (!focus && composer.isListOpen) composer.closeList();
      else if (dialog) {
        dialog.settle(undefined);
        this.#dispatcher?.command?.stop.abort();
      } else if (command?.canStop && !command.stop.signal.aborted) command.stop.abort();
      else if (conversation?.isRunning && !conversation.isStopping) conversation.stop();
      else if (name === "ctrl+c" && wasWarned) this.#options.quit();
      else if (name === "ctrl+c") this.hint = "Press Ctrl-C again to quit.";
    } else if (focus) focus.press(key);
    else {
      const text = composer.press(key);
      if (text) this.#submit(text);
    }
    this.#options.changed();
  }

  #submit(text: string): void {
    if (/^\/(quit|exit)(\s|$)/.test(text)) this.#options.quit();
    else if (this.#isOpen) this.#dispatcher?.submit(text);
    else this.typedAhead.push(text);
  }

  async #pasteClipboard(): Promise<void> {
    try {
      const pasted = await readClipboard(process.env);
      if (typeof pasted === "string") this.composer.press({ name: "paste", text: pasted });
      else this.composer.insertImage(pasted);
    } catch (error) {
      const { message, hint } = toFailure(error);
      this.ui.notify(`${message} ${hint}`, "warning");
    }
    this.#options.changed();
  }
}
