// Cleans up a session that an MCP server has claimed and no longer needs.
import type { Caller } from "../../core/caller.ts";
import { crashPoint } from "../../core/crash-point.ts";
import { OffshootError } from "../../core/errors.ts";
import { hasChanges } from "../../core/file-changes.ts";
import { listSome } from "../../core/text/text.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import { filesOf, loadCheckpoint } from "../../sandbox/checkpoints/checkpoint.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { moveBranch } from "../../sandbox/git/pins/pins.ts";
import { unmergedIn } from "../../sandbox/merging/unmerged.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { readEntries } from "../../store/conversation/threads.ts";
import { deleteMcpSession, markWorthKeeping } from "../../store/coordination/mcp-sessions.ts";
import { sandboxIdOf } from "../find.ts";
import { archiveSession } from "../lifecycle/archive.ts";
import { removeSession } from "../removal/remove.ts";

export type CleanUpResult = "kept" | "archived" | "deleted";

/** Whether the session's files or commits have something that its base branch lacks. */
export async function holdsWork(runtime: SandboxRuntime, session: SessionRecord): Promise<boolean> {
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  const checkpoint = await save(lock);
  return (await unmergedIn(lock.sandbox, checkpoint)).length > 0;
}

/** Removes the branch and folder of a session that holds no work, and the session too if it has only read. */
export function retire(runtime: LoopRuntime, session: SessionRecord): Promise<CleanUpResult> {
  return keptIfRefused(runtime.caller, async () => {
    if (await hasOnlyRead(runtime, session)) {
      await removeSession(runtime, session);
      return "deleted";
    }
    const { dropped } = await archiveSession(runtime, session);
    if (dropped.length > 0)
      runtime.caller.notify(`Archived ${session.name}. Its ignored paths went with its folder: ${listSome(dropped)}.`);
    crashPoint("retired_folder_freed");
    await hideBranches(runtime, session);
    crashPoint("retired_branch_deleted");
    await deleteMcpSession(runtime.store.db, sandboxIdOf(session));
    return "archived";
  });
}

/** Deletes the session if it has only read. Any other is left for the next server started in the same folder. */
export function dropIfUnused(runtime: LoopRuntime, session: SessionRecord): Promise<CleanUpResult> {
  return keptIfRefused(runtime.caller, async () => {
    if ((await hasOnlyRead(runtime, session)) && !(await holdsWork(runtime, session))) return retire(runtime, session);
    await markWorthKeeping(runtime.store.db, sandboxIdOf(session));
    return "kept";
  });
}

/** A clean-up that is refused is not an error: a person may be running a command in the folder, for example. */
async function keptIfRefused(caller: Caller, tidy: () => Promise<CleanUpResult>): Promise<CleanUpResult> {
  try {
    return await tidy();
  } catch (error) {
    if (!(error instanceof OffshootError)) throw error;
    caller.notify(error.message);
    return "kept";
  }
}

/** Whether no file has changed, no ignored file has appeared, nothing was committed, and no message was sent. */
async function hasOnlyRead(runtime: SandboxRuntime, session: SessionRecord): Promise<boolean> {
  if (session.forkedFrom || session.previousThreadId) return false;
  const sandbox = await openSandbox(runtime, sandboxIdOf(session));
  const { state, tree } = filesOf(await loadCheckpoint(sandbox), sandbox.main);
  if (state.head !== state.base) return false;
  const entries = await readEntries(runtime.store.db, session.threadId);
  if (entries.some((entry) => hasChanges(entry) || entry.kind === "user")) return false;
  // The folder got the user's ignored paths before the first entry, so those do not count.
  const first = filesOf(await loadCheckpoint(sandbox, entries[0]?.checkpointId ?? undefined), sandbox.main);
  return [...tree.ignored()].every((path) => first.tree.get(path));
}

/** The record still calls the branches published, so they come back only if the session commits something new. */
async function hideBranches(runtime: SandboxRuntime, session: SessionRecord): Promise<void> {
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  for (const checkout of lock.sandbox.checkouts) {
    const { branch, published } = checkout.record;
    if (branch && (await moveBranch(checkout, { branch, published }, null)))
      runtime.caller.notify(`The branch ${branch} stays, since you have it checked out or have moved it.`);
  }
}
