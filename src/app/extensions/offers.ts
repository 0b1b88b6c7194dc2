// A guard that a program passes to `open` must hold wherever its runs go. So they go only to workers that have the same.
import { createHash } from "node:crypto";
import type { Extension } from "./types.ts";

const harmless = new WeakSet<Extension>();

/** Marks one of our own that plays no part in a run. */
export function outsideRuns(extension: Extension): Extension {
  harmless.add(extension);
  return extension;
}

/** A file goes by its path, and a function by its source. */
export const offersOf = (extensions: readonly (Extension | string)[]): string[] =>
  extensions
    .filter((each) => typeof each === "string" || !harmless.has(each))
    .map(
      (each) =>
        `extension ${typeof each === "string" ? each : createHash("sha256").update(String(each)).digest("hex").slice(0, 16)}`,
    );
