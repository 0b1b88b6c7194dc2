// `--edit`, for the commands that make a commit.
import { badInput } from "../core/errors.ts";
import type { MergeOptions } from "../sessions/work/merge.ts";
import type { DraftOptions, MessageDraft } from "../sessions/work/messages/draft.ts";
import { messageText, parseMessage } from "../sessions/work/messages/plain.ts";
import type { Cli } from "./cli.ts";
import { withEditedMessage } from "./edit-message.ts";

export type CommitFlags = MergeOptions & { readonly edit?: boolean };

interface Committing<Result> {
  readonly kind: "commit" | "merge";
  draft(options: DraftOptions): Promise<MessageDraft>;
  commit(options: MergeOptions): Promise<Result>;
}

/** Commits. With `--edit`, the message is the one that a person has saved in git's editor. */
export async function commitAsEdited<Result>(
  cli: Cli,
  { edit, ...options }: CommitFlags,
  { kind, draft, commit }: Committing<Result>,
): Promise<Result> {
  if (!edit) return commit(options);
  // Any other merge may make no commit, and the edited message would be lost.
  if (kind === "merge" && (!options.squash || options.commit === false)) {
    throw badInput(
      "--edit is for the one commit that --squash makes.",
      "Add --squash, without --no-commit. To keep the commits, run 'offshoot commit --edit' before you merge.",
    );
  }
  const plain = await draft({ kind, plain: true });
  if (plain.files === 0) return commit(options);
  // The message describes the work as it was, so what the agent adds while the editor is open is refused.
  const reviewed = options.reviewed ?? plain.checkpoint;
  return withEditedMessage(cli, {
    kind: "commit",
    async start() {
      if (options.message !== undefined) return parseMessage(options.message);
      cli.err.line(cli.err.paint("dim", "Drafting a message…"));
      return draft({ kind });
    },
    use: (message) => commit({ ...options, reviewed, message: messageText(message) }),
  });
}
