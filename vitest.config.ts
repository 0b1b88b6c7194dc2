import { defineConfig } from "vitest/config";

export default defineConfig({
  // Node 20 has no `await using`, so it is compiled away, as in the build.
  oxc: { target: "es2023" },
  test: {
    include: ["test/**/*.test.ts"],
    // Generous, because tests start real processes; none of them measures time.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    maxWorkers: "100%",
  },
});
