import type { SlashCommand } from "../../../agents/commands/list.ts";
import type { TemplatePart } from "../../../core/inbox.ts";
import type { Host, Offshoot } from "../../../index.ts";
import type { ThinkingLevel } from "../../../models/thinking.ts";
import { noteRow } from "../draw/reports.ts";
import type { Row } from "../draw/rows.ts";
import type { Composer } from "../input/composer.ts";
import type { Dialogs } from "../input/dialogs.ts";
import type { Transcript } from "../transcript.ts";

export interface ChatContext {
  readonly offshoot: Offshoot;
  readonly host: Host;
  readonly repo: string;
  readonly dialogs: Dialogs;
  readonly composer: Composer;
  readonly transcript: Transcript;
  /** What was chosen with /model, /agent and /thinking, which new sessions get too. */
  readonly chosen: { model?: string; agent?: string; thinking?: ThinkingLevel };
  /** The commands in Markdown files, and what was wrong with those files, when they were last read. */
  readonly markdown: { commands: readonly SlashCommand[]; problems: readonly string[] };
  send(text: string, template?: readonly TemplatePart[]): void;
  /** Starts work that leads to a run, and counts it as one until it is over. Esc aborts its signal. */
  startRun(work: (signal: AbortSignal) => Promise<unknown>): void;
  print(rows: readonly Row[]): void;
  /** Resolves once every stored entry is on the screen. */
  catchUp(): Promise<void>;
  /** Shows the session again from its start, after a rewind has replaced its thread. */
  reopen(): Promise<void>;
  quit(): void;
}

export interface CommandContext extends ChatContext {
  /** Aborted by Esc, and by quitting. */
  readonly signal: AbortSignal;
  /** Takes what the user wrote in a dialog for the command's argument, so that a failure hands that back. */
  keep(args: string): void;
  /** The command did not do its job, so what was sent after it is handed back. With `toEdit`, so is the command. */
  cancel(options?: { toEdit?: boolean }): void;
  showTitle(title: string): void;
}

export interface Command {
  /** The command can be used during a run, because it changes nothing or is meant to end the run. */
  readonly anyTime?: boolean;
  /** The command heeds its context's signal. */
  readonly canStop?: boolean;
  /** What may follow its name. A command without this refuses text, which it would drop. */
  readonly takes?: string;
  /** Shown while it runs, in place of its name. */
  readonly title?: string;
  run(context: CommandContext, args: string): Promise<void> | void;
}

export const say = (context: ChatContext, text: string): void => context.print([noteRow(text)]);

export function unchanged(context: CommandContext, text = "Nothing has changed."): void {
  say(context, text);
  context.cancel();
}

export const vetoed = (context: CommandContext): void =>
  unchanged(context, "An extension said no, so nothing has changed.");
