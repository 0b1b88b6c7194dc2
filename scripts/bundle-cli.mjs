// Bundles the command line. Unbundled, most of a short command's time goes on finding and reading hundreds of modules.
// The library is not bundled, so that the programs that use it share its dependencies.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

/** These have native code, or find files of their own, or are optional. */
const external = ["@photostructure/sqlite", "sharp", "jiti", "pg", "@temporalio/*"];

export async function bundleCli() {
  const { metafile } = await build({
    entryPoints: ["src/cli/main.ts"],
    outdir: "dist/cli",
    bundle: true,
    // Each command still loads only what it uses.
    splitting: true,
    chunkNames: "chunks/[name]-[hash]",
    format: "esm",
    platform: "node",
    target: "node20",
    external,
    // Extensions are lent these, and must get the very classes that the command line uses.
    alias: { offshoot: "./src/index.ts", "offshoot/testing": "./src/testing.ts" },
    // Bundled CommonJS packages require Node's own modules.
    banner: {
      js: 'import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);',
    },
    metafile: true,
    logLevel: "warning",
  });
  // An agent starts this for each call, and Node starts one CommonJS file soonest.
  await build({
    entryPoints: ["src/cli/hook.ts"],
    outfile: "dist/cli/hook.cjs",
    bundle: true,
    platform: "node",
    target: "node20",
    logLevel: "warning",
  });
  writeFileSync("dist/cli/LICENSES.txt", licensesOf(Object.keys(metafile.inputs)));
}

function licensesOf(inputs) {
  const folders = new Set(inputs.flatMap((input) => input.match(/^.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = JSON.parse(readFileSync(`${folder}/package.json`, "utf8"));
    const files = readdirSync(folder).filter((file) => /^(licen[cs]e|notice)/i.test(file));
    const texts = files.map((file) => readFileSync(`${folder}/${file}`, "utf8").trim());
    return [`# ${name} ${version} (${license})`, ...texts].join("\n\n");
  });
  return `${notices.join("\n\n")}\n`;
}
