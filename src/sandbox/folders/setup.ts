import { join } from "node:path";
import { newId } from "../../core/ids.ts";
import { clip, wellFormed } from "../../core/text/text.ts";
import { save } from "../checkpoints/capture/capture.ts";
import { draftOf, filesOf, loadCheckpoint } from "../checkpoints/checkpoint.ts";
import type { SandboxLock } from "../checkpoints/lock.ts";
import { restore } from "../checkpoints/restore/restore.ts";
import { looksSecret } from "../local/classes.ts";
import { LocalObjects } from "../local/objects.ts";
import { agentShell } from "./commands/shell.ts";

const setupTimeoutMs = 30 * 60_000;
const setupChars = 1000;

export async function runSetup(lock: SandboxLock, signal?: AbortSignal): Promise<void> {
  const { sandbox } = lock;
  const { runtime } = sandbox;
  const { stamp = newId(), notes = [], from } = sandbox.record.written ?? {};
  const failures: string[] = [];
  const beforeId = sandbox.record.checkpointId;
  let hasRun = false;
  for (const { record } of sandbox.checkouts) {
    const command = await runtime.setupCommand(record.repository);
    if (!command) continue;
    hasRun = true;
    const what = record.dir ? `setup command of ${record.dir}` : "setup command";
    runtime.caller.notify(`Running the ${what}: ${command}`);
    const shell = { ...(await agentShell(sandbox, { network: true })), folder: join(sandbox.folder, record.dir) };
    const result = await runtime.commands.run(shell, command, { id: newId(), timeoutMs: setupTimeoutMs, signal });
    signal?.throwIfAborted();
    const how = result.ending === "exited" ? `exit code ${result.exitCode}` : "it ran out of time";
    if (result.exitCode !== 0) failures.push(`The ${what} failed (${how}): ${command}\n${endsOf(result.output)}`);
  }
  for (const note of failures) runtime.caller.notify(note);
  if (hasRun) await save(lock, { author: "session" });
  if (hasRun && from) await putBackLocal(lock, from, beforeId);
  await lock.commit({ written: { stamp, notes: [...notes, ...failures] } });
}

/** Setup only supplies what is missing, so this puts back the checkpoint's local files that it changed. */
async function putBackLocal(lock: SandboxLock, checkpointId: string, beforeId: string): Promise<void> {
  const before = await loadCheckpoint(lock.sandbox, beforeId);
  const objects = await LocalObjects.open(lock.sandbox.runtime);
  const [now, then] = [await lock.checkpoint(), await loadCheckpoint(lock.sandbox, checkpointId)];
  const checkouts = lock.sandbox.checkouts.map((checkout) => {
    const { tree, state } = filesOf(now, checkout);
    const [roots, own] = [filesOf(then, checkout).tree.localRoots(), filesOf(before, checkout).tree.localRoots()];
    // For a secret file, or one that only another machine has, this folder's version from before setup wins.
    for (const [path, root] of roots)
      if (root.entry.type === "file" && (looksSecret(path) || !objects.has(root)))
        roots.set(path, own.get(path) ?? root);
    return { state, tree: tree.with(roots) };
  });
  const hasChanged = checkouts.some(({ tree }, position) => now.checkouts[position]?.tree.changesTo(tree).length);
  if (hasChanged) await restore(lock, draftOf(now, checkouts));
}

/** Keeps both ends of long output, since some programs give the cause first, and some last. */
const endsOf = (output: string) =>
  output.length > 2 * setupChars ? `${clip(output, setupChars)}\n${wellFormed(output.slice(-setupChars))}` : output;
