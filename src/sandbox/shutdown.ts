import { stopBackgroundCommands } from "../exec/commands/recover.ts";
import type { SessionRecord } from "../store/conversation/sessions.ts";
import { lockSandbox } from "./acquire.ts";
import { save } from "./checkpoints/capture/capture.ts";
import { freeFolder } from "./folders/free.ts";
import { activeService } from "./services/records.ts";
import type { SandboxRuntime } from "./system/runtime.ts";
import { otherHeldSessions, userCommandHolder } from "./users.ts";

/** Applies a session's shutdown mode to its sandbox. No mode loses a file that a checkpoint could hold. */
export async function shutDown(
  runtime: SandboxRuntime,
  session: SessionRecord,
  mode = session.settings.shutdown,
): Promise<void> {
  const { sandboxId } = session;
  if (!sandboxId || !mode || mode === "keep") return;
  // A closing run does not count, or two runs that end together would each leave the shutdown to the other.
  if ((await otherHeldSessions(runtime, session)).some(({ summary }) => summary.phase === "open")) return;
  await using lock = await lockSandbox(runtime, sandboxId);
  await stopBackgroundCommands(lock.sandbox);
  // The user's own folder is never freed.
  if (mode !== "destroy" || lock.sandbox.record.here) return void (await save(lock));
  const service = await activeService(lock.sandbox);
  if (service || (await userCommandHolder(runtime.store, sandboxId))) {
    await save(lock);
    const user = service ? `its service '${service.name}'` : "a command of yours";
    return runtime.caller.notify(`The folder of ${session.name} stays, since ${user} is running in it.`);
  }
  const outcome = await freeFolder(lock, { afterRun: true });
  if (!("kept" in outcome)) return;
  await save(lock);
  runtime.caller.notify(`The folder of ${session.name} stays, since it ${outcome.why}.`);
}
