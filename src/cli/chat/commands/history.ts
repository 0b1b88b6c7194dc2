// The commands that go back in a session, or change what its model remembers.
import { OffshootError } from "../../../core/errors.ts";
import { countChanges, hasChanges, noChanges } from "../../../core/file-changes.ts";
import type { RewindOptions } from "../../../index.ts";
import { imagesOfPrompt } from "../../../sessions/history/attachments.ts";
import { clearSession } from "../../../sessions/history/clear.ts";
import type { Step } from "../../../sessions/history/steps.ts";
import { changedRows, noteRow, overwriteRows, treeRows, warningRows } from "../draw/reports.ts";
import { operate } from "../sessions.ts";
import { type CommandContext, say, unchanged, vetoed } from "./context.ts";
import { pickStep } from "./pick-step.ts";

/** Selects "No" at first, so that a second Enter, meant for the picker, replaces none of the user's own files. */
const startOnNo = { start: 1 };

const destinationOf = ({ entry, position }: Step) => (position === "at" ? { to: entry.id } : { before: entry.id });

export async function fork(context: CommandContext, args: string): Promise<void> {
  const { host } = context;
  const source = host.session;
  const step = await pickStep(context, "Fork", args);
  if (!step) return;
  // A fork may be possible where a rewind is not, and then goes ahead with no list.
  const changes = await source.rewind({ ...destinationOf(step), dryRun: true }).catch(() => noChanges);
  if (hasChanges(changes)) {
    const text = `In the fork, ${countChanges(changes)} will differ from ${source.name}, which keeps its own:`;
    context.print([noteRow(text), ...changedRows(changes)]);
    if (!(await context.dialogs.confirm("Fork?"))) return unchanged(context);
  }
  if ((await host.fork(step.entry.id, { position: step.position })).cancelled) return vetoed(context);
  say(context, `Forked from ${source.name}.`);
  await handBackPrompt(context, step);
}

export async function rewind(context: CommandContext, args: string): Promise<void> {
  const { session } = context.host;
  const step = args === "undo" ? undefined : await pickStep(context, "Rewind", args);
  if (args !== "undo" && !step) return;
  const destination = step ? destinationOf(step) : ({ undo: true } as const);
  const preview = await previewRewind(context, destination);
  if (!preview) return unchanged(context);
  const { warnings, overwrites, force } = preview;
  context.print([
    noteRow(hasChanges(preview) ? `${countChanges(preview)} will change:` : "No file will change."),
    ...changedRows(preview),
    ...overwriteRows(overwrites),
    ...warningRows(warnings),
  ]);
  const risksOwnFiles = force || overwrites.length > 0;
  if (!(await context.dialogs.confirm(step ? "Rewind?" : "Undo the last rewind?", risksOwnFiles ? startOnNo : {})))
    return unchanged(context);
  const done = await session.rewind({ ...destination, force, confirmed: overwrites });
  await context.reopen();
  context.print([
    noteRow(step ? "Rewound. /rewind undo returns to how it was." : "The rewind is undone."),
    ...warningRows(done.warnings.filter((warning) => !warnings.includes(warning))),
  ]);
  if (step) await handBackPrompt(context, step);
}

async function handBackPrompt({ offshoot, host, composer }: CommandContext, { entry, position }: Step): Promise<void> {
  if (position === "at") return;
  const images = await operate(offshoot, host.session, (runtime) => imagesOfPrompt(runtime, entry.id));
  composer.handBack(composer.images.restore(entry.text, images));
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

export async function tree({ offshoot, host: { session }, print }: CommandContext): Promise<void> {
  print((await offshoot.tree(session)).flatMap((root) => treeRows(root, session.id)));
}

export async function compact(context: CommandContext): Promise<void> {
  const { host, signal } = context;
  context.showTitle("Compacting");
  if (!(await host.session.compact({ signal })).entry) say(context, "There is nothing to compact.");
}

export async function clear(context: CommandContext): Promise<void> {
  const { session } = context.host;
  const last = await operate(context.offshoot, session, clearSession);
  if (last === undefined) return say(context, "There is nothing to clear.");
  await context.catchUp();
  const where = `'offshoot show ${session.name}' prints it, and /fork ${last} continues it`;
  say(context, `The files stay as they are. The old conversation is kept: ${where}.`);
}
