import type { FileSettings } from "../../core/file-settings.ts";
import type { SandboxRuntime } from "../system/runtime.ts";
import type { OwnFolders } from "./repoint.ts";
import type { ScanCache } from "./scan-cache.ts";

/** A folder on disk in which local paths are read and written. */
export interface Area {
  readonly runtime: SandboxRuntime;
  readonly root: string;
  /** Git directories hold no caches, and have parts that are left out silently. */
  readonly kind: "ignored" | "nested git" | "own git";
  readonly settings: FileSettings;
  readonly ownFolders: OwnFolders;
  readonly cache: ScanCache;
}
