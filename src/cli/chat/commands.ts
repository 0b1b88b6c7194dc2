import { badInput, OffshootError } from "../../core/errors.ts";
import { countChanges, hasChanges, noChanges } from "../../core/file-changes.ts";
import { firstLine, plural } from "../../core/text/text.ts";
import type { Host, Offshoot, RewindOptions } from "../../index.ts";
import { describeLeftOut } from "../../sandbox/merging/left-out.ts";
import { nothingToMerge } from "../../sessions/work/merge.ts";
import { formatAge } from "../print/layout.ts";
import { changedRows, diffRows, helpRows, noteRow, overwriteRows, pathRows, treeRows } from "./draw/reports.ts";
import type { Row } from "./draw/rows.ts";
import type { CommandName } from "./input/composer.ts";
import type { Dialogs } from "./input/dialogs.ts";
import { findByPrefix, promptedSessions } from "./sessions.ts";

export interface CommandContext {
  readonly offshoot: Offshoot;
  readonly host: Host;
  readonly repo: string;
  readonly dialogs: Dialogs;
  /** The model last chosen with /model, which new sessions get too. */
  model?: string;
  print(rows: readonly Row[]): void;
  handBack(text: string): void;
  /** Shows the session again from its start, after a rewind has replaced its thread. */
  reopen(): Promise<void>;
  quit(): void;
}

interface Command extends CommandName {
  /** The command can be used during a run, because it changes nothing or is meant to end the run. */
  readonly anyTime?: boolean;
  run(context: CommandContext, args: string): Promise<void> | void;
}

const say = (context: CommandContext, text: string) => context.print([noteRow(text)]);
/** Selects "No" at first, so that a second Enter, meant for the picker, replaces none of the user's own files. */
const startOnNo = { start: 1 };
const vetoed = (context: CommandContext) => say(context, "An extension said no, so nothing has changed.");

export const builtIn: readonly Command[] = [
  { name: "new", description: "start a new session", run: startNew },
  { name: "resume", description: "go to another session", run: resume },
  { name: "fork", description: "branch off before a message, files too", run: fork },
  { name: "rewind", description: "go back to before a message, files too", run: rewind },
  { name: "tree", description: "draw this session's forks and rewinds", anyTime: true, run: tree },
  { name: "diff", description: "show the unmerged work", anyTime: true, run: diff },
  { name: "merge", description: "land the work on its base branch", run: merge },
  { name: "model", description: "change the model", run: changeModel },
  { name: "compact", description: "summarise the conversation for the model", run: compact },
  { name: "reload", description: "load the extensions again", run: reload },
  { name: "help", description: "list commands and keys", anyTime: true, run: help },
  { name: "quit", description: "leave the chat", anyTime: true, run: (context) => context.quit() },
];

/** A built-in command hides an extension's of the same name. */
export const commandsOf = (host: Host): CommandName[] => [
  ...builtIn,
  ...host.commands.filter(({ name }) => !builtIn.some((command) => command.name === name)),
];

function help({ host, print }: CommandContext): void {
  print(helpRows(commandsOf(host)));
}

async function startNew(context: CommandContext): Promise<void> {
  const { host, model } = context;
  if ((await host.newSession()).cancelled) vetoed(context);
  else if (model && model !== (await host.session.info()).model) await changeModel(context, model);
}

async function resume(context: CommandContext, name: string): Promise<void> {
  const id = name ? await findByPrefix(context.offshoot, name) : await pickSession(context);
  if (id && (await context.host.switchSession(id)).cancelled) vetoed(context);
}

async function pickSession(context: CommandContext): Promise<string | undefined> {
  const { offshoot, host, repo } = context;
  const choices = (await promptedSessions(offshoot, repo))
    .filter(({ id }) => id !== host.session.id)
    .map(({ id, name, title, status, updatedAt }) => ({
      value: id,
      label: name,
      detail: [status !== "idle" && status, formatAge(updatedAt), title].filter(Boolean).join(" · "),
    }));
  if (choices.length === 0) return void say(context, "There is no other session here.");
  const search = async (text: string) => {
    const hits = await offshoot.search(text, { repo, limit: 200 });
    return new Map(hits.map(({ sessionId, snippet }) => [sessionId, fromMatch(snippet, text)]));
  };
  return context.dialogs.ask({ title: "Resume which session?", choices, search, placeholder: "type to search" });
}

/** The snippet from its first match on, because a narrow screen shows only its start. */
function fromMatch(snippet: string, words: string): string {
  const at = snippet.toLowerCase().indexOf(words.trim().toLowerCase().split(" ")[0] ?? "");
  return at > 0 ? `…${snippet.slice(at)}` : snippet;
}

async function pickMessage(context: CommandContext, title: string): Promise<string | undefined> {
  const messages = await context.host.session.getUserMessagesForForking();
  if (messages.length === 0) return void say(context, "There is no message to go back to.");
  const choices = messages.map(({ entryId, text }) => ({ value: entryId, label: firstLine(text) }));
  return context.dialogs.ask({ title, choices, start: choices.length - 1, placeholder: "type to search" });
}

async function fork(context: CommandContext): Promise<void> {
  const { host } = context;
  const source = host.session;
  const before = await pickMessage(context, "Fork before which message?");
  if (!before) return;
  // A fork may be possible where a rewind is not, and then goes ahead with no list.
  const changes = await source.rewind({ before, dryRun: true }).catch(() => noChanges);
  if (hasChanges(changes)) {
    const text = `In the fork, ${countChanges(changes)} will differ from ${source.name}, which keeps its own:`;
    context.print([noteRow(text), ...changedRows(changes)]);
    if (!(await context.dialogs.confirm("Fork?"))) return say(context, "Nothing has changed.");
  }
  const { cancelled, selectedText = "" } = await host.fork(before);
  if (cancelled) return vetoed(context);
  say(context, `Forked from ${source.name}.`);
  context.handBack(selectedText);
}

async function rewind(context: CommandContext, args: string): Promise<void> {
  const { session } = context.host;
  if (args && args !== "undo") throw badInput(`/rewind does not take '${args}'.`, "Use /rewind, or /rewind undo.");
  const before = args ? undefined : await pickMessage(context, "Rewind to before which message?");
  if (!args && !before) return;
  const destination = before ? { before } : ({ undo: true } as const);
  const preview = await previewRewind(context, destination);
  if (!preview) return say(context, "Nothing has changed.");
  const { warnings, overwrites, force } = preview;
  context.print([
    noteRow(hasChanges(preview) ? `${countChanges(preview)} will change:` : "No file will change."),
    ...changedRows(preview),
    ...overwriteRows(overwrites),
    ...warningRows(warnings),
  ]);
  const risksOwnFiles = force || overwrites.length > 0;
  if (!(await context.dialogs.confirm(before ? "Rewind?" : "Undo the last rewind?", risksOwnFiles ? startOnNo : {})))
    return say(context, "Nothing has changed.");
  const done = await session.rewind({ ...destination, force, confirmed: overwrites });
  await context.reopen();
  context.print([
    noteRow(before ? "Rewound. /rewind undo returns to how it was." : "The rewind is undone."),
    ...warningRows(done.warnings.filter((warning) => !warnings.includes(warning))),
  ]);
  context.handBack(done.selectedText ?? "");
}

/** If both the user and the session changed a path, this offers to force the rewind. Undefined if they decline. */
async function previewRewind(context: CommandContext, destination: RewindOptions) {
  const preview = async (force: boolean) => ({
    ...(await context.host.session.rewind({ ...destination, dryRun: true, force })),
    force,
  });
  try {
    return await preview(false);
  } catch (error) {
    if (!(error instanceof OffshootError && error.code === "conflict")) throw error;
    context.print([noteRow(error.message, "yellow"), noteRow("/fork leaves your folder as it is.")]);
    return (await context.dialogs.confirm("Take those back too?", startOnNo)) ? preview(true) : undefined;
  }
}

async function tree({ offshoot, host: { session }, print }: CommandContext): Promise<void> {
  print((await offshoot.tree(session)).flatMap((root) => treeRows(root, session.id)));
}

async function diff({ host: { session }, print }: CommandContext): Promise<void> {
  const work = await session.diff();
  print(work.files.length > 0 ? diffRows(work, session.name) : [noteRow("There are no unmerged changes.")]);
  print(warningRows(describeLeftOut(work.leftOut)));
}

async function merge(context: CommandContext, message: string): Promise<void> {
  const { commit, files, into, warnings } = await context.host.session.merge({ message: message || undefined });
  const done = commit
    ? noteRow(`Merged into ${into}, as ${commit.slice(0, 10)}, with ${plural(files.length, "file")}:`, "green")
    : noteRow(nothingToMerge({ into, warnings }, "the work"));
  context.print([done, ...pathRows(files), ...warningRows(warnings)]);
}

const warningRows = (warnings: readonly string[]) => warnings.map((warning) => noteRow(warning, "yellow"));

async function changeModel(context: CommandContext, given: string): Promise<void> {
  const model = given || (await pickModel(context));
  if (!model) return;
  context.model = (await context.host.session.configure({ model })).model;
  say(context, `The model is now ${context.model}.`);
}

async function pickModel({ offshoot, host, dialogs }: CommandContext): Promise<string | undefined> {
  const current = (await host.session.info()).model;
  const used = new Set([current, ...(await offshoot.listSessions()).map(({ model }) => model)]);
  const choices = [...used].map((value) => ({ value, label: value, detail: value === current ? "current" : "" }));
  return dialogs.ask({ title: "Which model?", choices, takesText: true, placeholder: "or type any provider/id" });
}

async function compact(context: CommandContext): Promise<void> {
  if (!(await context.host.session.compact()).entry) say(context, "There is nothing to compact.");
}

async function reload(context: CommandContext): Promise<void> {
  await context.host.reload();
  say(context, "The extensions were loaded again.");
}
