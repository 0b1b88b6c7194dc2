import { createHash } from "node:crypto";
import { OffshootError } from "../../core/errors.ts";
import { titleOf, wellFormed } from "../../core/text/text.ts";
import type { Source } from "../../formats/source.ts";
import type { StoreRuntime } from "../../sandbox/system/runtime.ts";
import { isLabel } from "../../sessions/lifecycle/naming.ts";
import { checkNameFree, type SessionPlan } from "../../sessions/lifecycle/store-session.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { findImport } from "../../store/conversation/imports.ts";
import { setLabel, updateSession } from "../../store/conversation/sessions.ts";
import { leaveThread } from "../../store/conversation/threads.ts";
import type { Imported, ImportOptions } from "../import-setup.ts";
import { scratchFolder } from "../scratch.ts";
import { StagedImport, threadAfter } from "../stage.ts";
import { stageEntries } from "./import-entries.ts";
import { destinationOf } from "./import-files.ts";
import { settingsOf } from "./import-settings.ts";
import { type Manifest, members } from "./layout.ts";
import { named, refusal } from "./refusal.ts";
import { readManifest, unpack } from "./unpack.ts";

const from = "Offshoot";

/** Restores one of our own exports. It writes no folder, so nothing that the export holds is run. */
export async function importArchive(
  runtime: Runtime,
  source: Source,
  path: string,
  options: ImportOptions,
): Promise<Imported> {
  const manifest = await readManifest(source);
  const destination = await destinationOf(runtime, { name: source.name, path }, manifest.files, options);
  const { location, branchIn } = destination;
  await using stage = await StagedImport.open(runtime, location);
  const digest = digestOf(source, stage);
  const before = await findImport(runtime.store.db, digest);
  if (before) return { session: before, from, isNew: false };
  const name = await nameFor(runtime, manifest, options, branchIn);
  const settings = await settingsOf(runtime, location.path, manifest.session, options);

  await using scratch = await scratchFolder(runtime);
  const unpacked = await unpack(source, stage, scratch.path);
  const { checkpoints, blueprint: files } = await destination.stage(stage, unpacked);
  using lines = unpacked.open(members.entries);
  const entries = await stageEntries(stage, lines, { checkpoints, blobs: unpacked.blobs });
  if (entries.size !== manifest.entryCount)
    throw refusal(source.name, `it has ${entries.size} of its ${manifest.entryCount} entries`);

  const entry = (id: string | null) => (id === null ? undefined : named(source.name, entries, id));
  const labels = manifest.labels.map((label) => [label.name, named(source.name, entries, label.entry).id] as const);
  const { undo } = manifest;
  const undoTo = undo && {
    last: entry(undo.last),
    files: undo.checkpoint && named(source.name, checkpoints, undo.checkpoint),
  };
  const blueprint: SessionPlan = {
    ...files,
    name,
    settings,
    branchIn,
    forkedFrom: null,
    title: titleOf(wellFormed(manifest.session.title)),
    async along(tx, { session: { id } }) {
      for (const [label, entryId] of labels) if (isLabel(label)) await setLabel(tx, id, label, entryId);
      if (!undoTo) return;
      const previousThreadId = await threadAfter(tx, id, undoTo.last);
      await leaveThread(tx, previousThreadId, undoTo.files);
      await updateSession(tx, id, { previousThreadId });
    },
  };
  return { session: await stage.establish(blueprint, entry(manifest.last), digest), from, isNew: true };
}

function digestOf(source: Source, { repository }: StagedImport): string {
  const hash = createHash("sha256").update(repository.id);
  for (const chunk of source.chunks()) hash.update(chunk);
  return hash.digest("hex");
}

/** The name that was asked for, or else the exported session's name if that is free. */
async function nameFor(runtime: StoreRuntime, { session }: Manifest, { name }: ImportOptions, gitDir: string | null) {
  try {
    await checkNameFree(runtime, name ?? session.name, gitDir);
    return name ?? session.name;
  } catch (error) {
    if (name !== undefined || !(error instanceof OffshootError) || error.code !== "bad_input") throw error;
    return undefined;
  }
}
