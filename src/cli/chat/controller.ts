import { busy, toFailure } from "../../core/errors.ts";
import type { Host, HostedSession, Offshoot, Ui } from "../../index.ts";
import { mentionableFiles } from "../../sessions/files/mentions.ts";
import type { ChatContext, Command } from "./commands/context.ts";
import { shell } from "./commands/shell.ts";
import { commandNamed, commandsOf } from "./commands/table.ts";
import { contentOf } from "./content.ts";
import { Conversation } from "./conversation.ts";
import { failureRows, noteRow } from "./draw/reports.ts";
import { row } from "./draw/rows.ts";
import { readClipboard } from "./input/clipboard.ts";
import { Composer } from "./input/composer.ts";
import { type Dialog, Dialogs } from "./input/dialogs.ts";
import type { History } from "./input/history.ts";
import type { Key } from "./input/keys.ts";
import { shellCommandIn, slashCommandIn } from "./input/submission.ts";
import { CreatedSessions, operate } from "./sessions.ts";
import { Transcript } from "./transcript.ts";

export interface ControllerOptions {
  readonly history: History;
  columns(): number;
  /** Called when anything on the screen may have changed. */
  changed(): void;
  quit(): void;
}

/** The state of the chat, and what each key does to it. It draws nothing. */
export class Controller {
  readonly transcript: Transcript;
  readonly dialogs: Dialogs;
  readonly composer: Composer;
  readonly created = new CreatedSessions();
  conversation: Conversation | undefined;
  /** The slash command, or the user's own shell command, that is running. */
  command: { readonly title: string; readonly canStop: boolean; readonly stop: AbortController } | undefined;
  /** Shown in place of the status line, until the next key. */
  hint = "";
  /** Messages sent while a command was running. They wait, since the command may switch to another session. */
  typedAhead: string[] = [];
  readonly #options: ControllerOptions;
  #context: ChatContext | undefined;

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.transcript = new Transcript(options.columns, options.changed);
    this.dialogs = new Dialogs(options.changed);
    this.composer = new Composer({
      history: options.history,
      commands: () => (this.#context ? commandsOf(this.#context.host) : []),
      files: async () =>
        this.#context ? operate(this.#context.offshoot, this.#context.host.session, mentionableFiles) : [],
      warn: (text) => this.ui.notify(text, "warning"),
      changed: options.changed,
    });
  }

  /** The dialogs and notices that extensions use. */
  readonly ui: Ui = {
    confirm: (title, message) => {
      if (message) this.transcript.print([row(["? ", ["yellow", "bold"]], [String(message)])]);
      return this.dialogs.confirm(String(title), { unasked: true });
    },
    select: (title, options) => {
      const choices = options.map((value) => ({ value, label: String(value) }));
      return this.dialogs.ask({ title: String(title), choices, unasked: true });
    },
    input: (title, placeholder) =>
      this.dialogs.ask({ title: String(title), placeholder: String(placeholder ?? ""), unasked: true }),
    notify: (message, level) =>
      this.transcript.print([
        noteRow(String(message), level === "error" ? "red" : level === "warning" ? "yellow" : undefined),
      ]),
  };

  /** The dialog that the keys go to. */
  get focus(): Dialog | undefined {
    const dialog = this.dialogs.current;
    return dialog?.question.unasked && this.composer.editor.text ? undefined : dialog;
  }

  async attach(offshoot: Offshoot, host: Host, repo: string): Promise<void> {
    const context: ChatContext = {
      offshoot,
      host,
      repo,
      dialogs: this.dialogs,
      composer: this.composer,
      transcript: this.transcript,
      chosen: {},
      quit: this.#options.quit,
      catchUp: async () => this.conversation?.catchUp(),
      print: (rows) => this.transcript.print(rows),
      reopen: () => this.#open(context, host.session),
    };
    this.#context = context;
    host.setRebindSession(async (session) => {
      const previous = this.conversation?.session;
      const isAnother = previous?.id !== session.id;
      await this.#open(context, session, isAnother);
      if (previous && isAnother) await this.created.removeIfUnused(previous);
    });
    await this.#open(context, host.session);
  }

  /** A run's open question stays unanswered, and is asked again when the session is next opened. */
  close(): void {
    this.typedAhead = [];
    this.command?.stop.abort();
    this.conversation?.leave();
    this.dialogs.close();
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
    else if (name === "ctrl+c" && editor.text && !focus) composer.clear();
    else if (name === "ctrl+c" || name === "escape") {
      const dialog = this.dialogs.current;
      if (!dialog && composer.isListOpen) composer.closeList();
      else if (dialog) dialog.settle(undefined);
      else if (command?.canStop && !command.stop.signal.aborted) command.stop.abort();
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

  async #open(context: ChatContext, session: HostedSession, withHistory = true): Promise<void> {
    const { transcript, dialogs, composer } = this;
    this.conversation?.leave();
    composer.forgetFiles();
    this.conversation = new Conversation(session, {
      transcript,
      dialogs,
      changed: this.#options.changed,
      contentOf: (text, signal) => contentOf(context, session, text, signal),
      handBack: (text) => composer.handBack(text),
    });
    await this.conversation.open({ withHistory });
  }

  #submit(text: string): void {
    const [context, conversation] = [this.#context, this.conversation];
    const { name, args = "" } = slashCommandIn(text, context ? commandsOf(context.host) : []) ?? {};
    const line = shellCommandIn(text);
    if (name === "quit" || name === "exit") this.#options.quit();
    else if (!context || !conversation) this.composer.handBack(text);
    else if (this.command) this.typedAhead.push(text);
    else if (line !== undefined) void this.#run(context, shell, { name: "!", args: line, text });
    else if (name) void this.#run(context, commandNamed(context.host, name), { name: `/${name}`, args, text });
    else conversation.send(text);
  }

  async #run(context: ChatContext, command: Command, { name, args, text }: Invocation): Promise<void> {
    const { anyTime, canStop = false, title = name } = command;
    const stop = new AbortController();
    let typed = args ? text : undefined;
    let hasFailed = false;
    this.command = { title, canStop, stop };
    try {
      if (!anyTime && this.conversation?.isRunning)
        throw busy(`${name} cannot be used during a run.`, "Let it end, or stop it with Esc.");
      const keep = (edited: string) => {
        typed = `${name} ${edited}`;
      };
      await command.run({ ...context, signal: stop.signal, keep }, args);
      await this.conversation?.refresh();
    } catch (error) {
      hasFailed = true;
      this.transcript.print(stop.signal.aborted ? [noteRow(`${name} was stopped.`)] : failureRows(toFailure(error)));
    }
    this.command = undefined;
    const waiting = this.typedAhead.splice(0);
    // What was typed ahead counted on the command, so it is not sent without it.
    if (hasFailed || stop.signal.aborted) this.composer.handBackAll(hasFailed && typed ? [typed, ...waiting] : waiting);
    else for (const next of waiting) this.#submit(next);
    this.#options.changed();
  }
}

interface Invocation {
  /** With its `/`, or just `!`. */
  readonly name: string;
  readonly args: string;
  readonly text: string;
}
