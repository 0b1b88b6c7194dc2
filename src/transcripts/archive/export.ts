import { closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Entry } from "../../core/entries.ts";
import { blobsOf } from "../../core/entry-blobs.ts";
import { OffshootError } from "../../core/errors.ts";
import { formatBytes } from "../../core/text.ts";
import { version } from "../../package.ts";
import { openSandbox, type Sandbox } from "../../sandbox/checkpoints/sandbox.ts";
import { visibleLabels } from "../../sessions/find.ts";
import type { Runtime } from "../../sessions/runtime.ts";
import { readBlob } from "../../store/files/blobs.ts";
import type { SessionRecord } from "../../store/sessions.ts";
import { getThread, lastEntry, threadsOf } from "../../store/threads.ts";
import { entriesUpTo } from "../history.ts";
import { scratchFolder } from "../scratch.ts";
import type { Secrets } from "../secrets.ts";
import { maxRecordBytes } from "../source.ts";
import { commitsInCommon, writeBundle, writeNestedPack } from "./commits.ts";
import { type Needed, writeCheckpoints } from "./export-checkpoints.ts";
import { entrySchema, formatName, formatVersion, hashes, type Manifest, members } from "./layout.ts";
import { bytesMember, fileMember, writeTarball } from "./tarball.ts";

/** The moment that is exported. A session that is running goes on past it. */
export interface Snapshot {
  readonly session: SessionRecord;
  readonly last: Entry | undefined;
  readonly checkpointId: string | null;
  readonly secrets: Secrets;
}

/** Writes the session with all that it inherits, and the attempts that its rewinds left behind. */
export async function writeArchive(runtime: Runtime, snapshot: Snapshot, path: string): Promise<void> {
  const { db } = runtime.store;
  const { session, last, checkpointId, secrets } = snapshot;
  const sandbox = session.sandboxId ? await openSandbox(runtime, session.sandboxId) : undefined;
  if (sandbox && sandbox.checkouts.length > 1) {
    const message = `${session.name} works on several repositories, and an export holds the files of one.`;
    throw new OffshootError(
      "refused",
      message,
      "Export its conversation with --format markdown, and push its branches.",
    );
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

  using checkpoints = new LineFile(at(members.checkpoints));
  const needed =
    sandbox && checkpointId
      ? await writeCheckpoints(sandbox, wanted, checkpointId, (value) => checkpoints.add(JSON.stringify(value)))
      : undefined;
  const exported = (id: string | null) => (id && needed?.checkpoints.has(id) ? id : null);
  if ([...wanted].some((id) => !exported(id)))
    runtime.notify("Its first entries had another sandbox, whose files are not in the export.");
  const commits = sandbox && needed && (await writeCommits(sandbox, needed, at));

  using entries = new LineFile(at(members.entries));
  const blobs = new Set(needed?.blobs);
  for await (const [entry, parent] of entriesUpTo(db, tips)) {
    const record = entrySchema.parse({ ...entry, parent, checkpoint: exported(entry.checkpointId) });
    entries.add(secrets.withoutKeys(JSON.stringify(record)));
    secrets.noteEntry(entry);
    for (const hash of blobsOf(entry)) blobs.add(hash);
  }

  const labels = [...(await visibleLabels(runtime, session))].filter(([, entry]) => ids.has(entry));
  const baseBranch = sandbox?.main.record.baseBranch ?? null;
  const manifest: Manifest = {
    ...{ format: formatName, version: formatVersion, writtenBy: `offshoot ${version}` },
    session: describe(session),
    entryCount: ids.size,
    last: last?.id ?? null,
    undo: undo
      ? { last: (await lastEntry(db, undo.id))?.id ?? null, checkpoint: exported(undo.leftCheckpointId) }
      : null,
    labels: labels.map(([name, entry]) => ({ name, entry })),
    files:
      commits && checkpointId
        ? { base: needed.base, needs: commits.needs, baseBranch, checkpoint: checkpointId }
        : null,
  };
  await writeTarball(path, async function* () {
    yield bytesMember(members.manifest, Buffer.from(`${secrets.withoutKeys(JSON.stringify(manifest, null, 2))}\n`));
    for (const name of commits?.written ?? []) yield fileMember(name, at(name));
    for (const hash of blobs) {
      const bytes = await readBlob(db, hash);
      secrets.noteFile(bytes);
      yield bytesMember(members.blob(hash), bytes);
    }
    for (const name of [members.checkpoints, members.entries]) yield fileMember(name, at(name));
  });
}

/** Of the agent, only its name: its definition can hold keys, and name programs and servers. So can the rest. */
function describe({ name, title, settings }: SessionRecord): Manifest["session"] {
  const { agent, model, thinking, contextWindow, network, subfolder } = settings;
  // A script's id is a path on this machine.
  const shown = model.startsWith("script/") ? "script" : model;
  return { name, title, agent: agent.name, model: shown, thinking, contextWindow, network, subfolder };
}

async function writeCommits({ main }: Sandbox, needed: Needed, at: (member: string) => string) {
  const needs = await commitsInCommon(main, needed.base);
  const written = (await writeBundle(main, needed.commits, needs, at(members.commits))) ? [members.commits] : [];
  for (const [hash, digits] of hashes) {
    const commits = [...needed.nestedCommits].filter(({ length }) => length === digits);
    if (await writeNestedPack(main, commits, at(members.nested(hash)))) written.push(members.nested(hash));
  }
  return { needs, written };
}

class LineFile implements Disposable {
  readonly #descriptor: number;

  constructor(path: string) {
    this.#descriptor = openSync(path, "wx");
  }

  add(line: string): void {
    if (Buffer.byteLength(line) > maxRecordBytes) {
      const message = `The session has a record of over ${formatBytes(maxRecordBytes)}, which no import would take.`;
      throw new OffshootError(
        "refused",
        message,
        "Export it with --format markdown, or export a fork from before that.",
      );
    }
    writeFileSync(this.#descriptor, `${line}\n`);
  }

  [Symbol.dispose](): void {
    closeSync(this.#descriptor);
  }
}
