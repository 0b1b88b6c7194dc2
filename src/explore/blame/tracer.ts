// Follows lines through a repository's history to the steps that wrote them.
import type { BytePath } from "../../core/files.ts";
import { groupBy } from "../../core/groups.ts";
import type { Git } from "../../sandbox/git/git.ts";
import type { Readers } from "../../sessions/authorship/edits.ts";
import { entryIdOf, keyOfSource, type Origin } from "../../sessions/authorship/origins.ts";
import { linesOf, type Text } from "../../sessions/authorship/texts.ts";
import { saysSomething } from "./candidates.ts";
import { type FileChange, type FileHistory, fileHistory, gitBlame, type Start } from "./git-history.ts";
import type { KnownVersions } from "./known-versions.ts";
import { originsOf } from "./match.ts";

/** For each line, the entry of the step that wrote it. */
export type EntryIds = (string | undefined)[];

/** A line of the file that is being blamed, and as much of its origin as is known so far. */
interface Lead {
  readonly index: number;
  readonly origin: Origin;
}

const uncommitted = "uncommitted";

export class Tracer {
  readonly #git: Git;
  readonly #readers: Readers;
  readonly #known: KnownVersions;
  readonly #histories = new Map<string, Promise<FileHistory>>();

  constructor(git: Git, readers: Readers, known: KnownVersions) {
    [this.#git, this.#readers, this.#known] = [git, readers, known];
  }

  /** `origins` are those of the lines of `text`. Each that is a commit's line is traced through that commit's history. */
  async stepsOf(text: Text, origins: readonly Origin[]): Promise<EntryIds> {
    const [lines, entryIds, followed] = [linesOf(text), origins.map(entryIdOf), new Set<string>()];
    let leads: readonly Lead[] = origins.map((origin, index) => ({ index, origin }));
    for (let isFirst = true; leads.length > 0; isFirst = false) {
      const next: Lead[] = [];
      for (const group of groupBy(leads, ({ origin }) => origin && keyOfSource(origin.source)).values()) {
        const source = group[0]?.origin?.source;
        if (!source || !("commit" in source)) continue;
        // Two diffs can disagree on which of two equal braces is the new one. That is not worth a walk through history.
        if (!isFirst && !group.some(({ index }) => saysSomething(lines[index] ?? ""))) continue;
        const isNew = ({ index }: Lead) => !followed.has(`${index} ${keyOfSource(source)}`);
        const wanted = group.filter(isNew);
        for (const { index } of wanted) followed.add(`${index} ${keyOfSource(source)}`);
        const found = wanted.length > 0 ? await this.#originsAt(source.commit, source.path) : [];
        for (const { index, origin } of wanted) {
          const earlier = found[origin?.line ?? -1] ?? null;
          entryIds[index] = entryIdOf(earlier);
          next.push({ index, origin: earlier });
        }
      }
      leads = next;
    }
    return entryIds;
  }

  /** The origins of the lines of a file in the user's folder, which is taken for the next commit after `head`. */
  async originsInFolder(text: Text, path: BytePath, head: { commit: string; path: BytePath } | undefined) {
    const blob = head && (await this.#readers.texts.blobAt(head.commit, head.path));
    const names = [...new Set([head?.path ?? path, path])];
    const files = await this.#filesAt(names);
    if (files.length === 0) return [];
    const past = head ? await this.#history(head.commit, names) : { parents: new Map(), changes: [] };
    const before = blob && { blob: blob.id, path: head.path };
    const change: FileChange = { commit: uncommitted, madeAt: Infinity, path, after: text, before };
    const parents = new Map([...past.parents, [uncommitted, [...past.parents.keys()].slice(-1)]]);
    const lines = Array.from({ length: text.lineCount }, (_, line) => ({ commit: uncommitted, path, line }));
    return originsOf(this.#readers, lines, { parents, changes: [...past.changes, change] }, files);
  }

  async #originsAt(commit: string, path: BytePath): Promise<Origin[]> {
    // A commit that a session once took lines from may have been pruned since.
    if (!(await this.#readers.texts.blobAt(commit, path))) return [];
    // Most files have only ever had one name, so their history is read while git blames.
    const [{ lines, starts, names: inHistory }] = await Promise.all([
      gitBlame(this.#git, this.#readers.texts, commit, path),
      this.#known.at(path).then((files) => (files.length > 0 ? this.#history(commit, [path]) : undefined)),
    ]);
    const names = [...new Set([...inHistory, ...(await this.#namesBefore(starts))])];
    const files = await this.#filesAt(names);
    if (files.length === 0) return [];
    const wasUncommitted = files.some(({ versions }) => versions.some(({ over }) => over !== undefined));
    const [history, unreachable] = await Promise.all([
      this.#history(commit, names),
      wasUncommitted ? fileHistory(this.#git, ["--reflog", `^${commit}`], names) : undefined,
    ]);
    return originsOf(this.#readers, lines, { ...history, drafts: unreachable?.changes }, files);
  }

  /** Git knows nothing of the name that a new file had before a squash or an amend renamed it. */
  async #namesBefore(starts: readonly Start[]): Promise<BytePath[]> {
    const { texts } = this.#readers;
    const names: BytePath[] = [];
    for (const { commit, path, madeAt } of starts) {
      const blob = await texts.blobAt(commit, path);
      // If the commit has the other path too, this file is a copy.
      const isGone = async (name: BytePath) => !(await texts.blobAt(commit, name));
      if (blob) names.push(...(await this.#known.pathsOf(blob.id, madeAt, isGone)));
    }
    return names;
  }

  async #filesAt(names: readonly BytePath[]) {
    return (await Promise.all(names.map((name) => this.#known.at(name)))).flat();
  }

  #history(commit: string, names: readonly BytePath[]): Promise<FileHistory> {
    const key = [commit, ...names].join("\0");
    const history = this.#histories.get(key) ?? fileHistory(this.#git, [commit], names);
    this.#histories.set(key, history);
    return history;
  }
}
