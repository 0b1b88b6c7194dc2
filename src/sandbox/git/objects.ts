import assert from "node:assert";
import { createHash } from "node:crypto";
import { exitOf, type Git, type GitOptions, lineSeparated } from "./git.ts";

/** Yields each item with its object's bytes, in order. `cat-file` prints a line with the size, the bytes, and a newline. */
export async function* readObjects<Item>(
  git: Git,
  items: readonly Item[],
  idOf: (item: Item) => string,
): AsyncGenerator<[Item, Buffer]> {
  if (items.length === 0) return;
  const waiting = items.values();
  const args = ["cat-file", "--batch=%(objectsize)", "--buffer"];
  const child = git.spawn(args, { input: lineSeparated(items.map(idOf)) });
  const exit = exitOf(child, args);
  exit.catch(() => {}); // If our reader gives up, git fails on the closed pipe, and nobody is left to hear it.
  let [chunks, length, needed] = [[] as Buffer[], 0, 1];
  for await (const chunk of child.stdout) {
    chunks.push(chunk);
    length += chunk.length;
    if (length < needed) continue;
    let rest = Buffer.concat(chunks);
    for (;;) {
      const start = rest.indexOf("\n") + 1;
      const size = Number(rest.toString("latin1", 0, start));
      assert(Number.isInteger(size), `The repository has lost an object: ${rest.toString("latin1", 0, start)}`);
      needed = start === 0 ? rest.length + 1 : start + size + 1;
      if (rest.length < needed) break;
      const item = waiting.next().value ?? assert.fail("Git sent more objects than were asked for.");
      yield [item, rest.subarray(start, start + size)];
      rest = rest.subarray(needed);
    }
    [chunks, length] = [[rest], rest.length];
  }
  await exit;
}

/** The lines of each blob, with one character for each byte. */
export async function linesOfBlobs(git: Git, ids: readonly string[]): Promise<Map<string, string[]>> {
  const lines = new Map<string, string[]>();
  for await (const [id, bytes] of readObjects(git, [...new Set(ids)], (id) => id))
    lines.set(id, bytes.toString("latin1").split(/\r?\n/));
  return lines;
}

/** Starts the hash by which git names a blob, with the algorithm of the id `like`. */
export const gitHash = (like: string, size: number) =>
  createHash(like.length === 64 ? "sha256" : "sha1").update(`blob ${size}\0`);

export const hasObject = (git: Git, id: string): Promise<boolean> => git.succeeds(["cat-file", "-e", id]);

/** Returns the `ids` whose objects git has. */
export async function presentIn(git: Git, ids: Iterable<string>, options?: GitOptions): Promise<Set<string>> {
  const asked = new Set(ids);
  if (asked.size === 0) return asked;
  const input = lineSeparated(asked);
  const lines = await git.lines(["cat-file", "--batch-check=%(objectname)"], { ...options, input });
  return new Set(lines.filter((line) => asked.has(line)));
}
