import { OffshootError } from "../core/errors.ts";
import { listSome } from "../core/text.ts";
import { lockSandbox } from "../sandbox/acquire.ts";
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
  const { kept, ...freed } = await freeFolder(lock, { force });
  if (kept.length === 0) return { name, ...freed };
  throw new OffshootError(
    "refused",
    `The folder of ${name} holds what no checkpoint does: ${listSome(kept)}.`,
    `Move that out of ${lock.sandbox.folder}, or give it up with 'offshoot archive ${name} --force'.`,
  );
}

export async function checkNotInUse(runtime: Runtime, session: SessionRecord, sandboxId: string): Promise<void> {
  const { name } = session;
  if (!runtime.store.leases.holds(claimResource(sandboxId)))
    await checkNotClaimed(runtime, session, "Close that client, then try again.");
  const use = await personUsing(runtime, sandboxId);
  if (!use) return;
  const message = `The folder of ${name} is in use by 'offshoot exec', in process ${use.pid}.`;
  throw new OffshootError("busy", message, "End that command, then try again.");
}
