// Where machines share a store, one runner has a sandbox's folder. The copies on other runners are stale.
import { type OffshootError, refused } from "../../core/errors.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import type { SandboxChanges, SandboxRecord, WrittenFolder } from "../../store/files/sandboxes.ts";
import type { Sandbox } from "./sandbox.ts";

const movedNote =
  "Your folder is now on another machine. Absolute paths from earlier no longer lead to it, and background commands from earlier are not running here.";

/** The value of `behind` once the current folder has become stale too. */
function staleFolders({ written, pending, checkpointId }: SandboxRecord): NonNullable<WrittenFolder["behind"]> {
  if (!written?.runner || written.freed) return written?.behind ?? {};
  return { [written.runner]: pending?.kind === "restore" ? pending.from : checkpointId, ...written.behind };
}

export const onOtherRunner = ({ folder, record }: Sandbox): OffshootError =>
  refused(
    `This session works in ${folder} on the runner ${record.written?.runner}.`,
    phrase`Continue it there, or in a new folder with ${action("fork")}.`,
  );

/** The `written` to commit with `changes`, so that no runner mistakes a stale folder for edits by hand. */
export function writtenAfter(sandbox: Sandbox, changes: SandboxChanges): WrittenFolder | undefined {
  const { record, runtime, isElsewhere } = sandbox;
  if (!runtime.store.isShared) return undefined;
  const runner = runtime.store.runnerId;
  const before = record.written;
  if (changes.written) {
    if (changes.written.runner) return undefined;
    const { [runner]: _, ...behind } = staleFolders(record);
    const notes = isElsewhere ? [movedNote, ...changes.written.notes] : changes.written.notes;
    return { ...changes.written, notes, runner, behind };
  }
  if (!before) return undefined;
  if (!before.runner) return sandbox.hasFolder ? { ...before, runner } : undefined;
  if (!isElsewhere || (changes.checkpointId === undefined && changes.pending === undefined)) return undefined;
  if (!record.here) return { ...before, behind: staleFolders(record) };
  // The user's own folder cannot be written again, so it must never become stale.
  if (changes.checkpointId || record.pending?.kind === "restore") throw onOtherRunner(sandbox);
  return undefined;
}
