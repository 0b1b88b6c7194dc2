// The checkpoint that a person has looked at, to which what they then ask for is bound.
import { noSuch } from "../../core/errors.ts";
import { type Checkpoint, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { readCheckpointChain } from "../../store/files/checkpoints.ts";

export async function hasCheckpoint({ runtime, record }: Sandbox, id: string): Promise<boolean> {
  if (id === record.checkpointId) return true;
  return (await readCheckpointChain(runtime.store.db, record.checkpointId)).some((link) => link.id === id);
}

/** `owner` names the session or the task, for the error. */
export async function loadReviewed(sandbox: Sandbox, id: string, owner: string): Promise<Checkpoint> {
  if (await hasCheckpoint(sandbox, id)) return loadCheckpoint(sandbox, id);
  throw noSuch("checkpoint", id, "Give the 'checkpoint' of its diff.", owner);
}
