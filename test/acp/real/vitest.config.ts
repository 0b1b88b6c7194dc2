import { defineConfig } from "vitest/config";
import base from "../../../vitest.config.ts";

export default defineConfig({
  ...base,
  test: {
    ...base.test,
    // Each of those has an `include` of its own, which would run the ordinary suite instead.
    projects: undefined,
    include: ["test/acp/real/*.real.ts"],
    reporters: "verbose",
    hookTimeout: 600_000,
    testTimeout: 300_000,
  },
});
