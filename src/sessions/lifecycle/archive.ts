import { busy, OffshootError } from "../../core/errors.ts";
import { action, type Phrase, phrase } from "../../core/hints/phrase.ts";
import { stopBackgroundCommands } from "../../exec/commands/recover.ts";
import type { LoopRuntime } from "../../loop/context.ts";
import { checkNotAttached, checkNotInTerminal, holdWithFiles } from "../../runs/leases.ts";
import { lockSandbox } from "../../sandbox/acquire.ts";
import type { SandboxLock } from "../../sandbox/checkpoints/lock.ts";
import type { Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { type Freed, type FreeOptions, freeFolder, isFreeable, type Kept } from "../../sandbox/folders/free.ts";
import { endServices, pauseServices } from "../../sandbox/services/control.ts";
import { activeService } from "../../sandbox/services/records.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { userCommandHolder } from "../../sandbox/users.ts";
import { listSessions, type SessionRecord } from "../../store/conversation/sessions.ts";
import { claimResource } from "../../store/coordination/resources.ts";
import type { WithStore } from "../../store/store.ts";
import { sandboxIdOf } from "../find.ts";
import { recordEditsByHand } from "../history/edits-by-hand.ts";

export interface Archived extends Freed {
  readonly name: string;
}

export interface ArchiveOptions extends FreeOptions {
  /** Leaves our own background commands and services running, so that they keep the folder as any other program would. */
  readonly spareBackground?: boolean;
}

/** Frees the session's folder after a last checkpoint. It is written again when something needs it. */
export async function archiveSession(
  runtime: LoopRuntime,
  session: SessionRecord,
  options: ArchiveOptions = {},
): Promise<Archived> {
  const { name } = session;
  using _room = runtime.store.releaseReserve();
  await using lease = await holdWithFiles(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  await checkNotInUse(runtime, session, sandboxIdOf(session));
  const archived = await archiveFolder(lock, name, options, phrase`give it up with ${action("forceArchive", name)}`);
  await recordEditsByHand(lock, { session, lease, isUpkeep: true });
  return archived;
}

/** As `archiveSession`, for a task's folder. The caller holds the task. */
export async function archiveTaskFolder(
  runtime: SandboxRuntime,
  number: number,
  sandboxId: string,
  options: ArchiveOptions = {},
): Promise<Archived> {
  const name = `task ${number}`;
  using _room = runtime.store.releaseReserve();
  await using lock = await lockSandbox(runtime, sandboxId);
  await checkNoExec(runtime, name, sandboxId);
  const archived = await archiveFolder(lock, name, options);
  await recordEditsByHand(lock, { isUpkeep: true });
  return archived;
}

async function archiveFolder(
  lock: SandboxLock,
  name: string,
  options: ArchiveOptions,
  howToGiveUp?: Phrase,
): Promise<Archived> {
  const { sandbox } = lock;
  if (options.spareBackground) await checkNoService(sandbox, name);
  else if (isFreeable(sandbox)) await Promise.all([stopBackgroundCommands(sandbox), pauseServices(lock)]);
  const outcome = await freeFolder(lock, options);
  if ("kept" in outcome) throw refusalFor(outcome, name, sandbox.folder, howToGiveUp);
  if (!options.spareBackground || outcome.freed) await endServices(sandbox);
  return { name, ...outcome };
}

export async function checkNoService(sandbox: Sandbox, name: string): Promise<void> {
  const service = isFreeable(sandbox) && (await activeService(sandbox));
  if (service) throw busy(`The folder of ${name} is in use by its service '${service.name}'.`, "Stop that first.");
}

export function refusalFor(
  { kept, why }: Kept,
  name: string,
  folder: string,
  howToGiveUp: string | Phrase = "delete it",
): OffshootError {
  const hints = {
    unsaved: phrase`Move that out of ${folder}, or ${howToGiveUp}.`,
    writing: `End the program that writes in ${folder}, then try again.`,
    present: `End that process, or change its directory to one outside ${folder}, then try again.`,
  };
  return new OffshootError(kept === "unsaved" ? "refused" : "busy", `The folder of ${name} ${why}.`, hints[kept]);
}

export async function checkNotInUse(
  runtime: Pick<LoopRuntime, "agents" | "store">,
  session: SessionRecord,
  sandboxId: string,
): Promise<void> {
  if (!runtime.store.leases.holds(claimResource(sandboxId)))
    await checkNotAttached(runtime, session, "Close that client, then try again.");
  await checkNoExec(runtime, session.name, sandboxId);
}

export async function checkNoExec(runtime: WithStore, name: string, sandboxId: string): Promise<void> {
  const use = await userCommandHolder(runtime.store, sandboxId);
  if (!use) return;
  // An agent in its own terminal marks the folder as in use too.
  for (const session of await listSessions(runtime.store.db, { sandboxId })) await checkNotInTerminal(runtime, session);
  const message = `The folder of ${name} is in use by ${action("exec")}, in process ${use.pid}.`;
  throw busy(message, "End that command, then try again.");
}
