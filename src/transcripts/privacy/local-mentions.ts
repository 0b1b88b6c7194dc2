// What the conversation has shown of local files. They are private as a whole, though only their secrets are replaced.
import { callsOf, type Entry, type ToolCall, textOf } from "../../core/entries.ts";
import { type BytePath, nameOf, toText } from "../../core/files.ts";
import { replayedArguments } from "../../core/repair/json.ts";
import { listSome, looksBinary } from "../../core/text/text.ts";
import { emptyBase, Tree } from "../../sandbox/checkpoints/tree.ts";
import { type LocalRoots, localChanges } from "../../sandbox/local/changes.ts";
import { LocalObjects } from "../../sandbox/local/objects.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { readCheckouts, readCheckpointChain, readOverlay } from "../../store/files/checkpoints.ts";

const largestFileCompared = 256 * 1024;

/** Runs of characters that are long enough to be a file's own, and not just any word. */
const longWordsOf = (text: string): string[] => text.match(/[\w+/=:@.-]{12,}/g) ?? [];

/** The files that a call may name. An outside agent's tools have keys of their own, but name files in a title. */
function namesIn({ input, title }: ToolCall): string[] {
  const { path, file_path, paths, command } = replayedArguments(input);
  const isText = (value: unknown) => typeof value === "string";
  return [
    ...[path, file_path, paths].flat().filter(isText).map(nameOf),
    ...[command, title].filter(isText).flatMap((text) => text.split(/[\s/"'`;,|&<>()=]+/)),
  ];
}

/** Each version of the files in the local roots that are small enough to be settings, and not packages or output. */
export async function* smallLocalFiles(
  runtime: SandboxRuntime,
  checkpointId: string,
): AsyncGenerator<[BytePath, Buffer]> {
  const { db } = runtime.store;
  const objects = await LocalObjects.open(runtime);
  let before: LocalRoots = new Map();
  for (const { id } of await readCheckpointChain(db, checkpointId)) {
    const overlays = await Promise.all((await readCheckouts(db, id)).map((checkout) => readOverlay(db, checkout)));
    const roots = overlays.flatMap((overlay) => [...new Tree(emptyBase, overlay).localRoots()]);
    const now = new Map(roots.filter(([path, { bytes }]) => bytes <= largestFileCompared && !isPackages(path)));
    for (const { path, to, place } of (await localChanges(objects, before, now)).changes)
      if (to?.type === "file") for (const [, bytes] of await objects.read(place, [to.blob])) yield [path, bytes];
    before = now;
  }
}

const isPackages = (path: BytePath) => nameOf(path) === "node_modules";

export class LocalMentions {
  readonly #names = new Map<string, string>();
  readonly #words = new Map<string, string>();
  /** For each local file, the first entry that may show it. */
  readonly #shown = new Map<string, number>();

  addFile(path: BytePath, bytes: Buffer): void {
    this.#names.set(toText(nameOf(path)), toText(path));
    if (looksBinary(bytes)) return;
    for (const word of longWordsOf(bytes.toString()))
      for (const piece of [word, ...longWordsOf(word.replace("=", " "))]) this.#words.set(piece, toText(path));
  }

  addEntry(entry: Entry): void {
    if (this.#names.size === 0) return;
    const named = (entry.kind === "assistant" ? callsOf(entry) : []).flatMap(namesIn);
    const paths = [
      ...named.map((name) => this.#names.get(name)),
      ...longWordsOf(textOf(entry)).map((word) => this.#words.get(word)),
    ];
    for (const path of paths) if (path !== undefined && !this.#shown.has(path)) this.#shown.set(path, entry.seq);
  }

  get warnings(): string[] {
    const shown = listSome(Array.from(this.#shown, ([path, seq]) => `${path} (entry ${seq})`));
    return shown
      ? [`Ignored files are left out, but the conversation has read or written ${shown}. Look before you share it.`]
      : [];
  }
}
