import { LRUCache } from "lru-cache";
import type { Caller } from "../../core/caller.ts";
import type { Environment } from "../../core/environment.ts";
import type { FileSettings } from "../../core/file-settings.ts";
import type { Commands } from "../../exec/commands/commands.ts";
import type { Repository } from "../../store/files/repositories.ts";
import type { Store } from "../../store/store.ts";

/** The open store, and the caller on whose behalf it is used. */
export interface StoreRuntime {
  readonly caller: Caller;
  readonly store: Store;
}

/** What sandboxes need from the process that they are used in. */
export interface SandboxRuntime extends StoreRuntime {
  /** A real, absolute path. */
  readonly home: string;
  /** Where new sandboxes' folders go: a real, absolute path, which need not exist yet. Throws if the config is broken. */
  foldersRoot(): string;
  readonly commands: Commands;
  /** Set if all sandboxes are strictly isolated here. `commandEnv` may hold secrets, so it is never stored. */
  readonly strict?: { readonly commandEnv: Environment };
  /** The command to run in each newly written folder of a repository, if the user has allowed one. */
  setupCommand(repository: Repository): Promise<string | undefined>;
  /** What to leave out of checkpoints, for the user's checkout at `repository`. It is cheap enough for every step. */
  fileSettings(repository: string): Promise<FileSettings>;
}

/** Makes a cache that each open store has one of, and that keeps only what was used last. */
export function cachePerStore<Value extends object | string | true>(max: number) {
  const caches = new WeakMap<Store, LRUCache<string, Value>>();
  return (runtime: SandboxRuntime): LRUCache<string, Value> => {
    const cache = caches.get(runtime.store) ?? new LRUCache({ max });
    caches.set(runtime.store, cache);
    return cache;
  };
}
