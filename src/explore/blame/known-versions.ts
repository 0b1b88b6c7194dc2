// The versions of a file that a repository's sessions have had. Whatever no landing has traced is traced here, once.
import { OffshootError } from "../../core/errors.ts";
import type { BytePath } from "../../core/files.ts";
import { openSandbox } from "../../sandbox/checkpoints/sandbox.ts";
import type { SandboxRuntime } from "../../sandbox/system/runtime.ts";
import { readersOf, storeTrace } from "../../sessions/authorship/record.ts";
import { readTimeline, type Timeline } from "../../sessions/authorship/timeline.ts";
import { versionsOf } from "../../sessions/authorship/versions.ts";
import type { CheckoutKey } from "../../store/files/pushes.ts";
import {
  type FileVersion,
  pathsThatMayHave,
  putVersions,
  readTracedFiles,
  staleCheckouts,
  type TracedFile,
} from "../../store/files/traces.ts";

export interface KnownFile extends TracedFile {
  readonly versions: readonly FileVersion[];
}

export class KnownVersions {
  readonly #runtime: SandboxRuntime;
  readonly #repositoryId: string;
  readonly #byPath = new Map<BytePath, Promise<KnownFile[]>>();
  #refreshed: Promise<void> | undefined;

  constructor(runtime: SandboxRuntime, repositoryId: string) {
    [this.#runtime, this.#repositoryId] = [runtime, repositoryId];
  }

  /** One for each checkout whose steps wrote to the path. */
  at(path: BytePath): Promise<KnownFile[]> {
    const files = this.#byPath.get(path) ?? this.#load(path);
    this.#byPath.set(path, files);
    return files;
  }

  /** The paths at which merged or pushed work had this blob by then. Only those that are `wanted` are traced. */
  async pathsOf(blob: string, madeAt: number, isWanted: (path: BytePath) => Promise<boolean>): Promise<BytePath[]> {
    const paths = await pathsThatMayHave(this.#runtime.store.db, this.#repositoryId, blob, madeAt);
    const wanted = await Promise.all(paths.map(isWanted));
    const hasBlob = ({ isDelivered, versions }: KnownFile) =>
      isDelivered && versions.some((each) => each.blob === blob);
    const found: BytePath[] = [];
    for (const path of paths.filter((_, index) => wanted[index]))
      if ((await this.at(path)).some(hasBlob)) found.push(path);
    return found;
  }

  async #load(path: BytePath): Promise<KnownFile[]> {
    this.#refreshed ??= this.#refresh();
    await this.#refreshed;
    const files: KnownFile[] = [];
    for (const file of await readTracedFiles(this.#runtime.store.db, this.#repositoryId, path))
      files.push({ ...file, versions: file.versions ?? (await this.#trace(file)) ?? [] });
    return files;
  }

  async #refresh(): Promise<void> {
    for (const key of await staleCheckouts(this.#runtime.store.db, this.#repositoryId))
      await this.#withTimeline(key, storeTrace);
  }

  #trace(file: TracedFile): Promise<FileVersion[] | undefined> {
    return this.#withTimeline(file, async (timeline) => {
      const { checkout, checkpointId } = timeline;
      const versions = (await versionsOf(readersOf(checkout), timeline, [file.path])).get(file.path) ?? [];
      await putVersions(this.#runtime.store.db, { ...file, checkpointId }, versions);
      return versions;
    });
  }

  /** A session whose commits are lost, or that is erased meanwhile, must not take every other's lines with it. */
  async #withTimeline<Result>({ sandboxId, position }: CheckoutKey, use: (timeline: Timeline) => Promise<Result>) {
    try {
      const { checkouts, record } = await openSandbox(this.#runtime, sandboxId);
      const checkout = checkouts[position];
      return checkout && (await use(await readTimeline(checkout, record.checkpointId)));
    } catch (error) {
      if (!(error instanceof OffshootError)) throw error;
      this.#runtime.caller.notify(`One session could not be traced, so its lines have none: ${error.message}`);
      return undefined;
    }
  }
}
