import { readFile } from "node:fs/promises";
import { crashPoint, pausePoint } from "../core/crash-point.ts";
import type { QuestionBody, ToolResultBody } from "../core/entries.ts";
import { allChanged, type FileChanges, hasChanges } from "../core/file-changes.ts";
import type { OpenCall } from "../core/fold.ts";
import { listSome, wellFormed } from "../core/text.ts";
import { type Draft, loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../sandbox/checkpoints/lock.ts";
import type { Sandbox } from "../sandbox/checkpoints/sandbox.ts";
import { commandFiles } from "../sandbox/commands/files.ts";
import { type PackedBlob, packBlob, putBlobs } from "../store/files/blobs.ts";
import { clearIntent } from "../store/intents.ts";
import type { Db } from "../store/schema.ts";
import { changesBetween } from "./changes-between.ts";
import type { StepContext } from "./context.ts";

export interface Outcome
  extends Pick<ToolResultBody, "status" | "text" | "attachments" | "data" | "usage" | "approximate"> {
  /** The whole output, where `text` has only part of it. */
  readonly log?: PackedBlob;
  /** Files that were changed on its behalf, and have their checkpoints already. */
  readonly changes?: FileChanges;
}

export function appendQuestion(
  { journal }: StepContext,
  open: OpenCall,
  question: Pick<QuestionBody, "wants" | "text" | "from">,
): Promise<void> {
  const { wants, text, from } = question;
  return journal.append([
    { kind: "question", callIndex: open.index, tool: open.call.name, wants, text: wellFormed(text), from },
  ]);
}

/** A call's result as it is stored, without the files that it changed. */
export function resultOf(open: OpenCall, { log, text, changes: _, ...outcome }: Outcome): ToolResultBody {
  const about = { kind: "tool_result", callIndex: open.index, tool: open.call.name } as const;
  return { ...about, ...outcome, text: wellFormed(text), output: log?.hash };
}

/** Commits a call's result, which takes the place of its intent. */
export function appendResult(
  { journal }: StepContext,
  open: OpenCall,
  outcome: Outcome,
  files?: { changes: FileChanges; write(tx: Db): Promise<void> },
): Promise<void> {
  const { log, changes } = outcome;
  const entry = { ...resultOf(open, outcome), ...(files?.changes ?? changes) };
  return journal.append([entry], {
    async write(tx) {
      await clearIntent(tx, open.key);
      if (log) await putBlobs(tx, [log]);
      await files?.write(tx);
    },
  });
}

/** Commits a result and the files as the call left them, in one transaction. `since` is the checkpoint before it. */
export async function appendResultWithFiles(
  context: StepContext,
  open: OpenCall,
  outcome: Outcome,
  { lock, since, draft }: { lock: SandboxLock; since: string; draft: Draft | undefined },
): Promise<void> {
  const now = draft?.checkpoint ?? (await lock.checkpoint());
  const changes = changesBetween(lock.sandbox, await loadCheckpoint(lock.sandbox, since), now);
  const files = hasChanges(changes)
    ? `It changed these files: ${listSome(allChanged(changes), 30)}.`
    : "It changed no files.";
  const text = outcome.status === "interrupted" ? `${outcome.text}\n${files}` : outcome.text;
  await pausePoint("files_captured");
  crashPoint("files_captured");
  await lock.commit({ draft }, async (write) => {
    await appendResult(context, open, { ...outcome, text }, { changes, write });
    crashPoint("result_committed");
  });
}

export async function logOf(sandbox: Sandbox, open: OpenCall): Promise<PackedBlob | undefined> {
  const bytes = await readFile(commandFiles(sandbox.outputFolder, open.key).log).catch(() => undefined);
  return bytes && packBlob(bytes);
}
