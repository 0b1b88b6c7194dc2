import { defineConfig } from "vitest/config";
import { project } from "../../../vitest.config.ts";

export default defineConfig(
  project({ include: ["test/acp/real/*.real.ts"], reporters: "verbose", testTimeout: 300_000 }),
);
