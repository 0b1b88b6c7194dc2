import { mentionedFile } from "../../agents/commands/mentioned-file.ts";
import { repositorySource } from "../../agents/sources/disk.ts";
import { newId } from "../../core/ids.ts";
import type { PromptInput, TemplatePart } from "../../core/inbox.ts";
import { clip, wellFormed } from "../../core/text/text.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { agentShell } from "../../sandbox/folders/commands/shell.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { secretsOf } from "../../sandbox/secrets/tracker.ts";
import { defaultTimeoutSeconds } from "../../tools/bash.ts";
import type { StepContext } from "../context.ts";

const maxFilledChars = 1_000_000;

/** Gives a slash command's prompt its final text, from the session's files as they are when its turn comes. */
export async function fillTemplate(
  context: StepContext,
  { template = [], ...input }: PromptInput,
): Promise<PromptInput> {
  const { runtime, journal, signal } = context;
  const { sandboxId } = journal.session;
  const needsFolder = sandboxId && template.some((part) => !("text" in part));
  await using lock = needsFolder ? await lockSandbox(runtime, sandboxId, signal) : undefined;
  if (lock) await ensureFolder(lock, signal);
  const network = input.settings?.network ?? journal.session.settings.network ?? true;

  let text = "";
  const files = new Set<string>();
  for (const part of template) {
    const filled = "text" in part ? part.text : await fill(context, lock?.sandbox, part, network);
    if (!files.has(filled)) text += filled;
    if ("file" in part && filled) files.add(filled);
    signal.throwIfAborted();
  }
  const masked = (await secretsOf(runtime, sandboxId)).mask(text);
  return { ...input, message: { ...input.message, text: wellFormed(clip(masked, maxFilledChars)), rewritten: true } };
}

async function fill(
  { runtime, signal }: StepContext,
  sandbox: Sandbox | undefined,
  part: Exclude<TemplatePart, { text: string }>,
  network: boolean,
): Promise<string> {
  if (!sandbox) return "run" in part ? "[A shell command was not run here, since the session has no files.]" : "";
  const { main } = sandbox;
  if ("file" in part)
    return mentionedFile(repositorySource(main.folder, main.workTree(main.folder)), part.file, runtime.caller.notify);
  const options = { id: newId(), timeoutMs: defaultTimeoutSeconds * 1000, signal };
  const shell = await agentShell(sandbox, { network });
  const { output, ending, exitCode } = await runtime.commands.run(shell, part.run, options);
  const failure = ending === "timed_out" ? "[Timed out.]" : exitCode ? `[Exit code ${exitCode}.]` : "";
  return [output.trimEnd(), failure].filter(Boolean).join("\n");
}
