// The commands that take a session's work to its remote, and to a pull request there.
import type { PullRequestOptions } from "../../../index.ts";
import type { OpenedPullRequest } from "../../../sessions/pull-requests/open.ts";
import { eachOf } from "../../../sessions/pull-requests/summary.ts";
import { parseMessage } from "../../../sessions/work/messages/plain.ts";
import { openedRows, pullRequestRows, pushedRow } from "../draw/pull-requests.ts";
import { noteRow, warningRows } from "../draw/reports.ts";
import { type CommandContext, say } from "./context.ts";
import { draftFor, messageIn, review } from "./drafts.ts";

export async function push({ host, signal, print, showTitle }: CommandContext): Promise<void> {
  showTitle("Pushing");
  const result = await host.session.push({ signal });
  print([...eachOf(result).map(pushedRow), ...warningRows(result.warnings ?? [])]);
}

export async function pullRequest(context: CommandContext, given: string): Promise<void> {
  if (/^(--)?status$/.test(given)) return status(context);
  if (/^(--)?feedback$/.test(given)) return feedback(context);
  const { host, signal, print } = context;
  const options = await agreeOnText(context, given);
  if (!options) return;
  context.showTitle("Pushing");
  const result = await host.session.openPullRequest({ ...options, signal });
  const next = noteRow("/pr status shows its checks and reviews, and /pr feedback has the agent act on them.", "dim");
  print([
    ...eachOf<OpenedPullRequest>(result).flatMap(openedRows),
    ...warningRows(result.warnings ?? []),
    ...(result.state === "open" ? [next] : []),
  ]);
}

/** Text that was typed is asked about too, since a mistyped `status` would be published as a title. */
async function agreeOnText(context: CommandContext, given: string): Promise<PullRequestOptions | undefined> {
  const { host, signal } = context;
  const typed = given ? parseMessage(messageIn(given)) : undefined;
  const known = (await host.session.info()).pullRequest && (await host.session.pullRequestStatus({ signal }));
  const current = known && known.state !== "merged" ? known : undefined;
  if (current && !typed) return {};
  const draft = typed ? undefined : await draftFor(context, "pull_request");
  const message = typed ?? draft;
  if (!message || draft?.files === 0) return {};
  const answer = current
    ? await review(context, message, `Push, and give #${current.number} this text?`)
    : await review(context, message, "Push, and open this pull request?", [{ value: "draft", label: "As a draft" }]);
  if (!answer) return undefined;
  const { title, body } = message;
  return { title, body: body || undefined, draft: answer === "draft", reviewed: draft?.checkpoint };
}

async function status({ host, signal, print }: CommandContext): Promise<void> {
  for (const pull of eachOf(await host.session.pullRequestStatus({ signal }))) print(pullRequestRows(pull));
}

/** The command ends at once, so that the run can be steered and stopped like any other. */
function feedback(context: CommandContext): void {
  context.startRun(async (signal) => {
    const result = await context.host.session.sendFeedback({ signal });
    if (!result) say(context, "The agent has had all the comments and failed checks.");
  });
}
