import { spawnSync } from "node:child_process";

/**
 * For `describe.skipIf(!has("PostgreSQL", found))`. What is absent skips its tests and says so, except in CI, where a
 * skipped test would pass for a green one.
 */
export function has(what: string, present: boolean): boolean {
  if (present) return true;
  if (process.env.CI) throw new Error(`These tests need ${what}, and CI must run them.`);
  process.stderr.write(`Skipping the tests that need ${what}.\n`);
  return false;
}

const probe = ["--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc", "--unshare-pid", "true"];

/** Whether bubblewrap is installed and allowed to work here. Use it as `has("bubblewrap", hasBubblewrap)`. */
export const hasBubblewrap = spawnSync("bwrap", probe).status === 0;
