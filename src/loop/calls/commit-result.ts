// Commits what came of a call. A result, its checkpoint and the removal of its intent are one transaction.
import { existsSync } from "node:fs";
import { readFile, writeFile } from "node:fs/promises";
import { crashPoint, pausePoint } from "../../core/crash-point.ts";
import type { QuestionBody, ToolResultBody } from "../../core/entries.ts";
import { allChanged, type FileChanges, hasChanges } from "../../core/file-changes.ts";
import type { OpenCall } from "../../core/fold.ts";
import { listSome, wellFormed } from "../../core/text/text.ts";
import { commandFiles } from "../../exec/commands/files.ts";
import { changesBetween } from "../../sandbox/checkpoints/changes.ts";
import { type Checkpoint, type Draft, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { SecretTracker } from "../../sandbox/secrets/tracker.ts";
import { clearIntent } from "../../store/conversation/intents.ts";
import type { Db } from "../../store/db/schema.ts";
import { type PackedBlob, packBlob, putBlobs } from "../../store/files/blobs.ts";
import type { StepContext } from "../context.ts";

export interface CallOutcome
  extends Pick<ToolResultBody, "status" | "text" | "attachments" | "data" | "dataIsOutput" | "usage" | "approximate"> {
  /** The whole output, where `text` has only part of it. */
  readonly log?: PackedBlob;
  /** Files that were changed on the call's behalf, as by a subagent, and have their checkpoints already. */
  readonly changes?: FileChanges;
}

export function commitQuestion(
  { journal }: StepContext,
  open: OpenCall,
  question: Pick<QuestionBody, "wants" | "text" | "target" | "from">,
): Promise<void> {
  const { wants, text, target, from } = question;
  return journal.append([
    { kind: "question", callIndex: open.index, tool: open.call.name, wants, text: wellFormed(text), target, from },
  ]);
}

/** A call's result as it is stored, without the files that it changed. */
export function resultOf(open: OpenCall, { log, text, changes: _, ...outcome }: CallOutcome): ToolResultBody {
  const about = { kind: "tool_result", callIndex: open.index, tool: open.call.name } as const;
  return { ...about, ...outcome, text: wellFormed(text), output: log?.hash };
}

/** Commits a call's result, which takes the place of its intent. */
export function commitResult(
  { journal }: StepContext,
  open: OpenCall,
  outcome: CallOutcome,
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
export async function commitResultWithFiles(
  context: StepContext,
  open: OpenCall,
  outcome: CallOutcome,
  { lock, since, draft }: { lock: SandboxLock; since: string; draft: Draft | undefined },
): Promise<void> {
  const now = draft?.checkpoint ?? (await lock.checkpoint());
  const changes = changesBetween(lock.sandbox, await loadCheckpoint(lock.sandbox, since), now);
  const files = hasChanges(changes)
    ? `It changed these files: ${listSome(allChanged(changes), 30)}.`
    : "It changed no files.";
  const masked = await maskNewSecrets(now, lock.sandbox, open, outcome);
  const text = masked.status === "interrupted" ? `${masked.text}\n${files}` : masked.text;
  await pausePoint("files_captured");
  crashPoint("files_captured");
  await lock.commit({ draft }, async (write) => {
    await commitResult(context, open, { ...masked, text }, { changes, write });
    crashPoint("result_committed");
  });
}

/** The call may have printed a value before it put that in a `.env`, or in one that only its checkpoint has found. */
export async function maskNewSecrets(
  checkpoint: Checkpoint,
  sandbox: Sandbox,
  open: Pick<OpenCall, "key">,
  outcome: CallOutcome,
): Promise<CallOutcome> {
  const tracker = await SecretTracker.of(sandbox);
  tracker.see(checkpoint);
  const secrets = tracker.current();
  const masked = { ...outcome, text: secrets.mask(outcome.text), data: secrets.maskJson(outcome.data) };
  const { log, stop } = commandFiles(sandbox.outputFolder, open.key);
  // A background command, which has a stop file, is still writing to its log.
  const logged = existsSync(log) && !existsSync(stop) ? await readFile(log, "latin1") : "";
  if (secrets.valuesIn(logged).length === 0) return masked;
  await writeFile(log, secrets.mask(logged), "latin1");
  return { ...masked, log: outcome.log && (await packLog(sandbox, open)) };
}

export async function packLog(sandbox: Sandbox, open: Pick<OpenCall, "key">): Promise<PackedBlob | undefined> {
  const bytes = await readFile(commandFiles(sandbox.outputFolder, open.key).log).catch(() => undefined);
  return bytes && packBlob(bytes);
}
