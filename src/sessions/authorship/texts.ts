// Reads versions of files, from git and from the store, in one form in which they can be compared.
import { crc32 } from "node:zlib";
import { batched } from "../../core/async/batched.ts";
import { type BytePath, toText } from "../../core/files.ts";
import { type Git, nulSeparated } from "../../sandbox/git/git.ts";
import { readObjects } from "../../sandbox/git/objects.ts";
import type { Db } from "../../store/db/schema.ts";
import { chunkListsOf, hashOf, readBlobs } from "../../store/files/blobs.ts";

export const maxTextBytes = 4 * 1024 * 1024;

/** No chunk but the last is smaller than 8 KiB, so content with more of them is too large, and need not be read. */
const maxChunks = maxTextBytes / 8192 + 1;

/** A file's content with one character for each byte. Every line ends in a bare newline, however the file has them. */
export interface Text {
  /** Equal for equal content. */
  readonly id: string;
  readonly content: string;
  readonly lineCount: number;
}

export interface Blob {
  readonly id: string;
  readonly size: number;
}

/** Undefined for a file that is binary or too large. */
export function textOf(bytes: Buffer): Text | undefined {
  if (bytes.length > maxTextBytes || bytes.subarray(0, 8000).includes(0)) return undefined;
  const raw = bytes.toString("latin1");
  const content = (raw === "" || raw.endsWith("\n") ? raw : `${raw}\n`).replaceAll("\r\n", "\n");
  let lineCount = 0;
  for (let end = content.indexOf("\n"); end >= 0; end = content.indexOf("\n", end + 1)) lineCount++;
  return { id: hashOf(content === raw ? bytes : Buffer.from(content, "latin1")), content, lineCount };
}

/** A file that does not exist has no lines. */
export const noText: Text = { id: hashOf(Buffer.alloc(0)), content: "", lineCount: 0 };

export const linesOf = ({ content }: Text): string[] => content.split("\n").slice(0, -1);

/** Adding and removing the same lines changes this sum by the same amount, whatever else a file holds. */
export const sumOfLines = (lines: readonly string[]): number =>
  lines.reduce((sum, line) => sum + crc32(`${line}\n`), 0);

/** Called before so many bytes are read. It may throw, to end work that has become too expensive. */
export type Meter = (bytes: number) => void;

/** Each method's calls are batched and remembered, so callers ask for one thing at a time, and all at once. */
export class Texts {
  readonly #git: () => Git;
  readonly #db: Db;
  readonly #meter: Meter;

  /** `git` is not called for a folder that has no commits. */
  constructor(git: () => Git, db: Db, meter: Meter = () => {}) {
    [this.#git, this.#db, this.#meter] = [git, db, meter];
  }

  /** The file as a checkout of the commit would have it, with the filters' work done. */
  async atCommit(commit: string | null | undefined, path: BytePath): Promise<Text | undefined> {
    const blob = commit ? await this.blobAt(commit, path) : undefined;
    return blob ? this.ofBlob(blob.id, path) : noText;
  }

  blobAt(commit: string, path: BytePath): Promise<Blob | undefined> {
    return this.#find(`${commit}:${path}`);
  }

  async ofBlob(id: string, path: BytePath): Promise<Text | undefined> {
    const [blob, { isFiltered }] = await Promise.all([this.#find(id), this.attributesOf(path)]);
    if (!blob || blob.size > maxTextBytes) return undefined;
    return isFiltered ? this.#smudged({ id, path }) : this.#raw(blob);
  }

  readonly stored = batched(String, async (hashes: readonly string[]) => {
    const chunks = await chunkListsOf(this.#db, hashes);
    const small = hashes.filter((hash) => (chunks.get(hash)?.length ?? 0) <= maxChunks);
    const texts = new Map<string, Text | undefined>();
    for (const hash of small) {
      const bytes = (await readBlobs(this.#db, [hash])).get(hash);
      this.#meter(bytes?.length ?? 0);
      texts.set(hash, bytes && textOf(bytes));
    }
    return hashes.map((hash) => texts.get(hash));
  });

  /** Whether git changes more than line endings as it writes the file, and the name of the file's diff driver. */
  readonly attributesOf = batched(String, async (paths: readonly BytePath[]) => {
    const names = ["diff", "filter", "ident", "working-tree-encoding"];
    const fields = await this.#git().fields(["check-attr", "-z", "--stdin", ...names], { input: nulSeparated(paths) });
    return paths.map((_, index) => {
      const [diff = "", ...filters] = names.map((_, name) => fields[(index * names.length + name) * 3 + 2] ?? "");
      const isFiltered = filters.some((value) => !/^un(set|specified)$/.test(value));
      return { isFiltered, driver: /^(set|unset|unspecified)$/.test(diff) ? "default" : diff };
    });
  });

  readonly #find = batched(String, async (names: readonly string[]) => {
    const args = ["cat-file", "-z", "--batch-check=%(objecttype) %(objectname) %(objectsize)"];
    const output = (await this.#git().run(args, { input: nulSeparated(names) })).stdout.toString("latin1");
    let start = 0;
    return names.map((name): Blob | undefined => {
      // Git repeats a name that it cannot find, and a name can hold a newline.
      const end = output.indexOf("\n", output.startsWith(`${name} missing`, start) ? start + name.length : start);
      const [, id, size] = output.slice(start, end).match(/^blob (\w+) (\d+)$/) ?? [];
      start = end + 1;
      return id ? { id, size: Number(size) } : undefined;
    });
  });

  readonly #raw = batched(
    ({ id }: Blob) => id,
    async (blobs) => {
      for (const { size } of blobs) this.#meter(size);
      const texts = [];
      for await (const [, bytes] of readObjects(this.#git(), blobs, ({ id }) => id)) texts.push(textOf(bytes));
      return texts;
    },
  );

  readonly #smudged = batched(
    ({ id, path }: { id: string; path: BytePath }) => `${id} ${path}`,
    async (blobs) => {
      const texts = [];
      for (const { id, path } of blobs) {
        // A filter is a program of the user's, and may download what it writes.
        this.#meter(Infinity);
        texts.push(textOf((await this.#git().run(["cat-file", "--filters", `--path=${toText(path)}`, id])).stdout));
      }
      return texts;
    },
  );
}
