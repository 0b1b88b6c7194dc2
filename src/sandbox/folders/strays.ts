import { readdirSync } from "node:fs";
import type { Sandbox } from "../checkpoints/sandbox.ts";

/** No checkpoint holds what lies beside the checkouts, in a sandbox that has several. */
export function pathsOutsideCheckouts({ folder, hasFolder, checkouts }: Sandbox): string[] {
  if (checkouts.length === 1 || !hasFolder) return [];
  return readdirSync(folder).filter((name) => !checkouts.some(({ record }) => record.dir === name));
}
