// How the tests start Node. These settings change only how it compiles code and gets memory.
import { spawn } from "node:child_process";

/**
 * A process that lives for a second or two never earns back the work of the optimizing compilers, or of collecting
 * garbage from a small heap. Without that work, a run of the command line takes about a quarter less CPU time.
 */
export const nodeFlags = ["--no-opt", "--liftoff-only", "--min-semi-space-size=16", "--initial-old-space-size=200"];

// Starting a process copies its parent's page tables, and most tests start dozens. Huge pages keep those tables small.
const malloc = { hugetlb: 1, arena_max: 1, top_pad: 2 ** 24, mmap_threshold: 2 ** 25, trim_threshold: 2 ** 28 };
export const nodeEnv = {
  GLIBC_TUNABLES: Object.entries(malloc)
    .map(([name, value]) => `glibc.malloc.${name}=${value}`)
    .join(":"),
};

export const spawnNode = (args, options) =>
  spawn(process.execPath, [...nodeFlags, ...args], { ...options, env: { ...nodeEnv, ...options.env } });
