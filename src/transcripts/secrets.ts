// What must not leave with an export unnoticed: keys, and what the conversation has shown of local files.
import { looksBinary } from "../core/decode.ts";
import { callsOf, type Entry, type ToolCall, textOf } from "../core/entries.ts";
import { withoutSecrets } from "../core/environment.ts";
import { type BytePath, nameOf, toText } from "../core/files.ts";
import { replayedArguments } from "../core/repair/json.ts";
import { listSome } from "../core/text.ts";
import { emptyBase, Tree } from "../sandbox/checkpoints/tree.ts";
import { type LocalRoots, localChanges } from "../sandbox/local/changes.ts";
import { LocalObjects } from "../sandbox/local/objects.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { readCheckouts, readCheckpointChain, readOverlay } from "../store/files/checkpoints.ts";

/** Local servers take any key, such as `none`, which would be found in every other sentence. */
const shortestKey = 16;
const largestFileCompared = 256 * 1024;

/** Runs of characters that are long enough to be a file's own, and not just any word. */
const longWordsOf = (text: string): string[] => text.match(/[\w+/=:@.-]{12,}/g) ?? [];

/** The files that a call may name. An outside agent's tools have keys of their own, but tell of files in a title. */
function namesIn({ input, title }: ToolCall): string[] {
  const { path, file_path, paths, command } = replayedArguments(input);
  const isText = (value: unknown) => typeof value === "string";
  return [
    ...[path, file_path, paths].flat().filter(isText).map(nameOf),
    ...[command, title].filter(isText).flatMap((text) => text.split(/[\s/"'`;,|&<>()=]+/)),
  ];
}

/** Each version of the files in the local roots that are small enough to be settings, and not packages or output. */
async function* smallLocalFiles(runtime: Runtime, checkpointId: string): AsyncGenerator<[BytePath, Buffer]> {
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

export class Secrets {
  readonly #runtime: Runtime;
  /** Each with its variable. */
  readonly #keys: readonly (readonly [string, string])[];
  readonly #localNames = new Map<string, string>();
  readonly #localWords = new Map<string, string>();
  /** For each local file, the first entry that may show it. */
  readonly #shown = new Map<string, number>();
  readonly #keysInFiles = new Set<string>();

  private constructor(runtime: Runtime) {
    const harmless = withoutSecrets(runtime.env);
    this.#runtime = runtime;
    this.#keys = Object.entries(runtime.env).flatMap(([name, value = ""]) =>
      name in harmless || value.trim().length < shortestKey ? [] : [[value.trim(), name] as const],
    );
  }

  /** For a session whose files are now at `checkpointId`. */
  static async of(runtime: Runtime, checkpointId: string | null | undefined): Promise<Secrets> {
    const secrets = new Secrets(runtime);
    for await (const [path, bytes] of checkpointId ? smallLocalFiles(runtime, checkpointId) : []) {
      secrets.#localNames.set(toText(nameOf(path)), toText(path));
      if (looksBinary(bytes)) continue;
      for (const word of longWordsOf(bytes.toString()))
        for (const piece of [word, ...longWordsOf(word.replace("=", " "))])
          secrets.#localWords.set(piece, toText(path));
    }
    return secrets;
  }

  /** `text` with a placeholder for each of this process's keys, which a person may have pasted or a file shown. */
  withoutKeys(text: string): string {
    return this.#keys.reduce((rest, [key, name]) => rest.replaceAll(key, `[${name}]`), text);
  }

  /** A file is kept byte for byte, so a key in one can only be told of. */
  noteFile(bytes: Buffer): void {
    for (const [key, name] of this.#keys) if (bytes.includes(key)) this.#keysInFiles.add(name);
  }

  noteEntry(entry: Entry): void {
    if (this.#localNames.size === 0) return;
    const named = (entry.kind === "assistant" ? callsOf(entry) : []).flatMap(namesIn);
    const paths = [
      ...named.map((name) => this.#localNames.get(name)),
      ...longWordsOf(textOf(entry)).map((word) => this.#localWords.get(word)),
    ];
    for (const path of paths) if (path !== undefined && !this.#shown.has(path)) this.#shown.set(path, entry.seq);
  }

  /** Tells the person, and gives the same sentences. */
  warn(): string[] {
    const shown = Array.from(this.#shown, ([path, seq]) => `${path} (entry ${seq})`);
    const warnings = [
      shown.length > 0 &&
        `Ignored files are left out, but the conversation has read or written ${listSome(shown)}. Look before you share it.`,
      this.#keysInFiles.size > 0 &&
        `One of the session's files holds your ${listSome([...this.#keysInFiles])}, and so does the export. Do not share it.`,
    ].filter((warning) => warning !== false);
    for (const warning of warnings) this.#runtime.notify(warning);
    return warnings;
  }
}
