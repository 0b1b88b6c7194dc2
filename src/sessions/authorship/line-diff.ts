// Git's own diff and rename detection, for texts that need not be in any repository.
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { batched } from "../../core/async/batched.ts";
import type { Environment } from "../../core/environment.ts";
import { Git } from "../../sandbox/git/git.ts";
import type { Text } from "./texts.ts";

/** For each line of a text, its index in the text that it was compared with, or -1 if it is new. */
export type Alignment = Int32Array;

type Pair = readonly [before: Text, after: Text];

/** The most that is written to disk for one run of git. */
const maxBatchBytes = 32 * 1024 * 1024;

export class LineDiff {
  readonly #env: Environment;

  constructor({ PATH }: Environment) {
    // The user's settings could choose another algorithm than the one that `git blame` uses, or another format.
    this.#env = { PATH, GIT_CONFIG_NOSYSTEM: "1", GIT_ATTR_NOSYSTEM: "1" };
  }

  async align(before: Text, after: Text): Promise<Alignment> {
    if (before.id === after.id) return alignmentOf("", after);
    if (before.lineCount === 0 || after.lineCount === 0) return new Int32Array(after.lineCount).fill(-1);
    return alignmentOf(await this.#hunks([before, after]), after);
  }

  /** Maps the index of each added file to that of the deleted one which git takes for its earlier name. */
  async renames(deleted: readonly Text[], added: readonly Text[]): Promise<Map<number, number>> {
    const before = deleted.map((text, index) => [`old${index}`, text] as const);
    const after = added.map((text, index) => [`new${index}`, text] as const);
    const output = await this.#diff(before, after, ["--find-renames", "--name-status"]);
    const found = output.matchAll(/^R\d+\t.*old(\d+)\t.*new(\d+)$/gm);
    return new Map(Array.from(found, ([, from, to]) => [Number(to), Number(from)]));
  }

  /** Gives the headers of each pair's hunks. One process compares two folders, in which each pair is a file. */
  readonly #hunks = batched(
    ([before, after]: Pair) => before.id + after.id,
    async (pairs) => {
      const hunks = pairs.map(() => "");
      for (const group of batchesOf(pairs)) {
        const side = (which: 0 | 1) => group.map(([index, pair]) => [`${index}`, pair[which]] as const);
        const output = await this.#diff(side(0), side(1), ["--no-renames", "--unified=0", "--text"]);
        let current = 0;
        // Every line of content has a prefix, so none can pass for a header.
        for (const [header, index] of output.matchAll(/\ndiff --git a\/before\/(\d+)|\n@@ [^@]*@@/g)) {
          if (index) current = Number(index);
          else hunks[current] += header;
        }
      }
      return hunks;
    },
  );

  async #diff(before: Folder, after: Folder, options: readonly string[]): Promise<string> {
    const root = mkdtempSync(join(tmpdir(), "offshoot-diff-"));
    try {
      for (const [folder, files] of Object.entries({ before, after })) {
        mkdirSync(join(root, folder));
        for (const [name, { content }] of files) writeFileSync(join(root, folder, name), content, "latin1");
      }
      const git = Git.in(root, this.#env).with({ env: { GIT_CEILING_DIRECTORIES: dirname(root) } });
      const { stdout } = await git.run(["diff", "--no-index", ...options, "before", "after"], { allow: [1] });
      return `\n${stdout.toString("latin1")}`;
    } finally {
      rmSync(root, { recursive: true, force: true });
    }
  }
}

type Folder = readonly (readonly [name: string, text: Text])[];

function* batchesOf(pairs: readonly Pair[]): Generator<[number, Pair][]> {
  let [group, bytes] = [[] as [number, Pair][], 0];
  for (const [index, pair] of pairs.entries()) {
    group.push([index, pair]);
    bytes += pair[0].content.length + pair[1].content.length;
    if (bytes < maxBatchBytes && index < pairs.length - 1) continue;
    yield group;
    [group, bytes] = [[], 0];
  }
}

function alignmentOf(hunks: string, { lineCount }: Text): Alignment {
  const alignment = new Int32Array(lineCount).fill(-1);
  let [before, after] = [0, 0];
  for (const [, removed = "1", start, added = "1"] of hunks.matchAll(/@@ -\d+(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/g)) {
    // A hunk that adds nothing names the line before it.
    for (const first = Number(start) - Number(added !== "0"); after < first; ) alignment[after++] = before++;
    before += Number(removed);
    after += Number(added);
  }
  while (after < lineCount) alignment[after++] = before++;
  return alignment;
}
