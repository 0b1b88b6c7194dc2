import { ScopeStack } from "../core/async/scope-stack.ts";
import { badInput } from "../core/errors.ts";
import { noChanges } from "../core/file-changes.ts";
import { action, phrase } from "../core/hints/phrase.ts";
import { newId } from "../core/ids.ts";
import { clip, listSome, titleOf, wellFormed } from "../core/text/text.ts";
import { formatOf } from "../formats/detect.ts";
import { entriesOf } from "../formats/entries.ts";
import type { Transcript } from "../formats/format.ts";
import { Source } from "../formats/source.ts";
import { settingsForLater } from "../runs/settings.ts";
import type { StoreRuntime } from "../sandbox/system/runtime.ts";
import { checkNameFree } from "../sessions/lifecycle/store-session.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { findImport } from "../store/conversation/imports.ts";
import { getSession } from "../store/conversation/sessions.ts";
import { getEntry, getThread } from "../store/conversation/threads.ts";
import { hashOf } from "../store/files/blobs.ts";
import { currentFiles, type Imported, type ImportOptions } from "./import-setup.ts";
import { folderInLines, recordedRoot } from "./recorded-root.ts";
import { type Placed, StagedImport } from "./stage.ts";

/** Imports the live branch of another program's transcript. */
export async function importTranscript(
  runtime: Runtime,
  source: Source,
  path: string,
  options: ImportOptions,
): Promise<Imported> {
  const { store, caller } = runtime;
  const { program, read } = formatOf(source);
  const { location, subfolder, ...files } = await currentFiles(runtime, path, options);
  const chosen = await settingsForLater(runtime, location.path, options);
  await using others = new ScopeStack();
  const unknown = new Set<string>();
  const skipKind = (kind: string) => void unknown.add(`'${clip(kind, 40)}'`);
  const transcript = read(source, {
    path,
    env: caller.env,
    notify: caller.notify,
    skipKind,
    open: (other) => others.use(Source.open(other)),
  });
  if (unknown.size > 0)
    caller.notify(`Records of a kind that cannot be imported are left out: ${listSome([...unknown])}.`);
  const importedFrom = recordedRoot(transcript.folder ?? folderInLines(source), { root: location.path, subfolder });
  const settings = { ...chosen, subfolder, importedFrom };

  await using stage = await StagedImport.open(runtime, location);
  const { name } = options;
  const checkName = async () => name === undefined || checkNameFree(runtime, name, files.branchIn);
  const { last, shared, firstPrompt } = await stageEntries(runtime, stage, transcript, program, checkName);
  if (!last) {
    const message = `${source.name} is a transcript of ${program}, but holds no conversation.`;
    throw badInput(message, phrase`Choose another with ${action("import")}.`);
  }
  const before = await findImport(store.db, last.id);
  if (before) return { session: before, from: program, isNew: false };

  const note = { kind: "note", text: importNote(program, options), runId: null, createdAt: Date.now() } as const;
  const end = await stage.addEntry({ ...note, id: newId(), checkpointId: null, ...noChanges }, last, 0);
  const title = titleOf(wellFormed(transcript.title)) || firstPrompt;
  // The entries of a session that has been removed are shared too, but this is no fork of that.
  const earlier =
    shared && (await getSession(store.db, { id: (await getThread(store.db, shared.threadId)).sessionId }));
  const forkedFrom = earlier ? { sessionId: earlier.id, seq: shared.seq } : null;
  const session = await stage.establish({ ...files, name, title, settings, forkedFrom }, end, last.id);

  if (earlier)
    caller.notify(
      `It has changed since it was imported as ${earlier.name}, so this is a fork of that at entry ${shared.seq}.`,
    );
  caller.notify("A transcript holds no files, so every imported entry has today's files, not those of its turn.");
  return { session, from: program, isNew: true };
}

/**
 * An entry's id is a hash of it and of all before it. So the store itself tells how much of a transcript it has from
 * an earlier import, however the file has been saved since, and only the rest is added.
 */
async function stageEntries(
  { store, caller }: StoreRuntime,
  stage: StagedImport,
  { id: sessionId, items }: Transcript,
  program: string,
  beforeWriting: () => Promise<unknown>,
) {
  const origin = JSON.stringify([stage.repository.id, program, sessionId]);
  let last: Placed | undefined;
  let shared: Placed | undefined;
  let runId: string | null = null;
  let firstPrompt = "";
  for await (const { body, time } of entriesOf(items, {
    notify: caller.notify,
    putBlob: (bytes) => stage.addBlob(bytes),
  })) {
    const json = JSON.stringify(body);
    const id = hashOf(Buffer.from((last?.id ?? origin) + json)).slice(0, 20);
    if (body.kind === "user") [runId, firstPrompt] = [id, firstPrompt || titleOf(body.text)];
    if (last === shared) {
      const known = await getEntry(store.db, id);
      if (known) {
        [last, shared] = [known, known];
        continue;
      }
      await beforeWriting();
    }
    // A compaction in a run would have that run's prompt sent again, which its own program did not do.
    const head = { id, runId: body.kind === "compaction" ? null : runId, checkpointId: null, ...noChanges };
    last = await stage.addEntry({ ...body, ...head, createdAt: time }, last, json.length);
  }
  return { last, shared, firstPrompt };
}

const importNote = (program: string, { here }: ImportOptions): string =>
  [
    `The conversation up to here was imported from ${program}. Its tools are gone: use only those that you have now.`,
    "Your files are the project's as of the import, and may differ from what was read or written above.",
    ...(here
      ? []
      : ["You work in a copy. Absolute paths from earlier lead to another folder, which you must leave alone."]),
  ].join(" ");
