// How the tests start Node. These settings change only how it compiles code and gets memory.
import { spawn } from "node:child_process";

/** A larger heap is collected less often, and code that is kept need not be compiled again. */
export const heapFlags = [
  "--min-semi-space-size=16",
  "--initial-old-space-size=400",
  "--no-memory-reducer",
  "--no-flush-bytecode",
];

/** A process that lives for a second or two never earns back the work of the optimizing compilers. */
export const nodeFlags = [...heapFlags, "--no-opt", "--liftoff-only"];

// Starting a process copies its parent's page tables, and most tests start dozens. Huge pages keep those tables small.
const malloc = { hugetlb: 1, arena_max: 1, top_pad: 2 ** 24, mmap_threshold: 2 ** 25, trim_threshold: 2 ** 28 };
export const nodeEnv = {
  GLIBC_TUNABLES: Object.entries(malloc)
    .map(([name, value]) => `glibc.malloc.${name}=${value}`)
    .join(":"),
};

/** `prefix` is a program, with its arguments, through which Node is started. */
export function spawnNode(args, options, prefix = []) {
  const [program, ...rest] = [...prefix, process.execPath, ...nodeFlags, ...args];
  return spawn(program, rest, { ...options, env: { ...nodeEnv, ...options.env } });
}
