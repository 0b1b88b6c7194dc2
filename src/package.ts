import { createRequire } from "node:module";
import { dirname, join } from "node:path";

// By its own name, since this code runs from several depths: src/, dist/, and the command line's bundle.
const require = createRequire(import.meta.url);
const manifest = require.resolve("offshoot/package.json");

/** Where one of this package's own files is, given its path from the package's root. */
export const packagePath = (path: string): string => join(dirname(manifest), path);

export const version: string = require(manifest).version;
