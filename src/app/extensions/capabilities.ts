// A guard that a program passes to `open` must hold wherever its runs go. So they go only to workers that have the same.
import { hash } from "node:crypto";
import type { Extension } from "./types.ts";

const harmless = new WeakSet<Extension>();

/** Marks a built-in extension that plays no part in a run. */
export function outsideRuns(extension: Extension): Extension {
  harmless.add(extension);
  return extension;
}

/** A file is identified by its path, and a function by its source. */
export const capabilitiesOf = (extensions: readonly (Extension | string)[]): string[] =>
  extensions
    .filter((each) => typeof each === "string" || !harmless.has(each))
    .map((each) => `extension ${typeof each === "string" ? each : hash("sha256", String(each)).slice(0, 16)}`);
