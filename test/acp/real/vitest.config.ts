import { defineConfig } from "vitest/config";
import base from "../../../vitest.config.ts";

export default defineConfig({
  ...base,
  test: {
    ...base.test,
    include: ["test/acp/real/*.real.ts"],
    reporters: "verbose",
    hookTimeout: 600_000,
    testTimeout: 300_000,
  },
});
