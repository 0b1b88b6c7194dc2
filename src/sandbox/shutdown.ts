import { listSome } from "../core/text.ts";
import { sessionResource } from "../store/leases.ts";
import { listSessions, type SessionRecord } from "../store/sessions.ts";
import { lockSandbox } from "./acquire.ts";
import { save } from "./checkpoints/capture.ts";
import { freeFolder } from "./folders/free.ts";
import type { SandboxHost } from "./host.ts";

/** Another session that is running in the same sandbox, if there is one. */
export async function runningBeside(
  { store }: SandboxHost,
  { id, sandboxId }: SessionRecord,
): Promise<SessionRecord | undefined> {
  for (const other of sandboxId ? await listSessions(store.db, { sandboxId }) : []) {
    if (other.id !== id && (await store.leases.holderOf(sessionResource(other.id)))) return other;
  }
  return undefined;
}

/** Does to a session's sandbox what its shutdown mode asks. No mode loses a file that a checkpoint could hold. */
export async function shutDown(
  host: SandboxHost,
  session: SessionRecord,
  mode = session.settings.shutdown,
): Promise<void> {
  const { sandboxId } = session;
  if (!sandboxId || !mode || mode === "keep" || (await runningBeside(host, session))) return;
  await using lock = await lockSandbox(host, sandboxId);
  await host.commands.endBackground(sandboxId);
  // The user's own folder is never freed.
  if (mode !== "destroy" || lock.sandbox.record.here) return void (await save(lock));
  const { kept } = await freeFolder(lock, { force: false });
  if (kept.length > 0) host.notify(`The folder of ${session.name} stays, since no checkpoint holds ${listSome(kept)}.`);
}
