import { OffshootError } from "../core/errors.ts";
import { listSome } from "../core/text.ts";
import { lockSandbox } from "../sandbox/acquire.ts";
import type { SandboxLock } from "../sandbox/checkpoints/lock.ts";
import { type Freed, freeFolder } from "../sandbox/folders/free.ts";
import { claimResource, personUsing } from "../sandbox/users.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { sandboxIdOf } from "./find.ts";
import { checkNotClaimed, holdWithFiles } from "./leases.ts";
import type { Runtime } from "./runtime.ts";

export interface Archived extends Freed {
  readonly name: string;
}

/** Frees the session's folder after a last checkpoint. It is written again when something needs it. */
export async function archiveSession(
  runtime: Runtime,
  session: SessionRecord,
  { force = false } = {},
): Promise<Archived> {
  const { name } = session;
  await using _ = await holdWithFiles(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  await checkNotInUse(runtime, session, sandboxIdOf(session));
  return await archiveFolder(lock, name, { force, orElse: `give it up with 'offshoot archive ${name} --force'` });
}

/** As `archiveSession`, for one who holds the task. */
export async function archiveTaskFolder(runtime: Runtime, number: number, sandboxId: string): Promise<Archived> {
  const name = `task ${number}`;
  await using lock = await lockSandbox(runtime, sandboxId);
  await checkNoExec(runtime, name, sandboxId);
  return await archiveFolder(lock, name, { force: false, orElse: "delete it" });
}

async function archiveFolder(
  lock: SandboxLock,
  name: string,
  { force, orElse }: { force: boolean; orElse: string },
): Promise<Archived> {
  const { kept, ...freed } = await freeFolder(lock, { force });
  if (kept.length === 0) return { name, ...freed };
  const message = `The folder of ${name} holds what no checkpoint does: ${listSome(kept)}.`;
  throw new OffshootError("refused", message, `Move that out of ${lock.sandbox.folder}, or ${orElse}.`);
}

export async function checkNotInUse(runtime: Runtime, session: SessionRecord, sandboxId: string): Promise<void> {
  if (!runtime.store.leases.holds(claimResource(sandboxId)))
    await checkNotClaimed(runtime, session, "Close that client, then try again.");
  await checkNoExec(runtime, session.name, sandboxId);
}

export async function checkNoExec(runtime: Runtime, name: string, sandboxId: string): Promise<void> {
  const use = await personUsing(runtime, sandboxId);
  if (!use) return;
  const message = `The folder of ${name} is in use by 'offshoot exec', in process ${use.pid}.`;
  throw new OffshootError("busy", message, "End that command, then try again.");
}
