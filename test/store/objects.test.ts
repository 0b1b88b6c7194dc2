// Properties of trees, chunks and the objects in the home.
import { createCipheriv } from "node:crypto";
import { closeSync, openSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { hashOf } from "../../src/store/files/blobs.ts";
import { chunksOf } from "../../src/store/files/chunks.ts";
import { sweepHome } from "../../src/store/files/home-folder.ts";
import { HomeObjects } from "../../src/store/files/home-objects.ts";
import { MissingObject, readTree, updateTree } from "../../src/store/files/trees.ts";
import { scratchFolder } from "../support/commands.ts";

/** Bytes that look random, and are the same for the same seed. */
const noise = (seed, length) =>
  createCipheriv("aes-128-ctr", Buffer.alloc(16, seed), Buffer.alloc(16)).update(Buffer.alloc(length));

const edit = fc.record({ at: fc.nat(300_000), removed: fc.nat(2000), added: fc.nat(2000), seed: fc.nat(255) });
const edited = (bytes, { at, removed, added, seed }) =>
  Buffer.concat([bytes.subarray(0, at), noise(seed, added), bytes.subarray(at + removed)]);

describe("a tree", () => {
  function pagesInMemory() {
    const stored = new Map();
    return {
      stored,
      read: async (hashes) => new Map(hashes.flatMap((hash) => (stored.has(hash) ? [[hash, stored.get(hash)]] : []))),
      write: async (page) => stored.set(hashOf(page), page) && hashOf(page),
    };
  }
  const namesFrom = (start, count) => Array.from({ length: count }, (_, index) => `name ${start + index}`);

  test("holds what a map would, and has one hash for one content however that came about", async () => {
    const value = fc.option(fc.constantFrom(0, 1, null), { nil: undefined, freq: 2 });
    const batch = fc.record({ start: fc.nat(100), count: fc.oneof(fc.nat(40), fc.nat(900)), value });
    const property = fc.asyncProperty(fc.array(batch, { minLength: 2, maxLength: 8 }), async (batches) => {
      const [pages, model] = [pagesInMemory(), new Map()];
      let root = null;
      for (const { start, count, value } of batches) {
        const updates = [...namesFrom(start, count), "__proto__", "\xff\n"].map((name) => [name, value]);
        for (const [name] of updates) value === undefined ? model.delete(name) : model.set(name, value);
        root = await updateTree(pages, root, updates);
        expect(Object.fromEntries(await readTree(pages, root))).toEqual(Object.fromEntries(model));
        expect(root).toBe(await updateTree(pagesInMemory(), null, [...model].reverse()));
      }
    });
    await fc.assert(property, { seed: 1, numRuns: 60 });
  });

  test("stores a few pages for one change, and says so if it has lost one", async () => {
    const pages = pagesInMemory();
    const root = await updateTree(
      pages,
      null,
      namesFrom(0, 10_000).map((name) => [name, 0]),
    );
    const before = pages.stored.size;
    await updateTree(pages, root, [["name 7", 1]]);
    expect(pages.stored.size - before).toBeLessThanOrEqual(4);
    pages.stored.delete(pages.stored.keys().next().value);
    await expect(readTree(pages, root)).rejects.toThrow(MissingObject);
  });
});

describe("chunks", () => {
  const cut = (blocks, size) => Array.from(chunksOf(blocks, size), (chunk) => Buffer.from(chunk));

  test("make up the content, and do not depend on the blocks in which it was read", () => {
    const content = fc.oneof(
      fc.tuple(fc.nat(255), fc.nat(500_000)).map(([seed, size]) => noise(seed, size)),
      fc.nat(500_000).map((size) => Buffer.alloc(size)),
    );
    const property = fc.property(content, fc.integer({ min: 5000, max: 300_000 }), (bytes, blockSize) => {
      const blocks = Array.from({ length: Math.ceil(bytes.length / blockSize) }, (_, n) =>
        bytes.subarray(n * blockSize, (n + 1) * blockSize),
      );
      const chunks = cut(blocks, bytes.length);
      expect(Buffer.concat(chunks).equals(bytes)).toBe(true);
      expect(chunks.map(hashOf)).toEqual(cut([bytes], bytes.length).map(hashOf));
      expect(chunks.filter(({ length }) => length === 0 || length > 131_072)).toEqual([]);
    });
    fc.assert(property, { seed: 2, numRuns: 40 });
  });

  test("change only near an edit, though it moves all that follows", () => {
    const bytes = noise(1, 1_000_000);
    const known = new Set(cut([bytes], bytes.length).map(hashOf));
    const property = fc.property(edit, (change) => {
      const fresh = cut([edited(bytes, change)], bytes.length).filter((chunk) => !known.has(hashOf(chunk)));
      expect(fresh.length).toBeLessThanOrEqual(4);
    });
    fc.assert(property, { seed: 3, numRuns: 30 });
  });
});

describe("the home's objects", () => {
  function addVersion(home, folder, bytes, previous) {
    const file = join(folder, "file");
    writeFileSync(file, bytes);
    const descriptor = openSync(file, "r");
    const stored = home.addFile({ descriptor, path: file }, bytes.length, previous);
    closeSync(descriptor);
    expect(stored).toEqual({ hash: hashOf(bytes), size: bytes.length });
    return stored.hash;
  }

  function copyOf(home, folder, hash, size) {
    const path = join(folder, "copy");
    const descriptor = openSync(path, "w");
    home.copyTo(hash, size, { descriptor, path });
    closeSync(descriptor);
    return readFileSync(path);
  }

  test("give back every version of a file, and those that are referred to outlive a sweep", async () => {
    const step = fc.record({ change: edit, from: fc.nat(), isKept: fc.boolean() });
    const property = fc.asyncProperty(fc.array(step, { minLength: 2, maxLength: 6 }), async (steps) => {
      const folder = scratchFolder();
      const home = new HomeObjects(join(folder, "objects"));
      const first = noise(1, 400_000);
      const versions = [{ bytes: first, hash: addVersion(home, folder, first), isKept: false }];
      for (const { change, from, isKept } of steps) {
        const bytes = edited(versions[from % versions.length].bytes, change);
        versions.push({ bytes, hash: addVersion(home, folder, bytes, versions.at(-1).hash), isKept });
      }
      const expectWhole = ({ bytes, hash }) => {
        expect(hashOf(home.read(hash))).toBe(hash);
        expect(hashOf(copyOf(home, folder, hash, bytes.length))).toBe(hash);
      };
      versions.forEach(expectWhole);
      const kept = versions.filter(({ isKept }) => isKept);
      await sweepHome(home, new Set(kept.map(({ hash }) => hash)), { cutoff: Infinity, dryRun: false });
      kept.forEach(expectWhole);
      await sweepHome(home, new Set(), { cutoff: Infinity, dryRun: false });
      expect(versions.filter(({ hash }) => home.partsOf(hash))).toEqual([]);
    });
    await fc.assert(property, { seed: 4, numRuns: 15 });
  });

  test("mend an object that a crash cut short, or a version that has lost a part, when it is stored again", () => {
    const folder = scratchFolder();
    const home = new HomeObjects(join(folder, "objects"));
    const small = Buffer.from("content");
    home.add(small, hashOf(small));
    writeFileSync(home.pathOf(hashOf(small)), "con");
    home.add(small, hashOf(small));
    expect(home.read(hashOf(small))).toEqual(small);

    const [first, second] = [noise(1, 400_000), noise(1, 410_000)];
    const hash = addVersion(home, folder, second, addVersion(home, folder, first));
    rmSync(home.pathOf(home.partsOf(hash)[0]));
    expect(home.read(hash)).toBeUndefined();
    addVersion(home, folder, second, hash);
    expect(hashOf(home.read(hash))).toBe(hash);
  });
});
