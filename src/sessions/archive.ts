import { crashPoint } from "../core/crash-point.ts";
import { OffshootError } from "../core/errors.ts";
import { listSome } from "../core/text.ts";
import { lockSandbox } from "../sandbox/acquire.ts";
import { copyAside } from "../sandbox/checkouts/aside.ts";
import { save } from "../sandbox/checkpoints/capture.ts";
import { filesOf } from "../sandbox/checkpoints/checkpoint.ts";
import { sizeOfFolder } from "../sandbox/disk.ts";
import { dropFolder } from "../sandbox/folders/folder.ts";
import type { SessionRecord } from "../store/sessions.ts";
import { sandboxIdOf } from "./find.ts";
import { usePrefix } from "./folder.ts";
import { holdSession } from "./hold.ts";
import type { Runtime } from "./runtime.ts";

export interface Archived {
  readonly name: string;
  /** False if it had no folder to free. */
  readonly freed: boolean;
  readonly bytes: number;
  /** What went with the folder and is in no checkpoint: ignored paths, and skipped files if it was forced. */
  readonly dropped: readonly string[];
}

/** Frees the session's folder after a last checkpoint. It is written again when something needs it. */
export async function archiveSession(
  runtime: Runtime,
  session: SessionRecord,
  { force = false } = {},
): Promise<Archived> {
  const { name } = session;
  await using _ = await holdSession(runtime, session);
  await using lock = await lockSandbox(runtime, sandboxIdOf(session));
  const { sandbox } = lock;
  const { written, here, id } = sandbox.record;
  if (!written || here || !sandbox.hasFolder) return { name, freed: false, bytes: 0, dropped: [] };
  await checkNotInUse(runtime, session, id);

  await runtime.commands.endBackground(id);
  const checkpoint = await save(lock);
  const parts = sandbox.checkouts.map((checkout) => ({ checkout, ...filesOf(checkpoint, checkout) }));
  const skipped = parts.flatMap(({ checkout, state }) =>
    (state.skipped ?? [])
      .filter(({ unwritten }) => !unwritten)
      .map(({ path, reason }) => ({ path: checkout.display(path), reason })),
  );
  if (skipped.length > 0 && !force) {
    throw new OffshootError(
      "refused",
      `The folder of ${name} holds what no checkpoint does: ${listSome(skipped.map(({ path, reason }) => `${path} (${reason})`))}.`,
      `Move that out of ${sandbox.folder}, or give it up with 'offshoot archive ${name} --force'.`,
    );
  }
  const ignored = parts.flatMap(({ checkout, tree }) => [...tree.ignored()].map((path) => checkout.display(path)));
  const bytes = sizeOfFolder(sandbox.folder);
  for (const { checkout, tree } of parts) for (const path of tree.pathsOf("repository")) copyAside(checkout, path);
  // In this order a crash leaves a folder that is missing, which is an everyday thing, and never one that is not ours.
  dropFolder(sandbox);
  crashPoint("folder_dropped");
  await lock.commit({ written: { ...written, freed: true }, port: null });
  return { name, freed: true, bytes, dropped: [...ignored, ...skipped.map(({ path }) => path)].sort() };
}

export async function checkNotInUse({ store }: Runtime, { name }: SessionRecord, sandboxId: string): Promise<void> {
  const use = (await store.leases.live()).find(({ resource }) => resource.startsWith(usePrefix(sandboxId)));
  if (!use) return;
  const message = `The folder of ${name} is in use by 'offshoot exec', in process ${use.holder.pid}.`;
  throw new OffshootError("busy", message, "End that command, then try again.");
}
