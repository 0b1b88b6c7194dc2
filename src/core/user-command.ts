// The note that tells a model of a command which the user ran. Surfaces read it back, to show it as a command.
import type { EntryBody } from "./entries.ts";

export interface UserCommand {
  readonly command: string;
  /** What it printed, and how it ended unless that was well. */
  readonly output: string;
}

const opening = "The user ran this command themselves, in your folder.\n$ ";
/** Later lines of a command are marked as a shell marks them, so that a blank line can only end the command. */
const nextLine = "\n> ";

export const userCommandNote = ({ command, output }: UserCommand): string =>
  `${opening}${command.replaceAll("\n", nextLine)}\n\n${output}`;

export function userCommandIn({ kind, text }: { kind: EntryBody["kind"]; text: string }): UserCommand | undefined {
  if (kind !== "note" || !text.startsWith(opening)) return undefined;
  const end = text.indexOf("\n\n");
  return { command: text.slice(opening.length, end).replaceAll(nextLine, "\n"), output: text.slice(end + 2) };
}
