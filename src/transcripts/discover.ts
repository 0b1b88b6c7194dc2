// The transcripts that other programs keep on this machine for a folder.
import { readdirSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import type { Caller } from "../core/caller.ts";
import { orUndefined } from "../core/errors.ts";
import { titleOf, wellFormed } from "../core/text/text.ts";
import { claudeCode } from "../formats/claude-code/format.ts";
import { promptInRow } from "../formats/claude-code/items.ts";
import { claudeCodeProjects } from "../formats/claude-code/native.ts";
import { codexHome, currentRollouts, rolloutsAtHome } from "../formats/codex/files.ts";
import { codex } from "../formats/codex/format.ts";
import { promptIn } from "../formats/codex/items.ts";
import { folderInRow, modernRow } from "../formats/codex/older-form.ts";
import { contentOf, object, string, wordsIn } from "../formats/fields.ts";
import { openCodeDatabase, sessionsIn } from "../formats/opencode/database.ts";
import { pi } from "../formats/pi.ts";
import { type Json, maxRecordBytes, Source } from "../formats/source.ts";
import { isCompressed } from "../formats/zstd.ts";
import { findWorkTree } from "../sandbox/git/repository.ts";

export interface FoundTranscript {
  /** What to import: a file, or for OpenCode its database with the session's id after it. */
  readonly path: string;
  /** The program that wrote it. */
  readonly from: string;
  /** The first line of its first prompt. */
  readonly title: string;
  /** ISO 8601. */
  readonly updatedAt: string;
  readonly bytes: number;
}

interface TranscriptLocation {
  readonly from: string;
  readonly files: readonly string[];
  /** The folder that a record says the session ran in. Null for a subagent, which comes with its parent. */
  folderIn(record: Json): string | null;
  promptIn(record: Json): string;
}

/** Both the folder and the first prompt are near the start, and there can be thousands of files. */
const linesToLookAt = 200;
/** Of a compressed file, this much is unpacked first. It nearly always tells whose the file is. */
const firstBytesToUnpack = 128 * 1024;

/** The transcripts that were recorded anywhere in the work tree around the current folder, newest first. */
export async function findTranscripts({ env, cwd }: Pick<Caller, "env" | "cwd">): Promise<FoundTranscript[]> {
  const root = (await findWorkTree(cwd, env))?.folder ?? cwd;
  const home = env.HOME || homedir();
  const piSessions = join(env.PI_CODING_AGENT_DIR || join(home, ".pi/agent"), "sessions");
  const locations: TranscriptLocation[] = [
    {
      from: pi.program,
      files: [...filesFor(root, piSessions), ...transcriptsIn(env.PI_CODING_AGENT_SESSION_DIR)],
      folderIn: (record) => string(record.cwd),
      promptIn: ({ message }) =>
        object(message).role === "user"
          ? wordsIn(contentOf(object(message).content).map(({ text }) => string(text)))
          : "",
    },
    {
      from: claudeCode.program,
      files: filesFor(root, claudeCodeProjects(env)),
      folderIn: (record) => (record.isSidechain ? null : string(record.cwd)),
      promptIn: promptInRow,
    },
    {
      from: codex.program,
      files: Array.from(currentRollouts(rolloutsAtHome(codexHome(env))).values(), ({ path }) => path),
      folderIn: (record) => (object(record.payload).parent_thread_id ? null : folderInRow(modernRow(record))),
      promptIn: (record) => wordsIn(promptIn(object(modernRow(record).payload))),
    },
  ];
  const found = locations.flatMap((location) =>
    [...new Set(location.files)].flatMap((path) => describe(location, path, root) ?? []),
  );
  // There may be no database, or a later version may have changed its tables.
  const inOpenCode = orUndefined(() => sessionsIn(openCodeDatabase(env), root)) ?? [];
  return [...found, ...inOpenCode].sort((a, b) => b.updatedAt.localeCompare(a.updatedAt));
}

const namesIn = (folder: string): string[] => orUndefined(() => readdirSync(folder)) ?? [];

const transcriptsIn = (folder: string | undefined): string[] =>
  folder ? namesIn(folder).flatMap((name) => (name.endsWith(".jsonl") ? [join(folder, name)] : [])) : [];

/** Each program spells a project's path in its own way as a folder's name, so that only narrows the search. */
function filesFor(root: string, projects: string): string[] {
  const letters = (path: string) => path.replace(/[^a-zA-Z0-9]/g, "");
  const start = letters(root).slice(0, 100);
  return namesIn(projects).flatMap((name) =>
    letters(name).startsWith(start) ? transcriptsIn(join(projects, name)) : [],
  );
}

function describe(location: TranscriptLocation, path: string, root: string): FoundTranscript | undefined {
  try {
    const stat = statSync(path);
    if (!stat.isFile()) return undefined;
    let start = readStart(location, path, root, firstBytesToUnpack);
    if (start && !(start.isOurs && start.prompt) && isCompressed(path))
      start = readStart(location, path, root, maxRecordBytes);
    if (!start?.isOurs) return undefined;
    const title = titleOf(wellFormed(start.prompt));
    return { path, from: location.from, title, updatedAt: stat.mtime.toISOString(), bytes: stat.size };
  } catch {
    return undefined; // An unreadable file must not hide the others.
  }
}

/** What a file's first records say. Undefined if they say that it is a subagent's, or another folder's. */
function readStart(location: TranscriptLocation, path: string, root: string, bytesToUnpack: number) {
  let [isOurs, prompt] = [false, ""];
  using source = Source.open(path, path, bytesToUnpack);
  for (const [record] of source.intactRecords(linesToLookAt)) {
    const folder: string | null = isOurs ? root : location.folderIn(record);
    isOurs = folder === root || Boolean(folder?.startsWith(`${root}/`));
    if (!isOurs && folder !== "") return undefined;
    prompt ||= location.promptIn(record);
    if (isOurs && prompt) break;
  }
  return { isOurs, prompt };
}
