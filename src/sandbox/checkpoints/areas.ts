import { dirname, join } from "node:path";
import { type BytePath, toBytePath } from "../../core/files.ts";
import type { Checkout } from "../git/checkout.ts";
import type { Area } from "../local/area.ts";
import { ScanCache } from "../local/scan-cache.ts";

/** A checkout's local files of one kind. `root` is its folder, the folder that is being built, or a git directory. */
export async function areaOf(checkout: Checkout, root: string, kind: Area["kind"] = "ignored"): Promise<Area> {
  const { runtime, folder, record } = checkout;
  const ownFolders = kind === "own git" ? [] : [folder, ...(record.dir ? [dirname(folder)] : [])].map(toBytePath);
  return { runtime, root, kind, settings: await checkout.fileSettings(), ownFolders, cache: cacheOf(checkout, kind) };
}

/** The caches that this process found in the checkout when it last scanned all of it. */
export const cachesSeenIn = (checkout: Checkout): readonly BytePath[] => cacheOf(checkout, "ignored").caches;

const cacheOf = ({ runtime, stateFolder }: Checkout, kind: Area["kind"]) =>
  ScanCache.at(runtime, join(stateFolder, `${kind.replace(" ", "-")}.stats`));
