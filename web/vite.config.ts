import { fileURLToPath } from "node:url";
import { defineConfig } from "vite";

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));

export default defineConfig({
  root: here("."),
  resolve: { alias: { "offshoot/client": here("../src/client.ts") } },
  css: { modules: { localsConvention: "camelCaseOnly" } },
  build: {
    outDir: here("../dist/web"),
    emptyOutDir: true,
    // The first versions with light-dark(), popovers and nested CSS.
    target: ["chrome123", "firefox125", "safari17.5"],
    // The server's Content-Security-Policy allows no data: fonts.
    assetsInlineLimit: 0,
    reportCompressedSize: false,
    // "use client" means nothing without a server that renders.
    rolldownOptions: { checks: { moduleLevelDirective: false, pluginTimings: false } },
    license: { fileName: "licenses.md" },
  },
});
