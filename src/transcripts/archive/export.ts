import { writeFileSync } from "node:fs";
import { type FileHandle, open } from "node:fs/promises";
import { join } from "node:path";
import { refused } from "../../core/errors.ts";
import { option, phrase } from "../../core/hints/phrase.ts";
import { modelIdOf } from "../../core/model-references.ts";
import { formatBytes } from "../../core/text/text.ts";
import { maxRecordBytes } from "../../formats/source.ts";
import { version } from "../../package.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { visibleLabels } from "../../sessions/find.ts";
import { currentMoment } from "../../sessions/lifecycle/fork.ts";
import type { SessionRecord } from "../../store/conversation/sessions.ts";
import { getThread, lastEntry, threadsOf } from "../../store/conversation/threads.ts";
import { readBlob } from "../../store/files/blobs.ts";
import { currentCheckpointId } from "../../store/files/sandboxes.ts";
import { entriesUpTo } from "../history.ts";
import { screenExport } from "../privacy/screening.ts";
import { scratchFolder } from "../scratch.ts";
import { attachedBlobs } from "./export-attachments.ts";
import { checkpointsToExport } from "./export-checkpoints.ts";
import { exportFiles } from "./export-files.ts";
import { entrySchema, formatName, formatVersion, type Manifest, members } from "./layout.ts";
import { bytesMember, fileMember, writeTarball } from "./tarball.ts";

/** Writes the session with all that it inherits, and the attempts that its rewinds left behind. Gives the warnings. */
export async function writeArchive(runtime: SandboxRuntime, session: SessionRecord, to: string, keepSecrets: boolean) {
  const { db } = runtime.store;
  // This is the moment that is exported. A running session continues past it.
  const { last, checkpointId: then } = await currentMoment(runtime, session);
  const checkpointId = then ?? (session.sandboxId && (await currentCheckpointId(db, session.sandboxId)));
  const sandbox = session.sandboxId ? await openSandbox(runtime, session.sandboxId) : undefined;
  if (sandbox && sandbox.checkouts.length > 1) {
    const message = `${session.name} works on several repositories, and an export holds the files of one.`;
    throw refused(message, phrase`Export its conversation with ${option("markdown")}, and push its branches.`);
  }
  await using scratch = await scratchFolder(runtime);
  const at = (member: string) => join(scratch.path, member);

  const left = (await threadsOf(db, session.id)).filter(({ id }) => id !== session.threadId);
  const tips = [last, ...(await Promise.all(left.map(({ id }) => lastEntry(db, id))))].filter((tip) => !!tip);
  const undo = session.previousThreadId ? await getThread(db, session.previousThreadId) : undefined;
  const [ids, wanted] = [new Set<string>(), new Set(undo?.leftCheckpointId ? [undo.leftCheckpointId] : [])];
  for await (const [entry] of entriesUpTo(db, tips)) {
    ids.add(entry.id);
    if (entry.checkpointId) wanted.add(entry.checkpointId);
  }

  const order = sandbox && checkpointId ? await checkpointsToExport(db, wanted, checkpointId) : undefined;
  const included = new Set(order?.ids);
  const exported = (id: string | null) => (id && included.has(id) ? id : null);
  async function* allEntries() {
    for await (const [entry] of entriesUpTo(db, tips)) yield entry;
  }
  const subject = { sandboxId: session.sandboxId, checkpointId, aside: order?.aside, keepSecrets };
  const { guard, leftOut, warnings } = await screenExport(runtime, { ...subject, entries: allEntries() });

  await using checkpoints = await open(at(members.checkpoints), "wx");
  const writeLine = (line: string) => addLine(checkpoints, line);
  const files = sandbox && order && (await exportFiles(sandbox, order.ids, { guard, leftOut, at, writeLine }));

  await using entries = await open(at(members.entries), "wx");
  const attached = attachedBlobs(db, guard, at);
  for await (const [stored, parent] of entriesUpTo(db, tips)) {
    const entry = await attached.add((await guard?.maskEntry(stored)) ?? stored);
    addLine(entries, JSON.stringify(entrySchema.parse({ ...entry, parent, checkpoint: exported(entry.checkpointId) })));
  }
  await guard?.throwIfRefused(session.name);
  if ([...wanted].some((id) => !exported(id)))
    runtime.caller.notify("Its first entries had another sandbox, whose files are not in the export.");

  const labels = [...(await visibleLabels(runtime.store.db, session))].filter(([, entry]) => ids.has(entry));
  const baseBranch = sandbox?.main.record.baseBranch ?? null;
  const standalone = sandbox?.main.isStandalone || undefined;
  const manifest: Manifest = {
    format: formatName,
    version: formatVersion,
    writtenBy: `offshoot ${version}`,
    session: describe({ ...session, title: (await guard?.maskTitle(session.title)) ?? session.title }),
    entryCount: ids.size,
    last: last?.id ?? null,
    undo: undo
      ? { last: (await lastEntry(db, undo.id))?.id ?? null, checkpoint: exported(undo.leftCheckpointId) }
      : null,
    labels: labels.map(([name, entry]) => ({ name, entry })),
    files:
      files && checkpointId
        ? { base: files.base, needs: files.needs, baseBranch, checkpoint: checkpointId, standalone }
        : null,
  };
  const manifestText = `${JSON.stringify((await guard?.mask(manifest)) ?? manifest, null, 2)}\n`;
  await writeTarball(to, async function* () {
    yield bytesMember(members.manifest, Buffer.from(manifestText));
    for (const name of files?.packs ?? []) yield fileMember(name, at(name));
    for (const hash of new Set([...(files?.blobs ?? []), ...attached.stored]))
      yield bytesMember(members.blob(hash), await readBlob(db, hash));
    for (const hash of attached.masked) yield fileMember(members.blob(hash), at(hash));
    for (const name of [members.checkpoints, members.entries]) yield fileMember(name, at(name));
  });
  return [...warnings, ...(files?.warnings ?? []), ...(guard?.warnings ?? [])];
}

/** Only the agent's name is exported, because its definition can hold keys, and name programs and servers. */
function describe({ name, title, settings }: SessionRecord): Manifest["session"] {
  const { agent, model, thinking, contextWindow, network, subfolder } = settings;
  // A script's id is a path on this machine.
  const shown = model.startsWith("script/") ? "script" : modelIdOf(model);
  return { name, title, agent: agent.name, model: shown, thinking, contextWindow, network, subfolder };
}

function addLine(file: FileHandle, line: string): void {
  if (Buffer.byteLength(line) > maxRecordBytes) {
    const message = `The session has a record of over ${formatBytes(maxRecordBytes)}, which no import would take.`;
    const hint = phrase`Export it with ${option("markdown")}, or export a fork from before that.`;
    throw refused(message, hint);
  }
  writeFileSync(file.fd, `${line}\n`);
}
