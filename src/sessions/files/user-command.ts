import { badInput } from "../../core/errors.ts";
import { allChanged, hasChanges } from "../../core/file-changes.ts";
import { newId } from "../../core/ids.ts";
import { MaskingStream } from "../../core/secrets/masking.ts";
import { listSome, wellFormed } from "../../core/text/text.ts";
import { userCommandNote } from "../../core/user-command.ts";
import type { CommandResult } from "../../exec/commands/options.ts";
import { maskNewSecrets } from "../../loop/calls/commit-result.ts";
import { accessTo } from "../../loop/calls/sandbox-access.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { editNotes } from "../../loop/notes/edit-notes.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { capture, save } from "../../sandbox/checkpoints/capture/capture.ts";
import { changesBetween } from "../../sandbox/checkpoints/changes.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { ensureFolder } from "../../sandbox/folders/folder.ts";
import { SecretTracker } from "../../sandbox/secrets/tracker.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { sandboxIdOf } from "../find.ts";
import { holdBetweenRuns } from "../history/between-runs.ts";

export interface UserCommandOptions {
  readonly signal?: AbortSignal;
  /** Is given the masked output as it comes. */
  onOutput?(text: string): void;
}

/**
 * Runs the user's own command as the agent's are run, but with no time limit. It becomes a note, which the model gets
 * with the next prompt, and what it changes counts as edited by hand. No run starts.
 */
export async function runUserCommand(
  runtime: LoopRuntime,
  session: SessionRecord,
  command: string,
  { signal, onOutput }: UserCommandOptions = {},
): Promise<void> {
  if (!command.trim()) throw badInput("The command is empty.", "Give one, such as: git status");
  await using held = await holdBetweenRuns(runtime, session);
  const { journal } = held;
  await using lock = await lockSandbox(runtime, sandboxIdOf(session), signal);
  await ensureFolder(lock, signal);
  const before = await save(lock);
  // The command may overwrite earlier edits, which only an entry of their own keeps within reach.
  const earlier = await editNotes(journal, lock.sandbox, { isLeaving: true });
  if (earlier.length > 0) await journal.append(earlier.map((note) => ({ ...note, runId: null })));

  const key = newId();
  const live = await maskedOutput(lock.sandbox, command, onOutput);
  const access = accessTo({ runtime, journal }, lock.sandbox, async () => {});
  const result = await access.run(command, { id: key, signal, onOutput: live.write });
  live.flush();

  const draft = await capture(lock);
  const after = draft?.checkpoint ?? before;
  const changes = changesBetween(lock.sandbox, before, after);
  const parts = [
    result.output.trimEnd(),
    endingOf(result),
    hasChanges(changes) && `[It changed ${listSome(allChanged(changes), 30)}.]`,
  ];
  const said = userCommandNote({ command, output: parts.filter(Boolean).join("\n") || "[No output.]" });
  const { text } = await maskNewSecrets(after, lock.sandbox, { key }, { status: "ok", text: wellFormed(said) });
  const note = { kind: "note", runId: null, text, ...changes, byHand: hasChanges(changes) || undefined } as const;
  await lock.commit({ draft }, (write) => journal.append([note], { write }));
}

async function maskedOutput(sandbox: Sandbox, command: string, onOutput: UserCommandOptions["onOutput"]) {
  const tracker = await SecretTracker.of(sandbox);
  tracker.expect(command);
  const stream = new MaskingStream(() => tracker.current());
  return { write: (text: string) => onOutput?.(stream.write(text)), flush: () => onOutput?.(stream.flush()) };
}

function endingOf({ ending, exitCode }: CommandResult): string {
  if (ending !== "exited") return "[Stopped before it finished.]";
  return exitCode === 0 ? "" : `[Exit code ${exitCode}.]`;
}
