import { OffshootError } from "../../core/errors.ts";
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
import { findByPrefix } from "./sessions.ts";

/** What a command may use. */
export interface CommandContext {
  readonly offshoot: Offshoot;
  readonly host: Host;
  readonly repo: string;
  readonly dialogs: Dialogs;
  /** The model last chosen with /model, which new sessions get too. */
  model?: string;
  print(rows: readonly Row[]): void;
  handBack(text: string): void;
  /** Shows the session afresh, since its thread is another. */
  reopen(): Promise<void>;
  quit(): void;
}

interface Command extends CommandName {
  /** It changes nothing, or is meant to end the run, so it can be used during one. */
  readonly anyTime?: boolean;
  run(desk: CommandContext, args: string): Promise<void> | void;
}

const say = (desk: CommandContext, text: string) => desk.print([noteRow(text)]);
/** So that a second Enter, meant for the picker, replaces none of the person's own files. */
const startOnNo = { start: 1 };
const vetoed = (desk: CommandContext) => say(desk, "An extension said no, so nothing has changed.");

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
  {
    name: "help",
    description: "list commands and keys",
    anyTime: true,
    run: (desk) => desk.print(helpRows(commandsOf(desk.host))),
  },
  { name: "quit", description: "leave the chat", anyTime: true, run: (desk) => desk.quit() },
];

/** A built-in command hides an extension's of the same name. */
export const commandsOf = (host: Host): CommandName[] => [
  ...builtIn,
  ...host.commands.filter(({ name }) => !builtIn.some((command) => command.name === name)),
];

async function startNew(desk: CommandContext): Promise<void> {
  const { host, model } = desk;
  if ((await host.newSession()).cancelled) vetoed(desk);
  else if (model && model !== (await host.session.info()).model) await changeModel(desk, model);
}

async function resume(desk: CommandContext, name: string): Promise<void> {
  const id = name ? await findByPrefix(desk.offshoot, name) : await pickSession(desk);
  if (id && (await desk.host.switchSession(id)).cancelled) vetoed(desk);
}

async function pickSession(desk: CommandContext): Promise<string | undefined> {
  const { offshoot, host, repo } = desk;
  const choices = (await offshoot.listSessions({ repo }))
    .filter(({ id, parentId, title }) => id !== host.session.id && !parentId && title)
    .sort((a, b) => b.updatedAt.localeCompare(a.updatedAt))
    .map(({ id, name, title, status, updatedAt }) => ({
      value: id,
      label: name,
      detail: [status !== "idle" && status, formatAge(updatedAt), title].filter(Boolean).join(" · "),
    }));
  if (choices.length === 0) return void say(desk, "There is no other session here.");
  const search = async (text: string) => {
    const hits = await offshoot.search(text, { repo, limit: 200 });
    return new Map(hits.map(({ sessionId, snippet }) => [sessionId, fromMatch(snippet, text)]));
  };
  return desk.dialogs.ask({ title: "Resume which session?", choices, search, placeholder: "type to search" });
}

/** On a narrow screen only the start of a snippet is seen. */
function fromMatch(snippet: string, words: string): string {
  const at = snippet.toLowerCase().indexOf(words.trim().toLowerCase().split(" ")[0] ?? "");
  return at > 0 ? `…${snippet.slice(at)}` : snippet;
}

async function pickMessage(desk: CommandContext, title: string): Promise<string | undefined> {
  const messages = await desk.host.session.getUserMessagesForForking();
  if (messages.length === 0) return void say(desk, "There is no message to go back to.");
  const choices = messages.map(({ entryId, text }) => ({ value: entryId, label: firstLine(text) }));
  return desk.dialogs.ask({ title, choices, start: choices.length - 1, placeholder: "type to search" });
}

async function fork(desk: CommandContext): Promise<void> {
  const { host } = desk;
  const source = host.session;
  const before = await pickMessage(desk, "Fork before which message?");
  if (!before) return;
  // A fork may be possible where a rewind is not, and then goes ahead with no list.
  const changes = await source.rewind({ before, dryRun: true }).catch(() => noChanges);
  if (hasChanges(changes)) {
    const text = `In the fork, ${countChanges(changes)} will differ from ${source.name}, which keeps its own:`;
    desk.print([noteRow(text), ...changedRows(changes)]);
    if (!(await desk.dialogs.confirm("Fork?"))) return say(desk, "Nothing has changed.");
  }
  const { cancelled, selectedText = "" } = await host.fork(before);
  if (cancelled) return vetoed(desk);
  say(desk, `Forked from ${source.name}.`);
  desk.handBack(selectedText);
}

async function rewind(desk: CommandContext, args: string): Promise<void> {
  const { session } = desk.host;
  if (args && args !== "undo")
    throw new OffshootError("bad_input", `/rewind does not take '${args}'.`, "Use /rewind, or /rewind undo.");
  const before = args ? undefined : await pickMessage(desk, "Rewind to before which message?");
  if (!args && !before) return;
  const destination = before ? { before } : ({ undo: true } as const);
  const preview = await previewRewind(desk, destination);
  if (!preview) return say(desk, "Nothing has changed.");
  const { warnings, overwrites, force } = preview;
  desk.print([
    noteRow(hasChanges(preview) ? `${countChanges(preview)} will change:` : "No file will change."),
    ...changedRows(preview),
    ...overwriteRows(overwrites),
    ...warnings.map((warning) => noteRow(warning, "yellow")),
  ]);
  const risksOwnFiles = force || overwrites.length > 0;
  if (!(await desk.dialogs.confirm(before ? "Rewind?" : "Undo the last rewind?", risksOwnFiles ? startOnNo : {})))
    return say(desk, "Nothing has changed.");
  const done = await session.rewind({ ...destination, force, confirmed: overwrites });
  await desk.reopen();
  desk.print([
    noteRow(before ? "Rewound. /rewind undo returns to how it was." : "The rewind is undone."),
    ...done.warnings.filter((warning) => !warnings.includes(warning)).map((warning) => noteRow(warning, "yellow")),
  ]);
  desk.handBack(done.selectedText ?? "");
}

/** Where both the person and the session changed a path, it offers the forced form. Undefined if they decline. */
async function previewRewind(desk: CommandContext, destination: RewindOptions) {
  const preview = async (force: boolean) => ({
    ...(await desk.host.session.rewind({ ...destination, dryRun: true, force })),
    force,
  });
  try {
    return await preview(false);
  } catch (error) {
    if (!(error instanceof OffshootError && error.code === "conflict")) throw error;
    desk.print([noteRow(error.message, "yellow"), noteRow("/fork leaves your folder as it is.")]);
    return (await desk.dialogs.confirm("Take those back too?", startOnNo)) ? preview(true) : undefined;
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

async function merge(desk: CommandContext, message: string): Promise<void> {
  const { commit, files, into, warnings } = await desk.host.session.merge({ message: message || undefined });
  const done = commit
    ? noteRow(`Merged into ${into}, as ${commit.slice(0, 10)}, with ${plural(files.length, "file")}:`, "green")
    : noteRow(nothingToMerge({ into, warnings }, "the work"));
  desk.print([done, ...pathRows(files), ...warningRows(warnings)]);
}

const warningRows = (warnings: readonly string[]) => warnings.map((warning) => noteRow(warning, "yellow"));

async function changeModel(desk: CommandContext, given: string): Promise<void> {
  const model = given || (await pickModel(desk));
  if (!model) return;
  desk.model = (await desk.host.session.configure({ model })).model;
  say(desk, `The model is now ${desk.model}.`);
}

async function pickModel({ offshoot, host, dialogs }: CommandContext): Promise<string | undefined> {
  const current = (await host.session.info()).model;
  const used = new Set([current, ...(await offshoot.listSessions()).map(({ model }) => model)]);
  const choices = [...used].map((value) => ({ value, label: value, detail: value === current ? "current" : "" }));
  return dialogs.ask({ title: "Which model?", choices, takesText: true, placeholder: "or type any provider/id" });
}

async function compact(desk: CommandContext): Promise<void> {
  if (!(await desk.host.session.compact()).entry) say(desk, "There is nothing to compact.");
}

async function reload(desk: CommandContext): Promise<void> {
  await desk.host.reload();
  say(desk, "The extensions were loaded again.");
}
