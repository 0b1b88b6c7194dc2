// A 53-bit number stands for how a file looks from outside, so that half a million of them take little memory.
import type { LocalFile, LocalLink } from "../../core/files.ts";
import type { Stat } from "../system/stat.ts";

const number = new Float64Array(1);
const halves = new Uint32Array(number.buffer);

export class Fingerprint {
  #high = 0x9e3779b9;
  #low = 0x85ebca6b;

  addNumber(value: number): this {
    number[0] = value;
    return this.#addWord(halves[0] as number).#addWord(halves[1] as number);
  }

  addText(text: string): this {
    for (let index = 0; index < text.length; index++) this.#addWord(text.charCodeAt(index));
    return this.#addWord(-1);
  }

  get value(): number {
    this.#addWord(0);
    return (this.#high >>> 11) * 2 ** 32 + (this.#low >>> 0);
  }

  #addWord(word: number): this {
    const low = Math.imul(this.#low ^ word, 0xcc9e2d51);
    const high = Math.imul(this.#high ^ low ^ (low >>> 15), 0x1b873593);
    this.#high = high ^ (high >>> 13);
    this.#low = (low + this.#high) | 0;
    return this;
  }
}

/** The fingerprint changes whenever the file or link does. */
export const fingerprintOf = (name: string, { mode, size, ino, mtimeMs, ctimeMs }: Stat): number =>
  new Fingerprint().addText(name).addNumber(mode).addNumber(size).addNumber(ino).addNumber(mtimeMs).addNumber(ctimeMs)
    .value;

/** A folder's times say nothing that its entries do not. */
export const folderFingerprint = (name: string, mode: number): number =>
  new Fingerprint().addText(name).addNumber(mode).value;

/** What a folder adds to the digest of the one that it is in. A file adds its fingerprint. */
export const folderTerm = (fingerprint: number, tree: string | null): number =>
  new Fingerprint().addNumber(fingerprint).addText(tree?.slice(0, 16) ?? "").value;

/** A folder's digest is a sum, so the order of its entries does not matter. NaN stays NaN. */
export const addToDigest = (digest: number, term: number): number => (digest + (term % 2 ** 52)) % 2 ** 52;

/** Stands for the fact that a file which looks like `fingerprint` is `entry`. */
export function proofOf(fingerprint: number, entry: LocalFile | LocalLink): number {
  const proof = new Fingerprint().addNumber(fingerprint);
  if (entry.type === "link") return proof.addText(entry.target).addText(entry.outside ?? "").value;
  return proof
    .addText(entry.blob.slice(0, 16))
    .addNumber(entry.mode)
    .addNumber(entry.mtime ?? 0).value;
}
