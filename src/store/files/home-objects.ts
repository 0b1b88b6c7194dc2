// The objects in the home: one plain file each, so that they can be cloned. All calls block, since threads make them.
//
// `ab/cd…` holds the content whose SHA-256 is `abcd…`. For a later version of a large file, `ab/cd….chunks` instead
// says which ranges of such plain objects it consists of.
import { execFileSync } from "node:child_process";
import { createHash, hash as digest, randomUUID } from "node:crypto";
import {
  chmodSync,
  constants,
  copyFileSync,
  existsSync,
  fstatSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { dirname } from "node:path";
import { systemCode } from "../../core/errors.ts";
import { blocksOf, chunksOf, minChunkedBytes } from "./chunks.ts";
import { openFile } from "./open-file.ts";

interface ChunkList {
  readonly objects: readonly string[];
  readonly chunks: readonly (readonly [id: string, object: number, offset: number, length: number])[];
}

interface Range {
  readonly object: string;
  readonly offset: number;
}

interface OpenedFile {
  readonly descriptor: number;
  /** With a path, the file and the object share their blocks where the file system can do that. */
  readonly path?: string | Buffer;
}

export const listSuffix = ".chunks";

/** Stands for the object that a version's new chunks go in, until its hash is known. */
const newObject = "";

const chunkId = (chunk: Uint8Array) => digest("sha256", chunk, "base64").slice(0, 22);

export class HomeObjects {
  readonly folder: string;
  /** The files that have been written, and are not yet synced to the disk. */
  readonly added: string[] = [];
  addedBytes = 0;
  #canClone = true;

  constructor(folder: string) {
    this.folder = folder;
  }

  pathOf(hash: string): string {
    return `${this.folder}/${hash.slice(0, 2)}/${hash.slice(2)}`;
  }

  /** The plain objects that hold the content. Undefined if any is missing. */
  partsOf(hash: string): readonly string[] | undefined {
    if (existsSync(this.pathOf(hash))) return [hash];
    const parts = this.#listOf(hash)?.objects;
    return parts?.every((part) => existsSync(this.pathOf(part))) ? parts : undefined;
  }

  /** The plain objects that the chunk list of `hash` names, whether or not they are there. */
  listedIn(hash: string): readonly string[] {
    return this.#listOf(hash)?.objects ?? [];
  }

  add(bytes: Uint8Array, hash: string): void {
    const path = this.pathOf(hash);
    try {
      // Most objects are new, so this saves a stat and a rename. A file that is cut short is detected by its size.
      inFolder(path, () => writeFileSync(path, bytes, { flag: "wx" }));
      this.#note(path, bytes.length);
    } catch (error) {
      if (systemCode(error) !== "EEXIST") throw error;
      if (!this.#keep(hash, bytes.length)) this.#replace(path, bytes);
    }
  }

  /** Stores a large file. What it shares with the version `previous` is not stored again. */
  addFile({ descriptor, path }: OpenedFile, size: number, previous?: string): { hash: string; size: number } {
    using temporary = this.#temporary();
    if (path && this.#clone(path, temporary.path)) {
      // The clone cannot change under us, and shares its blocks with earlier versions by itself.
      using clone = openFile(temporary.path, "r");
      const cloned = hashBlocks(blocksOf(clone.descriptor, fstatSync(clone.descriptor).size));
      chmodSync(temporary.path, 0o644);
      this.#adopt(temporary.path, cloned.hash, cloned.size);
      return cloned;
    }
    using output = openFile(temporary.path, "w");
    const known = previous && size >= minChunkedBytes ? this.#rangesOf(previous) : undefined;
    if (known?.size) return this.#addChunks(blocksOf(descriptor, size), size, known, output.descriptor, temporary.path);
    const copied = hashBlocks(blocksOf(descriptor, size), (block) => writeFileSync(output.descriptor, block));
    this.#adopt(temporary.path, copied.hash, copied.size);
    return copied;
  }

  /** Throws ENOENT if any of the content is missing. */
  *blocksOf(hash: string): Generator<Buffer> {
    const list = existsSync(this.pathOf(hash)) ? undefined : this.#listOf(hash);
    for (const { object, offset, length } of list ? joinedRanges(list) : [{ object: hash, offset: 0, length: -1 }]) {
      using file = openFile(this.pathOf(object), "r");
      yield* blocksOf(file.descriptor, length < 0 ? fstatSync(file.descriptor).size : length, offset);
    }
  }

  read(hash: string): Buffer | undefined {
    try {
      return readFileSync(this.pathOf(hash));
    } catch (error) {
      if (systemCode(error) !== "ENOENT") throw error;
      return this.partsOf(hash) && Buffer.concat([...this.blocksOf(hash)]);
    }
  }

  /** Fills an empty file. Throws as `blocksOf`. */
  copyTo(hash: string, size: number, file: OpenedFile): void {
    const source = this.pathOf(hash);
    if (size < minChunkedBytes && !file.path) {
      using object = openFile(source, "r");
      for (const block of blocksOf(object.descriptor, size)) writeFileSync(file.descriptor, block);
    } else if (file.path && existsSync(source)) copyFileSync(source, file.path, constants.COPYFILE_FICLONE);
    else for (const block of this.blocksOf(hash)) writeFileSync(file.descriptor, block);
  }

  #addChunks(blocks: Iterable<Buffer>, about: number, known: Map<string, Range>, output: number, outputPath: string) {
    const [whole, fresh] = [createHash("sha256"), createHash("sha256")];
    const chunks: (Range & { id: string; length: number })[] = [];
    let [size, freshBytes] = [0, 0];
    for (const chunk of chunksOf(blocks, about)) {
      const id = chunkId(chunk);
      const range = known.get(id) ?? { object: newObject, offset: freshBytes };
      if (!known.has(id)) {
        writeFileSync(output, chunk);
        fresh.update(chunk);
        freshBytes += chunk.length;
      }
      whole.update(chunk);
      size += chunk.length;
      chunks.push({ ...range, id, length: chunk.length });
    }
    const [hash, freshHash] = [whole.digest("hex"), fresh.digest("hex")];
    if (this.#keep(hash, size)) return { hash, size };
    this.#adopt(outputPath, freshHash, freshBytes);
    // If nothing was shared, the new chunks are the whole content.
    if (freshHash === hash) return { hash, size };
    const indexes = new Map([...new Set(chunks.map(({ object }) => object))].map((object, index) => [object, index]));
    const list: ChunkList = {
      objects: Array.from(indexes.keys(), (object) => (object === newObject ? freshHash : object)),
      chunks: chunks.map(({ id, object, offset, length }) => [id, indexes.get(object) ?? 0, offset, length]),
    };
    this.#replace(this.pathOf(hash) + listSuffix, Buffer.from(JSON.stringify(list)));
    return { hash, size };
  }

  /** Where each chunk of an object lies. Empty if the object is missing. */
  #rangesOf(hash: string): Map<string, Range> {
    const ranges = new Map<string, Range>();
    const whole = statSync(this.pathOf(hash), { throwIfNoEntry: false });
    if (whole) {
      let offset = 0;
      for (const chunk of chunksOf(this.blocksOf(hash), whole.size)) {
        ranges.set(chunkId(chunk), { object: hash, offset });
        offset += chunk.length;
      }
    } else if (this.partsOf(hash)) {
      const { objects = [], chunks = [] } = this.#listOf(hash) ?? {};
      for (const [id, index, offset] of chunks) ranges.set(id, { object: objects[index] ?? "", offset });
    }
    return ranges;
  }

  #listOf(hash: string): ChunkList | undefined {
    try {
      return JSON.parse(readFileSync(this.pathOf(hash) + listSuffix, "utf8"));
    } catch (error) {
      if (systemCode(error) === "ENOENT" || error instanceof SyntaxError) return undefined;
      throw error;
    }
  }

  /** Whether the object is there. It is touched, so that a clean-up under way leaves it. */
  #keep(hash: string, size: number): boolean {
    const path = this.pathOf(hash);
    if (statSync(path, { throwIfNoEntry: false })?.size === size) return touch(path);
    const list = this.#listOf(hash);
    return list !== undefined && touch(path + listSuffix) && list.objects.every((part) => touch(this.pathOf(part)));
  }

  #adopt(temporary: string, hash: string, size: number): void {
    const path = this.pathOf(hash);
    if (statSync(path, { throwIfNoEntry: false })?.size === size && touch(path)) return;
    touch(temporary);
    inFolder(path, () => renameSync(temporary, path));
    this.#note(path, size);
  }

  #replace(path: string, bytes: Uint8Array): void {
    using temporary = this.#temporary();
    writeFileSync(temporary.path, bytes);
    inFolder(path, () => renameSync(temporary.path, path));
    this.#note(path, bytes.length);
  }

  #note(path: string, bytes: number): void {
    this.added.push(path);
    this.addedBytes += bytes;
  }

  #temporary(): { path: string } & Disposable {
    mkdirSync(`${this.folder}/tmp`, { recursive: true });
    const path = `${this.folder}/tmp/${randomUUID()}`;
    return { path, [Symbol.dispose]: () => rmSync(path, { force: true }) };
  }

  #clone(from: string | Buffer, to: string | Buffer): boolean {
    if (!this.#canClone) return false;
    try {
      // Node's own call cannot clone on macOS. A process for each file pays only for the largest.
      if (process.platform !== "darwin") copyFileSync(from, to, constants.COPYFILE_FICLONE_FORCE);
      else if (typeof from !== "string" || typeof to !== "string" || statSync(from).size < 2 ** 23) return false;
      else execFileSync("/bin/cp", ["-c", from, to], { stdio: "ignore" });
      return true;
    } catch {
      this.#canClone = false;
      rmSync(to, { force: true });
      return false;
    }
  }
}

export function hashBlocks(blocks: Iterable<Buffer>, each?: (block: Buffer) => void): { hash: string; size: number } {
  const hash = createHash("sha256");
  let size = 0;
  for (const block of blocks) {
    hash.update(block);
    each?.(block);
    size += block.length;
  }
  return { hash: hash.digest("hex"), size };
}

function joinedRanges({ objects, chunks }: ChunkList): (Range & { length: number })[] {
  const ranges: (Range & { length: number })[] = [];
  for (const [, index, offset, length] of chunks) {
    const [object = "", last] = [objects[index], ranges.at(-1)];
    if (last?.object === object && last.offset + last.length === offset) last.length += length;
    else ranges.push({ object, offset, length });
  }
  return ranges;
}

/** False if the file is gone. */
function touch(path: string): boolean {
  try {
    utimesSync(path, new Date(), new Date());
    return true;
  } catch (error) {
    if (systemCode(error) === "ENOENT") return false;
    throw error;
  }
}

/** Runs `write`, and makes the folder of `path` if it turns out to need that. */
function inFolder(path: string, write: () => void): void {
  try {
    write();
  } catch (error) {
    if (systemCode(error) !== "ENOENT") throw error;
    mkdirSync(dirname(path), { recursive: true });
    write();
  }
}
