import { badInput, busy, toFailure } from "../../core/errors.ts";
import type { HostedSession } from "../../index.ts";
import { mentionableFiles } from "../../sessions/files/mentions.ts";
import type { ChatContext, Command, CommandContext } from "./commands/context.ts";
import { loadMarkdownCommands } from "./commands/markdown.ts";
import { shell } from "./commands/shell.ts";
import { commandNamed, commandsOf } from "./commands/table.ts";
import { contentOf } from "./content.ts";
import { Conversation } from "./conversation.ts";
import { failureRows, noteRow } from "./draw/reports.ts";
import type { CommandName } from "./input/composer.ts";
import { shellCommandIn, slashCommandIn } from "./input/submission.ts";
import { type CreatedSessions, operate } from "./sessions.ts";

export interface DispatcherOptions
  extends Pick<ChatContext, "offshoot" | "host" | "repo" | "dialogs" | "composer" | "transcript" | "quit"> {
  readonly created: CreatedSessions;
  /** What was sent while a command was running. It waits, since the command may switch to another session. */
  readonly typedAhead: string[];
  changed(): void;
}

export interface RunningCommand {
  readonly title: string;
  readonly canStop: boolean;
  readonly stop: AbortController;
}

interface Invocation {
  /** With its `/`, or just `!`. */
  readonly name: string;
  readonly args: string;
}

/** Acts on what the user sends: a message goes to the host's current session, and commands run one at a time. */
export class Dispatcher {
  conversation: Conversation | undefined;
  command: RunningCommand | undefined;
  readonly #options: DispatcherOptions;
  readonly #context: ChatContext;

  constructor(options: DispatcherOptions) {
    const { host, transcript } = options;
    this.#options = options;
    this.#context = {
      ...options,
      chosen: {},
      markdown: { commands: [], problems: [] },
      send: (text, template) => this.conversation?.send(text, template),
      startRun: (work) => this.conversation?.startRun(work),
      catchUp: async () => this.conversation?.catchUp(),
      print: (rows) => transcript.print(rows),
      reopen: () => this.#show(host.session),
    };
  }

  get commands(): CommandName[] {
    return commandsOf(this.#context);
  }

  /** Shows the host's session, and each one that replaces it. */
  async open(): Promise<void> {
    const { host, created } = this.#options;
    host.setRebindSession(async (session) => {
      const previous = this.conversation?.session;
      const isAnother = previous?.id !== session.id;
      await this.#show(session, isAnother);
      if (previous && isAnother) await created.removeIfUnused(previous);
    });
    await this.#show(host.session);
  }

  listFiles(): Promise<string[]> {
    return operate(this.#options.offshoot, this.#options.host.session, mentionableFiles);
  }

  findCommands(): Promise<void> {
    return loadMarkdownCommands(this.#context);
  }

  submit(text: string): void {
    const { name, args = "" } = slashCommandIn(text, this.commands) ?? {};
    const line = shellCommandIn(text);
    if (this.command) this.#options.typedAhead.push(text);
    else if (line !== undefined) void this.#run(shell, { name: "!", args: line }, text);
    else if (name) void this.#run(commandNamed(name), { name: `/${name}`, args }, text);
    else this.conversation?.send(text);
  }

  async #show(session: HostedSession, withHistory = true): Promise<void> {
    const { transcript, dialogs, composer, changed } = this.#options;
    this.conversation?.leave();
    if (this.conversation) composer.forgetFiles();
    this.conversation = new Conversation(session, {
      transcript,
      dialogs,
      changed,
      contentOf: (text, signal) => contentOf(this.#context, session, text, signal),
      handBack: (texts) => composer.handBackAll(texts),
      keepMessage: (text) => composer.handBack(text),
    });
    await this.conversation.open({ withHistory });
  }

  async #run(command: Command, { name, args }: Invocation, text: string): Promise<void> {
    const { transcript, composer, typedAhead, changed } = this.#options;
    const { anyTime, canStop = false, title = name } = command;
    const stop = new AbortController();
    let typed = args ? [text] : [];
    let handsBack = false;
    const context: CommandContext = {
      ...this.#context,
      signal: stop.signal,
      showTitle: (now) => {
        this.command = { title: now, canStop, stop };
      },
      keep(edited) {
        typed = [`${name} ${edited}`];
      },
      cancel({ toEdit = false } = {}) {
        handsBack = toEdit;
        stop.abort();
      },
    };
    context.showTitle(title);
    try {
      if (!anyTime && this.conversation?.isRunning)
        throw busy(`${name} cannot be used during a run.`, "Let it end, or stop it with Esc.");
      if (args && !command.takes)
        throw badInput(`${name} takes nothing after it.`, "Send it alone, and then the rest as a message.");
      await command.run(context, args);
      await this.conversation?.refresh();
    } catch (error) {
      handsBack = true;
      transcript.print(stop.signal.aborted ? [noteRow(`${name} was stopped.`)] : failureRows(toFailure(error)));
    }
    this.command = undefined;
    const waiting = typedAhead.splice(0);
    // What was typed ahead counted on the command, so it is not sent without it.
    if (handsBack || stop.signal.aborted) composer.handBackAll(handsBack ? [...typed, ...waiting] : waiting);
    else for (const next of waiting) this.submit(next);
    changed();
  }
}
