import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";
import { heapFlags, nodeEnv } from "./test/support/node.ts";

// The workers inherit it.
process.env.GLIBC_TUNABLES ??= nodeEnv.GLIBC_TUNABLES;

/** Vitest starts the largest files first. These are small and slow, and would leave one core working alone at the end. */
const slowFiles =
  /test\/(storm|model|sandbox\/checkpoints|web\/(race|screens)|cli\/main-job|terminal\/(interactive|kills|print))\b/;
class SlowFirst extends BaseSequencer {
  async sort(files) {
    const isSlow = ({ moduleId }) => Number(slowFiles.test(moduleId));
    const byProject = (a, b) => a.project.name.localeCompare(b.project.name);
    return (await super.sort(files)).toSorted((a, b) => byProject(a, b) || isSlow(b) - isSlow(a));
  }
}

/** Playwright and Temporal turn on async hooks, which slow every promise from then on. So these get their own workers. */
const withAsyncHooks = ["test/{web,scale}/**/*.test.ts", "test/consent/board.test.ts"];

/** Projects do not extend the root, since they would then keep its `maxWorkers` whatever the command line says. */
export const project = (test) => ({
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
    // Each test has a world of its own, so files can share a worker's loaded modules.
    isolate: false,
    execArgv: heapFlags,
    setupFiles: ["test/support/setup.ts"],
    experimental: { fsModuleCache: true },
    ...test,
  },
});

export default defineConfig({
  test: {
    projects: [
      project({ name: "main", include: ["test/**/*.test.ts"], exclude: withAsyncHooks }),
      project({ name: "async-hooks", include: withAsyncHooks }),
    ],
    // More than there are cores, since many wait for other processes.
    maxWorkers: availableParallelism() + 2,
    sequence: { sequencer: SlowFirst },
    experimental: { fsModuleCache: true },
  },
});
