// Turns a listing into stored trees. Only files that may have changed are read, and only their folders get new pages.
import { statfsSync } from "node:fs";
import { Yielder } from "../../core/async/event-loop.ts";
import { OffshootError } from "../../core/errors.ts";
import {
  type BytePath,
  childOf,
  type LocalEntry,
  type ObjectPlace,
  type Skipped,
  sameEntry,
  toText,
} from "../../core/files.ts";
import { groupBy } from "../../core/groups.ts";
import { action, phrase } from "../../core/hints/phrase.ts";
import { listSome } from "../../core/text/text.ts";
import { readTree, type TreeUpdate, updateTree } from "../../store/files/trees.ts";
import type { Area } from "./area.ts";
import { orIfMissing } from "./changes.ts";
import { databaseOf } from "./classes.ts";
import { addToDigest, folderTerm, proofOf } from "./fingerprint.ts";
import type { ListedFolder } from "./jobs/list.ts";
import type { FileRead, FileToRead } from "./jobs/read.ts";
import { batchesOf, inParallel, isSmallJob, runJob } from "./jobs/threads.ts";
import type { LocalListing } from "./listing.ts";
import type { LocalObjects } from "./objects.ts";
import { reportProgress, type Workload, workloadOf } from "./progress.ts";

/** A root that is to be stored. `previous` must be in the same place. */
export interface RootToStore {
  readonly place: ObjectPlace;
  readonly previous?: LocalEntry;
}

interface StoredRoots {
  readonly entries: ReadonlyMap<BytePath, LocalEntry>;
  /** What each root has added to the store. */
  readonly addedBytes: ReadonlyMap<BytePath, number>;
  readonly skipped: readonly Skipped[];
}

/** A folder that differs from its previous tree, or may. */
interface OpenFolder {
  readonly listed: ListedFolder;
  readonly previousTree: string | null;
  readonly previous: ReadonlyMap<string, LocalEntry>;
  readonly entries: Map<string, LocalEntry>;
  readonly proofs: number[];
  readonly subfolders: Map<string, OpenFolder>;
  /** Whether the same listing will mean the same tree. */
  isCacheable: boolean;
}

interface QueuedFile {
  readonly folder: OpenFolder;
  readonly index: number;
  readonly root: BytePath;
  readonly file: FileToRead;
}

/** What a large job leaves free, so that it does not bring down every other program on the machine. */
const minFreeBytes = 256 * 1024 * 1024;

function checkRoom(home: string, names: readonly string[]): void {
  const { bavail, bsize } = statfsSync(home);
  if (bavail * bsize >= minFreeBytes) return;
  throw new OffshootError(
    "disk_full",
    `The disk is too full to store ${listSome(names, 5)}.`,
    phrase`Free some space, or name what needs no history under 'exclude' in the config. Then run ${action("gc")}, and continue.`,
  );
}

const fingerprintAt = ({ stats }: ListedFolder, index: number) => stats[2 * index] as number;
const sizeAt = ({ stats }: ListedFolder, index: number) => stats[2 * index + 1] as number;

export class TreeBuilder {
  readonly #area: Area;
  readonly #objects: LocalObjects;
  readonly #listing: LocalListing;
  readonly #roots: ReadonlyMap<BytePath, RootToStore>;
  readonly #cachedTrees = new Map<BytePath, string | null | undefined>();
  readonly #queue: QueuedFile[][] = [];
  readonly #addedBytes = new Map<BytePath, number>();
  readonly #skipped: Skipped[] = [];
  readonly #yielder = new Yielder();

  constructor(area: Area, objects: LocalObjects, listing: LocalListing, roots: ReadonlyMap<BytePath, RootToStore>) {
    this.#area = area;
    this.#objects = objects;
    this.#listing = listing;
    this.#roots = roots;
  }

  async store(): Promise<StoredRoots> {
    const previous = new Map(
      [...this.#roots].flatMap(([path, root]) => (root.previous ? [[path, root.previous]] : [])),
    );
    const top = await this.#open(this.#listing.roots, null, previous);
    const read = await this.#readQueued();
    for (const [path, folder] of top.subfolders) await this.#close(top, path, folder, this.#placeOf(path));
    if (this.#objects.blobs) {
      // Each root that is a file has a row of its own, since the roots that are scanned together vary.
      for (const [index, path] of top.listed.names.entries())
        if (sizeAt(top.listed, index) >= 0) this.#remember(path, Number.NaN, null, [top.proofs[index] ?? Number.NaN]);
      this.#objects.startSync();
      this.#area.cache.noteRead(read);
      this.#area.cache.save();
    }
    return { entries: top.entries, addedBytes: this.#addedBytes, skipped: this.#skipped };
  }

  #placeOf(root: BytePath): ObjectPlace {
    return this.#roots.get(root)?.place ?? "home";
  }

  /** The tree that the cache has for a folder, if all in and below it looks as it did then. */
  #cachedTree(path: BytePath): string | null | undefined {
    if (this.#cachedTrees.has(path)) return this.#cachedTrees.get(path);
    const [listed, cached] = [this.#listing.folders.get(path), this.#area.cache.rows.get(path)];
    const digest = listed && cached && this.#digestOf(listed, (name) => this.#cachedTree(childOf(path, name)));
    const tree = cached && digest === cached.digest ? cached.tree : undefined;
    this.#cachedTrees.set(path, tree);
    return tree;
  }

  #digestOf(listed: ListedFolder, treeOf: (name: string) => string | null | undefined): number {
    let digest = 0;
    for (const [index, name] of listed.names.entries()) {
      const isFolder = sizeAt(listed, index) < 0;
      if (isFolder && this.#listing.folders.get(childOf(listed.path, name)) === null) continue;
      const tree = isFolder ? treeOf(name) : null;
      if (tree === undefined) return Number.NaN;
      const fingerprint = fingerprintAt(listed, index);
      digest = addToDigest(digest, isFolder ? folderTerm(fingerprint, tree) : fingerprint);
    }
    return digest;
  }

  /** Takes over what is unchanged in a folder and below it, and queues the other files. */
  async #open(
    listed: ListedFolder,
    previousTree: string | null,
    previous: ReadonlyMap<string, LocalEntry>,
    inRoot?: BytePath,
  ): Promise<OpenFolder> {
    if (this.#yielder.isDue) await this.#yielder.yield();
    const cached = this.#area.cache.rows;
    const folder: OpenFolder = {
      listed,
      previousTree,
      previous,
      entries: new Map(),
      proofs: [],
      subfolders: new Map(),
      isCacheable: true,
    };
    const proofs = new Set(inRoot ? cached.get(listed.path)?.proofs : []);
    const files: QueuedFile[] = [];
    for (const [index, name] of listed.names.entries()) {
      const [path, was, root] = [childOf(listed.path, name), previous.get(name), inRoot ?? name];
      if (!this.#roots.has(root)) continue;
      if (sizeAt(listed, index) < 0) {
        await this.#openSubfolder(folder, name, root);
        continue;
      }
      const [fingerprint, leaf] = [fingerprintAt(listed, index), was?.type === "folder" ? undefined : was];
      const proof = leaf ? proofOf(fingerprint, leaf) : Number.NaN;
      const isUnchanged = leaf && (inRoot ? proofs.has(proof) : cached.get(path)?.proofs[0] === proof);
      const file = { path, place: this.#placeOf(root), previous: leaf };
      files.push({ folder, index, root, file: isUnchanged ? { ...file, unchangedAs: fingerprint } : file });
    }

    // A database and its companions are read together if any of them has changed.
    const paths = new Set(files.map(({ file }) => file.path));
    const groupOf = ({ file: { path } }: QueuedFile) => {
      const database = databaseOf(path);
      return database && paths.has(database) ? database : path;
    };
    for (const group of groupBy(files, groupOf).values()) {
      group.sort((a, b) => a.file.path.length - b.file.path.length);
      if (group.some(({ file }) => file.unchangedAs === undefined)) this.#queue.push(group);
      else
        for (const each of group)
          this.#put(each, { entry: each.file.previous, fingerprint: each.file.unchangedAs ?? 0 });
    }
    return folder;
  }

  async #openSubfolder(parent: OpenFolder, name: string, root: BytePath): Promise<void> {
    const path = childOf(parent.listed.path, name);
    const [listed, was] = [this.#listing.folders.get(path), parent.previous.get(name)];
    if (listed === null) return;
    if (listed === undefined) {
      // The scan was not asked about this folder.
      if (was) parent.entries.set(name, was);
      else parent.isCacheable = false;
      return;
    }
    const tree = was?.type === "folder" ? was.tree : undefined;
    if (tree !== undefined && this.#cachedTree(path) === tree) {
      parent.entries.set(name, { type: "folder", mode: listed.mode, tree });
      return;
    }
    const pages = this.#objects.pages(this.#placeOf(root));
    const previous = await readTree<LocalEntry>(pages, tree ?? null).catch(orIfMissing(undefined));
    const folder = await this.#open(listed, (previous && tree) ?? null, previous ?? new Map(), root);
    parent.subfolders.set(name, folder);
  }

  async #readQueued(): Promise<Workload> {
    const { runtime, root, ownFolders } = this.#area;
    const { blobs, home } = this.#objects;
    const bytesOf = (group: readonly QueuedFile[]) =>
      group.reduce((sum, { folder, index }) => sum + sizeAt(folder.listed, index), 0);
    const total = workloadOf(this.#queue, bytesOf);
    const names = [...new Set(this.#queue.map(([first]) => first?.root ?? ""))].map(toText);
    const advance = blobs ? reportProgress(runtime, "Storing", names, total) : undefined;

    await inParallel(batchesOf(this.#queue.splice(0), bytesOf), async (batch) => {
      if (blobs && !isSmallJob(total)) checkRoom(runtime.home, names);
      const groups = batch.map((group) => group.map(({ file }) => file));
      const request = { root, ownFolders, objects: blobs && home.folder, groups };
      const result = await runJob("read", request, { small: isSmallJob(total) });
      for (const path of result.added) home.added.push(path);
      const reads = result.groups.flat();
      for (const [index, queued] of batch.flat().entries()) await this.#take(queued, reads[index] as FileRead);
      advance?.(workloadOf(batch, bytesOf));
    });
    return total;
  }

  async #take(queued: QueuedFile, read: FileRead): Promise<void> {
    const { root, file } = queued;
    const { entry, content, problem } = read;
    const earlier = file.previous?.type === "file" ? file.previous.blob : undefined;
    const isNew = content && entry?.type === "file" && entry.blob !== earlier;
    const added = isNew ? await this.#objects.blobs?.add(content, entry.blob, earlier) : read.addedBytes;
    if (added) this.#addedBytes.set(root, (this.#addedBytes.get(root) ?? 0) + added);
    if (problem) this.#skipped.push({ path: file.path, reason: problem, local: true });
    this.#put(queued, read);
  }

  #put({ folder, index }: QueuedFile, { entry, fingerprint }: FileRead): void {
    if (entry) folder.entries.set(folder.listed.names[index] as string, entry);
    if (entry && !Number.isNaN(fingerprint)) folder.proofs[index] = proofOf(fingerprint, entry);
    if (fingerprint !== fingerprintAt(folder.listed, index)) folder.isCacheable = false;
  }

  /** Stores a folder's tree, after those of the folders in it, and enters it in its parent. */
  async #close(parent: OpenFolder, name: string, folder: OpenFolder, place: ObjectPlace): Promise<void> {
    if (this.#yielder.isDue) await this.#yielder.yield();
    const { listed, previous, entries } = folder;
    for (const [inner, subfolder] of folder.subfolders) await this.#close(folder, inner, subfolder, place);
    parent.subfolders.delete(name);
    const updates: TreeUpdate<LocalEntry>[] = [...entries].filter(
      ([key, entry]) => !sameEntry(entry, previous.get(key)),
    );
    for (const key of previous.keys()) if (!entries.has(key)) updates.push([key, undefined]);
    const tree = await updateTree(this.#objects.pages(place), folder.previousTree, updates);
    parent.entries.set(name, { type: "folder", mode: listed.mode, tree });

    const treeOf = (inner: string) => {
      const entry = entries.get(inner);
      return entry?.type === "folder" ? entry.tree : undefined;
    };
    const digest = folder.isCacheable ? this.#digestOf(listed, treeOf) : Number.NaN;
    if (this.#objects.blobs) this.#remember(listed.path, digest, tree, folder.proofs.filter(Boolean));
  }

  #remember(path: BytePath, digest: number, tree: string | null, proofs: readonly number[]): void {
    this.#area.cache.rows.set(path, { digest, tree, proofs: Float64Array.from(proofs) });
  }
}
