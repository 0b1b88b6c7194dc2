// What must not leave with an export unnoticed: keys, and what the conversation has shown of private files.
import { looksBinary } from "../core/decode.ts";
import { callsOf, type Entry, type ToolCall, textOf } from "../core/entries.ts";
import { withoutSecrets } from "../core/environment.ts";
import { type BytePath, isLeaf, nameOf, toText } from "../core/files.ts";
import { replayedArguments } from "../core/repair/json.ts";
import { listSome } from "../core/text.ts";
import type { Runtime } from "../sessions/runtime.ts";
import { readBlob } from "../store/files/blobs.ts";
import { readCheckpointChain } from "../store/files/checkpoints.ts";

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

export class Secrets {
  readonly #runtime: Runtime;
  /** Each with its variable. */
  readonly #keys: readonly (readonly [string, string])[];
  readonly #privateNames = new Map<string, string>();
  readonly #privateWords = new Map<string, string>();
  /** For each private file, the first entry that may show it. */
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
    const { db } = runtime.store;
    const versions = new Map<string, BytePath>();
    for (const { checkouts } of checkpointId ? await readCheckpointChain(db, checkpointId) : []) {
      for (const { state, changes } of checkouts) {
        const kept = new Map(state.private);
        for (const [path, node] of [...kept, ...changes.filter(([each]) => kept.has(each))])
          if (isLeaf(node) && node.blob && !node.unstored) versions.set(node.blob, path);
        for (const path of kept.keys()) secrets.#privateNames.set(toText(nameOf(path)), toText(path));
      }
    }
    for (const [hash, path] of versions) {
      const bytes = await readBlob(db, hash);
      if (bytes.length > largestFileCompared || looksBinary(bytes)) continue;
      for (const word of longWordsOf(bytes.toString()))
        for (const piece of [word, ...longWordsOf(word.replace("=", " "))])
          secrets.#privateWords.set(piece, toText(path));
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
    if (this.#privateNames.size === 0) return;
    const named = (entry.kind === "assistant" ? callsOf(entry) : []).flatMap(namesIn);
    const paths = [
      ...named.map((name) => this.#privateNames.get(name)),
      ...longWordsOf(textOf(entry)).map((word) => this.#privateWords.get(word)),
    ];
    for (const path of paths) if (path !== undefined && !this.#shown.has(path)) this.#shown.set(path, entry.seq);
  }

  /** Tells the person, and gives the same sentences. */
  warn(): string[] {
    const shown = Array.from(this.#shown, ([path, seq]) => `${path} (entry ${seq})`);
    const warnings = [
      shown.length > 0 &&
        `Private files are left out, but the conversation has read or written ${listSome(shown)}. Look before you share it.`,
      this.#keysInFiles.size > 0 &&
        `One of the session's files holds your ${listSome([...this.#keysInFiles])}, and so does the export. Do not share it.`,
    ].filter((warning) => warning !== false);
    for (const warning of warnings) this.#runtime.notify(warning);
    return warnings;
  }
}
