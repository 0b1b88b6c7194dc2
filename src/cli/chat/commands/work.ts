// The commands that show a session's work, and take it to git.
import { plural } from "../../../core/text/text.ts";
import type { GateOptions } from "../../../index.ts";
import { describeLeftOut } from "../../../sandbox/merging/left-out.ts";
import { nothingToMerge } from "../../../sessions/work/merge.ts";
import { messageText } from "../../../sessions/work/messages/plain.ts";
import { loadHighlighting } from "../draw/code.ts";
import { diffRows, noteRow, pathRows, warningRows } from "../draw/reports.ts";
import { type CommandContext, say } from "./context.ts";
import { draftFor, messageIn, review } from "./drafts.ts";

const short = (commit: string) => commit.slice(0, 10);

export async function diff({ host: { session }, print }: CommandContext): Promise<void> {
  const [work] = await Promise.all([session.diff(), loadHighlighting()]);
  print(work.files.length > 0 ? diffRows(work, session.name) : [noteRow("There are no unmerged changes.")]);
  print(warningRows(describeLeftOut(work.leftOut)));
}

export async function commit(context: CommandContext, given: string): Promise<void> {
  const { host, signal, print } = context;
  const options = given ? { message: messageIn(given) } : await agreeOnMessage(context);
  if (!options) return;
  context.showTitle("Committing");
  const { commit, branch, files, warnings } = await host.session.commit({ ...options, signal });
  const done =
    files.length > 0
      ? noteRow(`Committed ${plural(files.length, "file")} to ${branch}, as ${short(commit)}:`, "green")
      : noteRow("There is nothing to commit.");
  print([done, ...pathRows(files), ...warningRows(warnings)]);
}

async function agreeOnMessage(context: CommandContext): Promise<GateOptions | undefined> {
  const draft = await draftFor(context, "commit");
  if (draft.files === 0) return {};
  const answer = await review(context, draft, `Commit ${plural(draft.files, "file")} with this message?`);
  // The message describes the work as it was, so files that change while it is being read are refused.
  return answer ? { message: messageText(draft), reviewed: draft.checkpoint } : undefined;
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

export async function merge({ host, signal, print }: CommandContext, given: string): Promise<void> {
  const message = given ? messageIn(given) : undefined;
  const { commit, files, into, warnings } = await host.session.merge({ message, signal });
  const done = commit
    ? noteRow(`Merged into ${into}, as ${short(commit)}, with ${plural(files.length, "file")}:`, "green")
    : noteRow(nothingToMerge({ into, warnings }, "the work"));
  print([done, ...pathRows(files), ...warningRows(warnings)]);
}
