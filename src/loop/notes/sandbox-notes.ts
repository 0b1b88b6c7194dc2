// What the model must be told about its files, because it did not see it happen.
import type { ThreadState } from "../../core/fold.ts";
import { listWithReasons } from "../../core/text/text.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { StepContext } from "../context.ts";
import type { NewEntry } from "../journal.ts";

export const forked =
  "This conversation was forked here, and your folder has changed: you now work in a copy of the files as they were at this point. " +
  "Absolute paths from earlier lead to the old folder, which you must leave alone. Background commands from earlier are not running here.";

/** What the model has yet to be told about its folder, and about what checkpoints leave out of it. */
export async function sandboxNotes(state: ThreadState, sandbox: Sandbox): Promise<NewEntry[]> {
  return [...folderNotes(state, sandbox), ...(await skippedNotes(state, sandbox))];
}

export async function appendSandboxNotes({ runtime, journal }: StepContext): Promise<void> {
  const { sandboxId } = journal.session;
  const notes = sandboxId ? await sandboxNotes(journal.state, await openSandbox(runtime, sandboxId)) : [];
  if (notes.length > 0) await journal.append(notes);
}

/** Returns a note about the folder, unless the model knows of this folder already. */
function folderNotes(state: ThreadState, { record }: Sandbox): NewEntry[] {
  const folder = `${record.id}/${record.written?.stamp ?? ""}`;
  if (state.folder === folder) return [];
  const isNewFork = record.sourceId && state.run?.phase === "inherited" && !state.folder?.startsWith(record.id);
  const lines = [...(isNewFork ? [forked] : []), ...(record.written?.notes ?? [])];
  return lines.length > 0 ? [{ kind: "note", text: lines.join("\n"), folder }] : [];
}

/** Returns a note about the paths that the latest checkpoint skips, unless the model knows of them all. */
async function skippedNotes(state: ThreadState, sandbox: Sandbox): Promise<NewEntry[]> {
  const checkpoint = await loadCheckpoint(sandbox);
  const reported = new Set(state.skipped);
  const unreported = sandbox.checkouts
    .flatMap((checkout) =>
      (filesOf(checkpoint, checkout).state.skipped ?? [])
        // The folder lacks an unwritten path too, which the note about that folder says.
        .filter(({ unwritten }) => !unwritten)
        .map(({ path, reason }) => ({ path: checkout.display(path), reason })),
    )
    .filter(({ path }) => !reported.has(path));
  if (unreported.length === 0) return [];
  const text =
    `Checkpoints skip these paths: ${listWithReasons(unreported, { most: 30 })}. ` +
    "No fork, rewind or merge has what they hold now, so a change to them cannot be undone.";
  return [{ kind: "note", text, skipped: unreported.map(({ path }) => path) }];
}
