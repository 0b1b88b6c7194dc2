// Lets a person read and change a message in git's editor before it is used.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync, statSync, utimesSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { badInput, refused } from "../core/errors.ts";
import { decodeText, printable } from "../core/text/text.ts";
import { Git } from "../sandbox/git/git.ts";
import type { MessageDraft } from "../sessions/work/messages/draft.ts";
import { type Message, messageText, parseMessage } from "../sessions/work/messages/plain.ts";
import type { Cli } from "./cli.ts";
import { confirm } from "./confirm.ts";
import { passSignalsOn } from "./signals.ts";

/** Git's own line. Lines above it that start with `#` are kept, since Markdown's headings do. */
const scissors = "# ------------------------ >8 ------------------------";
const help =
  "# The first line is the title. Save to use the message, or empty it to stop.\n# All from the line above is left out.";

/** Editors choose their highlighting by these names. */
const fileNames = { commit: "COMMIT_EDITMSG", pull_request: "PULL_REQUEST.md" };

export interface Editing<Result> {
  readonly kind: keyof typeof fileNames;
  /** Gives the text to start from. It is called only once an editor has been found, since a draft costs money. */
  start(): Promise<Message & Pick<MessageDraft, "reason">>;
  /** Is given what the person has accepted. If it fails, their text is kept. */
  use(message: Message): Promise<Result>;
}

export async function withEditedMessage<Result>(cli: Cli, { kind, start, use }: Editing<Result>): Promise<Result> {
  const { cwd, env } = cli.options;
  const editor = await Git.in(cwd ?? ".", env ?? {}).maybe(["var", "GIT_EDITOR"]);
  if (!editor) throw badInput("Git has no editor to open.", "Set one with 'git config --global core.editor NAME'.");
  const first = await start();
  const why = first.reason ? `No draft was made. ${printable(first.reason).replace(/\s+/g, " ")}` : "";
  if (why) cli.notice(why);

  const folder = mkdtempSync(join(tmpdir(), "offshoot-message-"));
  const file = join(folder, fileNames[kind]);
  const discard = () => rmSync(folder, { recursive: true, force: true });
  writeFileSync(file, `${messageText(first)}\n\n${scissors}\n${help}\n${why && `# ${why}\n`}`);
  const message = await edit(cli, editor, file).catch((error: unknown) => {
    discard();
    throw error;
  });
  const result = await use(message).catch((error: unknown) => {
    writeFileSync(file, `${messageText(message)}\n`);
    cli.notice(`Your message is kept in ${file}.`);
    throw error;
  });
  discard();
  return result;
}

async function edit(cli: Cli, editor: string, file: string): Promise<Message> {
  utimesSync(file, 0, 0);
  // As for git, the editor is a shell command. With --json, stdout is for the result alone.
  const child = spawn("/bin/sh", ["-c", `${editor} "$@"`, editor, file], { stdio: [0, cli.json ? 2 : 1, 2] });
  passSignalsOn(child);
  const [code] = await once(child, "exit");
  if (code !== 0) throw stopped(`The editor, ${editor}, failed`, "Check 'git var GIT_EDITOR', and try again.");

  const saved = statSync(file, { throwIfNoEntry: false });
  const message = parseMessage((saved && decodeText(readFileSync(file)).split(scissors, 1)[0]) ?? "");
  if (!message.title) throw stopped("The message is empty", "Leave a message in the editor to go on.");
  if (saved?.mtimeMs !== 0) return message;
  // An editor such as `true`, or one that does not wait for its window, has shown the draft to nobody.
  if (cli.canAsk) {
    cli.err.line(`${printable(messageText(message))}\n`);
    if (await confirm(cli.err, "Use this message? [y/N] ")) return message;
  }
  throw stopped(
    "The message was not saved",
    "Save it in the editor. One with its own window must wait, as 'code --wait' does.",
  );
}

const stopped = (why: string, hint: string) => refused(`${why}, so nothing was changed.`, hint);
