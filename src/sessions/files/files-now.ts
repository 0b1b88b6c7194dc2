import { setTimeout as sleep } from "node:timers/promises";
import { tryLockSandbox } from "../../sandbox/acquire.ts";
import { save } from "../../sandbox/checkpoints/capture/capture.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { otherHeldSessions } from "../../sandbox/users.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { sessionResource } from "../../store/coordination/resources.ts";
import { sandboxIdOf } from "../find.ts";

/** Returns the sandbox with a fresh checkpoint if the session is idle, and at its last committed step if not. */
export async function currentSandbox(runtime: SandboxRuntime, session: SessionRecord): Promise<Sandbox> {
  const id = sandboxIdOf(session);
  // Another fork or a diff may hold the lock for a moment, and is waited for. A run may hold it for long, and is not.
  while (!(await runtime.store.leases.holderOf(sessionResource(session.id)))) {
    await using lock = await tryLockSandbox(runtime, id);
    if (lock) {
      await save(lock);
      return lock.sandbox;
    }
    if ((await otherHeldSessions(runtime, session)).length > 0) break;
    await sleep(20);
  }
  return openSandbox(runtime, id);
}
