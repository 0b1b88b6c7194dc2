import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

// By its own name, since this code runs from several depths: src/, dist/, and the command line's bundle.
const require = createRequire(import.meta.url);
const manifest = require.resolve("offshoot/package.json");

/** Where one of this package's own files is, given its path from the package's root. */
export const packagePath = (path: string): string => join(dirname(manifest), path);

export const version: string = require(manifest).version;

/**
 * Never called. Next.js reads this code to find the files that a standalone build needs, and it cannot see these in the
 * code that loads them. It takes a path that ends in an unknown, such as `anyFile`, for the whole folder.
 */
export function filesLoadedByPath(anyFile: string): string[] {
  const dist = dirname(fileURLToPath(import.meta.url));
  return [
    // Turbopack understands only the first of these two, and webpack only the second.
    join(dirname(require.resolve("@photostructure/sqlite/package.json")), "prebuilds"),
    join(dist, "../../@photostructure/sqlite/prebuilds", anyFile),
    join(dist, "sandbox/local/jobs/worker.js"),
    join(dist, "runs/engines/temporal/workflow.js"),
    join(dist, "cli/hook.cjs"),
  ];
}
