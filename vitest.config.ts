import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { defineConfig } from "vitest/config";
import { nodeEnv } from "./test/support/node.ts";

// The workers inherit it.
process.env.GLIBC_TUNABLES ??= nodeEnv.GLIBC_TUNABLES;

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
    include: ["test/**/*.test.ts"],
    // Generous, because tests start real processes; none of them measures time.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // More than there are cores, since many wait for other processes.
    maxWorkers: availableParallelism() + 2,
    // Each test has a world of its own, so files can share a worker's loaded modules.
    isolate: false,
    experimental: { fsModuleCache: true },
  },
});
