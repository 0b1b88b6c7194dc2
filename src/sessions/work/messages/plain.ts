// The messages that need no model. They may be pushed unread, so they hold nothing of the conversation but the title.
import { plural } from "../../../core/text/text.ts";
import { secretsOf } from "../../../sandbox/secrets/tracker.ts";
import type { Owner } from "../owner.ts";
import type { CheckedWork, SavedWork } from "../saved-work.ts";
import { type ChangedFile, changedFiles, listByKind, titleOfFiles } from "./changed-files.ts";

/** A commit's subject and body, or a pull request's title and description. */
export interface Message {
  readonly title: string;
  readonly body: string;
}

export const messageText = ({ title, body }: Message): string => (body ? `${title}\n\n${body}` : title);

/** The first line that is not blank is the title. */
export function parseMessage(text: string): Message {
  const [title = "", ...rest] = text.trim().split(/\r?\n/);
  return { title: title.trim(), body: rest.join("\n").replace(/^\s*\n/, "") };
}

export interface Described {
  /** The two trees or commits between which the changes lie. */
  readonly from: string;
  readonly to: string;
  /** The commit that holds the work before this. Prompts that are older are not what this work is about. */
  readonly since?: string | null;
}

export async function describeCommit(owner: Owner, work: SavedWork, range: Described): Promise<Message> {
  const { title, files } = await summarize(owner, work, range);
  return commitMessage(title, files);
}

/** Describes all of the owner's own changes in one checkout. The body is Markdown. */
export async function describePullRequest(owner: Owner, work: CheckedWork): Promise<Message> {
  const { commit: from, landings } = work.start;
  const { title, files } = await summarize(owner, work, { from, to: work.tree, since: landings[0]?.commit });
  return pullRequestMessage(title, files);
}

export const commitMessage = (title: string, files: readonly ChangedFile[]): Message => ({
  title,
  body: listByKind(files),
});

export const pullRequestMessage = (title: string, files: readonly ChangedFile[]): Message => ({
  title,
  body: `This changes ${plural(files.length, "file")}.\n\n${listByKind(files, (name) => `\`${name}\``)}`.trim(),
});

async function summarize(owner: Owner, work: SavedWork, { from, to, since }: Described) {
  const { runtime, objects: git } = work.checkout;
  const files = await changedFiles(git, from, to, await secretsOf(runtime, owner.sandboxId));
  return { files, title: await titleOfWork(owner, work, files, since) };
}

export const titleOfWork = async (
  owner: Owner,
  work: SavedWork,
  files: readonly ChangedFile[],
  since?: string | null,
) => (await owner.subject(work, since)) || titleOfFiles(files) || `Work of ${owner.name}`;
