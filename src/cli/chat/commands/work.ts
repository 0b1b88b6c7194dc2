// The commands that show a session's work, and take it to git.
import { plural } from "../../../core/text/text.ts";
import { describeLeftOut } from "../../../sandbox/merging/left-out.ts";
import { nothingToMerge } from "../../../sessions/work/merge.ts";
import { loadHighlighting } from "../draw/code.ts";
import { diffRows, noteRow, pathRows, warningRows } from "../draw/reports.ts";
import { type CommandContext, say } from "./context.ts";

const short = (commit: string) => commit.slice(0, 10);

export async function diff({ host: { session }, print }: CommandContext): Promise<void> {
  const [work] = await Promise.all([session.diff(), loadHighlighting()]);
  print(work.files.length > 0 ? diffRows(work, session.name) : [noteRow("There are no unmerged changes.")]);
  print(warningRows(describeLeftOut(work.leftOut)));
}

export async function commit({ host, signal, print }: CommandContext, message: string): Promise<void> {
  const { commit, branch, files, warnings } = await host.session.commit({ message: message || undefined, signal });
  const done =
    files.length > 0
      ? noteRow(`Committed ${plural(files.length, "file")} to ${branch}, as ${short(commit)}:`, "green")
      : noteRow("There is nothing to commit.");
  print([done, ...pathRows(files), ...warningRows(warnings)]);
}

export async function sync(context: CommandContext, branch: string): Promise<void> {
  const { host, signal, print } = context;
  const { from, files, conflicts } = await host.session.sync({ from: branch || undefined, signal });
  if (files.length + conflicts.length === 0) return say(context, `The session already has all that is on ${from}.`);
  await context.catchUp();
  print([
    noteRow(`Merged ${from} into the session, with ${plural(files.length, "file")}:`, "green"),
    ...pathRows(files),
  ]);
  if (conflicts.length === 0) return;
  const next = `Send "resolve the conflicts", or take one side: offshoot resolve ${host.session.name} PATH --take session|base`;
  print([
    noteRow(`Conflicts are left in ${plural(conflicts.length, "file")}:`, "yellow"),
    ...pathRows(conflicts),
    noteRow(next),
  ]);
}

export async function merge({ host, signal, print }: CommandContext, message: string): Promise<void> {
  const { commit, files, into, warnings } = await host.session.merge({ message: message || undefined, signal });
  const done = commit
    ? noteRow(`Merged into ${into}, as ${short(commit)}, with ${plural(files.length, "file")}:`, "green")
    : noteRow(nothingToMerge({ into, warnings }, "the work"));
  print([done, ...pathRows(files), ...warningRows(warnings)]);
}
