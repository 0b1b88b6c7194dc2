// A service or a background command keeps the network that it started with, and may run what the agent writes later.
import type { Settings } from "../../core/settings.ts";
import { stopBackgroundCommands } from "../../exec/commands/recover.ts";
import { getSession, type SessionRecord } from "../../store/conversation/sessions.ts";
import type { Db } from "../../store/db/schema.ts";
import { openSandbox } from "../checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../system/runtime.ts";
import { endServices } from "./control.ts";

/**
 * Ends those on this machine if `settings` take the network from a session that had it `before`. Call it once they are
 * stored: a service that is starting meanwhile then sees them itself.
 */
export async function endIfCutOff(runtime: SandboxRuntime, before: SessionRecord, settings: Settings): Promise<void> {
  if (!before.sandboxId || before.settings.network === false || settings.network !== false) return;
  const sandbox = await openSandbox(runtime, before.sandboxId);
  await Promise.all([endServices(sandbox), stopBackgroundCommands(sandbox)]);
}

export const isCutOff = async (db: Db, sessionId: string): Promise<boolean> =>
  (await getSession(db, { id: sessionId }))?.settings.network === false;
