import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** Where one of this package's own files is, given its path from the package's root. */
export const packagePath = (path: string): string => fileURLToPath(new URL(`../${path}`, import.meta.url));

export const version: string = JSON.parse(readFileSync(packagePath("package.json"), "utf8")).version;
