import { badInput, busy, toFailure } from "../../core/errors.ts";
import type { Host, HostedSession, Offshoot, Ui } from "../../index.ts";
import { builtIn, type CommandContext, commandsOf } from "./commands.ts";
import { Conversation } from "./conversation.ts";
import { failureRows, noteRow } from "./draw/reports.ts";
import { row } from "./draw/rows.ts";
import { Composer } from "./input/composer.ts";
import { type Dialog, Dialogs } from "./input/dialogs.ts";
import type { History } from "./input/history.ts";
import type { Key } from "./input/keys.ts";
import { CreatedSessions } from "./sessions.ts";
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
  /** The name of the slash command that is running. */
  command: string | undefined;
  /** Shown in place of the status line, until the next key. */
  hint = "";
  /** Messages sent while a command was running. They wait, since the command may switch to another session. */
  typedAhead: string[] = [];
  readonly #options: ControllerOptions;
  #context: CommandContext | undefined;

  constructor(options: ControllerOptions) {
    this.#options = options;
    this.transcript = new Transcript(options.columns, options.changed);
    this.dialogs = new Dialogs(options.changed);
    this.composer = new Composer(options.history, () => (this.#context ? commandsOf(this.#context.host) : []));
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
    this.#context = {
      offshoot,
      host,
      repo,
      dialogs: this.dialogs,
      quit: this.#options.quit,
      handBack: this.#handBack,
      print: (rows) => this.transcript.print(rows),
      reopen: () => this.#open(host.session),
    };
    host.setRebindSession(async (session) => {
      const previous = this.conversation?.session;
      const isAnother = previous?.id !== session.id;
      await this.#open(session, isAnother);
      if (previous && isAnother) await this.created.removeIfUnused(previous);
    });
    await this.#open(host.session);
  }

  /** A run's open question stays unanswered, and is asked again when the session is next opened. */
  close(): void {
    this.typedAhead = [];
    this.conversation?.leave();
    this.dialogs.close();
  }

  press(key: Key): void {
    const { focus, composer, conversation } = this;
    const { name } = key;
    const { editor } = focus ?? composer;
    const wasWarned = this.hint !== "";
    this.hint = "";
    if (name === "ctrl+d" && !editor.text) this.#options.quit();
    else if (name === "ctrl+o") this.transcript.unfold();
    else if (name === "ctrl+c" && editor.text && !focus) composer.clear();
    else if (name === "ctrl+c" || name === "escape") {
      const dialog = this.dialogs.current;
      if (!dialog && composer.completions.length > 0) composer.clear();
      else if (dialog) dialog.settle(undefined);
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

  async #open(session: HostedSession, withHistory = true): Promise<void> {
    const { transcript, dialogs } = this;
    this.conversation?.leave();
    const { changed } = this.#options;
    this.conversation = new Conversation(session, { transcript, dialogs, changed, handBack: this.#handBack });
    await this.conversation.open({ withHistory });
  }

  #submit(text: string): void {
    const [context, conversation] = [this.#context, this.conversation];
    const [, name = "", args = ""] = /^\/(\S+)\s*(.*)$/s.exec(text) ?? [];
    if (name === "quit" || name === "exit") this.#options.quit();
    else if (!context || !conversation) this.#handBack(text);
    else if (this.command) this.typedAhead.push(text);
    // A message may start with a path.
    else if (!/^[\w:-]+$/.test(name) && !context.host.commands.some((each) => each.name === name))
      conversation.send(text);
    else void this.#run(context, name, args, text);
  }

  async #run(context: CommandContext, name: string, args: string, text: string): Promise<void> {
    const command = builtIn.find((each) => each.name === name);
    this.command = name;
    try {
      if (command && !command.anyTime && this.conversation?.isRunning)
        throw busy(`/${name} cannot be used during a run.`, "Let it end, or stop it with Esc.");
      if (command) await command.run(context, args);
      else if (context.host.commands.some((each) => each.name === name)) await context.host.session.prompt(text);
      else {
        if (args) this.#handBack(text);
        const hint = "/help lists them. To send this as a message, put a space before it.";
        throw badInput(`There is no command /${name}.`, hint);
      }
      await this.conversation?.refresh();
    } catch (error) {
      this.transcript.print(failureRows(toFailure(error)));
    }
    this.command = undefined;
    for (const next of this.typedAhead.splice(0)) this.#submit(next);
    this.#options.changed();
  }

  readonly #handBack = (text: string): void => {
    if (text) this.composer.handBack(text);
    this.#options.changed();
  };
}
