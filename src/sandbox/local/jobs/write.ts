// Writes and deletes local files and links. The caller has made sure that every folder on the way is a real one.
import {
  chmodSync,
  fchmodSync,
  fstatSync,
  futimesSync,
  lstatSync,
  readlinkSync,
  renameSync,
  rmSync,
  symlinkSync,
  unlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { systemCode } from "../../../core/errors.ts";
import { type BytePath, childOf, type LocalFile, type LocalLink, nameOf, parentOf } from "../../../core/files.ts";
import { HomeObjects } from "../../../store/files/home-objects.ts";
import { openFile } from "../../../store/files/open-file.ts";
import { locate, statOf } from "../../system/disk.ts";
import { Stat } from "../../system/stat.ts";
import type { Area } from "../area.ts";
import { Fingerprint, fingerprintOf } from "../fingerprint.ts";
import { nameTaken, notSaved, notStored, whyNotWritten } from "../reasons.ts";
import { fromTemplate, targetOf } from "../repoint.ts";

type LocalLeaf = LocalFile | LocalLink;
type Target = Pick<Area, "root" | "ownFolders">;

export interface FileToWrite {
  readonly path: BytePath;
  /** What a checkpoint has saved of this path. Nothing else is overwritten or deleted. */
  readonly from?: LocalLeaf;
  /** Undefined to delete the path. */
  readonly to?: LocalLeaf;
  /** The content from the database. Without it, the content is in the home. */
  readonly content?: Uint8Array;
}

export interface WriteRequest extends Target {
  readonly objects: string;
  /** Nobody else knows the folder yet, so nothing is in the way and a half-written file does no harm. */
  readonly isNew: boolean;
  readonly files: readonly FileToWrite[];
}

/** For each file its fingerprint, which is NaN if that is not to be relied on; or why it was left as it is. */
export type WriteResult = (number | string)[];

/** Below this, writing the bytes is quicker than cloning them. */
const minClonedBytes = 32 * 1024;

export function writeFiles(request: WriteRequest): WriteResult {
  const home = new HomeObjects(request.objects);
  return request.files.map((file) => {
    try {
      return request.isNew && file.to ? create(request, home, file, file.to, file.path) : replace(request, home, file);
    } catch (error) {
      const reason = whyNotWritten(error);
      if (systemCode(error) === "EEXIST") return nameTaken;
      const isLost = file.to?.type === "file" && !file.content && !home.partsOf(file.to.blob);
      return isLost ? notStored : reason;
    }
  });
}

/** Whether what is at `path` is `entry`. Any write since that was read would have changed its time. */
export function matchesEntry(area: Target, path: BytePath, stat: Stat, entry?: LocalLeaf): boolean {
  if (entry?.type === "file")
    return stat.isFile() && stat.mtimeMicros === entry.mtime && (entry.template === true || stat.size === entry.size);
  if (!entry || !stat.isSymbolicLink()) return false;
  const target = readlinkSync(locate(area.root, path), "latin1");
  return target === targetOf(path, entry, area.ownFolders) || target === entry.target;
}

function replace(request: WriteRequest, home: HomeObjects, file: FileToWrite): number | string {
  const { root } = request;
  const { path, from, to } = file;
  const [stat, location] = [statOf(root, path), locate(root, path)];
  if (stat && !matchesEntry(request, path, stat, from) && !matchesEntry(request, path, stat, to)) return notSaved;
  if (!to) {
    if (stat) unlinkSync(location);
    return Number.NaN;
  }
  // A file with other names, as pnpm makes them, is replaced, since those would change with it.
  if (stat && differOnlyInStat(from, to) && lstatSync(location).nlink === 1) {
    chmodSync(location, to.mode);
    utimesSync(location, secondsOf(to), secondsOf(to));
    return Number.NaN;
  }
  // The name depends on the file alone, so that doing this again after a crash uses up what was left.
  const temporary = childOf(parentOf(path), `.offshoot-restoring-${new Fingerprint().addText(nameOf(path)).value}`);
  rmSync(locate(root, temporary), { force: true });
  try {
    const result = create(request, home, file, to, temporary);
    if (typeof result === "string") return result;
    renameSync(locate(root, temporary), location);
    return Number.NaN;
  } finally {
    rmSync(locate(root, temporary), { force: true });
  }
}

const differOnlyInStat = (from: LocalLeaf | undefined, to: LocalLeaf): to is LocalFile =>
  from?.type === "file" && to.type === "file" && from.blob === to.blob && from.template === to.template;

function create(request: WriteRequest, home: HomeObjects, file: FileToWrite, entry: LocalLeaf, at: BytePath) {
  const { root, ownFolders } = request;
  const location = locate(root, at);
  if (entry.type === "link") {
    symlinkSync(Buffer.from(targetOf(file.path, entry, ownFolders), "latin1"), location);
    return fingerprintOf(nameOf(at), new Stat(lstatSync(location)));
  }
  using created = openFile(location, "wx", 0o600);
  const { descriptor } = created;
  const stored = file.content ? Buffer.from(file.content.buffer, file.content.byteOffset, entry.size) : undefined;
  if (entry.template) {
    const template = stored ?? home.read(entry.blob);
    if (template?.length !== entry.size) return notStored;
    writeFileSync(descriptor, fromTemplate(template, ownFolders));
  } else if (stored) writeFileSync(descriptor, stored);
  else home.copyTo(entry.blob, entry.size, { descriptor, path: entry.size < minClonedBytes ? undefined : location });
  fchmodSync(descriptor, entry.mode);
  if (entry.mtime !== undefined) futimesSync(descriptor, secondsOf(entry), secondsOf(entry));
  const stat = new Stat(fstatSync(descriptor));
  if (!entry.template && stat.size !== entry.size) return notStored;
  return stat.mtimeMicros === entry.mtime ? fingerprintOf(nameOf(at), stat) : Number.NaN;
}

/**
 * Node cuts a time off at the microsecond, so a little is added to outweigh the error of floating point. It takes a
 * negative number for the present, and the same as text for a time before 1970.
 */
const secondsOf = ({ mtime }: LocalFile) =>
  String(mtime === undefined ? Date.now() / 1000 : (mtime + (mtime < 0 ? -0.25 : 0.25)) / 1e6);
