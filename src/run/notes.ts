// What the model must be told about its files, because it did not see it happen.

import { allChanged, hasChanges } from "../core/file-changes.ts";
import type { ThreadState } from "../core/fold.ts";
import { listSome } from "../core/text.ts";
import { loadCheckpoint } from "../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../sandbox/checkpoints/sandbox.ts";
import { shareRoot } from "../store/files/checkpoints.ts";
import { changesBetween } from "./changes-between.ts";
import type { NewEntry } from "./journal.ts";

export const forked =
  "This conversation was forked here, and your folder has changed: you now work in a copy of the files as they were at this point. " +
  "Absolute paths from earlier lead to the old folder, which you must leave alone. Background commands from earlier are not running here.";

/** One note, or none if the model knows of this folder already. */
export function folderNotes(state: ThreadState, { record }: Sandbox): NewEntry[] {
  const folder = `${record.id}/${record.written?.stamp ?? ""}`;
  if (state.folder === folder) return [];
  const isNewFork = record.sourceId && state.run?.phase === "inherited" && !state.folder?.startsWith(record.id);
  const lines = [...(isNewFork ? [forked] : []), ...(record.written?.notes ?? [])];
  return lines.length > 0 ? [{ kind: "note", text: lines.join("\n"), folder }] : [];
}

/** One note, or none if the files are as the last entry left them. */
export async function outsideEditNotes(state: ThreadState, sandbox: Sandbox): Promise<NewEntry[]> {
  if (!state.checkpointId || state.checkpointId === sandbox.record.checkpointId) return [];
  if (!(await shareRoot(sandbox.host.store.db, state.checkpointId, sandbox.record.checkpointId))) {
    return [{ kind: "note", text: "You have other files now. What you saw or changed earlier was in another folder." }];
  }
  const changes = changesBetween(
    sandbox,
    await loadCheckpoint(sandbox, state.checkpointId),
    await loadCheckpoint(sandbox),
  );
  if (!hasChanges(changes)) return [];
  return [
    {
      kind: "note",
      text: `These files were changed outside this conversation: ${listSome(allChanged(changes), 30)}.`,
      ...changes,
    },
  ];
}
