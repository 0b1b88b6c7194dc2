import { readdirSync } from "node:fs";
import type { Sandbox } from "../checkpoints/sandbox.ts";

/** What lies beside the checkouts in a sandbox that has several. No checkpoint holds it. */
export function pathsOutsideCheckouts({ folder, hasFolder, checkouts }: Sandbox): string[] {
  if (checkouts.length === 1 || !hasFolder) return [];
  return readdirSync(folder).filter((name) => !checkouts.some(({ record }) => record.dir === name));
}
