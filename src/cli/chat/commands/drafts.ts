// Commit messages and pull requests' descriptions. What the model drafts is used only once the user has seen all of it.
import { badInput } from "../../../core/errors.ts";
import type { DraftOptions, MessageDraft } from "../../../index.ts";
import { type Message, messageText } from "../../../sessions/work/messages/plain.ts";
import { messageRows, warningRows } from "../draw/reports.ts";
import type { Choice } from "../input/dialogs.ts";
import { type CommandContext, unchanged } from "./context.ts";

/** What was typed after a command. Out of habit that may be one of git's flags, which must not become the message. */
export function messageIn(given: string): string {
  const [flag] = /^--?[a-z][\w-]*/i.exec(given) ?? [];
  if (flag) throw badInput(`There is no flag ${flag} here.`, "Type only the text after the command, with no quotes.");
  return given;
}

export async function draftFor(context: CommandContext, kind: DraftOptions["kind"]): Promise<MessageDraft> {
  const { host, signal, print } = context;
  context.showTitle("Drafting");
  const draft = await host.session.draftMessage({ kind, signal });
  if (draft.reason && draft.files > 0) print(warningRows([`No draft was made. ${draft.reason}`]));
  return draft;
}

/** Resolves to `yes`, or the value of one of `others`. Otherwise the command is cancelled, or handed back to be edited. */
export async function review(
  context: CommandContext,
  message: Message,
  title: string,
  others: readonly Choice[] = [],
): Promise<string | undefined> {
  context.print(messageRows(message));
  context.keep(messageText(message));
  const choices = [
    { value: "yes", label: "Yes" },
    ...others,
    { value: "edit", label: "Edit it first" },
    { value: "no", label: "No" },
  ];
  const placeholder = choices.map(({ label }) => label.charAt(0).toLowerCase()).join(", ");
  const answer = (await context.dialogs.ask({ title, choices, strict: true, placeholder })) ?? "no";
  if (answer === "edit") context.cancel({ toEdit: true });
  else if (answer === "no") unchanged(context);
  else return answer;
  return undefined;
}
