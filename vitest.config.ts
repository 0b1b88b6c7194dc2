import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { defineConfig } from "vitest/config";

// Starting a process copies a worker's page tables, and most tests start dozens. Huge pages keep those tables small.
const malloc = { hugetlb: 1, arena_max: 1, top_pad: 2 ** 24, mmap_threshold: 2 ** 25, trim_threshold: 2 ** 28 };
process.env.GLIBC_TUNABLES ??= Object.entries(malloc)
  .map(([name, value]) => `glibc.malloc.${name}=${value}`)
  .join(":");

export default defineConfig({
  // Node 20 has no `await using`, so it is compiled away, as in the build.
  oxc: { target: "es2023" },
  resolve: {
    // Where the source names its own entry points, it must not get the built ones.
    alias: [
      { find: /^offshoot$/, replacement: resolve("src/index.ts") },
      { find: /^offshoot\/(\w+)$/, replacement: resolve("src/$1.ts") },
    ],
  },
  test: {
    // Generous, because tests start real processes; none of them measures time.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // More than there are cores, since many wait for other processes.
    maxWorkers: availableParallelism() + 1,
    // Each test has a world of its own, so files can share a worker's loaded modules.
    isolate: false,
    experimental: { fsModuleCache: true },
    // But only within a folder. A worker that has grown large is slow to start each of the many processes that tests do.
    projects: readdirSync("test").map((name) => ({
      extends: true,
      test: { name, include: [`test/${name}/**/*.test.ts`] },
    })),
  },
});
