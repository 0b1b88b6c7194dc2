import { OffshootError, toFailure } from "../../core/errors.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { lostHistory } from "../../sandbox/git/pins/pins.ts";
import { commitOf } from "../../sandbox/git/repository.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { UnmergedWork } from "./consent.ts";

export type UnreadableWork = Required<Pick<UnmergedWork, "folder" | "unmerged" | "failure">>;

/** With its repository gone, or cloned anew, a sandbox's work cannot be listed. It can then be given up only as a whole. */
export async function unreadableWork(runtime: SandboxRuntime, sandboxId: string): Promise<UnreadableWork | undefined> {
  const sandbox = await openSandbox(runtime, sandboxId);
  const { folder, record } = sandbox;
  try {
    if (!record.here) await checkRepositories(sandbox);
    return undefined;
  } catch (error) {
    if (!(error instanceof OffshootError) || (error.code !== "not_a_repository" && error.code !== "git_failed"))
      throw error;
    const id = `unreadable:${record.checkpointId}`;
    const reason = "edits by hand since its last step cannot be saved";
    return { folder, failure: toFailure(error), unmerged: [{ kind: "unreadable", name: folder, id, reason }] };
  }
}

/** Git is asked even if the checkpoint loads, since that may come from a cache. */
async function checkRepositories(sandbox: Sandbox): Promise<void> {
  const checkpoint = await loadCheckpoint(sandbox);
  for (const checkout of sandbox.checkouts) {
    const { user } = checkout;
    const { base } = filesOf(checkpoint, checkout).state;
    if (base && !(await commitOf(user, base))) throw lostHistory(checkout, `it has no ${base}.`);
  }
}
