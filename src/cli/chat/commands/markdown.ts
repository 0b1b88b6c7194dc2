// The slash commands that the user or the repository keeps in Markdown files.
import { listCommands } from "../../../agents/commands/list.ts";
import { repositoryPathOf } from "../../../runs/settings.ts";
import { warningRows } from "../draw/reports.ts";
import { operate } from "../sessions.ts";
import type { ChatContext } from "./context.ts";

/** A command whose name is taken, as `commit` often is, is offered with this before it. */
export const hiddenPrefix = "user:";

/** Reads the files again. A damaged one is reported once. */
export async function loadMarkdownCommands(context: ChatContext): Promise<void> {
  const { offshoot, host, markdown, print } = context;
  const { commands, problems } = await operate(offshoot, host.session, async (runtime, session) =>
    listCommands({ home: runtime.home, repository: await repositoryPathOf(runtime, session) }, runtime.caller.env),
  );
  print(warningRows(problems.filter((problem) => !markdown.problems.includes(problem))));
  Object.assign(markdown, { commands, problems });
}

/** Sends the prompt of the command `name`. False if there is no such command. */
export async function sendMarkdownCommand(context: ChatContext, name: string, args: string): Promise<boolean> {
  const { expandCommand } = await import("../../../runs/input/command.ts");
  const expand = (known: string) =>
    operate(context.offshoot, context.host.session, (runtime, session) =>
      expandCommand(runtime, session, `/${known} ${args}`),
    );
  const expanded =
    (await expand(name)) ?? (name.startsWith(hiddenPrefix) ? await expand(name.slice(hiddenPrefix.length)) : undefined);
  if (expanded) context.send(`/${name} ${args}`.trimEnd(), expanded.template);
  return expanded !== undefined;
}
