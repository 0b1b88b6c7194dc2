// Reads local files, and stores those that belong in the home.
import { readlinkSync } from "node:fs";
import { systemCode } from "../../../core/errors.ts";
import { type BytePath, type LocalFile, type LocalLink, nameOf, type ObjectPlace } from "../../../core/files.ts";
import { isMissing } from "../../../core/paths.ts";
import { hashOf } from "../../../store/files/blobs.ts";
import { blocksOf, minChunkedBytes, readWhole } from "../../../store/files/chunks.ts";
import { HomeObjects, hashBlocks } from "../../../store/files/home-objects.ts";
import { locate, readStart, statOf } from "../../system/disk.ts";
import { type OpenFile, openToRead } from "../../system/open-to-read.ts";
import type { Stat } from "../../system/stat.ts";
import type { Area } from "../area.ts";
import { companionSuffixes, readAttempts } from "../classes.ts";
import { fingerprintOf } from "../fingerprint.ts";
import { keptChanging } from "../reasons.ts";
import { maxTemplateBytes, toLink, toTemplate } from "../repoint.ts";

export interface FileToRead {
  readonly path: BytePath;
  readonly place: ObjectPlace;
  /** What the last checkpoint has at this path. */
  readonly previous?: LocalFile | LocalLink;
  /** The fingerprint under which the file is known to be `previous` still. */
  readonly unchangedAs?: number;
}

export interface FileRead {
  /** Undefined if the file is gone or unreadable. */
  readonly entry?: LocalFile | LocalLink;
  /** NaN if the file could change again and look the same. */
  readonly fingerprint: number;
  /** The bytes for the database, which only the main thread can write. */
  readonly content?: Uint8Array;
  readonly addedBytes?: number;
  /** Why the file is not stored exactly. */
  readonly problem?: string;
}

export interface ReadRequest extends Pick<Area, "root" | "ownFolders"> {
  /** The home's folder of objects. Without it, files are only identified. */
  readonly objects: string | undefined;
  /** Each group is one file, or a database followed by its companions. */
  readonly groups: readonly (readonly FileToRead[])[];
}

export interface ReadResult {
  readonly groups: FileRead[][];
  /** The new files in the home. */
  readonly added: readonly string[];
}

const walHeaderBytes = 32;
const gone: Attempt = { fingerprint: Number.NaN };

/** One buffer serves all content that is not kept. A buffer for each file would pile up, since they are collected late. */
let reused: Buffer | undefined;

interface Attempt extends FileRead {
  /** The file as it was before it was read. */
  readonly stat?: Stat;
  readonly hasChanged?: boolean;
  readonly isSqlite?: boolean;
}

interface Reader extends ReadRequest {
  readonly home: HomeObjects | undefined;
}

export function readFiles(request: ReadRequest): ReadResult {
  const home = request.objects === undefined ? undefined : new HomeObjects(request.objects);
  const reader = { ...request, home };
  const groups = request.groups.map((group) =>
    readGroup(reader, group).map(({ stat, hasChanged, isSqlite, ...read }) => read),
  );
  return { groups, added: home?.added ?? [] };
}

function readGroup(reader: Reader, files: readonly FileToRead[]): Attempt[] {
  const wal = files.slice(1).find(({ path }) => path.endsWith("-wal"));
  const walHeader = () => (wal ? readStart(reader.root, wal.path, walHeaderBytes) : "");
  for (let attempt = 1; ; attempt++) {
    const header = walHeader();
    const reads = files.map((file) => readFile(reader, file));
    const isDatabase = files.length > 1 || reads[0]?.isSqlite;
    if (!isDatabase && !reads[0]?.hasChanged) return reads;
    // SQLite changes a database only by copying pages from its log. If the log was not started afresh meanwhile, and
    // was read last, it has every page that the copy of the database may have caught half written.
    const isCovered = header.length === walHeaderBytes && header === walHeader();
    if (isDatabase && (isCovered || areUnchanged(reader, files, reads)) && !reads.some(({ problem }) => problem))
      return reads;
    if (attempt < readAttempts) continue;
    // Part of a log is of use. A torn database is not, so the last whole version stays.
    const problem = reads.find((read) => read.problem)?.problem ?? keptChanging;
    const kept = isDatabase ? files.map(({ previous }) => ({ entry: previous })) : reads;
    return kept.map((read) => ({ ...read, fingerprint: Number.NaN, problem }));
  }
}

/** Whether a database and all its possible companions are still as they were read. */
function areUnchanged({ root }: Reader, files: readonly FileToRead[], reads: readonly Attempt[]): boolean {
  const database = files[0]?.path ?? "";
  const before = new Map(files.map(({ path }, index) => [path, reads[index]?.stat]));
  // Readers write to `-shm` too, and it is made again from the log.
  const paths = [database, ...companionSuffixes.flatMap((suffix) => (suffix === "-shm" ? [] : database + suffix))];
  return paths.every((path) => {
    const [then, now] = [before.get(path), statOf(root, path)];
    return then && now ? now.isSameAs(then) : !then && !now?.size;
  });
}

function readFile(reader: Reader, file: FileToRead): Attempt {
  const { path, previous, unchangedAs } = file;
  const { root, home } = reader;
  const known = unchangedAs === undefined ? undefined : statOf(root, path);
  if (known && fingerprintOf(nameOf(path), known) === unchangedAs)
    return { entry: previous, fingerprint: unchangedAs, stat: known };

  const startedAt = Date.now();
  let opened: OpenFile;
  try {
    opened = openToRead(root, path);
  } catch (error) {
    if (systemCode(error) === "ELOOP") return readLink(reader, path, startedAt);
    if (isMissing(error)) return gone;
    if (!/^E(ACCES|PERM|NXIO|AGAIN|IO)$/.test(systemCode(error) ?? "")) throw error;
    return { ...gone, problem: `unreadable (${systemCode(error)})` };
  }
  using _ = opened;
  const { stat } = opened;
  if (!stat.isFile()) return gone;
  const addedBefore = home?.addedBytes ?? 0;
  const { content, isSqlite, ...stored } = store(reader, file, opened);
  const hasChanged = opened.hasChanged();
  const entry: LocalFile = { type: "file", mode: stat.mode, mtime: stat.mtimeMicros, ...stored };
  const fingerprint = hasChanged || stat.isRecent(startedAt) ? Number.NaN : fingerprintOf(nameOf(path), stat);
  const addedBytes = (home?.addedBytes ?? 0) - addedBefore;
  return { entry, fingerprint, content, addedBytes, stat, hasChanged, isSqlite };
}

function readLink({ root, ownFolders }: Reader, path: BytePath, startedAt: number): Attempt {
  try {
    const stat = statOf(root, path);
    const entry = toLink(path, readlinkSync(locate(root, path), "latin1"), ownFolders);
    const fingerprint = stat && !stat.isRecent(startedAt) ? fingerprintOf(nameOf(path), stat) : Number.NaN;
    return { entry, fingerprint, stat };
  } catch (error) {
    if (isMissing(error) || systemCode(error) === "EINVAL") return { ...gone, hasChanged: true };
    throw error;
  }
}

function store(reader: Reader, { path, place, previous }: FileToRead, { descriptor, isHeld, stat }: OpenFile) {
  const { root, ownFolders, objects } = reader;
  const { size } = stat;
  const home = place === "home" ? reader.home : undefined;
  const isForDatabase = place === "database" && objects !== undefined;
  const isWhole = size <= maxTemplateBytes || isForDatabase;
  reused ??= Buffer.allocUnsafeSlow(maxTemplateBytes);
  const bytes = readWhole(descriptor, isWhole ? size : 16, isForDatabase ? undefined : reused);
  const isSqlite = bytes.toString("latin1", 0, 16) === "SQLite format 3\0";
  const template = size <= maxTemplateBytes ? toTemplate(path, bytes, ownFolders) : undefined;

  if (template || size < minChunkedBytes || isForDatabase) {
    const content = template ?? bytes;
    const blob = hashOf(content);
    home?.add(content, blob);
    const stored = { blob, size: content.length, isSqlite, content: isForDatabase ? content : undefined };
    return template ? { ...stored, template: true as const } : stored;
  }
  const earlier = previous?.type === "file" ? previous.blob : undefined;
  const source = { descriptor, path: isHeld ? undefined : locate(root, path) };
  const read = home?.addFile(source, size, earlier) ?? hashBlocks(blocksOf(descriptor, size));
  return { blob: read.hash, size: read.size, isSqlite, content: undefined };
}
